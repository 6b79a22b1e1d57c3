//! The client that connects again.

use std::io::Write;
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use ferrule::ErrorKind::{Closed, InvalidArgument, NotSent, OutcomeUnknown, Protocol};
use ferrule::codec::Lines;
use ferrule::handlers::{Link, LinkBuilder, LinkOptions, LinkState, Requests, RequestsOptions};
use ferrule::*;

use crate::support::*;

fn quick() -> LinkOptions {
    LinkOptions {
        min_delay: ms(1),
        jitter_percent: 0,
        stable_after: HOUR,
        login_timeout: HOUR,
        ..Default::default()
    }
}

fn slow() -> LinkOptions {
    LinkOptions { min_delay: HOUR, max_delay: HOUR, ..quick() }
}

fn lines_and_requests(pipeline: &Pipeline) -> Result<()> {
    let options = RequestsOptions { id_length: 1, ..Default::default() };
    add!(pipeline, Lines::default(), Requests::new(pipeline, options)?)
}

/// A link whose peer is a plain listener, and whose states can be taken one by one.
struct Watched {
    engine: Engine,
    link: Link,
    listener: TcpListener,
    states: mpsc::Receiver<LinkState>,
}

impl Watched {
    fn start(options: LinkOptions) -> Self {
        Self::with(Link::builder(lines_and_requests).options(options))
    }

    fn with(builder: LinkBuilder) -> Self {
        let (engine, (listener, address)) = (Engine::start(loops(1)).unwrap(), plain_listener());
        let (sender, states) = mpsc::channel();
        let link = builder.on_state(move |_, state| drop(sender.send(state.clone())));
        Self { link: link.start(engine.next_loop(), address).unwrap(), engine, listener, states }
    }

    fn accept(&self) -> std::net::TcpStream {
        patient(self.listener.accept().unwrap().0)
    }

    #[track_caller]
    fn expect(&self, names: &[&str]) {
        for name in names {
            assert_eq!(self.states.recv_timeout(PATIENCE).unwrap().name(), *name);
        }
    }

    #[track_caller]
    fn down(&self) -> (CloseReason, Duration) {
        match self.states.recv_timeout(PATIENCE).unwrap() {
            LinkState::Down { reason, delay } => (reason, delay),
            other => panic!("{other} is not down"),
        }
    }

    /// Nothing follows `Closed`, and nothing is left.
    #[track_caller]
    fn expect_end(&self) {
        self.expect(&["closed"]);
        self.link.closed().wait(PATIENCE).unwrap();
        assert!(matches!(self.states.try_recv(), Err(mpsc::TryRecvError::Disconnected)));
        assert_eq!((self.engine.stats().timers, self.engine.stats().open_channels), (0, 0));
        assert_fails(self.link.ready().unwrap().wait(PATIENCE), Closed, &["is closed"]);
        assert_fails(self.link.write("late"), NotSent, &["is closed"]);
    }
}

/// Logs in by a request, whose reply has to be "login ok".
fn log_in(link: &Link, channel: &Channel) -> Result<()> {
    let (link, on) = (link.clone(), channel.clone());
    channel.request("login", HOUR)?.promise().on_done(move |reply| {
        let check = |reply: OwnedMessage| match reply.as_message().text()? {
            "login ok" => Ok(()),
            other => Err(Error::new(Protocol, other)),
        };
        link.end_login(&on, reply.and_then(check)).unwrap();
    })
}

#[test]
fn one_handle_serves_each_connection_and_nothing_is_replayed() {
    let it = Watched::with(Link::builder(lines_and_requests).options(quick()).login(log_in));
    for _ in 0..2 {
        let mut peer = it.accept();
        it.expect(&["connecting", "logging_in"]);
        assert_fails(it.link.write("early"), NotSent, &["logging_in"]);
        assert_fails(it.link.request("early", HOUR).unwrap().wait(), NotSent, &["logging_in"]);
        let ready = it.link.ready().unwrap();
        assert_eq!(read_exactly(&mut peer, 6), b"login\n");
        assert!(ready.result().is_none());
        peer.write_all(b"login ok\n").unwrap();
        assert_eq!(ready.wait(PATIENCE).unwrap(), it.link.channel().unwrap());
        it.expect(&["ready"]);

        it.link.write("hello").unwrap();
        let (answered, lost) = (it.link.request("a", HOUR).unwrap(), it.link.request("b", HOUR).unwrap());
        assert_eq!(read_exactly(&mut peer, 10), b"hello\na\nb\n");
        peer.write_all(b"a!\n").unwrap();
        drop(peer);
        assert_eq!(answered.wait().unwrap().as_message().bytes(), b"a!");
        assert_eq!(kind(lost.wait()), OutcomeUnknown);
        assert_eq!(it.down().0.name(), "peer_closed");
    }
}

#[test]
fn the_backoff_keeps_growing_while_the_peer_drops_each_connection() {
    let it = Watched::start(LinkOptions { max_delay: ms(20), ..quick() });
    for expected in [1, 2, 4, 8, 16, 20, 20] {
        drop(it.accept());
        it.expect(&["connecting", "ready"]);
        assert_eq!(it.down().1, ms(expected));
    }
}

#[test]
fn the_backoff_starts_afresh_after_a_stable_connection() {
    let mut attempts = 0;
    let fail_thrice = move |_: &Pipeline| {
        attempts += 1;
        if attempts > 3 { Ok(()) } else { Err(Error::handler("not yet")) }
    };
    let it =
        Watched::with(Link::builder(fail_thrice).options(LinkOptions { stable_after: ms(10), ..quick() }));
    for expected in [1, 2, 4] {
        it.expect(&["connecting"]);
        let (reason, delay) = it.down();
        assert_eq!((reason.to_string(), delay), ("connect_failed: not yet".into(), ms(expected)));
    }
    let peer = it.accept();
    it.expect(&["connecting", "ready"]);
    std::thread::sleep(ms(10));
    drop(peer);
    assert_eq!(it.down().1, ms(1));
}

#[test]
fn jitter_spreads_the_delays_within_its_share() {
    let options = LinkOptions { min_delay: ms(2), max_delay: ms(2), jitter_percent: 50, ..quick() };
    let it = Watched::with(Link::builder(|_| Err(Error::handler("no"))).options(options));
    let mut delays: Vec<_> = (0..20).map(|_| (it.expect(&["connecting"]), it.down().1).1).collect();
    delays.sort();
    assert!(ms(1) <= delays[0] && delays[0] < delays[19] && delays[19] <= ms(2), "{delays:?}");
}

#[test]
fn a_server_that_starts_late_is_found_by_name() {
    let (engine, (socket, address), log) =
        (Engine::start(loops(1)).unwrap(), refusing_port(), Log::default());
    let (states, options) = (log.clone(), LinkOptions { max_delay: ms(5), ..quick() });
    let link = Link::builder(no_handlers).options(options).on_state(move |_, state| states.push(state));
    let link = link.start(engine.next_loop(), format!("localhost:{}", address.port()).as_str()).unwrap();
    log.wait_for("down");
    assert!(log.all()[1].contains("refused"), "{:?}", log.all());
    socket.listen(8).unwrap();
    assert_eq!(ip(&link.ready().unwrap().wait(PATIENCE).unwrap().peer_address().unwrap()), address);
}

#[test]
fn a_login_that_is_refused_or_panics_is_the_reason() {
    let it = Watched::with(Link::builder(lines_and_requests).options(slow()).login(log_in));
    let mut peer = it.accept();
    read_exactly(&mut peer, 6);
    peer.write_all(b"login refused\n").unwrap();
    it.expect(&["connecting", "logging_in"]);
    assert_eq!(it.down().0.to_string(), "error: login refused");

    let it = Watched::with(Link::builder(no_handlers).options(slow()).login(|_, _| panic!("oops")));
    it.expect(&["connecting", "logging_in"]);
    assert_eq!(it.down().0.to_string(), "error: panicked: oops");
}

#[test]
fn a_login_has_a_deadline_and_its_late_end_does_not_count_for_the_next() {
    let (sender, channels) = mpsc::channel();
    let builder =
        Link::builder(no_handlers).login(move |_, it| sender.send(it.clone()).map_err(Error::handler));
    let it = Watched::with(builder.options(LinkOptions { login_timeout: ms(10), ..quick() }));
    it.expect(&["connecting", "logging_in"]);
    assert_eq!(it.down().0.name(), "login_timeout");
    it.expect(&["connecting", "logging_in"]);
    assert!(!it.link.end_login(&channels.recv().unwrap(), Ok(())).unwrap());
    assert_eq!(it.down().0.name(), "login_timeout");
}

#[test]
fn a_write_straight_after_the_login_goes_out_and_ready_is_told_before_down() {
    let login = |link: &Link, channel: &Channel| {
        assert!(link.end_login(channel, Ok(()))? && !link.end_login(channel, Ok(()))?);
        link.write("first")?;
        channel.close()
    };
    let it = Watched::with(Link::builder(no_handlers).options(slow()).login(login));
    assert_eq!(read_all(&mut it.accept()), b"first");
    it.expect(&["connecting", "logging_in", "ready", "down"]);
}

#[test]
fn a_connection_that_can_give_no_more_replies_is_not_ready() {
    let it = Watched::start(quick());
    let (mut peer, first) = (it.accept(), it.link.ready().unwrap().wait(PATIENCE).unwrap());
    let (hold, request) = (first.hold().unwrap(), it.link.request("a", HOUR).unwrap());
    read_exactly(&mut peer, 2);
    drop(peer);
    assert_eq!(kind(request.wait()), OutcomeUnknown);
    let ready = it.link.ready().unwrap();
    drop(hold);
    assert_ne!(ready.wait(PATIENCE).unwrap(), first);
}

#[test]
fn close_and_stop_end_a_link_in_every_state() {
    let ends: [fn(&Watched); 2] =
        [|it| it.link.close().unwrap(), |it| drop(it.engine.stop_within(ms(500)).unwrap())];
    for end in ends {
        let ready = Watched::start(slow());
        ready.link.ready().unwrap().wait(PATIENCE).unwrap();
        ready.link.write("last").unwrap();
        end(&ready);
        assert_eq!(read_all(&mut ready.accept()), b"last\n");
        ready.expect(&["connecting", "ready"]);
        ready.expect_end();

        let logging_in = Watched::with(Link::builder(lines_and_requests).options(slow()).login(log_in));
        logging_in.expect(&["connecting", "logging_in"]);
        end(&logging_in);
        logging_in.expect_end();

        let down = Watched::with(Link::builder(|_| Err(Error::handler("no"))).options(slow()));
        down.expect(&["connecting", "down"]);
        let waiting = down.link.ready().unwrap();
        end(&down);
        down.expect_end();
        assert_eq!(kind(waiting.wait(PATIENCE)), Closed);
    }
}

#[test]
fn close_and_stop_give_up_a_connect_that_hangs() {
    let (full, address) = refusing_port();
    full.listen(0).unwrap();
    let _queued = std::net::TcpStream::connect(address).unwrap();
    for stops in [false, true] {
        let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
        let states = log.clone();
        let link = Link::builder(no_handlers).on_state(move |_, state| states.push(state));
        let link = link.start(engine.next_loop(), address).unwrap();
        log.wait_for("connecting");
        if stops { engine.stop().map(drop) } else { link.close() }.unwrap();
        link.closed().wait(PATIENCE).unwrap();
        assert_eq!(log.all(), ["connecting", "closed"]);
    }
}

#[test]
fn a_callback_may_close_its_link_and_hold_it() {
    let (engine, (_socket, address), log) =
        (Engine::start(loops(1)).unwrap(), refusing_port(), Log::default());
    let (states, mut kept) = (log.clone(), (None, log.on_drop("dropped")));
    let give_up = move |link: &Link, state: &LinkState| {
        let (held, _) = &mut kept;
        *held = Some(link.clone());
        let _whole = &kept;
        states.push(state.name());
        if let LinkState::Down { .. } = state {
            link.close().unwrap();
        }
    };
    let link = Link::builder(no_handlers).options(quick()).on_state(give_up);
    drop(link.start(engine.next_loop(), address).unwrap());
    log.wait_for("dropped");
    assert_eq!(log.all(), ["connecting", "down", "closed", "dropped"]);
}

#[test]
fn a_wrong_start_is_refused() {
    let engine = Engine::start(loops(1)).unwrap();
    let start =
        |options, address| Link::builder(no_handlers).options(options).start(engine.next_loop(), address);
    let address = refusing_port().1.to_string();
    assert_fails(
        start(LinkOptions { min_delay: HOUR, ..quick() }, &*address),
        InvalidArgument,
        &["max_delay"],
    );
    assert_eq!(kind(start(quick(), "no port")), InvalidArgument);
    engine.stop().unwrap();
    assert_eq!(kind(start(quick(), &address)), Closed);
}

/// Its handshake ends with the peer's first message.
struct Greeted;

impl Handler for Greeted {
    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.begin_handshake("the greeting", HOUR);
        cx.emit("hello?");
        Ok(())
    }

    fn on_message(&mut self, cx: &mut Context<'_>, _: &Message<'_>) -> Result<()> {
        cx.end_handshake();
        Ok(())
    }
}

#[test]
fn a_handshake_is_part_of_connecting() {
    let it = Watched::with(Link::builder(|it| add!(it, Greeted)).options(quick()));
    let greeted = || {
        let mut peer = it.accept();
        read_exactly(&mut peer, 6);
        it.expect(&["connecting"]);
        assert_fails(it.link.write("early"), NotSent, &["connecting"]);
        peer
    };
    drop(greeted());
    assert!(it.down().0.to_string().contains("the greeting"));
    greeted().write_all(b"hello").unwrap();
    it.expect(&["ready", "down"]);
    let _silent = greeted();
    it.link.close().unwrap();
    it.expect_end();
}
