//! Connects: early writes, refusals, name lookups, timeouts and cancelling.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, mpsc};

use ferrule::codec::Lines;
use ferrule::*;
use socket2::Socket;

use crate::support::*;

struct Names<F>(F);

impl<F: Fn() -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static> Hooks for Names<F> {
    fn resolve(&self, _: &str, _: u16) -> io::Result<Vec<SocketAddr>> {
        assert!(!is_loop_thread());
        self.0()
    }
}

fn resolving(to: impl Fn() -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static) -> Engine {
    Engine::start_with_hooks(loops(1), Arc::new(Names(to))).unwrap()
}

/// An engine whose lookups give `address`, but only once the sender has been dropped.
fn resolving_slowly(address: SocketAddr) -> (Engine, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let engine = resolving(move || {
        let _ = released.lock().unwrap().recv();
        Ok(vec![address])
    });
    (engine, release)
}

/// A port whose accept queue is full, so that a connect gets no answer.
fn silent_port() -> ((Socket, TcpStream), SocketAddr) {
    let (socket, address) = refusing_port();
    socket.listen(0).unwrap();
    ((socket, TcpStream::connect(address).unwrap()), address)
}

#[test]
fn early_writes_pass_the_handlers_and_the_promise_follows_the_open_event() {
    let ((listener, address), log) = (plain_listener(), Log::default());
    let (engine, release) = resolving_slowly(address);
    let connecting = engine.connect("localhost:1", |it| add!(it, Lines::default(), log.recorder())).unwrap();
    connecting.channel().write("early").unwrap();
    assert_eq!(connecting.channel().local_address().unwrap(), None);
    drop(release);
    let channel = connecting.wait(PATIENCE).unwrap();
    assert_eq!(log.all(), ["added", "open"]);
    assert!(!connecting.cancel() && channel.is_open());
    assert_eq!(read_exactly(&mut patient(listener.accept().unwrap().0), 6), b"early\n");
}

#[test]
fn a_refusal_after_an_early_write_gives_one_error_and_no_event() {
    let ((_port, address), log) = (refusing_port(), Log::default());
    let (engine, mut early) = (Engine::start(loops(1)).unwrap(), None);
    let connecting = engine.connect(address, |pipeline| {
        pipeline.add(log.recorder())?;
        pipeline.channel().write_with_promise("early").map(|promise| early = Some(promise))
    });
    let connecting = connecting.unwrap();
    let error = assert_fails(connecting.wait(PATIENCE), ErrorKind::Io, &[&address.to_string(), "111"]);
    assert_eq!(error.errno(), Some(libc::ECONNREFUSED));
    assert!(!early.unwrap().wait(PATIENCE).unwrap_err().partly_sent());
    assert_eq!(closed(connecting.channel()), "connect_failed");
    assert!(log.all().is_empty());
    assert_eq!(engine.stats(), Stats::default());
}

#[test]
fn a_missing_unix_socket_names_its_path() {
    let engine = Engine::start(loops(1)).unwrap();
    let path = std::env::temp_dir().join(format!("ferrule-{}-missing.sock", std::process::id()));
    let result = engine.connect(Address::unix(path).unwrap(), no_handlers).unwrap().wait(PATIENCE);
    assert_eq!(assert_fails(result, ErrorKind::Io, &["missing.sock"]).errno(), Some(libc::ENOENT));
}

#[test]
fn a_unix_connect_waits_for_room_in_a_full_queue() {
    let (server, client) = (Engine::start(loops(1)).unwrap(), Engine::start(loops(1)).unwrap());
    let address = format!("unix:@ferrule-{}-full", std::process::id());
    let options = ListenerOptions { backlog: Some(1), ..Default::default() };
    let held = hold_up(server.next_loop());
    server.listen_with(&*address, &options, &Default::default(), no_handlers).unwrap();
    let connects = [(); 5].map(|()| client.connect(&*address, no_handlers).unwrap());
    assert_eq!(kind(connects[4].wait(ms(50))), ErrorKind::TimedOut);
    drop(held);
    assert!(connects.iter().all(|it| it.wait(PATIENCE).is_ok()));
}

#[test]
fn every_address_of_a_name_is_tried() {
    let ((_listener, good), (_port, refusing)) = (plain_listener(), refusing_port());
    // Port 0 is refused, or unreachable on a host without IPv6, and can be nobody else's.
    let engine = resolving(move || Ok(vec!["[::1]:0".parse().unwrap(), refusing, good]));
    let channel = engine.connect("localhost:1", no_handlers).unwrap().wait(PATIENCE).unwrap();
    assert_eq!(channel.peer_address().unwrap(), Address::Ip(good));
}

#[test]
fn an_address_that_never_answers_leaves_time_for_the_next() {
    let ((_listener, good), (_port, silent)) = (plain_listener(), silent_port());
    let engine = resolving(move || Ok([vec![silent], vec![good; 99]].concat()));
    let channel = engine.connect("localhost:1", no_handlers).unwrap().wait(PATIENCE).unwrap();
    assert_eq!(channel.peer_address().unwrap(), Address::Ip(good));
}

#[test]
fn if_all_addresses_fail_the_error_names_each() {
    let ((_first, a), (_second, b)) = (refusing_port(), refusing_port());
    let engine = resolving(move || Ok(vec![a, b]));
    let result = engine.connect("localhost:1", no_handlers).unwrap().wait(PATIENCE);
    let error = assert_fails(result, ErrorKind::Io, &["localhost:1", &a.to_string(), &b.to_string()]);
    assert_eq!(error.errno(), Some(libc::ECONNREFUSED));
}

#[test]
fn a_failed_lookup_names_the_host() {
    for engine in [resolving(|| Ok(vec![])), resolving(|| Err(io::Error::other("no such name")))] {
        let result = engine.connect("localhost:1", no_handlers).unwrap().wait(PATIENCE);
        assert_fails(result, ErrorKind::Resolve, &["localhost"]);
        assert_fails(engine.listen("localhost:0", no_handlers), ErrorKind::Resolve, &["localhost"]);
    }
}

#[test]
fn a_slow_lookup_holds_up_neither_channels_nor_its_timeout_nor_the_stop() {
    let (_port, address) = refusing_port();
    let (engine, _release) = resolving_slowly(address);
    let pending = engine.connect("localhost:1", no_handlers).unwrap();
    assert_echoes(&mut dial(engine.listen("127.0.0.1:0", line_echo).unwrap().address()));
    let options = ConnectionOptions { connect_timeout: ms(50), ..Default::default() };
    let timed = engine.connect_with("localhost:1", options, no_handlers).unwrap();
    assert_fails(timed.wait(PATIENCE), ErrorKind::TimedOut, &["localhost:1", "connect_timeout"]);
    engine.request_stop(HOUR).unwrap();
    assert!(engine.wait(PATIENCE).unwrap());
    assert!(pending.promise().result().unwrap().is_err());
}

#[test]
fn a_connect_that_gets_no_answer_times_out() {
    let ((_port, address), engine) = (silent_port(), Engine::start(loops(1)).unwrap());
    let options = ConnectionOptions { connect_timeout: ms(50), ..Default::default() };
    let result = engine.connect_with(address, options, no_handlers).unwrap().wait(PATIENCE);
    assert_fails(result, ErrorKind::TimedOut, &[&address.to_string(), "connect_timeout"]);
}

#[test]
fn a_connect_can_be_cancelled_closed_or_aborted() {
    let ((_port, address), engine) = (silent_port(), Engine::start(loops(1)).unwrap());
    let ends: [fn(&Connecting) -> bool; 3] =
        [Connecting::cancel, |it| it.channel().close().is_ok(), |it| it.channel().abort().is_ok()];
    for end in ends {
        let log = Log::default();
        let connecting = engine.connect(address, |pipeline| add!(pipeline, log.recorder())).unwrap();
        assert_eq!(kind(connecting.wait(ms(5))), ErrorKind::TimedOut);
        assert!(end(&connecting));
        assert_eq!(kind(connecting.wait(PATIENCE)), ErrorKind::Cancelled);
        assert_eq!(closed(connecting.channel()), "connect_failed");
        assert!(log.all().is_empty());
    }
}

#[test]
fn a_cancel_that_races_with_success_wins_or_loses_as_a_whole() {
    let server = Server::start(no_handlers);
    for delay in 0..100 {
        let log = Log::default();
        let connecting =
            server.engine.connect(server.listener.address(), |it| add!(it, log.recorder())).unwrap();
        let _ = connecting.wait(std::time::Duration::from_micros(delay * 3));
        let has_cancelled = connecting.cancel();
        assert_eq!(connecting.wait(PATIENCE).is_err(), has_cancelled);
        let _ = connecting.channel().abort();
        closed(connecting.channel());
        assert_eq!([log.count("open"), log.count("closed")], [usize::from(!has_cancelled); 2]);
    }
}

#[test]
fn a_connects_failing_setup_goes_to_its_promise() {
    let ((_listener, address), engine) = (plain_listener(), Engine::start(loops(1)).unwrap());
    let connecting = engine.connect(address, |_| Err(Error::handler("no key"))).unwrap();
    assert_fails(connecting.wait(PATIENCE), ErrorKind::Handler, &["no key"]);
}
