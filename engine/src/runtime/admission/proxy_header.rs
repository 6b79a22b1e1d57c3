//! Reads a PROXY header of version 1 or 2 from a socket, and not a byte more.

use std::io;
use std::net::{IpAddr, SocketAddr};

use ppp::{v1, v2};
use socket2::Socket;

use crate::sys::socket as sys;

/// Version 1's own limit, and so the least that `max_proxy_header` may be.
pub(in crate::runtime) const LONGEST_LINE: usize = 107;

const LINE_START: &[u8] = b"PROXY ";

/// Version 2's signature, its command and family, and the length of the rest.
const FIXED_PART: usize = 16;
const LOCAL_COMMAND: u8 = 0x20;

const MISSING: &str = "it is a trusted proxy and sent no PROXY header";
const MALFORMED: &str = "its PROXY header is malformed";
const TOO_LONG: &str = "its PROXY header is longer than max_proxy_header";
pub(super) const LATE: &str = "it is a trusted proxy and sent no whole PROXY header within proxy_timeout";

pub(super) enum Progress {
    Incomplete,
    /// With the client, unless the proxy speaks for itself or does not know it.
    Complete(Option<SocketAddr>),
    Bad(&'static str),
    /// The peer left without a word, as a health check does.
    Left,
}

/// Goes on reading the header that begins with `seen`. `scratch` has room for the longest that is allowed.
pub(super) fn read(socket: &Socket, seen: &mut Vec<u8>, scratch: &mut [u8]) -> Progress {
    let mut taken = seen.len();
    scratch[..taken].copy_from_slice(seen);
    loop {
        let arrived = match sys::peek(socket, &mut scratch[taken..]) {
            Ok(count @ 1..) => taken + count,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                seen.extend_from_slice(&scratch[seen.len()..taken]);
                return Progress::Incomplete;
            }
            _ if taken == 0 => return Progress::Left,
            _ => return Progress::Bad(MALFORMED),
        };
        let size = match measure(&scratch[..arrived]) {
            Ok(Some(size)) if size > scratch.len() => return Progress::Bad(TOO_LONG),
            Ok(size) => size.filter(|size| *size <= arrived),
            Err(fault) => return Progress::Bad(fault),
        };
        let end = size.unwrap_or(arrived);
        if sys::receive(socket, &mut [], &mut scratch[taken..end]).ok() != Some(end - taken) {
            return Progress::Bad(MALFORMED);
        }
        if size.is_some() {
            return client_in(&scratch[..end]).map_or(Progress::Bad(MALFORMED), Progress::Complete);
        }
        taken = end;
    }
}

/// The size of the header at the start of `bytes`, as soon as that can be told.
fn measure(bytes: &[u8]) -> Result<Option<usize>, &'static str> {
    let may_start_with = |start: &[u8]| bytes.iter().zip(start).all(|(got, wanted)| got == wanted);
    if may_start_with(v2::PROTOCOL_PREFIX) {
        let fixed = bytes.first_chunk::<FIXED_PART>();
        Ok(fixed.map(|[.., high, low]| FIXED_PART + usize::from(u16::from_be_bytes([*high, *low]))))
    } else if may_start_with(LINE_START) {
        match bytes.iter().take(LONGEST_LINE).position(|byte| *byte == b'\n') {
            None if bytes.len() >= LONGEST_LINE => Err(MALFORMED),
            end => Ok(end.map(|end| end + 1)),
        }
    } else {
        Err(MISSING)
    }
}

/// `None` if the header is malformed.
fn client_in(header: &[u8]) -> Option<Option<SocketAddr>> {
    let client = |ip: IpAddr, port| Some(SocketAddr::new(ip.to_canonical(), port));
    if header.starts_with(LINE_START) {
        // Whatever follows that word is to be ignored, however many fields it has.
        if header.starts_with(b"PROXY UNKNOWN ") && header.ends_with(b"\r\n") {
            return Some(None);
        }
        return Some(match v1::Header::try_from(header).ok()?.addresses {
            v1::Addresses::Tcp4(it) => client(it.source_address.into(), it.source_port),
            v1::Addresses::Tcp6(it) => client(it.source_address.into(), it.source_port),
            v1::Addresses::Unknown => None,
        });
    }
    if header[v2::PROTOCOL_PREFIX.len()] == LOCAL_COMMAND {
        return Some(None);
    }
    let parsed = v2::Header::try_from(header).ok()?;
    Some(match parsed.addresses {
        _ if parsed.protocol == v2::Protocol::Unspecified => None,
        v2::Addresses::IPv4(it) => client(it.source_address.into(), it.source_port),
        v2::Addresses::IPv6(it) => client(it.source_address.into(), it.source_port),
        v2::Addresses::Unix(_) | v2::Addresses::Unspecified => None,
    })
}
