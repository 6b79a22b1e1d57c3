//! Limits that channels share, and limits on how long a state may last.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ferrule::codec::{LengthField, Lines};
use ferrule::*;

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

fn limited(limits: QuotaOptions, mut test: TestChannel) -> TestChannel {
    test.channel().set_limits(limits).unwrap();
    test.run();
    test
}

#[track_caller]
fn assert_near(count: usize, expected: usize) {
    assert!(count.abs_diff(expected) * 50 <= expected, "{count} is not within 2% of {expected}");
}

#[test]
fn messages_come_at_their_rate_and_none_is_lost() {
    let limits = QuotaOptions { messages_per_second: Some(100), ..Default::default() };
    let mut test = limited(limits, test_channel!(Lines::default()));
    let lines: String = (0..1500).map(|it| format!("{it}\n")).collect();
    test.receive(lines.as_bytes());
    test.end_input();
    let mut got = messages(&mut test);
    assert_eq!(got.len(), 10, "the burst");
    test.advance(10 * SECOND);
    got.extend(messages(&mut test));
    assert_near(got.len(), 1010);
    test.advance(10 * SECOND);
    got.extend(messages(&mut test));
    assert_eq!(got, lines.lines().map(str::as_bytes).collect::<Vec<_>>());
    assert_eq!(reason(&mut test), "peer_closed");
}

#[test]
fn only_the_last_decoder_counts_and_timers_go_on() {
    let (log, limits) = (Log::default(), QuotaOptions { messages_per_second: Some(1), ..Default::default() });
    let mut test = limited(limits, test_channel!(LengthField::default(), Lines::default(), log.recorder()));
    test.receive(&b"a\nb\nc\n".iter().flat_map(|byte| framed(&[*byte])).collect::<Vec<_>>());
    test.channel().schedule(ms(10), |cx| cx.channel().fire(&Object::new("tick"))).unwrap();
    test.advance(ms(1500));
    assert_eq!(log.all(), ["added", "open", "message a", "event tick", "message b"]);
}

#[test]
fn bytes_are_read_and_sent_at_their_rates() {
    for rate in [10, 1000, MIB] {
        let bytes = pattern(rate * 12);
        let reading = QuotaOptions { read_bytes_per_second: Some(rate), ..Default::default() };
        let mut test = limited(reading, test_channel!(echo()));
        test.receive(&bytes);
        let writing = QuotaOptions { write_bytes_per_second: Some(rate), ..Default::default() };
        let mut other = limited(writing, test_channel!(echo()));
        other.channel().write(&bytes).unwrap();
        other.channel().close().unwrap();
        for test in [&mut test, &mut other] {
            test.advance(10 * SECOND);
            let mut sent = test.take_sent();
            assert_near(sent.len(), rate * 10 + rate / 10);
            test.advance(3 * SECOND);
            sent.extend(test.take_sent());
            assert!(sent == bytes);
        }
        assert_eq!(reason(&mut other), "local");
    }
}

#[test]
fn a_write_right_after_joining_is_shaped() {
    let join = on_message(|cx, _| {
        cx.channel().set_limits(QuotaOptions { write_bytes_per_second: Some(1000), ..Default::default() })?;
        cx.write([0; 5000])
    });
    let mut test = test_channel!(join);
    test.receive(b"login");
    assert_eq!(test.take_sent().len(), 100);
}

#[test]
fn a_change_takes_effect_at_once() {
    let quota = Quota::new(QuotaOptions { messages_per_second: Some(1), ..Default::default() }).unwrap();
    let mut test = test_channel!(Lines::default());
    quota.add(test.channel()).unwrap();
    test.receive(&b"x\n".repeat(1000));
    assert_eq!(messages(&mut test).len(), 1);
    quota.set_options(QuotaOptions { messages_per_second: Some(1000), ..Default::default() }).unwrap();
    assert_eq!(messages(&mut test).len(), 100);
    assert!(quota.remove(test.channel()).unwrap());
    assert_eq!(messages(&mut test).len(), 899);
    assert_eq!(quota.usage().unwrap().messages, 101);
}

#[test]
fn a_channel_keeps_to_the_least_of_its_quotas() {
    let tenant = Quota::new(QuotaOptions { messages_per_second: Some(50), ..Default::default() }).unwrap();
    for (own, expected) in [(20, 202), (500, 505)] {
        tenant.set_options(tenant.options().unwrap()).unwrap();
        let own = QuotaOptions { messages_per_second: Some(own), ..Default::default() };
        let mut test = limited(own, test_channel!(Lines::default()));
        tenant.add(test.channel()).unwrap();
        test.receive(&b"x\n".repeat(1000));
        test.advance(10 * SECOND);
        assert_near(messages(&mut test).len(), expected);
    }
}

#[test]
fn a_rate_is_divided_equally_across_loops() {
    let server = Server::with(loops(2), Default::default(), |pipeline| {
        pipeline.channel().join_quota("tenant")?;
        line_echo(pipeline)
    });
    let limits = QuotaOptions { messages_per_second: Some(2000), burst: ms(10), ..Default::default() };
    let quota = server.engine.set_quota("tenant", limits).unwrap();
    let mut clients: Vec<_> = (0..4).map(|_| server.connect().0).collect();
    let started = Instant::now();
    clients.iter_mut().for_each(|client| client.write_all(&b"x\n".repeat(20_000)).unwrap());
    clients.iter_mut().for_each(|client| _ = read_exactly(client, 2 * 200));
    let delivered = quota.usage().unwrap().messages as f64;
    assert!(delivered <= 2000.0 * started.elapsed().as_secs_f64() + 100.0, "{delivered} is past the rate");
    // Served one after the other, the first three would have had all of theirs by now.
    assert!(delivered < 40_000.0);
}

#[test]
fn connections_are_limited_and_leave_when_they_close() {
    let server = Server::start(line_echo);
    assert_fails(server.engine.quota("tenant"), ErrorKind::NotFound, &["tenant"]);
    let quota = server
        .engine
        .set_quota("tenant", QuotaOptions { connections: Some(1), ..Default::default() })
        .unwrap();
    let ((peer, first), (_peer, second)) = (server.connect(), server.connect());
    assert_fails(first.join_quota("tenat"), ErrorKind::NotFound, &["tenat"]);
    assert_eq!(first.join_quota("tenant").unwrap(), quota);
    quota.add(&first).unwrap();
    assert_fails(quota.add(&second), ErrorKind::Overloaded, &["tenant", "1 connections"]);
    drop(peer);
    closed(&first);
    quota.add(&second).unwrap();
    let usage = quota.usage().unwrap();
    assert_eq!((usage.connections, usage.refused), (1, 1));
}

#[test]
fn past_its_bytes_a_quota_loses_its_largest_holder_only() {
    let quota = Quota::new(QuotaOptions { buffered_bytes: Some(MIB), ..Default::default() }).unwrap();
    let mut tests: Vec<_> = (0..3).map(|_| TestChannel::new(no_handlers).unwrap()).collect();
    tests[..2].iter().for_each(|test| quota.add(test.channel()).unwrap());
    for (test, size) in tests.iter_mut().zip([900 * KIB, 200 * KIB, 5 * MIB]) {
        test.set_send_window(Some(0));
        test.channel().write(vec![0; size]).unwrap();
        test.run();
    }
    assert_eq!(tests.iter_mut().map(reason).collect::<Vec<_>>(), ["over_quota", "still open", "still open"]);
    assert_eq!(quota.usage().unwrap().buffered_bytes, 200 * KIB as u64);
    drop(tests);
    assert_eq!(quota.usage().unwrap(), QuotaUsage::default());
}

#[test]
fn the_memory_budget_can_be_lowered_while_running() {
    let server = Server::with(loops(1), small_send_buffer(), no_handlers);
    let (_peer, channel) = server.connect();
    channel.write(vec![0; 8 * MIB]).unwrap();
    server.engine.set_memory_budget(MIB).unwrap();
    assert_eq!(closed(&channel), "memory_budget");
}

#[test]
fn work_waits_its_turn() {
    let quota = Quota::new(QuotaOptions { work: Some(1), ..Default::default() }).unwrap();
    let mut tests: Vec<_> = (0..3).map(|_| TestChannel::new(no_handlers).unwrap()).collect();
    tests.iter().for_each(|test| quota.add(test.channel()).unwrap());
    let granted = Arc::new(Mutex::new(Vec::new()));
    let ask = |test: &TestChannel, who: usize| {
        let granted = granted.clone();
        test.channel().start_work(move |permit| granted.lock().unwrap().push((who, permit)))
    };
    let first = ask(&tests[0], 0).unwrap();
    assert!(ask(&tests[1], 1).is_none() && ask(&tests[0], 0).is_none() && ask(&tests[2], 2).is_none());
    let next = |tests: &mut [TestChannel]| {
        tests.iter_mut().for_each(TestChannel::run);
        std::mem::take(&mut *granted.lock().unwrap()).into_iter().map(|(who, _)| who).collect::<Vec<_>>()
    };
    tests[2].channel().close().unwrap();
    assert!(quota.remove(tests[1].channel()).unwrap());
    assert_eq!(next(&mut tests), [1], "a removed channel's work is excused, and a closed one's is not");
    drop(first);
    assert_eq!((next(&mut tests), next(&mut tests)), (vec![0], vec![2]));
    assert_eq!(quota.usage().unwrap().work, 0);
}

#[test]
fn any_amount_of_work_can_wait_past_the_end_of_its_loop() {
    let quota = Quota::new(QuotaOptions { work: Some(1), ..Default::default() }).unwrap();
    let (test, started) = (TestChannel::new(no_handlers).unwrap(), Arc::new(Mutex::new(Vec::new())));
    quota.add(test.channel()).unwrap();
    let first = test.channel().start_work(drop).unwrap();
    for number in 0..20_000 {
        let started = started.clone();
        assert!(test.channel().start_work(move |_permit| started.lock().unwrap().push(number)).is_none());
    }
    drop((test, first));
    assert!(started.lock().unwrap().iter().copied().eq(0..20_000));
    assert_eq!(quota.usage().unwrap().work, 0);
}

#[test]
fn a_shaped_socket_neither_spins_nor_stalls() {
    let server = Server::with(on_caller(), Default::default(), |pipeline| add!(pipeline, echo()));
    let (mut peer, channel) = server.connect();
    channel.set_limits(QuotaOptions { read_bytes_per_second: Some(10_000), ..Default::default() }).unwrap();
    peer.write_all(&pattern(5000)).unwrap();
    peer.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(turns_while_idle(&server.engine) < 50);
    turn_until(&server.engine, "it closed", || channel.close_reason().is_some());
    let mut echoed = Vec::new();
    peer.read_to_end(&mut echoed).unwrap();
    assert!(echoed == pattern(5000));
}

#[test]
fn a_frame_has_a_deadline_that_finished_frames_and_pauses_renew() {
    let options = ConnectionOptions { frame_timeout: Some(SECOND), ..Default::default() };
    let mut test = TestChannel::with_options(options, |pipeline| add!(pipeline, Lines::default())).unwrap();
    test.advance(HOUR);
    for _ in 0..5 {
        test.receive(b"end\nstart");
        test.advance(ms(900));
    }
    test.channel().pause().unwrap();
    test.advance(HOUR);
    test.channel().resume().unwrap();
    for _ in 0..3 {
        assert_eq!(reason(&mut test), "still open");
        test.receive(b".");
        test.advance(ms(400));
    }
    assert!(test.close_reason().unwrap().to_string().contains("frame_timeout"));
}

#[test]
fn being_unwritable_has_a_deadline_that_becoming_writable_renews() {
    let options = ConnectionOptions { unwritable_timeout: Some(SECOND), ..Default::default() };
    let mut test = TestChannel::with_options(options, no_handlers).unwrap();
    for _ in 0..3 {
        test.set_send_window(None);
        test.set_send_window(Some(0));
        test.channel().write(vec![0; 100 * KIB]).unwrap();
        test.advance(ms(900));
        assert_eq!(reason(&mut test), "still open");
    }
    test.set_send_window(Some(KIB));
    test.advance(ms(100));
    assert_eq!(reason(&mut test), "slow_consumer");
}
