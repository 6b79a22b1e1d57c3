//! The fields of a record, and the limits on what is logged.

use std::io::Write;
use std::sync::{Arc, mpsc};

use ferrule::log::{self, Level};
use ferrule::*;

use crate::alone;
use crate::support::*;

fn flood(count: usize) {
    (0..count).for_each(|n| log::write(Level::Warning, None, format_args!("flood {n}")));
}

/// The lines of a flood that were written, and those that summaries have owned up to.
fn accounted(log: &Log) -> (usize, usize) {
    let counted = |line: &String| -> Option<usize> {
        let (count, first) = line.strip_prefix("Warning: lines suppressed: ")?.split_once(',')?;
        first.starts_with(" the first of them: flood ").then(|| count.parse().unwrap())
    };
    (log.count("Warning: flood"), log.all().iter().filter_map(counted).sum())
}

fn wait_for_all(log: &Log, total: usize) {
    eventually("every line was accounted for", || matches!(accounted(log), (a, b) if a + b == total));
}

#[test]
fn a_record_has_its_loop_and_channel_from_any_thread() {
    let _alone = alone();
    let (note, noted) = mpsc::channel();
    let sink =
        move |it: &log::Record<'_>| _ = note.send((it.loop_index, it.channel_id, it.message.to_owned()));
    log::set_sink(Some((Level::Error, Arc::new(sink))));
    let server = Server::with(loops(2), Default::default(), |pipeline| {
        add!(pipeline, on_message(|_, _| Err(Error::handler("no\u{202e}"))))
    });
    for _ in 0..2 {
        let (mut client, channel) = server.connect();
        let index = channel.event_loop().unwrap().index();
        let about = |text| (Some(index), Some(channel.id()), format!("loop {index}: {channel}: {text}"));
        channel.log(Level::Error, None, format_args!("mine"));
        client.write_all(b"x").unwrap();
        assert_eq!([noted.recv().unwrap(), noted.recv().unwrap()], [about("mine"), about("no\\u{202e}")]);
    }
    server.engine.loops()[1].execute(|| panic!("oops")).unwrap();
    assert_eq!(noted.recv().unwrap(), (Some(1), None, "loop 1: a task failed: panicked: oops".into()));
    log::write(Level::Error, None, format_args!("x{}", "é".repeat(10_000)));
    assert_eq!(noted.recv().unwrap(), (None, None, format!("x{}... (3618 more bytes)", "é".repeat(8191))));
}

#[test]
fn a_flood_is_cut_and_counted_and_hides_no_other_kind_or_loop() {
    let alone = alone();
    let unwatched = EngineOptions { watchdog_threshold: Some(ms(0)), ..loops(1) };
    let (engine, other) = (Engine::start(unwatched.clone()).unwrap(), Engine::start(unwatched).unwrap());
    engine.next_loop().execute(|| flood(10_000)).unwrap();
    engine.next_loop().execute(|| log::write(Level::Warning, None, format_args!("rare"))).unwrap();
    wait_for_all(&alone.log, 10_000);
    assert!((200..1000).contains(&accounted(&alone.log).0));
    alone.log.wait_for("Warning: rare");

    alone.log.take();
    other.next_loop().execute(|| flood(200)).unwrap();
    other.stop().unwrap();
    assert_eq!(accounted(&alone.log), (200, 0));
}

#[test]
fn errors_of_different_kinds_have_limits_of_their_own() {
    let alone = alone();
    let engine = Engine::start(on_caller()).unwrap();
    let fail = |kind| log::write(Level::Error, Some(&Error::new(kind, "")), format_args!("{kind:?}"));
    let task = move || [[ErrorKind::Io; 1000], [ErrorKind::Tls; 1000]].concat().into_iter().for_each(fail);
    engine.next_loop().execute(task).unwrap();
    engine.stop().unwrap();
    assert!(alone.log.count("Error: Tls") >= 200 && alone.log.count("Error: lines suppressed") >= 2);
}

#[test]
fn a_flood_from_another_thread_is_summarized_while_the_loops_sleep() {
    let alone = alone();
    let _engine = Engine::start(loops(1)).unwrap();
    flood(1000);
    wait_for_all(&alone.log, 1000);
}

#[cfg(feature = "http")]
#[test]
fn the_admin_endpoint_answers_while_the_logger_is_stuck() {
    let _alone = alone();
    let (engine, logger) = (Engine::start(on_caller()).unwrap(), Arc::new(std::sync::Mutex::new(())));
    let (admin, theirs) = (engine.serve_admin(0).unwrap(), logger.clone());
    log::set_sink(Some((Level::Debug, Arc::new(move |_| drop(theirs.lock())))));
    let is_healthy = |peer: &mut std::net::TcpStream| {
        peer.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").unwrap();
        read_all(peer).ends_with(b"serving\n")
    };
    flood(1000);
    let _stuck = logger.lock().unwrap();
    // By then a summary is due, and no other loop turns to write it.
    std::thread::sleep(ms(1100));
    assert!(is_healthy(&mut dial(admin.address())));

    // A bad request is worth a line on any other listener.
    let mut rude = dial(admin.address());
    rude.write_all(b"\0\r\n\r\n").unwrap();
    assert!(read_all(&mut rude).starts_with(b"HTTP/1.1 400"));
    assert!(is_healthy(&mut dial(admin.address())));
}
