//! Idle events and the heartbeat.

use std::io::{Read, Write};
use std::thread;
use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::handlers::*;
use ferrule::*;

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

struct Events(Log);

impl Handler for Events {
    fn on_event(&mut self, _: &mut Context<'_>, event: &Object) -> Result<()> {
        let IdleEvent { kind, count } = event.get().unwrap();
        self.0.push(format_args!("{kind:?} {count}"));
        Ok(())
    }
}

fn watched(options: IdleOptions) -> (TestChannel, Log) {
    let log = Log::default();
    (test_channel!(Idle::new(options).unwrap(), Events(log.clone())), log)
}

fn closing_after(time: Duration) -> Idle {
    Idle::new(IdleOptions { both: Some(time), close: true, ..Default::default() }).unwrap()
}

fn heartbeat(ping: &str, pong: &str, misses: usize) -> Heartbeat {
    Heartbeat::new(ping, pong, HeartbeatOptions { interval: SECOND, timeout: SECOND, misses }).unwrap()
}

#[test]
fn each_direction_has_its_own_clock_and_count() {
    let options =
        IdleOptions { read: Some(ms(1000)), write: Some(ms(1500)), both: Some(ms(1200)), close: false };
    let (mut test, log) = watched(options);
    test.advance(ms(999));
    assert_eq!(log.count(""), 0);
    test.advance(ms(1100));
    assert_eq!(log.take(), ["Read 1", "Both 1", "Write 1", "Read 2"]);
    test.receive(b"x");
    test.advance(ms(950));
    assert_eq!(log.take(), ["Write 2"]);
    test.channel().write("y").unwrap();
    test.advance(ms(1300));
    assert_eq!(log.take(), ["Read 1", "Read 2", "Both 1"]);
}

#[test]
fn times_longer_than_a_day_and_silences_longer_than_the_clocks_range_work() {
    let (mut test, log) = watched(IdleOptions { read: Some(HOUR * 24 * 15), ..Default::default() });
    test.advance(HOUR * 24 * 15 - SECOND);
    assert_eq!(log.count(""), 0);
    test.advance(HOUR * 24 * 46);
    assert_eq!(log.take(), ["Read 1", "Read 2", "Read 3", "Read 4"]);
}

#[test]
fn a_handler_that_is_added_late_starts_its_own_clock_and_one_that_is_removed_is_silent() {
    let mut test = test_channel!(echo());
    test.advance(HOUR);
    test.channel().pipeline().add(closing_after(SECOND)).unwrap();
    test.advance(ms(900));
    test.channel().pipeline().remove("idle").unwrap();
    test.advance(HOUR);
    assert!(test.channel().is_open());
}

#[test]
fn a_quiet_channel_closes_as_idle_even_if_it_is_half_closed() {
    for is_half_closed in [false, true] {
        let mut test = test_channel!(closing_after(SECOND));
        if is_half_closed {
            test.channel().half_close().unwrap();
        }
        test.advance(SECOND * 3);
        assert_eq!(reason(&mut test), "idle");
    }
}

#[test]
fn wrong_options_are_refused() {
    assert_fails(Idle::new(IdleOptions::default()), ErrorKind::InvalidArgument, &["read", "both"]);
    let zero = IdleOptions { write: Some(Duration::ZERO), ..Default::default() };
    assert_fails(Idle::new(zero), ErrorKind::InvalidArgument, &["write"]);
    assert_fails(
        Heartbeat::new(Object::new(1), "", Default::default()),
        ErrorKind::InvalidArgument,
        &["ping"],
    );
}

#[test]
fn one_large_write_to_a_slow_steady_reader_is_never_idle() {
    let mut test = test_channel!(closing_after(SECOND));
    test.set_send_window(Some(0));
    test.channel().write(pattern(8 * MIB)).unwrap();
    for _ in 0..64 {
        test.advance(ms(700));
        test.set_send_window(Some(128 * KIB));
    }
    assert!(test.take_sent() == pattern(8 * MIB) && test.channel().is_open());
}

/// Most of the write sits in the kernel, which raises no event while the reader nibbles at it.
#[test]
fn a_slow_reader_counts_as_active_on_a_real_socket() {
    let server = Server::start(|it| add!(it, closing_after(SECOND)));
    let (mut client, channel) = server.connect();
    channel.write(pattern(8 * MIB)).unwrap();
    let mut got = Vec::new();
    for _ in 0..40 {
        got.extend(read_exactly(&mut client, 64 * KIB));
        thread::sleep(ms(60));
    }
    assert!(channel.is_open());
    client.read_to_end(&mut got).unwrap();
    assert!(got == pattern(8 * MIB));
    assert_eq!(closed(&channel), "idle");
}

#[test]
fn our_own_pause_stops_the_read_clocks_and_pings_go_on() {
    let idle = Idle::new(IdleOptions { read: Some(SECOND), close: true, ..Default::default() }).unwrap();
    let mut test = test_channel!(Lines::default(), idle, heartbeat("ping", "pong", 1));
    test.channel().pause().unwrap();
    test.advance(ms(3500));
    assert_eq!(test.take_sent(), b"ping\nping\nping\n");
    test.channel().resume().unwrap();
    test.advance(ms(900));
    assert!(test.channel().is_open());
    test.advance(SECOND * 3);
    assert_eq!(reason(&mut test), "idle");
}

#[test]
fn a_pause_that_the_peer_causes_stops_no_clock() {
    let quick = HeartbeatOptions { interval: ms(100), timeout: ms(100), misses: 2 };
    let server = Server::start(move |it| add!(it, Heartbeat::new("ping", "pong", quick.clone())?, echo()));
    let (mut client, channel) = server.connect();
    channel.write(pattern(12 * MIB)).unwrap();
    client.write_all(b"unread").unwrap();
    assert_eq!(closed(&channel), "idle");
}

#[test]
fn a_heartbeat_gives_up_after_its_misses_and_any_input_is_an_answer() {
    let mut test = test_channel!(Lines::default(), heartbeat("ping", "pong", 2));
    test.advance(ms(2500));
    assert_eq!(test.take_sent(), b"ping\nping\n");
    test.receive(b"pong\nping\nnews\n");
    assert_eq!((test.take_sent(), messages(&mut test)), (b"pong\n".into(), vec![b"news".into()]));
    test.advance(ms(2900));
    assert_eq!((test.take_sent(), reason(&mut test)), (b"ping\nping\n".into(), "still open"));
    test.advance(ms(200));
    assert_eq!(reason(&mut test), "idle");
}

#[test]
fn a_side_that_only_listens_pings_too_and_a_busy_one_does_not() {
    let mut test = test_channel!(Lines::default(), heartbeat("ping", "pong", 1));
    for answer in [false, true] {
        for _ in 0..5 {
            test.receive(b"news\n");
            if answer {
                test.channel().write("ok").unwrap();
            }
            test.advance(ms(450));
        }
        assert_eq!(test.take_sent(), if answer { b"ok\n".repeat(5) } else { b"ping\n".repeat(2) });
    }
}

#[test]
fn peers_whose_ping_is_their_pong_do_not_answer_each_other_for_ever() {
    let [mut near, mut far] = [(); 2].map(|()| test_channel!(Lines::default(), heartbeat("", "", 3)));
    let count_exchanged = |near: &mut TestChannel, far: &mut TestChannel| {
        let exchange = |_| {
            let there = near.take_sent();
            far.receive(&there);
            let back = far.take_sent();
            near.receive(&back);
            there.len() + back.len()
        };
        (0..20).map(exchange).sum::<usize>()
    };
    near.advance(ms(2500));
    assert_eq!(count_exchanged(&mut near, &mut far), 3);
    far.advance(ms(200));
    far.channel().write("").unwrap();
    assert!(count_exchanged(&mut near, &mut far) <= 4);
}
