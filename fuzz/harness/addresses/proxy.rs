//! A PROXY header names the client that a model finds, and takes no byte of what follows.

use std::net::{IpAddr, SocketAddr};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixStream};

use ferrule::*;

use super::super::input::Split;
use super::super::loopback::{self, Peer};
use super::super::{Input, find};

const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

/// The client, if the header names one, and the bytes after the header.
type Admitted = (Option<SocketAddr>, Vec<u8>);

pub(super) fn run(mut input: Input<'_>) {
    let (split, max_proxy_header) = (input.split(), input.pick(&[4096, 107]));
    let stream = input.stream();
    let outcome = admit(&stream, Split::WHOLE, max_proxy_header);
    assert_eq!(admit(&stream, split, max_proxy_header), outcome);

    let Some((size, is_exact, client)) = model(&stream).filter(|it| it.0 <= max_proxy_header) else {
        return assert_eq!(outcome, None);
    };
    if is_exact || outcome.is_some() {
        let client = client.map(|it| SocketAddr::new(it.ip().to_canonical(), it.port()));
        assert_eq!(outcome, Some((client, stream[size..].to_vec())));
    }
}

fn admit(stream: &[u8], split: Split, max_proxy_header: usize) -> Option<Admitted> {
    let (engine, admitted) = (loopback::engine(), super::super::Shared::<Option<Admitted>>::default());
    let (name, theirs) = (format!("ferrule-fuzz-{}", std::process::id()), admitted.clone());
    let options =
        ListenerOptions { trusted_proxies: "unix".parse().ok(), max_proxy_header, ..Default::default() };
    let setup = move |pipeline: &Pipeline| {
        let client =
            if let Address::Ip(client) = pipeline.channel().peer_address()? { Some(client) } else { None };
        let admitted = theirs.clone();
        admitted.with(|it| *it = Some((client, Vec::new())));
        let record = on_message(move |_, message| {
            admitted.with(|it| it.as_mut().unwrap().1.extend(message.bytes()));
            Ok(())
        });
        pipeline.add(record).map(drop)
    };
    engine.listen_with(&*format!("unix:@{name}"), &options, &Default::default(), setup).unwrap();
    let mut peer =
        Peer::new(UnixStream::connect_addr(&net::SocketAddr::from_abstract_name(name).unwrap()).unwrap());
    split.pieces(stream).for_each(|piece| peer.send(&engine, piece));
    peer.finish(&engine);
    admitted.take()
}

/// A lenient reading: the header's size, whether it is just as a proxy would write it, and the client.
fn model(stream: &[u8]) -> Option<(usize, bool, Option<SocketAddr>)> {
    if let Some(&[command, family, high, low, ref rest @ ..]) = stream.strip_prefix(SIGNATURE) {
        let rest = rest.get(..usize::from(u16::from_be_bytes([high, low])))?;
        let (ip, port): (Option<IpAddr>, _) = match (command, family) {
            (0x21, 0x11 | 0x12) => (Some((*rest.first_chunk::<4>()?).into()), rest.get(8..12)?),
            (0x21, 0x21 | 0x22) => (Some((*rest.first_chunk::<16>()?).into()), rest.get(32..36)?),
            (0x20 | 0x21, _) => (None, &[][..]),
            _ => return None,
        };
        let client = ip.map(|ip| SocketAddr::new(ip, u16::from_be_bytes([port[0], port[1]])));
        return Some((16 + rest.len(), command == 0x20 || client.is_some(), client));
    }
    let size = Some(find(stream, b"\n")? + 1).filter(|size| *size <= 107)?;
    let line = String::from_utf8_lossy(stream[..size].strip_suffix(b"\r\n")?);
    match line.split(' ').collect::<Vec<_>>()[..] {
        ["PROXY", "UNKNOWN", ..] => Some((size, true, None)),
        ["PROXY", family, from, to, from_port, to_port] => {
            let from = SocketAddr::new(from.parse().ok()?, from_port.parse().ok()?);
            let to = SocketAddr::new(to.parse().ok()?, to_port.parse().ok()?);
            let is_of_family = |it: SocketAddr| family == if it.is_ipv4() { "TCP4" } else { "TCP6" };
            let exact = format!("PROXY {family} {} {} {} {}", from.ip(), to.ip(), from.port(), to.port());
            (is_of_family(from) && is_of_family(to)).then_some((size, line == exact, Some(from)))
        }
        _ => None,
    }
}
