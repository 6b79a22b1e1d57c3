//! The peer's side of the wire, written apart from the engine's.

use ferrule::protocol::websocket::{self, Server, WebSocketOptions};
use ferrule::*;

use crate::support::*;

pub const TEXT: u8 = 0x81;
pub const BINARY: u8 = 0x82;
pub const CLOSE: u8 = 0x88;
pub const PING: u8 = 0x89;
pub const PONG: u8 = 0x8a;
pub const COMPRESSED: u8 = 0x40;

pub const DEFLATE: &str = "Sec-WebSocket-Extensions: permessage-deflate\r\n";

pub type Frame = (u8, Vec<u8>);

/// A frame as a server sends it.
pub fn plain(first: u8, payload: &[u8]) -> Vec<u8> {
    let length = match payload.len() {
        short @ ..126 => vec![short as u8],
        medium @ ..0x10000 => [&[126][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[127][..], &(long as u64).to_be_bytes()].concat(),
    };
    [&[first], &length[..], payload].concat()
}

/// A frame as a client sends it.
pub fn masked(first: u8, payload: &[u8]) -> Vec<u8> {
    let (mut frame, key) = (plain(first, payload), [0x37, 0xfa, 0x21, payload.len() as u8]);
    frame.truncate(frame.len() - payload.len());
    frame[1] |= 0x80;
    frame.extend(key);
    frame.extend(payload.iter().zip(key.iter().cycle()).map(|(byte, key)| byte ^ key));
    frame
}

/// The frames in `bytes`, unmasked. Each must have the shortest form of its length.
pub fn frames(mut bytes: &[u8]) -> Vec<Frame> {
    let mut found = Vec::new();
    while let [first, second, rest @ ..] = bytes {
        let number = |size| rest[..size].iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
        let (len, rest) = match second & 0x7f {
            126 => (Some(number(2)).filter(|it| *it > 125).unwrap(), &rest[2..]),
            127 => (Some(number(8)).filter(|it| *it > 0xffff).unwrap(), &rest[8..]),
            short => (short.into(), rest),
        };
        let (key, rest) = if second & 0x80 != 0 { rest.split_at(4) } else { (&[0][..], rest) };
        found.push((
            *first,
            rest[..len].iter().zip(key.iter().cycle()).map(|(byte, key)| byte ^ key).collect(),
        ));
        bytes = &rest[len..];
    }
    assert!(bytes.is_empty());
    found
}

pub fn sent(test: &mut TestChannel) -> Vec<Frame> {
    frames(&test.take_sent())
}

pub fn close_payload(code: u16, reason: &str) -> Vec<u8> {
    [&code.to_be_bytes(), reason.as_bytes()].concat()
}

/// The code of the Close frame, which must be all that was sent.
#[track_caller]
pub fn sent_code(test: &mut TestChannel) -> u16 {
    let sent = sent(test);
    let [(CLOSE, payload)] = &sent[..] else { panic!("not just a Close frame: {sent:?}") };
    u16::from_be_bytes([payload[0], payload[1]])
}

/// The request of RFC 6455, section 1.3, with more header lines.
pub fn request(target: &str, more: &str) -> Vec<u8> {
    format!(
        "GET {target} HTTP/1.1\r\nHost: example.org\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n{more}\r\n"
    )
    .into()
}

/// An HTTP head, and what follows it.
pub fn split_head(bytes: &[u8]) -> (String, &[u8]) {
    let end = bytes.array_windows().position(|it| it == b"\r\n\r\n").map_or(0, |at| at + 4);
    (String::from_utf8(bytes[..end].into()).unwrap(), &bytes[end..])
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

pub fn server(options: WebSocketOptions) -> Server {
    Server::new(options).unwrap()
}

/// A server's channel that has been upgraded, with `handler` after the WebSocket's.
pub fn upgraded(options: WebSocketOptions, more: &str, handler: impl Handler) -> TestChannel {
    let mut test = test_channel!(server(options), handler);
    test.receive(&request("/", more));
    assert!(test.take_sent().starts_with(b"HTTP/1.1 101 "));
    test
}

pub fn echoing() -> TestChannel {
    upgraded(WebSocketOptions::default(), "", echo())
}

pub fn said_by_peer(test: &TestChannel) -> Option<(u16, String)> {
    websocket::peer_close(test.channel()).map(|close| (close.code, close.reason))
}

/// What an echoing server makes of `input`, which must not depend on how that is split.
pub fn at_every_split(
    options: &WebSocketOptions,
    more: &str,
    input: &[u8],
) -> (Vec<Frame>, Option<ErrorKind>) {
    let mut results = splits(input).map(|pieces| {
        let mut test = upgraded(options.clone(), more, echo());
        pieces.iter().for_each(|piece| test.receive(piece));
        (sent(&mut test), test.take_error().map(|error| error.kind()))
    });
    let first = results.next().unwrap();
    results.for_each(|result| assert_eq!(result, first));
    first
}
