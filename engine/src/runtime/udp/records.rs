//! Outgoing datagrams as a stream of records, each a header and the bytes.

use std::io::IoSlice;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use bytes::{Buf, BufMut};

use super::Datagram;
use crate::sys::datagram::Route;
use crate::{Context, Error, ErrorKind, Handler, Interests, Message, Object, Result};

/// The length (8), the peer's port (2) and scope (4), and the two IP addresses with their versions (17 each).
pub(super) const HEADER_SIZE: usize = 48;

/// The handler in front of all others. It has no name in the pipeline, so no edit can reach it.
pub(super) struct RecordWriter {
    pub(super) is_connected: bool,
}

impl Handler for RecordWriter {
    fn interests(&self) -> Interests {
        Interests::WRITE | Interests::FILES
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let (route, body) = match message.object().map(Object::get::<Datagram>) {
            None if self.is_connected => (Route::default(), *message),
            Some(Some(datagram)) if !self.is_connected => (datagram.route(), datagram.bytes().into()),
            _ => return Err(self.refusal(cx, message)),
        };
        cx.emit_framed(&header(&route, body.bytes().len()), &body, &[]);
        Ok(())
    }
}

impl RecordWriter {
    #[cold]
    fn refusal(&self, cx: &Context<'_>, message: &Message<'_>) -> Error {
        let why = match self.is_connected {
            true => "a connected UDP channel sends only bytes and text",
            false => "it has no address, and a bound UDP channel sends only a Datagram or a reply to one",
        };
        let text = format!("cannot send {message:?}: {why}; the pipeline is {}", cx.pipeline());
        Error::new(ErrorKind::Unencodable, text)
    }
}

#[inline]
pub(super) fn header(route: &Route, len: usize) -> [u8; HEADER_SIZE] {
    let mut header = [0; HEADER_SIZE];
    let mut rest = &mut header[..];
    rest.put_u64_ne(len as u64);
    rest.put_u16_ne(route.peer.map_or(0, |peer| peer.port()));
    rest.put_u32_ne(if let Some(SocketAddr::V6(peer)) = route.peer { peer.scope_id() } else { 0 });
    for ip in [route.peer.map(|peer| peer.ip()), route.local] {
        let (version, bits) = match ip {
            None => (0, 0),
            Some(IpAddr::V4(ip)) => (4, ip.to_bits().into()),
            Some(IpAddr::V6(ip)) => (6, ip.to_bits()),
        };
        rest.put_u8(version);
        rest.put_u128_ne(bits);
    }
    header
}

fn parse(header: &[u8; HEADER_SIZE]) -> (Route, usize) {
    let mut rest = &header[..];
    let (len, port, scope) = (rest.get_u64_ne() as usize, rest.get_u16_ne(), rest.get_u32_ne());
    let [peer, local] = [(); 2].map(|()| match (rest.get_u8(), rest.get_u128_ne()) {
        (4, bits) => Some(Ipv4Addr::from_bits(bits as u32).into()),
        (6, bits) => Some(Ipv6Addr::from_bits(bits).into()),
        _ => None,
    });
    let peer = peer.map(|ip| match ip {
        IpAddr::V4(ip) => (ip, port).into(),
        IpAddr::V6(ip) => SocketAddrV6::new(ip, port, 0, scope).into(),
    });
    (Route { peer, local }, len)
}

/// Reads records from parts that may be cut anywhere.
pub(super) struct RecordReader<'a> {
    current: &'a [u8],
    later: &'a [IoSlice<'a>],
}

impl<'a> RecordReader<'a> {
    pub(super) fn new(parts: &'a [IoSlice<'a>]) -> Self {
        Self { current: &[], later: parts }
    }

    /// Shows the next record's bytes to `take`, and gives its route and their length. `None` means
    /// that the parts end before it does.
    #[inline]
    pub(super) fn next(&mut self, take: impl FnMut(&'a [u8])) -> Option<(Route, usize)> {
        let (route, len) = self.next_header()?;
        self.read(len, take).map(|()| (route, len))
    }

    #[inline]
    fn next_header(&mut self) -> Option<(Route, usize)> {
        let (mut header, mut filled) = ([0; HEADER_SIZE], 0);
        self.read(HEADER_SIZE, |piece| {
            header[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        })?;
        Some(parse(&header))
    }

    #[inline]
    fn read(&mut self, mut len: usize, mut take: impl FnMut(&'a [u8])) -> Option<()> {
        while len > 0 {
            if self.current.is_empty() {
                self.current = self.later.split_off_first()?;
            }
            let (piece, rest) = self.current.split_at(len.min(self.current.len()));
            take(piece);
            (self.current, len) = (rest, len - piece.len());
        }
        Some(())
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;

    #[test]
    fn records_are_the_same_wherever_they_are_cut() {
        let route = |peer: &str, local: &str| Route { peer: peer.parse().ok(), local: local.parse().ok() };
        let records = [
            (route("10.0.0.1:53", "10.0.0.2"), &b"one"[..]),
            (route("", ""), b""),
            (route("[fe80::1%7]:65535", "::1"), b"three"),
        ];
        let stream = records.map(|(route, bytes)| [&header(&route, bytes.len()), bytes].concat()).concat();
        for cut in 0..=stream.len() {
            let parts = [IoSlice::new(&stream[..cut]), IoSlice::new(&stream[cut..])];
            let mut reader = RecordReader::new(&parts);
            for (route, bytes) in records {
                let mut read = Vec::new();
                let record = reader.next(|piece| read.extend_from_slice(piece));
                assert_eq!((record, &read[..]), (Some((route, bytes.len())), bytes));
            }
            assert_eq!(reader.next(|_| ()), None);
            assert_eq!(RecordReader::new(&parts[..1]).next(|_| ()).is_some(), cut >= HEADER_SIZE + 3);
        }
    }
}
