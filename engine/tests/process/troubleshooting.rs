//! Causes each failure of docs/troubleshooting.md, and finds it by the signals that the page names.

use std::io::Write;
use std::sync::{Arc, Mutex};

use ferrule::buffer::{Buffer, LeakTracking, leak_report, leak_tracking, set_leak_tracking};
use ferrule::codec::Lines;
use ferrule::observe::ChannelOrder;
use ferrule::*;

use crate::support::*;
use crate::watchdog::{blocking_server, watched};
use crate::{Alone, alone};

const PAGE: &str = include_str!("../../../docs/troubleshooting.md");

#[track_caller]
fn wait_for_metric(engine: &Engine, name: &str, labels: &[(&str, &str)], least: f64) {
    assert!(PAGE.contains(name), "the page does not name {name}");
    eventually(name, || engine.snapshot().unwrap().value(name, labels).unwrap() >= least);
}

/// Waits for a line with the `signal` that the page quotes, and with the `details`.
#[track_caller]
fn wait_for_line(alone: &Alone, signal: &str, details: &[&str]) {
    assert!(PAGE.contains(signal), "the page does not quote {signal}");
    let is_it = |line: &String| line.contains(signal) && details.iter().all(|it| line.contains(it));
    eventually(signal, || alone.log.all().iter().any(is_it));
}

fn tracking_every_buffer() -> impl Drop {
    let before = leak_tracking();
    set_leak_tracking(LeakTracking::Every);
    OnDrop(move || set_leak_tracking(before))
}

#[test]
fn a_blocked_loop() {
    let alone = alone();
    let (server, _release) = blocking_server(watched(ms(100)));
    let (mut client, channel) = server.connect();
    client.write_all(b"x").unwrap();
    wait_for_line(&alone, "watchdog: the loop is blocked", &[&channel.to_string(), "in handler billing"]);
    wait_for_metric(&server.engine, "ferrule_loop_current_turn_seconds", &[("loop", "0")], 0.1);
    wait_for_metric(&server.engine, "ferrule_loop_stalls_total", &[("loop", "0")], 1.0);
}

#[test]
fn leaked_buffers() {
    let (alone, _tracking) = (alone(), tracking_every_buffer());
    let hoard = Arc::new(Mutex::new(Vec::new()));
    let theirs = hoard.clone();
    let server = Server::start(move |pipeline| {
        let hoard = theirs.clone();
        let keep = move |_: &mut Context<'_>, line: &Message<'_>| {
            hoard.lock().unwrap().push(line.retain());
            Ok(())
        };
        add!(pipeline, Lines::default(), on_message(keep))
    });
    let (mut client, channel) = server.connect();
    client.write_all(b"a\nb\nc\n").unwrap();
    drop(client);
    closed(&channel);
    wait_for_metric(&server.engine, "ferrule_pool_live_buffers", &[], 3.0);
    assert_eq!(leak_report().count(), 3);

    let last = Engine::start(on_caller()).unwrap();
    drop(server);
    last.stop().unwrap();
    assert_eq!(alone.log.count("Warning: possible leak"), 0);
    drop(last);
    wait_for_line(&alone, "possible leak", &["unreleased buffers: 3"]);
    wait_for_line(&alone, "possible leak", &["3 buffers", "troubleshooting"]);
    drop(Engine::start(on_caller()).unwrap());
    assert_eq!(alone.log.count("Warning: possible leak"), 2);
}

#[test]
fn buffers_that_are_older_than_the_engine_or_its_own_are_no_leak() {
    let (alone, _tracking) = (alone(), tracking_every_buffer());
    let greeting = Buffer::copy_from(&pattern(MIB));
    let server = Server::with(loops(1), small_send_buffer(), line_echo);
    let (mut client, channel) = server.connect();
    client.write_all(b"unfinished").unwrap();
    channel.write(&greeting).unwrap();
    server.engine.stop_within(ms(0)).unwrap();
    drop(server);
    assert_eq!((leak_report().count(), alone.log.count("Warning: possible leak")), (1, 0));
}

#[test]
fn handlers_in_the_wrong_order() {
    let alone = alone();
    let pass_on = || {
        on_message(|cx, message| {
            cx.pass(message);
            Ok(())
        })
    };
    let server =
        Server::start(move |it| it.add_named("logic", pass_on()).and(it.add(Lines::default())).map(drop));
    let (mut client, channel) = server.connect();
    client.write_all(b"a\n").unwrap();
    wait_for_line(&alone, "no handler took", &["head > logic > lines > tail"]);
    wait_for_metric(&server.engine, "ferrule_dropped_messages_total", &[("cause", "unhandled")], 1.0);

    channel.write(Object::new(7u8)).unwrap();
    closed(&channel);
    assert!(alone.log.all().iter().any(|line| line.starts_with("Error") && line.contains("u8")));
    wait_for_metric(&server.engine, "ferrule_unhandled_errors_total", &[("kind", "unencodable")], 1.0);
}

#[test]
fn a_swelling_write_queue() {
    let alone = alone();
    let server = Server::with(loops(1), small_send_buffer(), no_handlers);
    let (_healthy, (_deaf, channel)) = (server.connect(), server.connect());
    channel.write(pattern(4 * MIB)).unwrap();
    wait_for_metric(&server.engine, "ferrule_largest_backlog_bytes", &[], MIB as f64);
    wait_for_metric(&server.engine, "ferrule_channels_unwritable", &[], 1.0);
    wait_for_metric(&server.engine, "ferrule_longest_unwritable_seconds", &[], 0.001);
    assert_eq!(server.engine.inspect_channels(ChannelOrder::Backlog, 1).unwrap()[0].id, channel.id());

    while channel.write(vec![0; MIB]).is_ok() {}
    wait_for_line(&alone, "closed as slow_consumer", &[&channel.to_string()]);
    wait_for_metric(&server.engine, "ferrule_channels_closed_total", &[("reason", "slow_consumer")], 1.0);
}

#[test]
fn leaked_connections() {
    let _alone = alone();
    let server = Server::start(no_handlers);
    let (client, channel) = server.connect();
    let _forgotten = channel.hold_for("a lookup").unwrap();
    drop(client);
    wait_for_metric(&server.engine, "ferrule_channels_in_state", &[("state", "half_closed")], 1.0);
    wait_for_metric(&server.engine, "ferrule_channels_open", &[("origin", "accepted")], 1.0);
    wait_for_metric(&server.engine, "ferrule_channels_held", &[], 1.0);
    wait_for_metric(&server.engine, "ferrule_oldest_channel_seconds", &[], 0.1);
    let oldest = server.engine.inspect_channels(ChannelOrder::Age, 1).unwrap();
    assert_eq!((oldest[0].id, &oldest[0].holds[..]), (channel.id(), &[("a lookup".into(), 1)][..]));
}

#[test]
fn a_shutdown_that_does_not_finish() {
    let alone = alone();
    let server = Server::start(no_handlers);
    let (_client, channel) = server.connect();
    let _work = channel.hold_for("an export").unwrap();
    server.engine.request_stop(HOUR).unwrap();
    wait_for_metric(&server.engine, "ferrule_phase", &[("phase", "draining")], 1.0);
    wait_for_metric(&server.engine, "ferrule_channels_held", &[], 1.0);
    assert_eq!(server.engine.stop_within(ms(50)).unwrap().cuts[0].what, "an export");
    wait_for_line(&alone, "closing without waiting any longer", &[&channel.to_string(), "an export"]);
}

#[test]
fn a_shutdown_that_a_handler_holds_up() {
    let alone = alone();
    let (server, _release) = blocking_server(watched(ms(500)));
    let (mut client, _channel) = server.connect();
    client.write_all(b"x").unwrap();
    eventually("it was stuck", || server.engine.next_loop().pulse().is_some_and(|it| it.handler.is_some()));
    assert_fails(server.engine.stop_within(ms(0)), ErrorKind::TimedOut, &["still inside a callback"]);
    wait_for_line(&alone, "watchdog: the loop is blocked", &["in handler billing"]);
}
