//! Closing in good order: a channel, a listener's channels, and an engine.

use std::io::Write;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

const LIMIT: Duration = Duration::from_secs(10);

type Request = (ContextHandle, Vec<u8>, Hold);

/// Leaves each line to the test, under a labelled hold, and says goodbye.
struct Deferring(mpsc::Sender<Request>);

impl Handler for Deferring {
    fn on_message(&mut self, cx: &mut Context<'_>, line: &Message<'_>) -> Result<()> {
        let _ = self.0.send((cx.handle(), line.bytes().to_vec(), cx.channel().hold_for("a request")?));
        Ok(())
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.write("goodbye")
    }
}

fn deferring_channel() -> (TestChannel, mpsc::Receiver<Request>) {
    let (send, requests) = mpsc::channel();
    (test_channel!(Lines::default(), Deferring(send)), requests)
}

fn deferring_server(options: EngineOptions) -> (Server, mpsc::Receiver<Request>) {
    let (send, requests) = mpsc::channel();
    let setup = move |pipeline: &Pipeline| add!(pipeline, Lines::default(), Deferring(send.clone()));
    (Server::with(options, Default::default(), setup), requests)
}

fn answer((place, line, _hold): Request) {
    place.write(line).unwrap();
}

fn cuts(report: &DrainReport) -> Vec<(&str, u64)> {
    report.cuts.iter().map(|cut| (&*cut.what, cut.count)).collect()
}

#[test]
fn a_channel_finishes_its_work_and_takes_no_more() {
    let (mut test, requests) = deferring_channel();
    let _unlabelled = test.channel().hold().unwrap();
    test.receive(b"one\n");
    let drained = test.channel().drain(LIMIT).unwrap();
    test.receive(b"two\n");
    assert!(test.channel().is_draining() && drained.result().is_none());
    answer(requests.try_recv().unwrap());
    assert_eq!(test.take_sent(), b"goodbye\none\n");
    assert!(requests.try_recv().is_err());
    assert_eq!(reason(&mut test), "drained");
    assert_eq!(drained.result().unwrap().unwrap().to_string(), "nothing was cut");
}

#[test]
fn what_is_passed_on_meanwhile_is_still_answered() {
    let (send, requests) = mpsc::channel();
    let mut test = test_channel!(Lines::default(), Deferring(send), echo());
    test.receive(b"one\n");
    test.channel().drain(LIMIT).unwrap();
    test.run();
    let (place, line, hold) = requests.try_recv().unwrap();
    place.pass(line).unwrap();
    drop(hold);
    assert_eq!(test.take_sent(), b"goodbye\none\n");
}

#[test]
fn work_that_needs_input_gets_it() {
    let mut test = test_channel!(Lines::default());
    let upload = test.channel().hold_for_input("an upload").unwrap();
    test.channel().drain(LIMIT).unwrap();
    test.receive(b"rest\n");
    assert_eq!(messages(&mut test), [b"rest"]);
    drop(upload);
    assert_eq!(reason(&mut test), "drained");
}

#[test]
fn stuck_work_is_given_up_in_time_to_send_the_rest() {
    let (mut test, requests) = deferring_channel();
    test.receive(b"stuck\nstuck\n");
    test.set_send_window(Some(0));
    let drained = test.channel().drain(HOUR).unwrap();
    let sooner = test.channel().drain(LIMIT).unwrap();
    test.advance(LIMIT - ms(500));
    assert!(!test.channel().is_open() && drained.result().is_none());
    test.set_send_window(Some(3));
    test.advance(ms(500));
    for promise in [drained, sooner] {
        assert_eq!(cuts(&promise.result().unwrap().unwrap()), [("a request", 2), ("unsent bytes", 5)]);
    }
    drop(requests);
}

#[test]
fn a_listener_drains_its_own_channels_only() {
    let (server, requests) = deferring_server(loops(2));
    let other = server.engine.listen("127.0.0.1:0", line_echo).unwrap();
    let (mut bystander, (mut idle, _), (mut busy, _)) =
        (dial(other.address()), server.connect(), server.connect());
    busy.write_all(b"one\n").unwrap();
    let request = requests.recv_timeout(PATIENCE).unwrap();
    let drained = server.listener.drain(PATIENCE).unwrap();
    assert_eq!(read_all(&mut idle), b"goodbye\n");
    assert_eq!(read_exactly(&mut busy, 8), b"goodbye\n");
    assert!(drained.result().is_none());
    answer(request);
    assert_eq!(read_all(&mut busy), b"one\n");
    assert_eq!(cuts(&drained.wait(PATIENCE).unwrap()), []);
    assert_echoes(&mut bystander);
}

#[test]
fn an_engine_keeps_its_own_connections_for_the_work_in_flight() {
    let (server, requests) = deferring_server(loops(2));
    let (listener, address) = plain_listener();
    let upstream = server.engine.connect(address, line_echo).unwrap().wait(PATIENCE).unwrap();
    let (mut backend, (mut client, _)) = (patient(listener.accept().unwrap().0), server.connect());
    client.write_all(b"one\n").unwrap();
    let request = requests.recv_timeout(PATIENCE).unwrap();

    server.engine.request_stop(PATIENCE).unwrap();
    assert_eq!(read_exactly(&mut client, 8), b"goodbye\n");
    assert_eq!(server.engine.phase(), EnginePhase::Draining);
    assert_echoes(&mut backend);
    answer(request);
    assert_eq!((read_all(&mut client), read_all(&mut backend)), (b"one\n".to_vec(), vec![]));
    assert_eq!(closed(&upstream), "engine_stopped");
    assert_eq!(cuts(&server.engine.stop().unwrap()), []);
    assert_eq!(server.engine.phase(), EnginePhase::Stopped);
}

#[test]
fn a_stop_returns_in_time_and_lists_what_it_cut() {
    let (server, requests) = deferring_server(loops(1));
    let (mut client, channel) = server.connect();
    client.write_all(b"stuck\n").unwrap();
    let _stuck = requests.recv_timeout(PATIENCE).unwrap();
    let started = Instant::now();
    let report = server.engine.stop_within(ms(500)).unwrap();
    assert!(started.elapsed() >= ms(400));
    assert_eq!(report.cuts[0].channel, Some((channel.id(), channel.peer_address().unwrap())));
    assert_eq!(cuts(&report)[0], ("a request", 1));
    assert_eq!(read_all(&mut client), b"goodbye\n");
}

#[test]
fn an_engine_serves_on_while_it_is_unready() {
    let options = EngineOptions { unready_period: HOUR, ..loops(1) };
    let server = Server::with(options, Default::default(), line_echo);
    server.engine.set_ready(false);
    assert_eq!(server.engine.phase(), EnginePhase::Unready);
    server.engine.set_ready(true);
    assert_eq!(server.engine.phase(), EnginePhase::Serving);

    server.engine.request_stop(2 * HOUR).unwrap();
    let (mut client, _) = server.connect();
    assert_echoes(&mut client);
    assert!(server.engine.phase() == EnginePhase::Unready && !server.engine.is_ready());
    server.engine.request_stop(ms(200)).unwrap();
    assert_eq!(read_all(&mut client), b"");
    assert!(server.engine.wait(PATIENCE).unwrap());
}
