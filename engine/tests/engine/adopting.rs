//! Sockets that the host has made.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};

use ferrule::*;
use socket2::SockRef;

use crate::support::*;

fn adopt_listener(engine: &Engine, socket: &impl std::os::fd::AsRawFd) -> Result<Listener> {
    engine.adopt_listener(socket, &Default::default(), &Default::default(), line_echo)
}

#[test]
fn a_shared_listener_outlives_the_engine_that_stops_first() {
    let (shared, _) = plain_listener();
    let engines = [Engine::start(loops(1)).unwrap(), Engine::start(loops(1)).unwrap()];
    let listeners = engines.each_ref().map(|engine| adopt_listener(engine, &shared).unwrap());
    drop(shared);
    engines[0].stop().unwrap();
    assert_echoes(&mut dial(listeners[1].address()));
}

#[test]
fn an_adopted_unix_listener_serves_who_was_waiting_and_keeps_its_file() {
    let path = std::env::temp_dir().join(format!("ferrule-{}-adopted.sock", std::process::id()));
    let (own, engine) = (UnixListener::bind(&path).unwrap(), Engine::start(loops(1)).unwrap());
    let mut waiting = UnixStream::connect(&path).unwrap();
    let listener = adopt_listener(&engine, &own).unwrap();
    assert_echoes(&mut waiting);
    listener.close().unwrap().wait(PATIENCE).unwrap();
    std::fs::remove_file(&path).expect("the file is the host's");
}

#[test]
fn an_adopted_socket_takes_the_options_even_where_they_turn_something_off() {
    let ((own, address), engine) = (plain_listener(), Engine::start(loops(1)).unwrap());
    let mut peer = patient(TcpStream::connect(address).unwrap());
    let (accepted, _) = own.accept().unwrap();
    SockRef::from(&accepted).set_keepalive(true).unwrap();
    let options = ConnectionOptions { keepalive: false, ..Default::default() };
    let channel = engine.adopt(&accepted, options, line_echo).unwrap().wait(PATIENCE).unwrap();
    assert_echoes(&mut peer);
    let applied = channel.options().unwrap();
    assert!(applied.no_delay && !applied.keepalive);
}

#[test]
fn a_socket_whose_peer_has_left_still_delivers_what_it_sent() {
    let ((ours, mut peer), log) = (UnixStream::pair().unwrap(), Log::default());
    peer.write_all(b"bye").unwrap();
    drop(peer);
    let engine = Engine::start(loops(1)).unwrap();
    let adopted = engine.adopt(&ours, Default::default(), |it| add!(it, log.recorder())).unwrap();
    assert_eq!(closed(adopted.channel()), "peer_closed");
    assert_eq!(log.count("message bye"), 1);
}

#[test]
fn a_failed_set_up_leaves_the_socket_to_the_host() {
    let ((mut ours, mut peer), engine) = (UnixStream::pair().unwrap(), Engine::start(loops(1)).unwrap());
    let adopted = engine.adopt(&ours, Default::default(), |_| Err(Error::handler("no"))).unwrap();
    assert_eq!(kind(adopted.wait(PATIENCE)), ErrorKind::Handler);
    ours.write_all(b"x").unwrap();
    assert_eq!(peer.read(&mut [0]).unwrap(), 1);
}

#[test]
fn a_datagram_socket_is_refused() {
    let (udp, engine) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Engine::start(loops(1)).unwrap());
    assert_fails(adopt_listener(&engine, &udp), ErrorKind::InvalidArgument, &["descriptor", "stream socket"]);
}
