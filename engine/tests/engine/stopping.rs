//! Stopping an engine closes its channels as `close` does, within a deadline.

use std::io::{self, Read};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use ferrule::*;

use crate::support::*;

#[test]
fn stopping_closes_idle_channels_and_listeners_long_before_the_deadline() {
    let server = Server::with(loops(2), Default::default(), line_echo);
    let mut pairs = [server.connect(), server.connect()];
    server.engine.request_stop(HOUR).unwrap();
    assert!(server.engine.wait(PATIENCE).unwrap());
    for (client, channel) in &mut pairs {
        assert_eq!((read_all(client), closed(channel)), (vec![], "engine_stopped"));
    }
    assert!(server.listener.close().unwrap().result().unwrap().is_ok());
    assert_eq!(server.engine.stats(), Stats { closed_channels: 2, ..Default::default() });
}

#[test]
fn a_program_that_writes_and_drops_its_engine_loses_no_byte() {
    for options in [loops(1), on_caller()] {
        let (listener, address) = plain_listener();
        let reader = thread::spawn(move || {
            let mut peer = patient(listener.accept().unwrap().0);
            thread::sleep(ms(50));
            read_all(&mut peer)
        });
        let engine = Engine::start(EngineOptions { stop_timeout: PATIENCE, ..options }).unwrap();
        let connecting = engine.connect_with(address, small_send_buffer(), no_handlers).unwrap();
        connecting.channel().write(pattern(MIB)).unwrap();
        drop(engine);
        assert!(reader.join().unwrap() == pattern(MIB));
    }
}

#[test]
fn what_is_unsent_at_the_deadline_is_cut_with_a_reset() {
    for options in [loops(1), on_caller()] {
        let server = Server::with(options, small_send_buffer(), no_handlers);
        let (mut client, channel) = server.connect();
        let promise = channel.write_with_promise(pattern(8 * MIB)).unwrap();
        let started = Instant::now();
        server.engine.request_stop(HOUR).unwrap();
        server.engine.request_stop(ms(100)).unwrap();
        assert!(server.engine.wait(PATIENCE).unwrap() && started.elapsed() >= ms(100));
        assert_eq!(closed(&channel), "engine_stopped");
        assert!(promise.result().unwrap().unwrap_err().partly_sent());
        assert_eq!(client.read_to_end(&mut Vec::new()).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    }
}

#[test]
fn a_stuck_callback_makes_stop_fail_and_not_hang() {
    let engine = Engine::start(loops(1)).unwrap();
    let held = hold_up(engine.next_loop());
    assert_fails(engine.stop_within(ms(1)), ErrorKind::TimedOut, &["callback"]);
    drop(held);
    assert!(engine.wait(PATIENCE).unwrap());
}

#[test]
fn every_accepted_task_runs_and_later_calls_are_refused() {
    let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
    let held = hold_up(engine.next_loop());
    engine.request_stop(ms(0)).unwrap();
    for _ in 0..3000 {
        let log = log.clone();
        engine.next_loop().execute(move || log.push("ran")).unwrap();
    }
    drop(held);
    assert!(engine.wait(PATIENCE).unwrap());
    assert_eq!(log.count("ran"), 3000);
    let kinds = [
        kind(engine.next_loop().execute(|| ())),
        kind(engine.next_loop().schedule(ms(0), || ())),
        kind(engine.listen("127.0.0.1:0", no_handlers)),
        kind(engine.connect(refusing_port().1, no_handlers)),
    ];
    assert_eq!(kinds, [ErrorKind::Closed; 4]);
    engine.stop().unwrap();
}

#[test]
fn a_callback_may_drop_the_last_reference_to_its_engine() {
    let engine = Arc::new(Engine::start(loops(2)).unwrap());
    let mut client = dial(engine.listen("127.0.0.1:0", line_echo).unwrap().address());
    assert_echoes(&mut client);
    let event_loop = engine.next_loop().clone();
    event_loop.execute(move || drop(engine)).unwrap();
    assert_eq!(read_all(&mut client), b"");
    eventually("the loop had ended", || event_loop.execute(|| ()).is_err());
}

#[test]
fn channels_that_arrive_during_a_stop_get_both_events_or_neither() {
    for _ in 0..10 {
        let log = Log::default();
        let theirs = log.clone();
        let server = Server::with(loops(2), Default::default(), move |it| add!(it, theirs.recorder()));
        let address = ip(server.listener.address());
        let clients: Vec<_> = (0..20).map(|_| TcpStream::connect(address).unwrap()).collect();
        server.engine.stop().unwrap();
        drop(clients);
        assert_eq!((log.count("open"), log.count("added")), (log.count("closed"), log.count("removed")));
        assert_eq!(server.engine.stats().open_channels, 0);
    }
}
