//! What needs an engine: TLS, stopping, memory and broadcasts.

use std::io::Write;
use std::net::TcpStream;
use std::sync::mpsc;

use ferrule::protocol::websocket::{self, Client, WebSocketOptions};
use ferrule::*;

use crate::support::*;
use crate::wire::*;

fn upgrade(mut peer: TcpStream, more: &str) -> TcpStream {
    peer.write_all(&request("/", more)).unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(read_exactly(&mut peer, 1));
    }
    peer
}

fn echo_server(options: EngineOptions, connection: ConnectionOptions) -> Server {
    Server::with(options, connection, |pipeline| add!(pipeline, server(WebSocketOptions::default()), echo()))
}

fn connect(engine: &Engine, client: &Client) -> (Connecting, mpsc::Receiver<Vec<u8>>) {
    let (note, replies) = mpsc::channel();
    let noting = on_message(move |_, message| Ok(_ = note.send(message.bytes().to_vec())));
    (engine.connect(client.address(), |pipeline| add!(pipeline, client.clone(), noting)).unwrap(), replies)
}

#[test]
fn an_engine_that_stops_says_1001() {
    let server = echo_server(loops(1), ConnectionOptions::default());
    let client =
        Client::new(&format!("ws://{}", server.listener.address()), WebSocketOptions::default()).unwrap();
    let engine = Engine::start(loops(1)).unwrap();
    let (ours, theirs) = (connect(&engine, &client).0.wait(PATIENCE).unwrap(), server.accept());
    server.engine.request_stop(PATIENCE).unwrap();
    assert_eq!((closed(&ours), closed(&theirs)), ("peer_closed", "engine_stopped"));
    assert_eq!([ours, theirs].map(|it| websocket::peer_close(&it).unwrap().code), [1001; 2]);
}

#[test]
fn a_reset_right_after_the_closing_handshake_is_no_failure() {
    let server = echo_server(loops(1), ConnectionOptions::default());
    for _ in 0..20 {
        let (peer, channel) = server.connect();
        let mut peer = upgrade(peer, "");
        peer.write_all(&masked(CLOSE, b"")).unwrap();
        assert_eq!(read_exactly(&mut peer, 2), [CLOSE, 0]);
        reset(peer);
        assert_eq!(closed(&channel), "peer_closed");
    }
}

#[test]
fn a_refusal_fails_the_connect_and_its_early_writes() {
    let refusing = server(WebSocketOptions::default()).authenticate(|it| it.refuse(401));
    let server = Server::start(move |pipeline| add!(pipeline, refusing.clone()));
    let client =
        Client::new(&format!("ws://{}", server.listener.address()), WebSocketOptions::default()).unwrap();
    let mut early = None;
    let connecting = server.engine.connect(client.address(), |pipeline| {
        pipeline.add(client.clone())?;
        pipeline.channel().write_with_promise("early").map(|promise| early = Some(promise))
    });
    assert_fails(connecting.unwrap().wait(PATIENCE), ErrorKind::Protocol, &["401"]);
    assert!(!early.unwrap().wait(PATIENCE).unwrap_err().partly_sent());
}

#[cfg(feature = "tls")]
#[test]
fn wss_verifies_the_urls_host_and_carries_early_writes() {
    use ferrule::protocol::tls::*;
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let certificates = vec![Certificate::new(made.cert.pem(), made.signing_key.serialize_pem())];
    let tls = TlsServer::new(TlsServerOptions { certificates, ..Default::default() }).unwrap();
    let server =
        Server::start(move |it| add!(it, tls.handler(), server(WebSocketOptions::default()), echo()));
    let port = server.listener.address().port().unwrap();
    let trusting =
        TlsClient::new(TlsClientOptions { ca: Some(made.cert.pem().into()), ..Default::default() }).unwrap();
    let client = |host| {
        let client = Client::new(&format!("wss://{host}:{port}"), WebSocketOptions::default()).unwrap();
        client.tls(trusting.clone()).unwrap()
    };

    let (connecting, replies) = connect(&server.engine, &client("localhost"));
    let sizes = [0, 64, 300, 5000, 3 * MIB];
    sizes.iter().for_each(|size| connecting.channel().write(pattern(*size)).unwrap());
    sizes.iter().for_each(|size| {
        let got = replies.recv_timeout(PATIENCE).unwrap();
        assert!(got == pattern(*size), "{} bytes for {size}", got.len())
    });
    let (ours, theirs) = (connecting.wait(PATIENCE).unwrap(), server.accept());
    websocket::close(&ours, 4000, "bye").unwrap();
    assert_eq!((closed(&ours), closed(&theirs)), ("user", "peer_closed"));
    assert_eq!(websocket::peer_close(&theirs).unwrap().reason, "bye");
    assert_eq!(websocket::peer_close(&ours).unwrap().code, 4000);

    assert_eq!(kind(connect(&server.engine, &client("127.0.0.1")).0.wait(PATIENCE)), ErrorKind::Tls);
}

#[test]
fn an_unfinished_message_counts_against_the_memory_budget() {
    let server =
        echo_server(EngineOptions { memory_budget: 4 * MIB, ..loops(1) }, ConnectionOptions::default());
    let (peer, channel) = server.connect();
    let mut peer = upgrade(peer, DEFLATE);
    // What is declared earns nothing; what is inflated does.
    let (other, _) = server.connect();
    upgrade(other.try_clone().unwrap(), "").write_all(&masked(BINARY, &vec![0; 16 * MIB])[..100]).unwrap();
    peer.write_all(&masked(0x02 | COMPRESSED, &crate::deflate::compress(&vec![0; 8 * MIB]))).unwrap();
    assert_eq!(closed(&channel), "memory_budget");
    eventually("the budget was free", || server.engine.stats().buffered_bytes < 64 << 10);
    assert_eq!(server.engine.stats().open_channels, 1);
}

#[test]
fn a_broadcast_that_waits_for_many_members_is_held_once() {
    let mut noise = vec![0; 2 * MIB];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    noise.iter_mut().for_each(|byte| *byte %= 16);
    for more in ["", DEFLATE] {
        let (server, group) = (echo_server(loops(1), small_send_buffer()), Group::new());
        let members: Vec<_> =
            (0..8).map(|_| server.connect()).map(|it| (upgrade(it.0, more), it.1)).collect();
        members.iter().for_each(|(_, channel)| _ = group.add(channel).unwrap());
        group.broadcast(&noise).unwrap();
        eventually("all had a backlog", || members.iter().all(|(it, _)| it.peek(&mut [0]).is_ok()));
        eventually("the budget had it", || server.engine.stats().buffered_bytes > 512 << 10);
        assert!(server.engine.stats().buffered_bytes < 6 << 20, "{:?}", server.engine.stats());
        members.into_iter().for_each(|(peer, _)| reset(peer));
    }
}
