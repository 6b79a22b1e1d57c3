//! TLS on real sockets: connects, slow readers, files and crowds.

use std::io::{Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::protocol::tls::*;
use ferrule::*;
use rustls::StreamOwned;
use rustls::version::TLS13;

use crate::peers::*;
use crate::support::*;

fn echoing(options: EngineOptions) -> Server {
    let tls = TlsServer::new(TlsServerOptions { handshake_timeout: HOUR, ..server_options() }).unwrap();
    Server::with(options, Default::default(), move |it| add!(it, tls.handler(), Lines::default(), echo()))
}

#[test]
fn a_client_expects_the_host_of_its_connect() {
    let (server, client) = (echoing(loops(1)), client());
    for host in ["localhost", "127.0.0.1"] {
        let (log, address) =
            (Log::default(), Address::tcp(host, server.listener.address().port().unwrap()).unwrap());
        let connecting =
            server.engine.connect(address, |it| add!(it, client.handler(), log.recorder())).unwrap();
        connecting.channel().write("early\n").unwrap();
        let channel = connecting.wait(PATIENCE).unwrap();
        assert_eq!(TlsInfo::of(&channel).unwrap().server_name(), Some(host));
        log.wait_for("message early");
    }
}

#[test]
fn a_failed_handshake_fails_the_connect_and_nobody_hears_open() {
    let (server, log) = (echoing(loops(1)), Log::default());
    let setup = |it: &Pipeline| add!(it, client().handler_for("other.test")?, log.recorder());
    let connecting = server.engine.connect(server.listener.address(), setup).unwrap();
    assert_fails(connecting.wait(PATIENCE), ErrorKind::Tls, &["not for other.test", "localhost, 127.0.0.1"]);
    assert_eq!(log.all(), ["added", "removed"]);

    let (_mute, address) = plain_listener();
    let hasty = TlsClient::new(TlsClientOptions { handshake_timeout: ms(50), ..client_options() }).unwrap();
    let connecting = server.engine.connect(address, |it| add!(it, hasty.handler())).unwrap();
    assert_fails(connecting.wait(PATIENCE), ErrorKind::TimedOut, &["TLS handshake"]);
}

#[test]
fn a_unix_socket_needs_a_server_name() {
    let (engine, directory) = (Engine::start(loops(1)).unwrap(), tempfile::tempdir().unwrap());
    let (address, tls) = (Address::unix(directory.path().join("tls")).unwrap(), server());
    let _listener = engine.listen(&address, move |it| add!(it, tls.handler())).unwrap();
    let connect =
        |client: TlsClient| engine.connect(&address, |it| add!(it, client.handler()))?.wait(PATIENCE);
    assert_fails(connect(client()), ErrorKind::InvalidArgument, &["server_name"]);
    connect(client().with_server_name("localhost").unwrap()).unwrap();
}

#[test]
fn a_slow_reader_gets_a_large_write_a_file_and_then_close_notify() {
    let (tls, mut file) = (server(), tempfile::NamedTempFile::new().unwrap());
    file.write_all(&pattern(6 * MIB)).unwrap();
    let server = Server::with(loops(1), small_send_buffer(), move |it| add!(it, tls.handler()));
    let (socket, channel) = server.connect();
    channel.write(pattern(4 * MIB)).unwrap();
    let sent = channel.write_with_promise(FileRegion::open(file.path()).unwrap()).unwrap();
    channel.write("end").unwrap();
    channel.close().unwrap();

    let mut stream = StreamOwned::new(rustls_client(&TLS13), socket);
    assert!(read_exactly(&mut stream, 4 * MIB + 1)[..4 * MIB] == pattern(4 * MIB));
    assert!(sent.result().is_none() && server.engine.stats().buffered_bytes < MIB as u64);
    // Without close_notify, rustls would fail this read.
    assert!(read_all(&mut stream) == [&pattern(6 * MIB)[1..], b"end"].concat());
    sent.wait(PATIENCE).unwrap();
}

#[test]
fn a_storm_of_handshakes_is_spread_over_turns_and_all_finish() {
    const CROWD: usize = 300;
    allow_descriptors(2048);
    let server = echoing(on_caller());
    let mut crowd: Vec<_> = (0..CROWD).map(|_| (server.connect(), Peer::new(&TLS13))).collect();
    for ((socket, _), peer) in &mut crowd {
        socket.write_all(&peer.seal(b"")).unwrap();
        socket.set_nonblocking(true).unwrap();
    }
    server.engine.turn(Duration::ZERO).unwrap();
    let answered = crowd.iter().filter(|((socket, _), _)| socket.peek(&mut [0]).is_ok()).count();
    // No machine makes a signature in 10 µs.
    assert!(answered < 100, "{answered}");

    // Those who give up while they wait must not hold up the rest.
    crowd.drain(CROWD / 3..CROWD / 2).for_each(|((socket, _), _)| reset(socket));
    crowd.iter_mut().for_each(|(_, peer)| drop(peer.seal(b"hi\n")));
    turn_until(&server.engine, "each had its echo", || {
        crowd.retain_mut(|((socket, _), peer)| {
            let mut records = [0; 4096];
            if let Ok(count) = socket.read(&mut records) {
                peer.take(&records[..count]);
                socket.write_all(&peer.seal(b"")).unwrap();
            }
            peer.received != b"hi\n"
        });
        crowd.is_empty()
    });
}

#[test]
fn many_clients_of_one_loop_connect_write_and_close_at_once() {
    allow_descriptors(2048);
    let (tls, (arrive, arrived)) = (server(), mpsc::channel());
    let server = Server::start(move |it| {
        let arrive = arrive.clone();
        add!(
            it,
            tls.handler(),
            Lines::default(),
            on_message(move |_, line| arrive.send(line.text()?.to_owned()).map_err(Error::handler))
        )
    });
    let (engine, client) = (Engine::start(loops(1)).unwrap(), client());
    for number in 0..100 {
        let connecting = engine.connect(server.listener.address(), |it| add!(it, client.handler())).unwrap();
        connecting.channel().write(format!("{number}\n")).unwrap();
        connecting.channel().close().unwrap();
    }
    let mut all: Vec<u32> =
        (0..100).map(|_| arrived.recv_timeout(PATIENCE).unwrap().parse().unwrap()).collect();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..100));
}

#[test]
fn a_proxy_header_or_any_other_preface_may_come_first() {
    struct Preface;
    impl Handler for Preface {
        fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
            cx.write("preface")
        }
    }
    let ((listener, address), engine) = (plain_listener(), Engine::start(loops(1)).unwrap());
    let _connecting = engine.connect(address, |it| add!(it, Preface, client().handler())).unwrap();
    assert_eq!(read_exactly(&mut patient(listener.accept().unwrap().0), 8), b"preface\x16");
}
