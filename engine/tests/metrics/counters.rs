//! Totals, checked against what the peers know to have happened.

use std::io::Write;
use std::net::{Shutdown, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use ferrule::codec::{LengthField, Lines, LinesOptions};
use ferrule::handlers::{Outbox, OutboxOptions};
use ferrule::*;

use crate::support::*;
use crate::{reaches, value};

#[test]
fn counters_add_up_under_load() {
    const CLIENTS: usize = 4;
    const CONNECTIONS: usize = 40;
    const ROUNDS: usize = 100;
    let round = [&b"one\ntwo\nthree\n"[..], &[b'x'; 50], b"\n"].concat();
    let (delivered, refused) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let lines =
        Lines::new(LinesOptions { max_frame: 16, skip_too_long: true, ..Default::default() }).unwrap();
    let counts = (delivered.clone(), refused.clone());
    let server = Server::with(loops(3), Default::default(), move |pipeline| {
        let (delivered, refused) = counts.clone();
        let count_and_echo =
            on_message(move |cx, line| cx.write(line).map(|()| _ = delivered.fetch_add(1, Relaxed)));
        add!(
            pipeline,
            lines.clone(),
            count_and_echo,
            on_error(move |_, _| Ok(_ = refused.fetch_add(1, Relaxed)))
        )
    });
    let (engine, address, input) = (&server.engine, server.listener.address(), round.repeat(ROUNDS));
    let talk = |number: usize| {
        let mut stream = dial(address);
        input.chunks(37 + 97 * number).for_each(|piece| stream.write_all(piece).unwrap());
        assert_eq!(read_exactly(&mut stream, 14 * ROUNDS), b"one\ntwo\nthree\n".repeat(ROUNDS));
        (number.is_multiple_of(4)).then_some(stream)
    };
    let _kept: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS)
            .map(|_| scope.spawn(|| (0..CONNECTIONS).filter_map(talk).collect::<Vec<_>>()))
            .collect();
        let mut received = 0.0;
        while !clients.iter().all(|it| it.is_finished()) {
            let snapshot = engine.snapshot().unwrap();
            let of = |name| snapshot.value(name, &[]).unwrap();
            let (open, closed) = (of("ferrule_channels_open"), of("ferrule_channels_closed_total"));
            assert_eq!(of("ferrule_channels_opened_total"), open + closed);
            assert!(of("ferrule_received_messages_total") >= received);
            received = of("ferrule_received_messages_total");
        }
        clients.into_iter().flat_map(|it| it.join().unwrap()).collect()
    });

    let (accepted, rounds) = (CLIENTS * CONNECTIONS, CLIENTS * CONNECTIONS * ROUNDS);
    reaches(engine, "listener_accepted_total", accepted);
    reaches(engine, "channels_open origin=accepted", accepted / 4);
    reaches(engine, "channels_closed_total origin=accepted reason=peer_closed", accepted / 4 * 3);
    reaches(engine, "loop_channels", accepted / 4);
    reaches(engine, "received_messages_total", 3 * rounds);
    reaches(engine, "decode_errors_total kind=frame_too_long", rounds);
    reaches(engine, "written_messages_total", 3 * rounds);
    reaches(engine, "received_bytes_total", round.len() * rounds);
    reaches(engine, "sent_bytes_total", 14 * rounds);
    engine.stop().unwrap();
    assert_eq!((delivered.load(Relaxed), refused.load(Relaxed)), (3 * rounds, rounds));
    assert_eq!(value(engine, "channels_closed_total"), accepted as f64);
    assert_eq!(value(engine, "decode_errors_total"), rounds as f64);
    let sizes = engine.snapshot().unwrap().histogram("ferrule_frame_size_bytes", &[]).unwrap();
    assert_eq!((sizes.sum, sizes.buckets[0]), (14.0 * rounds as f64, (16.0, 3 * rounds as u64)));
}

#[test]
fn only_the_last_decoder_counts_and_edits_move_that() {
    let server = Server::start(|pipeline| add!(pipeline, LengthField::default(), Lines::default(), echo()));
    let (mut peer, channel) = server.connect();
    peer.write_all(&framed(b"a\nb\nc\n")).unwrap();
    read_exactly(&mut peer, 18);
    reaches(&server.engine, "received_messages_total", 3);
    reaches(&server.engine, "written_messages_total", 3);

    let names = channel.inspect().unwrap().pipeline;
    channel.pipeline().remove(&names[1].name).unwrap();
    peer.write_all(&framed(b"a\nb\nc\n")).unwrap();
    read_exactly(&mut peer, 10);
    reaches(&server.engine, "received_messages_total", 4);

    channel.pipeline().remove(&names[0].name).unwrap();
    assert_echoes(&mut peer);
    reaches(&server.engine, "received_messages_total", 5);
}

#[test]
fn a_write_counts_once_wherever_it_comes_from() {
    let server = Server::start(line_echo);
    let (engine, group) = (&server.engine, server.engine.group("all").unwrap());
    let mut ends = [server.connect(), server.connect()];
    ends.iter().for_each(|(_, channel)| _ = group.add(channel).unwrap());
    let release = hold_up(&engine.loops()[0]);
    ends[0].1.write("x").unwrap();
    ends[1].1.write_with_promise("x").unwrap();
    (0..10).for_each(|_| group.broadcast("y").unwrap());
    drop(release);
    ends.iter_mut().for_each(|(peer, _)| _ = read_exactly(peer, 22));
    reaches(engine, "written_messages_total", 22);
    reaches(engine, "sent_bytes_total", 44);
    assert_eq!((value(engine, "groups"), value(engine, "group_members")), (1.0, 2.0));
}

#[test]
fn bad_input_counts_once_by_its_kind() {
    let server = Server::start(|pipeline| add!(pipeline, LengthField::default(), echo()));
    for input in [&b"GET / HTTP/1.1"[..], b"\0\0\0\x09abc"] {
        let (mut peer, channel) = server.connect();
        peer.write_all(input).and_then(|()| peer.shutdown(Shutdown::Write)).unwrap();
        closed(&channel);
    }
    let kinds = ["", " kind=frame_too_long", " kind=truncated_frame"];
    assert_eq!(kinds.map(|it| value(&server.engine, &format!("decode_errors_total{it}"))), [2.0, 1.0, 1.0]);
    assert_eq!(value(&server.engine, "channels_closed_total reason=error"), 1.0);
}

#[test]
fn handlers_in_the_wrong_order_show_as_drops_and_errors() {
    let server = Server::start(|pipeline| add!(pipeline, Lines::default()));
    let (mut peer, channel) = server.connect();
    peer.write_all(b"a\nb\n").unwrap();
    reaches(&server.engine, "dropped_messages_total cause=unhandled", 2);
    channel.write(Object::new(7)).unwrap();
    reaches(&server.engine, "unhandled_errors_total kind=unencodable", 1);
}

#[test]
fn connects_and_refusals_have_their_own_series() {
    let engine = Engine::start(loops(1)).unwrap();
    let options = ListenerOptions { max_connections: Some(1), ..Default::default() };
    let listener = engine.listen_with("127.0.0.1:0", &options, &Default::default(), line_echo).unwrap();
    let address = listener.address();
    engine.connect(address, no_handlers).unwrap().wait(PATIENCE).unwrap();
    let _refused = std::net::TcpStream::connect(ip(address));
    reaches(&engine, &format!("listener_refused_total listener={address} cause=max_connections"), 1);
    let (_socket, nobody) = refusing_port();
    assert!(engine.connect(nobody, no_handlers).unwrap().wait(PATIENCE).is_err());
    reaches(&engine, "channels_failed_total origin=connected", 1);
    reaches(&engine, "channels_open origin=connected", 1);
    reaches(&engine, "channels_open origin=accepted", 1);

    listener.close().unwrap().wait(PATIENCE).unwrap();
    assert!(engine.snapshot().unwrap().metric("ferrule_listener_accepted_total").unwrap().series.is_empty());
}

#[test]
fn datagrams_count_with_their_own_bytes() {
    let engine = Engine::start(loops(1)).unwrap();
    let bound = engine.bind_udp("127.0.0.1:0", Default::default(), |pipeline| {
        add!(pipeline, on_message(|cx, it| cx.reply(it.object().and_then(Object::get).unwrap(), "ok")))
    });
    let address = bound.unwrap().wait(PATIENCE).unwrap().local_address().unwrap().unwrap();
    let peer = UdpSocket::bind("127.0.0.1:0").unwrap();
    (0..3).for_each(|_| _ = peer.send_to(b"hello", ip(&address)).unwrap());
    for (name, total) in
        [("received_messages", 3), ("received_bytes", 15), ("written_messages", 3), ("sent_bytes", 6)]
    {
        reaches(&engine, &format!("{name}_total"), total);
    }
}

#[test]
fn an_outbox_shows_what_it_holds_and_drops() {
    let outbox = Outbox::new(OutboxOptions { max_messages: 2, ..Default::default() }).unwrap();
    let server = Server::with(loops(1), small_send_buffer(), move |pipeline| add!(pipeline, outbox.clone()));
    let (_peer, channel) = server.connect();
    channel.write(&vec![0; 8 * MIB][..]).unwrap();
    (0..5).for_each(|_| channel.write(Marked::droppable(&[0; 100][..])).unwrap());
    reaches(&server.engine, "dropped_messages_total cause=outbox_full", 3);
    assert!(value(&server.engine, "pending_bytes place=outbox") >= 200.0);
    channel.abort().unwrap();
    reaches(&server.engine, "dropped_messages_total cause=outbox_abandoned", 2);
}

#[test]
fn a_worker_pool_shows_its_queue_and_its_waits() {
    let engine = Engine::start(loops(1)).unwrap();
    let pool = engine.worker_pool(WorkerPoolOptions { workers: 1, queue_limit: 1 }).unwrap();
    let (release, released) = mpsc::channel::<()>();
    pool.submit(move || Ok(_ = released.recv())).unwrap();
    reaches(&engine, "workers_running pool=0", 1);
    reaches(&engine, "workers_queued", 0);
    let waiting = pool.submit(|| Ok(())).unwrap();
    assert_eq!(kind(pool.submit(|| Ok(()))), ErrorKind::Overloaded);
    assert_eq!((value(&engine, "workers_queued"), value(&engine, "workers_rejected_total")), (1.0, 1.0));
    thread::sleep(ms(30));
    drop(release);
    waiting.wait(PATIENCE).unwrap();
    let waits = engine.snapshot().unwrap().histogram("ferrule_workers_wait_seconds", &[]).unwrap();
    assert!(waits.count == 2 && waits.sum >= 0.03, "{waits:?}");
}

#[cfg(feature = "tls")]
#[test]
fn tls_handshakes_count_by_outcome() {
    use ferrule::protocol::tls::{Certificate, TlsClient, TlsClientOptions, TlsServer, TlsServerOptions};
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let certificates = vec![Certificate::new(made.cert.pem(), made.signing_key.serialize_pem())];
    let tls = TlsServer::new(TlsServerOptions { certificates, ..Default::default() }).unwrap();
    let client =
        TlsClient::new(TlsClientOptions { ca: Some(made.cert.pem().into()), ..Default::default() }).unwrap();
    let server = Server::start(move |pipeline| add!(pipeline, tls.handler(), Lines::default(), echo()));
    let clients = Engine::start(loops(1)).unwrap();
    for answers in 1..=2 {
        let setup = |it: &Pipeline| {
            add!(it, client.handler_for("localhost")?, Lines::default(), on_message(|_, _| Ok(())))
        };
        clients
            .connect(server.listener.address(), setup)
            .unwrap()
            .wait(PATIENCE)
            .unwrap()
            .write("hi")
            .unwrap();
        reaches(&clients, "received_messages_total", answers);
    }
    dial(server.listener.address()).write_all(b"not TLS at all").unwrap();
    drop(dial(server.listener.address()));
    for (outcome, count) in [("full", 1), ("resumed", 1), ("failed", 2)] {
        reaches(&server.engine, &format!("tls_handshakes_total outcome={outcome}"), count);
    }
    reaches(&server.engine, "decode_errors_total kind=tls", 1);
    reaches(&server.engine, "received_messages_total", 2);
}

#[test]
fn series_stay_few_however_many_quotas_there_are() {
    let server = Server::start(line_echo);
    (0..500).for_each(|it| _ = server.engine.set_quota(&format!("{it:03}"), Default::default()).unwrap());
    let (_peer, channel) = server.connect();
    ["000", "400", "499"].iter().for_each(|name| _ = channel.join_quota(name).unwrap());
    assert_eq!(
        server.engine.snapshot().unwrap().metric("ferrule_quota_connections").unwrap().series.len(),
        65
    );
    assert_eq!(value(&server.engine, "quota_connections quota=000"), 1.0);
    assert_eq!(value(&server.engine, "quota_connections quota=(others)"), 2.0);
}

#[test]
fn a_wrong_name_is_an_error_and_not_a_zero() {
    let snapshot = Engine::start(loops(1)).unwrap().snapshot().unwrap();
    assert_fails(snapshot.value("channels_open", &[]), ErrorKind::NotFound, &["channels_open"]);
    assert_fails(snapshot.value("ferrule_phase", &[("stage", "x")]), ErrorKind::InvalidArgument, &["phase"]);
    assert_fails(snapshot.histogram("ferrule_phase", &[]), ErrorKind::InvalidArgument, &["gauge"]);
}

#[test]
fn the_manual_lists_every_metric() {
    let manual = include_str!("../../../docs/metrics.md");
    for metric in Engine::start(loops(1)).unwrap().snapshot().unwrap().metrics() {
        let name = metric.name.strip_prefix("ferrule_").unwrap();
        assert!(manual.contains(&format!("`{name}`")), "docs/metrics.md lacks {name}");
    }
}
