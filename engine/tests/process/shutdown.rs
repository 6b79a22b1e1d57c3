//! A stop with every kind of client at once, and what it leaves in the process.

use std::io::Write;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use ferrule::codec::Lines;
use ferrule::protocol::websocket;
use ferrule::*;

use crate::alone;
use crate::support::*;

const UPGRADE: &[u8] = b"GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n";

#[test]
fn a_stop_serves_each_kind_of_client_and_lists_what_it_cut() {
    let process = alone();
    let (engine, begun) = (Engine::start(loops(2)).unwrap(), Log::default());
    let pool = engine.worker_pool(WorkerPoolOptions { workers: 2, ..Default::default() }).unwrap();
    let (release, released) = mpsc::channel::<()>();
    let (released, log) = (Arc::new(Mutex::new(released)), begun.clone());
    let setup = move |pipeline: &Pipeline| {
        let (released, log) = (released.clone(), log.clone());
        let work = on_message(move |cx, line| {
            log.push(line.text()?);
            match line.text()? {
                "slow" => std::thread::sleep(ms(500)),
                "stuck" => _ = released.lock().unwrap().recv(),
                _ => {}
            }
            cx.write(line)
        });
        add!(pipeline, Lines::default(), Offload::new(&pool, work)?)
    };
    let lines = engine.listen("127.0.0.1:0", setup).unwrap();
    let sockets =
        engine.listen("127.0.0.1:0", |it| add!(it, websocket::Server::new(Default::default())?)).unwrap();
    let [mut idle, mut slow, mut stuck, mut socket] =
        [&lines, &lines, &lines, &sockets].map(|it| dial(it.address()));
    assert_echoes(&mut idle);
    socket.write_all(UPGRADE).unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(read_exactly(&mut socket, 1));
    }
    stuck.write_all(b"stuck\n").unwrap();
    begun.wait_for("stuck");
    slow.write_all(b"slow\n").unwrap();
    begun.wait_for("slow");

    let (started, deadline) = (Instant::now(), Duration::from_secs(2));
    engine.request_stop(deadline).unwrap();
    assert_eq!(read_all(&mut idle), b"");
    let close = read_exactly(&mut socket, 4);
    assert_eq!((close[0], u16::from_be_bytes([close[2], close[3]])), (0x88, 1001));
    assert_eq!(engine.stop_report().unwrap().cuts, [], "those two should not have waited for the deadline");
    socket.write_all(&[0x88, 0x80, 0, 0, 0, 0]).unwrap();
    assert_eq!(read_all(&mut slow), b"slow\n");

    let report = engine.stop().unwrap();
    assert!(started.elapsed() < deadline * 2 && read_all(&mut stuck).is_empty());
    let peer = stuck.local_addr().unwrap();
    let of_channels: Vec<_> =
        report.cuts.iter().filter_map(|it| Some((&*it.what, ip(&it.channel.as_ref()?.1)))).collect();
    assert_eq!(of_channels, [("offloaded work", peer)]);
    assert!(report.cuts.iter().any(|it| it.what.contains("worker") && it.count == 1), "{report}");
    assert!(process.log.all().iter().any(|line| line.contains("offloaded work")));
    // The worker ends by itself; then no thread, descriptor or buffer may be left.
    drop((release, lines, sockets, engine));
    eventually("the worker had ended", || crate::engine_threads() == 0);
}

#[test]
fn an_empty_engine_does_not_wait_for_its_deadline() {
    let _process = alone();
    let engine = Engine::start(loops(2)).unwrap();
    engine.worker_pool(Default::default()).unwrap();
    engine.listen("127.0.0.1:0", line_echo).unwrap();
    engine.request_stop(HOUR).unwrap();
    assert!(engine.wait(PATIENCE).unwrap());
}

#[test]
fn quotas_and_drains_leave_nothing_behind() {
    let _process = alone();
    let server = Server::start(|it| it.channel().join_quota("tenant").and_then(|_| line_echo(it)));
    let limits =
        QuotaOptions { messages_per_second: Some(1), write_bytes_per_second: Some(1), ..Default::default() };
    let quota = server.engine.set_quota("tenant", limits).unwrap();
    let mut clients: Vec<_> = (0..20).map(|_| server.connect().0).collect();
    clients.iter_mut().for_each(|client| client.write_all(&b"line\n".repeat(1000)).unwrap());
    eventually("a message had come", || quota.usage().unwrap().messages > 0);
    let report = server.listener.drain(ms(50)).unwrap().wait(PATIENCE).unwrap();
    assert_eq!(report.cuts[0].what, "unsent bytes");
    let usage = quota.usage().unwrap();
    assert_eq!((usage.connections, usage.buffered_bytes, server.engine.stats().buffered_bytes), (0, 0, 0));
}

#[test]
fn a_long_pause_is_logged_once_and_a_resume_starts_the_clock_again() {
    let process = alone();
    let mut test = TestChannel::new(line_echo).unwrap();
    let warnings_after = |test: &mut TestChannel, seconds| {
        test.advance(Duration::from_secs(seconds));
        process.log.all().iter().filter(|line| line.contains("paused for 60s")).count()
    };
    let guard = test.channel().pause_guard().unwrap();
    assert_eq!(warnings_after(&mut test, 600), 0);
    drop(guard);
    test.channel().pause().unwrap();
    assert_eq!([59, 2, 600].map(|seconds| warnings_after(&mut test, seconds)), [0, 1, 1]);
    test.channel().resume().and_then(|()| test.channel().pause()).unwrap();
    assert_eq!([59, 2].map(|seconds| warnings_after(&mut test, seconds)), [1, 2]);
    assert!(test.channel().is_open());
}
