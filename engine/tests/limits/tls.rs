//! Handshake messages that never end.

use std::io::Write;

use ferrule::protocol::tls::{Certificate, TlsServer, TlsServerOptions};

use super::*;

fn start_of_a_hello(declared: u32) -> Vec<u8> {
    let message = [&(1 << 24 | declared).to_be_bytes()[..], &[0; 60_000]].concat();
    let record = |part: &[u8]| [&[22, 3, 3][..], &(part.len() as u16).to_be_bytes(), part].concat();
    message.chunks(16 * KIB).flat_map(record).collect()
}

fn tls() -> TlsServer {
    let certificate = Certificate::new("tests/data/tls/server.pem", "tests/data/tls/server-key.pem");
    let options =
        TlsServerOptions { certificates: vec![certificate], handshake_timeout: HOUR, ..Default::default() };
    TlsServer::new(options).unwrap()
}

#[test]
fn one_that_is_too_long_is_refused_at_its_header() {
    let mut test = test_channel!(tls().handler());
    test.receive(&start_of_a_hello(65_536)[..17 * KIB]);
    assert_fails(test.take_error().map_or(Ok(()), Err), ErrorKind::Tls, &["64 KiB"]);
}

#[test]
fn an_unfinished_one_counts_against_the_budget() {
    let tls = tls();
    let server = Server::with(with_budget(MIB), Default::default(), move |it| add!(it, tls.handler()));
    let (mut peer, _) = server.connect();
    peer.write_all(&start_of_a_hello(65_535)).unwrap();
    await_buffered(&server.engine, 48 * KIB..);
    drop(peer);
    await_buffered(&server.engine, ..=0);
}
