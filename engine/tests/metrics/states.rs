//! Gauges of loops and channels: each state shows while it lasts, and no longer.

use std::io::Write;
use std::net::Shutdown;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::observe::ChannelOrder;
use ferrule::*;

use crate::support::*;
use crate::{reaches, value};

#[test]
fn a_blocked_loop_can_be_seen_while_it_is_blocked() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(Some(released));
    let server = Server::start(move |pipeline| {
        let released = released.lock().unwrap().take();
        add!(
            pipeline,
            Lines::default(),
            on_message(move |_, _| Ok(_ = released.as_ref().map(|it| it.recv())))
        )
    });
    let (engine, (mut peer, channel)) = (&server.engine, server.connect());
    let (home, name) = (&engine.loops()[0], channel.inspect().unwrap().pipeline[1].name.clone());
    peer.write_all(b"block\n").unwrap();
    reaches(engine, "received_bytes_total", 6);
    eventually("the handler was named", || home.pulse().and_then(|it| it.handler) == Some(name.clone()));
    assert_eq!(home.pulse().unwrap().channel, Some(channel));

    (0..3).for_each(|_| home.execute(|| ()).unwrap());
    let _waiting = [dial(server.listener.address()), dial(server.listener.address())];
    reaches(engine, "listener_queue_length", 2);
    assert!(value(engine, "listener_queue_limit") >= 128.0);
    assert_eq!(value(engine, "loop_queued_tasks loop=0"), 3.0);
    std::thread::sleep(ms(50));
    assert!(value(engine, "loop_current_turn_seconds loop=0") >= 0.05);

    drop(release);
    reaches(engine, "channels_open", 3);
    reaches(engine, "loop_current_turn_seconds", 0);
    for name in ["ferrule_loop_turn_seconds", "ferrule_loop_task_delay_seconds"] {
        let times = engine.snapshot().unwrap().histogram(name, &[]).unwrap();
        let quick = times.buckets.iter().rfind(|(bound, _)| *bound < 0.05).unwrap().1;
        assert!(times.sum >= 0.05 && quick < times.count, "{name}: {times:?}");
    }
    assert!(value(engine, "loop_busy_seconds_total") >= 0.05);
}

#[test]
fn a_stuck_task_blames_no_channel() {
    let server = Server::start(line_echo);
    assert_echoes(&mut server.connect().0);
    let _release = hold_up(&server.engine.loops()[0]);
    let pulse = server.engine.loops()[0].pulse().unwrap();
    assert_eq!((pulse.channel, pulse.handler), (None, None));
}

#[test]
fn a_swelling_backlog_is_found_and_goes_again() {
    let server = Server::with(loops(2), small_send_buffer(), line_echo);
    let (engine, _idle, (mut peer, channel)) = (&server.engine, server.connect(), server.connect());
    channel.write(&vec![b'x'; 8 * MIB][..]).unwrap();
    reaches(engine, "channels_paused cause=backlog", 1);
    reaches(engine, "channels_unwritable", 1);
    eventually("it had lasted", || value(engine, "longest_unwritable_seconds") >= 0.02);
    assert!(value(engine, "largest_backlog_bytes") > MIB as f64);
    assert!(value(engine, "pending_bytes place=backlog") > MIB as f64);

    let worst = engine.inspect_channels(ChannelOrder::Backlog, 1).unwrap();
    assert_eq!((worst.len(), worst[0].id, &worst[0].paused_by[..]), (1, channel.id(), &["backlog"][..]));
    assert_eq!((worst[0].event_loop, ip(&worst[0].peer)), (Some(1), peer.local_addr().unwrap()));
    let kernel = worst[0].kernel.unwrap();
    assert!(kernel.send_queue > 0 && kernel.round_trip > Duration::ZERO, "{kernel:?}");

    read_exactly(&mut peer, 8 * MIB + 1);
    for gauge in ["channels_unwritable", "channels_paused", "longest_unwritable_seconds", "pending_bytes"] {
        reaches(engine, gauge, 0);
    }
}

#[test]
fn pauses_show_by_their_cause() {
    let server = Server::start(line_echo);
    let (engine, (mut peer, channel)) = (&server.engine, server.connect());
    channel.pause().unwrap();
    let guard = channel.pause_guard().unwrap();
    eventually("both showed", || channel.inspect().unwrap().paused_by == ["user", "handler"]);
    channel.resume().unwrap();
    reaches(engine, "channels_paused cause=user", 0);
    drop(guard);
    reaches(engine, "channels_paused", 0);

    channel.set_limits(QuotaOptions { messages_per_second: Some(1), ..Default::default() }).unwrap();
    peer.write_all(&b"a\n".repeat(1000)).unwrap();
    reaches(engine, "channels_paused cause=quota", 1);
    channel.set_limits(Default::default()).unwrap();
    read_exactly(&mut peer, 2000);
    reaches(engine, "channels_paused", 0);

    let _work = channel.hold_for("work").unwrap();
    channel.drain(HOUR).unwrap();
    reaches(engine, "channels_paused cause=drain", 1);
}

#[test]
fn a_connection_that_a_hold_keeps_is_found_with_that_hold() {
    let server = Server::start(line_echo);
    let (engine, (peer, channel)) = (&server.engine, server.connect());
    eventually("it had aged", || value(engine, "oldest_channel_seconds") >= 0.1);
    let _younger = server.connect();
    let holds = [channel.hold_for("upload").unwrap(), channel.hold().unwrap()];
    peer.shutdown(Shutdown::Write).unwrap();
    reaches(engine, "channels_in_state state=half_closed", 1);
    assert_eq!(value(engine, "channels_held"), 1.0);
    let oldest = &engine.inspect_channels(ChannelOrder::Age, 5).unwrap()[0];
    assert_eq!((oldest.id, &oldest.holds[..]), (channel.id(), &[("upload".into(), 1), ("".into(), 1)][..]));
    drop(holds);
    closed(&channel);
    assert_eq!(kind(channel.inspect()), ErrorKind::Closed);
    assert_eq!(value(engine, "channels_in_state"), 0.0);
}

#[test]
fn the_age_of_a_frame_starts_anew_with_each() {
    let mut test = test_channel!(Lines::default());
    let age = |test: &TestChannel| test.channel().inspect().unwrap().unfinished_frame_for;
    test.advance(ms(500));
    test.receive(b"a");
    test.advance(ms(300));
    test.receive(b"b");
    assert_eq!(age(&test), Some(ms(300)));
    test.receive(b"\nc");
    test.advance(ms(100));
    assert_eq!(age(&test), Some(ms(100)));
    assert!(test.channel().inspect().unwrap().input_bytes > 0);
    test.receive(b"\n");
    let info = test.channel().inspect().unwrap();
    assert_eq!((info.unfinished_frame_for, info.input_bytes, info.age), (None, 0, ms(900)));
}

#[test]
fn unfinished_frames_show_in_the_snapshot() {
    let server = Server::start(line_echo);
    let (mut peer, _) = server.connect();
    peer.write_all(b"half").unwrap();
    eventually("it had aged", || value(&server.engine, "oldest_unfinished_frame_seconds") >= 0.01);
    assert_eq!(value(&server.engine, "unfinished_frames"), 1.0);
    peer.write_all(b"\n").unwrap();
    reaches(&server.engine, "unfinished_frames", 0);
}

#[test]
fn messages_are_counted_for_each_handler_on_request() {
    let only_long = on_message(|cx, line| {
        if line.bytes().len() > 1 {
            cx.pass(line);
        }
        Ok(())
    });
    let mut test = test_channel!(Lines::default(), only_long, echo(), echo());
    let counts = |test: &TestChannel| {
        Vec::from_iter(test.channel().inspect().unwrap().pipeline.iter().map(|it| it.messages))
    };
    test.receive(b"early\n");
    assert_eq!(counts(&test), [None; 4]);
    test.channel().count_messages().unwrap();
    test.receive(b"a\nbb\nc\nd\nee\n");
    assert_eq!(counts(&test), [1, 5, 2, 0].map(Some));
}

#[test]
fn timers_count_on_their_own_loop() {
    let engine = Engine::start(loops(2)).unwrap();
    let timer = engine.loops()[1].schedule(HOUR, || ()).unwrap();
    assert_eq!((value(&engine, "loop_timers loop=0"), value(&engine, "loop_timers loop=1")), (0.0, 1.0));
    timer.cancel();
    reaches(&engine, "loop_timers", 0);
}
