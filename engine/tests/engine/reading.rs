//! Reading and pausing: everything that arrived is delivered, with no further traffic to prompt it.

use std::io::Write;
use std::net::Shutdown;
use std::sync::{Arc, Mutex};
use std::thread;

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

type Received = Arc<Mutex<Vec<u8>>>;

fn collector(received: &Received) -> impl Handler + use<> {
    let received = received.clone();
    on_message(move |_, message| {
        received.lock().unwrap().extend(message.bytes());
        Ok(())
    })
}

#[test]
fn input_beyond_the_read_budget_and_its_fin_need_no_further_event() {
    for (size, ends) in [(1, true), (KIB, true), (40 * KIB, true), (40 * KIB, false)] {
        let received = Received::default();
        let theirs = received.clone();
        let options = EngineOptions { read_bytes_per_turn: KIB, ..loops(1) };
        let server = Server::with(options, Default::default(), move |it| add!(it, collector(&theirs)));
        let (mut client, channel) = server.connect();
        let held = hold_up(&server.engine.loops()[0]);
        client.write_all(&pattern(size)).unwrap();
        if ends {
            client.shutdown(Shutdown::Write).unwrap();
        }
        drop(held);
        eventually("all had been read", || *received.lock().unwrap() == pattern(size));
        if ends {
            assert_eq!(closed(&channel), "peer_closed");
        }
    }
}

#[test]
fn bytes_behind_an_urgent_mark_are_not_left_in_the_kernel() {
    let server = Server::start(line_echo);
    let (mut client, _) = server.connect();
    let held = hold_up(&server.engine.loops()[0]);
    client.write_all(b"before\n").unwrap();
    socket2::SockRef::from(&client).send_out_of_band(b"!").unwrap();
    client.write_all(b"after\n").unwrap();
    drop(held);
    assert_eq!(read_exactly(&mut client, 13), b"before\nafter\n");
}

#[test]
fn a_pause_stops_the_very_next_message_and_a_resume_needs_no_packet() {
    let server = Server::start(|pipeline| {
        let pause_at_a = on_message(|cx, line| {
            if line.bytes() == b"a" {
                cx.channel().pause()?;
            }
            cx.write(line)
        });
        add!(pipeline, Lines::default(), pause_at_a)
    });
    let (mut client, channel) = server.connect();
    client.write_all(b"a\nb\nc\n").unwrap();
    assert_eq!(read_exactly(&mut client, 2), b"a\n");
    channel.write("paused").unwrap();
    assert_eq!(read_exactly(&mut client, 7), b"paused\n");
    channel.resume().unwrap();
    assert_eq!(read_exactly(&mut client, 4), b"b\nc\n");
}

#[test]
fn reading_stays_paused_until_the_user_and_the_pause_mark_both_allow_it() {
    for user_first in [true, false] {
        let mut test = TestChannel::new(no_handlers).unwrap();
        test.set_send_window(Some(0));
        test.channel().write(pattern(MIB + 1)).unwrap();
        test.channel().pause().unwrap();
        test.receive(b"input");
        for is_user in [user_first, !user_first] {
            assert!(test.take_message().is_none());
            if is_user { test.channel().resume().unwrap() } else { test.set_send_window(None) }
        }
        assert_eq!(messages(&mut test), [b"input"]);
    }
}

#[test]
fn pauses_do_not_add_up() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    test.channel().pause().unwrap();
    test.channel().pause().unwrap();
    test.receive(b"input");
    test.channel().resume().unwrap();
    assert_eq!(messages(&mut test), [b"input"]);
}

#[test]
fn a_paused_channel_sleeps_on_input_and_fin_and_delivers_them_on_resume() {
    let received = Received::default();
    let theirs = received.clone();
    let server = Server::with(on_caller(), Default::default(), move |it| add!(it, collector(&theirs)));
    let (mut client, channel) = server.connect();
    channel.pause().unwrap();
    client.write_all(&pattern(32 * KIB)).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert!(turns_while_idle(&server.engine) < 20);
    assert!(received.lock().unwrap().is_empty() && channel.is_open());
    channel.resume().unwrap();
    turn_until(&server.engine, "it had closed", || channel.close_reason().is_some());
    assert!(*received.lock().unwrap() == pattern(32 * KIB));
    assert_eq!(closed(&channel), "peer_closed");
}

#[test]
fn a_reset_is_reported_while_paused() {
    let server = Server::start(line_echo);
    let (mut client, channel) = server.connect();
    channel.pause().unwrap();
    client.write_all(b"unread\n").unwrap();
    reset(client);
    assert_eq!(closed(&channel), "io");
}

#[test]
fn input_that_the_kernel_holds_is_delivered_although_replies_fail() {
    let log = Log::default();
    let theirs = log.clone();
    let options = EngineOptions { read_bytes_per_turn: 256, ..loops(1) };
    let server = Server::with(options, Default::default(), move |pipeline| {
        let log = theirs.clone();
        let reply = on_message(move |cx, line| {
            log.push("line");
            cx.write(line)
        });
        add!(pipeline, Lines::default(), reply)
    });
    let (mut client, channel) = server.connect();
    let held = hold_up(&server.engine.loops()[0]);
    client.write_all(&b"1234567\n".repeat(KIB)).unwrap();
    drop((client, held));
    assert_eq!(closed(&channel), "io");
    assert_eq!(log.count("line"), KIB);
}

#[test]
fn a_write_from_a_joined_thread_comes_before_the_callbacks_own() {
    let server = Server::start(|pipeline| {
        let handler = on_message(|cx, _| {
            let channel = cx.channel().clone();
            thread::spawn(move || channel.write("A")).join().unwrap()?;
            cx.write("B")?;
            cx.channel().close()
        });
        add!(pipeline, handler)
    });
    let (mut client, _) = server.connect();
    client.write_all(b"!").unwrap();
    assert_eq!(read_all(&mut client), b"AB");
}

#[test]
fn writes_that_threads_take_turns_at_keep_their_order() {
    const COUNT: usize = 20_000;
    fn write_next(next: &Mutex<usize>, write: impl FnOnce(String) -> Result<()>) -> bool {
        let mut next = next.lock().unwrap();
        *next += 1;
        *next <= COUNT && write(format!("{:05}", *next)).is_ok()
    }
    let next = Arc::new(Mutex::new(0));
    let theirs = next.clone();
    let server = Server::start(move |pipeline| {
        let next = theirs.clone();
        let writer = on_message(move |cx, _| {
            write_next(&next, |text| cx.write(text));
            Ok(())
        });
        add!(pipeline, Lines::default(), writer)
    });
    let (mut client, channel) = server.connect();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while write_next(&next, |text| channel.write(text)) {
                    (&client).write_all(b"\n").unwrap();
                }
            });
        }
    });
    let expected: String = (1..=COUNT).map(|number| format!("{number:05}\n")).collect();
    assert!(read_exactly(&mut client, expected.len()) == expected.as_bytes());
}

#[test]
fn large_reads_that_are_kept_are_shared_and_never_overwritten() {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let theirs = kept.clone();
    let mut test = test_channel!(on_message(move |_, read| {
        let buffer = read.to_buffer();
        theirs.lock().unwrap().push((buffer.as_ptr() == read.bytes().as_ptr(), buffer));
        Ok(())
    }));
    let reads = [(1, 200 * KIB), (2, 200 * KIB), (3, 300 * KIB), (4, 100), (5, 200 * KIB)];
    reads.iter().for_each(|(byte, size)| test.receive(&vec![*byte; *size]));
    let kept = kept.lock().unwrap();
    assert_eq!(kept.iter().map(|it| it.0).collect::<Vec<_>>(), [false, true, true, false, false]);
    assert!(kept.iter().zip(reads).all(|((_, buffer), (byte, size))| buffer[..] == vec![byte; size]));
}
