//! The contexts that compression keeps.

use std::io::Write;

use ferrule::protocol::websocket::{self, WebSocketOptions};

use super::*;

#[allow(dead_code)]
#[path = "../websocket/wire.rs"]
mod wire;

#[test]
fn they_count_against_the_budget_only_with_takeover() {
    for (context_takeover, kept) in [(true, 400 * KIB..450 * KIB), (false, 0..1)] {
        let options = WebSocketOptions { context_takeover, compress_from: 0, ..Default::default() };
        let upgrading = websocket::Server::new(options).unwrap();
        let server = Server::start(move |pipeline| add!(pipeline, upgrading.clone(), echo()));
        let (mut peer, _) = server.connect();
        let hello = wire::masked(wire::TEXT | wire::COMPRESSED, b"\xf2\x48\xcd\xc9\xc9\x07\x00");
        peer.write_all(&[wire::request("/", wire::DEFLATE), hello].concat()).unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(read_exactly(&mut peer, 1));
        }
        read_exactly(&mut peer, 1);
        await_buffered(&server.engine, kept);
        drop(peer);
        await_buffered(&server.engine, ..=0);
    }
}
