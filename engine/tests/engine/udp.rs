//! UDP channels, against plain sockets on loopback.

use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc;
use std::{io, thread};

use ferrule::*;

use crate::support::*;

/// The most that an IPv4 datagram can carry.
const LARGEST: usize = 65_507;

fn peer_on(address: &str) -> UdpSocket {
    let socket = UdpSocket::bind(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

fn peer() -> UdpSocket {
    peer_on("127.0.0.1:0")
}

#[track_caller]
fn receive_from(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut bytes = vec![0; 64 * KIB];
    let (len, from) = socket.recv_from(&mut bytes).unwrap();
    bytes.truncate(len);
    (bytes, from)
}

#[track_caller]
fn receive(socket: &UdpSocket) -> Vec<u8> {
    receive_from(socket).0
}

/// A port that stays taken, and refuses every sender but itself.
fn refusing_peer(address: &str) -> (UdpSocket, SocketAddr) {
    let socket = peer_on(address);
    let address = socket.local_addr().unwrap();
    socket.connect(address).unwrap();
    (socket, address)
}

fn error_queue() -> (impl Handler, mpsc::Receiver<Error>) {
    let (put, errors) = mpsc::channel();
    (on_error(move |_, error| Ok(_ = put.send(error.clone()))), errors)
}

#[track_caller]
fn assert_next_error(errors: &mpsc::Receiver<Error>, kind: ErrorKind, words: &[&str]) -> Error {
    assert_fails::<()>(Err(errors.recv_timeout(PATIENCE).unwrap()), kind, words)
}

struct Bound {
    channel: Channel,
    address: SocketAddr,
    errors: mpsc::Receiver<Error>,
    engine: Engine,
}

impl Bound {
    fn start(handler: impl Handler) -> Self {
        Self::with("127.0.0.1:0", UdpOptions::default(), handler)
    }

    fn with(address: &str, options: UdpOptions, handler: impl Handler) -> Self {
        let (engine, (take_errors, errors)) = (Engine::start(loops(1)).unwrap(), error_queue());
        let bound = engine.bind_udp(address, options, |it| add!(it, handler, take_errors)).unwrap();
        let address = ip(&bound.channel().local_address().unwrap().unwrap());
        Self { channel: bound.wait(PATIENCE).unwrap(), address, errors, engine }
    }

    #[track_caller]
    fn assert_echoes(&self, peer: &UdpSocket, bytes: &[u8]) {
        peer.send_to(bytes, self.address).unwrap();
        assert!(
            receive_from(peer) == (bytes.to_vec(), self.address),
            "{} bytes came back changed",
            bytes.len()
        );
    }
}

fn replier() -> impl Handler {
    on_message(|cx, message| Datagram::of(message).and_then(|it| cx.reply(it, &it.bytes()[..])))
}

#[test]
fn datagrams_of_every_size_keep_their_boundaries() {
    let (echo, replier, peer) = (Bound::start(echo()), Bound::start(replier()), peer());
    for size in [0, 1, 47, 48, 1400, 4096, 16_383, 16_384, 32_720, 32_768, LARGEST, 0] {
        echo.assert_echoes(&peer, &pattern(size));
        replier.assert_echoes(&peer, &pattern(size));
    }
}

#[test]
fn a_burst_from_several_peers_comes_back_to_each_in_order() {
    let (server, peers) = (Bound::start(replier()), [peer(), peer(), peer()]);
    let datagram = |peer: usize, number: usize| vec![peer as u8; number];
    for _ in 0..3 {
        let release = hold_up(&server.engine.loops()[0]);
        for number in 0..40 {
            for (index, peer) in peers.iter().enumerate() {
                peer.send_to(&datagram(index, number), server.address).unwrap();
            }
        }
        drop(release);
        for (index, peer) in peers.iter().enumerate() {
            (0..40).for_each(|number| assert_eq!(receive(peer), datagram(index, number)));
        }
    }
}

#[test]
fn runs_of_one_size_arrive_apart_with_or_without_offload() {
    let sizes = [[0; 3], [7; 3], [5, 7, 7], [1400; 3], [30_000; 3]].concat().into_iter().chain([9; 70]);
    let datagrams: Vec<_> = sizes.enumerate().map(|(number, size)| vec![number as u8; size]).collect();
    for segmentation_offload in [true, false] {
        let options = UdpOptions { segmentation_offload, high_water_mark: MIB, ..Default::default() };
        let (server, peer) = (Bound::with("127.0.0.1:0", options, echo()), peer());
        let write = |to, bytes| server.channel.write_with_promise(Datagram::new(to, bytes).unwrap()).unwrap();
        let release = hold_up(&server.engine.loops()[0]);
        let refused = [(); 3].map(|()| write(([127, 0, 0, 1], 0).into(), &datagrams[3]));
        datagrams.iter().for_each(|bytes| _ = write(peer.local_addr().unwrap(), bytes));
        drop(release);
        datagrams.iter().for_each(|bytes| assert!(receive(&peer) == *bytes));
        refused
            .iter()
            .for_each(|promise| _ = assert_fails(promise.wait(PATIENCE), ErrorKind::Io, &["7 bytes"]));
    }
}

#[test]
fn work_that_a_budget_cuts_off_goes_on_with_no_new_datagram() {
    let options = EngineOptions { messages_per_turn: 3, ..on_caller() };
    let (engine, log, peer) = (Engine::start(options).unwrap(), Log::default(), peer());
    let bound = engine.bind_udp("127.0.0.1:0", Default::default(), |it| add!(it, log.recorder())).unwrap();
    let address = ip(&bound.channel().local_address().unwrap().unwrap());
    (0..50).for_each(|_| _ = peer.send_to(b"", address).unwrap());
    turn_until(&engine, "some were delivered", || log.count("message") > 0);
    assert!(log.count("message") < 50);
    turn_until(&engine, "all were delivered", || log.count("message") == 50);
    assert!(turns_while_idle(&engine) < 20);
}

#[test]
fn a_late_reply_from_another_thread_finds_its_peer() {
    let (put, requests) = mpsc::channel();
    let keep = on_message(move |cx, message| Ok(_ = put.send((cx.handle(), Datagram::of(message)?.clone()))));
    let (server, peers) = (Bound::start(keep), [peer(), peer()]);
    let kept = peers.each_ref().map(|peer| {
        peer.send_to(peer.local_addr().unwrap().to_string().as_bytes(), server.address).unwrap();
        requests.recv_timeout(PATIENCE).unwrap()
    });
    for (place, datagram) in kept.iter().rev() {
        assert_eq!(datagram.bytes()[..], *datagram.address().to_string().as_bytes());
        place.reply(datagram, datagram.bytes()).unwrap();
    }
    for peer in peers {
        assert_eq!(receive(&peer), peer.local_addr().unwrap().to_string().as_bytes());
    }
}

#[test]
fn a_reply_stays_behind_an_earlier_write_on_the_channel() {
    let both = on_message(|cx, message| {
        let datagram = Datagram::of(message)?;
        cx.channel().write(datagram.make_reply("first")?)?;
        cx.reply(datagram, "second")
    });
    let (server, peer) = (Bound::start(both), peer());
    peer.send_to(b"", server.address).unwrap();
    assert_eq!([receive(&peer), receive(&peer)], [&b"first"[..], b"second"]);
}

#[test]
fn a_pause_takes_effect_before_the_next_datagram() {
    let pausing = on_message(|cx, message| cx.write(message).and_then(|()| cx.channel().pause()));
    let (server, peer) = (Bound::start(pausing), peer());
    let release = hold_up(&server.engine.loops()[0]);
    (0..5).for_each(|number| _ = peer.send_to(&[number], server.address).unwrap());
    drop(release);
    for number in 0..5 {
        assert_eq!(receive(&peer), [number]);
        server.channel.write(Datagram::new(peer.local_addr().unwrap(), "paused").unwrap()).unwrap();
        assert_eq!(receive(&peer), b"paused");
        server.channel.resume().unwrap();
    }
}

#[test]
fn a_handler_added_first_sees_whole_datagrams() {
    struct Shout;
    impl Handler for Shout {
        fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
            let datagram = Datagram::of(message)?;
            cx.reply(datagram, datagram.bytes().to_ascii_uppercase())
        }
    }
    let (server, peer) = (Bound::start(replier()), peer());
    server.channel.pipeline().insert(Place::First, None, Box::new(Shout)).unwrap();
    assert_eq!(server.channel.pipeline().names().unwrap().len(), 3);
    peer.send_to(b"hi", server.address).unwrap();
    assert_eq!(receive(&peer), b"HI");
}

#[test]
fn a_datagram_past_the_limit_is_reported_and_not_delivered() {
    let options = UdpOptions { max_datagram_size: 100, ..Default::default() };
    let (server, peer) = (Bound::with("127.0.0.1:0", options, echo()), peer());
    peer.send_to(&[0; 101], server.address).unwrap();
    server.assert_echoes(&peer, &pattern(100));
    let sender = peer.local_addr().unwrap().to_string();
    assert_next_error(
        &server.errors,
        ErrorKind::TruncatedFrame,
        &["101 bytes", &sender, "max_datagram_size"],
    );
}

#[test]
fn a_datagram_that_cannot_leave_fails_alone() {
    let (server, peer) = (Bound::start(echo()), peer());
    let to = peer.local_addr().unwrap();
    let write =
        |to, size| server.channel.write_with_promise(Datagram::new(to, pattern(size)).unwrap()).unwrap();
    let release = hold_up(&server.engine.loops()[0]);
    let (before, too_large, between) = (write(to, 1), write(to, LARGEST + 1), write(to, 2));
    let (no_port, after) = (write((to.ip(), 0).into(), 3), write(to, 4));
    let no_address = server.channel.write_with_promise("plain").unwrap();
    drop(release);

    for (promise, size) in [(before, 1), (between, 2), (after, 4)] {
        promise.wait(PATIENCE).unwrap();
        assert_eq!(receive(&peer), pattern(size));
    }
    assert_fails(too_large.wait(PATIENCE), ErrorKind::FrameTooLong, &["65508 bytes"]);
    assert_eq!(no_port.wait(PATIENCE).unwrap_err().errno(), Some(libc::EINVAL));
    assert_fails(no_address.wait(PATIENCE), ErrorKind::Unencodable, &["no address", "Datagram"]);
    let kinds = [(); 3].map(|()| server.errors.recv_timeout(PATIENCE).unwrap().kind());
    assert!(
        [ErrorKind::FrameTooLong, ErrorKind::Io, ErrorKind::Unencodable].iter().all(|it| kinds.contains(it))
    );
    server.assert_echoes(&peer, b"alive");
}

#[test]
fn an_icmp_error_names_its_peer_and_costs_no_other_datagram() {
    let cases =
        [("127.0.0.1:0", "127.0.0.1:0"), ("[::1]:0", "[::1]:0"), ("[::ffff:127.0.0.1]:0", "127.0.0.1:0")];
    for (own, peers) in cases.into_iter().take(if has_ipv6() { 3 } else { 1 }) {
        let (server, peer) = (Bound::with(own, Default::default(), echo()), peer_on(peers));
        let (_taken, refusing) = refusing_peer(peers);
        let release = hold_up(&server.engine.loops()[0]);
        for number in 0..20 {
            for to in [refusing, peer.local_addr().unwrap()] {
                server.channel.write(Datagram::new(to, [number]).unwrap()).unwrap();
            }
        }
        drop(release);
        (0..20).for_each(|number| assert_eq!(receive(&peer), [number]));
        let error = assert_next_error(&server.errors, ErrorKind::Io, &[&refusing.to_string()]);
        assert_eq!(error.errno(), Some(libc::ECONNREFUSED));
        server.assert_echoes(&peer, b"alive");
    }
}

#[test]
fn no_failure_of_a_handler_closes_a_bound_channel() {
    let fragile = on_message(|cx, message| match &Datagram::of(message)?.bytes()[..] {
        b"fail" => Err(Error::handler("bad input")),
        b"plain" => cx.write("no address"),
        _ => cx.write(message),
    });
    let (engine, peer) = (Engine::start(loops(1)).unwrap(), peer());
    let bound = engine.bind_udp("127.0.0.1:0", Default::default(), |it| add!(it, fragile)).unwrap();
    peer.connect(ip(&bound.channel().local_address().unwrap().unwrap())).unwrap();
    for bytes in [&b"fail"[..], b"plain", b"alive"] {
        peer.send(bytes).unwrap();
    }
    assert_eq!(receive(&peer), b"alive");
    assert!(bound.channel().is_open());
}

#[test]
fn a_full_queue_refuses_writes_and_closes_nothing() {
    let options = UdpOptions { hard_limit: 100 * KIB, ..Default::default() };
    let (server, peer) = (Bound::with("127.0.0.1:0", options, echo()), peer());
    let datagram = Datagram::new(peer.local_addr().unwrap(), pattern(40 * KIB)).unwrap();
    let release = hold_up(&server.engine.loops()[0]);
    (0..3).for_each(|_| server.channel.write(&datagram).unwrap());
    assert_fails(server.channel.write(&datagram), ErrorKind::Overloaded, &["hard_limit"]);
    assert_eq!((server.channel.backlog().unwrap(), server.channel.is_writable()), (120 * KIB, false));
    drop(release);
    (0..3).for_each(|_| assert!(receive(&peer) == datagram.bytes()[..]));
    server.channel.writable().unwrap().wait(PATIENCE).unwrap();
    server.assert_echoes(&peer, b"alive");
}

#[test]
fn a_reply_leaves_from_the_address_that_was_asked() {
    for wildcard in ["0.0.0.0:0", "[::]:0"].into_iter().take(if has_ipv6() { 2 } else { 1 }) {
        let server = Bound::with(wildcard, Default::default(), replier());
        let asked = [("127.0.0.1:0", "127.0.0.1"), ("127.0.0.1:0", "127.0.0.9"), ("[::1]:0", "::1")];
        for (own, asked) in asked.into_iter().take(if server.address.is_ipv6() { 3 } else { 2 }) {
            let (peer, asked) =
                (peer_on(own), SocketAddr::new(asked.parse().unwrap(), server.address.port()));
            let release = hold_up(&server.engine.loops()[0]);
            ["who", "is", "it"].iter().for_each(|word| _ = peer.send_to(word.as_bytes(), asked).unwrap());
            drop(release);
            ["who", "is", "it"]
                .iter()
                .for_each(|word| assert_eq!(receive_from(&peer), ((*word).into(), asked)));
        }
    }
}

#[test]
fn broadcasting_needs_its_option_and_is_answered_from_a_real_address() {
    let server = Bound::with("0.0.0.0:0", Default::default(), replier());
    let all = Datagram::new(([127, 255, 255, 255], server.address.port()).into(), "all").unwrap();
    let refused = Bound::start(echo()).channel.write_with_promise(&all).unwrap().wait(PATIENCE);
    assert_eq!(refused.unwrap_err().errno(), Some(libc::EACCES));

    let (put, replies) = mpsc::channel();
    let keep = on_message(move |_, message| Ok(_ = put.send(Datagram::of(message)?.address())));
    let client = Bound::with("127.0.0.1:0", UdpOptions { broadcast: true, ..Default::default() }, keep);
    client.channel.write(&all).unwrap();
    assert_eq!(replies.recv_timeout(PATIENCE).unwrap(), ([127, 0, 0, 1], server.address.port()).into());
}

#[test]
fn a_connected_channel_has_plain_messages_and_hears_only_its_peer() {
    let (engine, log, peer, stranger) = (Engine::start(loops(1)).unwrap(), Log::default(), peer(), peer());
    let target = ("localhost", peer.local_addr().unwrap().port());
    let setup = |it: &Pipeline| add!(it, codec::Text::default(), log.recorder());
    let connecting = engine.connect_udp(target, Default::default(), setup).unwrap();
    ["early", "", "third"].iter().for_each(|text| connecting.channel().write(text).unwrap());
    let channel = connecting.wait(PATIENCE).unwrap();
    assert_eq!([(); 3].map(|()| receive(&peer)), [&b"early"[..], b"", b"third"]);
    assert_eq!(ip(&channel.peer_address().unwrap()), peer.local_addr().unwrap());

    let own = ip(&channel.local_address().unwrap().unwrap());
    for (from, bytes) in [(&stranger, "no"), (&peer, "one"), (&peer, ""), (&peer, "two")] {
        from.send_to(bytes.as_bytes(), own).unwrap();
    }
    log.wait_for("message two");
    channel.write("last").unwrap();
    channel.close().unwrap();
    assert_eq!((closed(&channel), receive(&peer)), ("local", b"last".to_vec()));
    let events = ["added", "open", "message one", "message ", "message two", "closed local", "removed"];
    assert_eq!(log.all(), events);
}

#[test]
fn a_connected_channel_survives_a_refusal_and_refuses_addresses() {
    let (engine, (_taken, refusing)) = (Engine::start(loops(1)).unwrap(), refusing_peer("127.0.0.1:0"));
    let (take_errors, errors) = error_queue();
    let connecting = engine.connect_udp(refusing, Default::default(), |it| add!(it, take_errors)).unwrap();
    let channel = connecting.wait(PATIENCE).unwrap();
    for _ in 0..2 {
        channel.write_with_promise("anyone?").unwrap().wait(PATIENCE).unwrap();
        assert_eq!(assert_next_error(&errors, ErrorKind::Io, &[]).errno(), Some(libc::ECONNREFUSED));
    }
    let addressed = channel.write_with_promise(Datagram::new(refusing, "x").unwrap()).unwrap();
    assert_fails(addressed.wait(PATIENCE), ErrorKind::Unencodable, &["connected"]);
    assert!(channel.is_open());
}

#[test]
fn timers_run_and_closing_frees_the_port() {
    let (server, peer) = (Bound::start(echo()), peer());
    let again = |options| server.engine.bind_udp(server.address, options, no_handlers);
    assert_eq!(again(UdpOptions::default()).unwrap_err().errno(), Some(libc::EADDRINUSE));
    let tick = Datagram::new(peer.local_addr().unwrap(), "tick").unwrap();
    server.channel.schedule(ms(1), move |cx| cx.write(&tick).map(|()| cx.close())).unwrap();
    assert_eq!((receive(&peer), closed(&server.channel)), (b"tick".to_vec(), "local"));

    let shared = UdpOptions { reuse_port: true, receive_buffer_size: Some(50_000), ..Default::default() };
    let twins = [(); 2].map(|()| again(shared.clone()).unwrap().wait(PATIENCE).unwrap());
    assert_eq!(twins[0].options().unwrap().receive_buffer_size, Some(100_000));
    server.engine.stop().unwrap();
    assert_eq!(twins.each_ref().map(closed), ["engine_stopped"; 2]);
}

#[test]
fn a_channel_under_a_flood_closes() {
    let (server, peer) = (Bound::start(echo()), peer());
    thread::scope(|scope| {
        scope.spawn(|| {
            let is_open = |_: &u32| server.channel.close_reason().is_none();
            (0..1_000_000)
                .take_while(is_open)
                .try_for_each(|_| peer.send_to(b"x", server.address).map(drop))?;
            io::Result::Ok(())
        });
        receive(&peer);
        server.channel.close().unwrap();
        assert_eq!(closed(&server.channel), "local");
    });
}

#[test]
fn bad_arguments_and_a_failed_set_up_are_clear_errors() {
    let engine = Engine::start(loops(1)).unwrap();
    let bind = |address, options| engine.bind_udp(address, options, no_handlers);
    let invalid = ErrorKind::InvalidArgument;
    assert_fails(bind("unix:/tmp/x", Default::default()), invalid, &["host and a port"]);
    let options = UdpOptions { max_datagram_size: 65_536, ..Default::default() };
    assert_fails(bind("127.0.0.1:0", options), invalid, &["max_datagram_size"]);
    assert_fails(
        bind("127.0.0.1:0", UdpOptions { hard_limit: 1, ..Default::default() }),
        invalid,
        &["hard_limit"],
    );
    assert_fails(Datagram::new(([127, 0, 0, 1], 1).into(), Object::new(7u8)), invalid, &["u8"]);
    assert_fails(Datagram::of(&"text".into()), invalid, &["not a datagram"]);

    let failed = engine.bind_udp("localhost:0", Default::default(), |_| Err(Error::handler("no"))).unwrap();
    assert_fails(failed.wait(PATIENCE), ErrorKind::Handler, &["no"]);
}

#[test]
fn groups_and_idle_timeouts_work_as_on_any_channel() {
    let (engine, peer) = (Engine::start(loops(1)).unwrap(), peer());
    let connecting = engine.connect_udp(peer.local_addr().unwrap(), Default::default(), no_handlers).unwrap();
    let (channel, group) = (connecting.wait(PATIENCE).unwrap(), engine.group("all").unwrap());
    group.add(&channel).unwrap();
    ["one", "", "two"].iter().for_each(|text| group.broadcast(text).unwrap());
    assert_eq!([(); 3].map(|()| receive(&peer)), [&b"one"[..], b"", b"two"]);

    let options = handlers::IdleOptions { read: Some(ms(10)), close: true, ..Default::default() };
    channel.pipeline().add(handlers::Idle::new(options).unwrap()).unwrap();
    assert_eq!(closed(&channel), "idle");
}
