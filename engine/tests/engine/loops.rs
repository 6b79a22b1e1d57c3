//! Loops on the engine's threads and on the caller's, and their tasks.

use std::collections::HashSet;
use std::io::Write;
use std::os::fd::RawFd;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use ferrule::*;

use crate::support::*;

fn is_readable(descriptor: RawFd, timeout: Duration) -> bool {
    let mut entry = libc::pollfd { fd: descriptor, events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer and the count describe `entry`.
    unsafe { libc::poll(&mut entry, 1, timeout.as_millis() as i32) == 1 }
}

#[test]
fn there_is_a_loop_for_each_cpu_and_they_are_handed_out_in_turn() {
    let engine = Engine::start(Default::default()).unwrap();
    assert_eq!(engine.options().loops, Some(thread::available_parallelism().unwrap().get()));
    let engine = Engine::start(loops(3)).unwrap();
    assert_eq!([(); 6].map(|()| engine.next_loop().index()), [0, 1, 2, 0, 1, 2]);
}

#[test]
fn connections_are_dealt_across_the_loops_and_each_stays_on_its_own() {
    let name = || thread::current().name().unwrap().to_owned();
    let server = Server::with(loops(3), Default::default(), move |pipeline| {
        pipeline.channel().write(name())?;
        add!(pipeline, on_message(move |cx, _| cx.write(name())))
    });
    for number in 0..6 {
        let (mut client, channel) = server.connect();
        assert_eq!(channel.event_loop().unwrap(), server.engine.loops()[number % 3]);
        channel.schedule(ms(1), move |cx| cx.write(name())).unwrap();
        client.write_all(b"?").unwrap();
        assert_eq!(read_exactly(&mut client, 27), format!("ferrule-{}", number % 3).repeat(3).as_bytes());
    }
}

#[test]
fn tasks_from_many_threads_run_on_one_in_each_senders_order() {
    let (engine, (tell, told)) = (Engine::start(loops(1)).unwrap(), mpsc::channel());
    thread::scope(|scope| {
        for sender in 0..4 {
            let (engine, tell) = (&engine, &tell);
            scope.spawn(move || {
                for number in 0..5000 {
                    let tell = tell.clone();
                    let task = move || tell.send((sender, number, thread::current().id())).unwrap();
                    engine.next_loop().execute(task).unwrap();
                }
            });
        }
    });
    let (mut next, mut threads) = ([0; 4], HashSet::new());
    for _ in 0..20_000 {
        let (sender, number, thread) = told.recv_timeout(PATIENCE).unwrap();
        assert_eq!(number, next[sender]);
        next[sender] += 1;
        threads.insert(thread);
    }
    assert_eq!(threads.len(), 1);
}

#[test]
fn a_loop_outlives_panics_in_tasks_and_timers() {
    let server = Server::start(line_echo);
    server.engine.next_loop().execute(|| panic!("in a task")).unwrap();
    server.engine.next_loop().schedule(ms(0), || panic!("in a timer")).unwrap();
    eventually("the timer had run", || server.engine.stats().timers == 0);
    assert_echoes(&mut server.connect().0);
}

#[test]
fn a_loop_outlives_panics_in_hooks() {
    struct Panics(Log);
    impl Hooks for Panics {
        fn turn_ended(&self) {
            self.0.push("turn");
            assert!(self.0.count("turn") > 1, "in a hook");
        }
        fn thread_ending(&self) {
            self.0.push("ending");
            panic!("in a hook");
        }
    }
    let log = Log::default();
    let engine = Engine::start_with_hooks(loops(1), Arc::new(Panics(log.clone()))).unwrap();
    let listener = engine.listen("127.0.0.1:0", line_echo).unwrap();
    log.wait_for("turn");
    assert_echoes(&mut dial(listener.address()));
    engine.stop().unwrap();
    assert_eq!(log.count("ending"), 1);
}

#[test]
fn every_blocking_wait_fails_at_once_on_a_loops_thread() {
    let (engine, (tell, told)) = (Arc::new(Engine::start(loops(1)).unwrap()), mpsc::channel());
    let (_listener, address) = plain_listener();
    let connecting = engine.connect(address, no_handlers).unwrap();
    let theirs = engine.clone();
    let task = move || {
        let kinds = [
            kind(connecting.wait(HOUR)),
            kind(connecting.channel().send("x", HOUR)),
            kind(Promise::<()>::pair().0.wait(HOUR)),
            kind(theirs.wait(HOUR)),
            kind(theirs.turn(HOUR)),
            kind(theirs.stop()),
            kind(theirs.listen("localhost:0", no_handlers)),
        ];
        tell.send(kinds).unwrap();
    };
    engine.next_loop().execute(task).unwrap();
    assert_eq!(told.recv_timeout(PATIENCE).unwrap(), [ErrorKind::WouldDeadlock; 7]);
    assert!(!engine.is_stopping());
}

#[test]
fn the_thread_that_must_turn_a_loop_cannot_wait_for_it() {
    let server = Server::with(on_caller(), Default::default(), no_handlers);
    let (_client, channel) = server.connect();
    let promise = channel.write_with_promise("x").unwrap();
    assert_eq!(kind(promise.wait(HOUR)), ErrorKind::WouldDeadlock);
    turn_until(&server.engine, "it had been sent", || promise.result().is_some());
    promise.wait(HOUR).unwrap();
}

#[test]
fn wait_runs_a_loop_on_the_callers_thread_until_a_callback_stops_it() {
    let (engine, log) = (Arc::new(Engine::start(on_caller()).unwrap()), Log::default());
    assert!(!engine.wait(ms(1)).unwrap());
    let (theirs, noted, caller) = (engine.clone(), log.clone(), thread::current().id());
    let stop = move || {
        noted.push(thread::current().id() == caller);
        theirs.request_stop(PATIENCE).unwrap();
    };
    engine.next_loop().schedule(ms(5), stop).unwrap();
    assert!(engine.wait(PATIENCE).unwrap());
    assert_eq!(log.all(), ["true"]);
    assert!(!engine.turn(HOUR).unwrap());
    assert_eq!(kind(engine.descriptor()), ErrorKind::Closed);
}

#[test]
fn between_turns_any_new_work_makes_the_descriptor_readable() {
    let server = Server::with(on_caller(), Default::default(), line_echo);
    let (engine, (client, channel)) = (&server.engine, server.connect());
    let descriptor = engine.descriptor().unwrap();
    let causes: [&dyn Fn(); 5] = [
        &|| engine.next_loop().execute(|| ()).unwrap(),
        &|| drop(engine.next_loop().schedule(HOUR, || ()).unwrap()),
        &|| drop(channel.schedule(HOUR / 2, |_| Ok(())).unwrap()),
        &|| channel.write("x").unwrap(),
        &|| (&client).write_all(b"x\n").unwrap(),
    ];
    for cause in causes {
        turn_until(engine, "the loop was idle", || !is_readable(descriptor, ms(5)));
        cause();
        assert!(is_readable(descriptor, PATIENCE));
    }
    assert!(engine.next_timeout().unwrap().unwrap() <= HOUR / 2);
}

#[test]
fn a_host_that_only_polls_the_descriptor_gets_all_work_done() {
    let options = EngineOptions { messages_per_turn: 3, tasks_per_turn: 1, ..on_caller() };
    let engine = Engine::start(options).unwrap();
    let listener = engine.listen("127.0.0.1:0", |pipeline| {
        pipeline.channel().schedule(ms(20), |cx| cx.write("timer"))?;
        line_echo(pipeline)
    });
    let mut client = dial(listener.unwrap().address());
    client.write_all(&b"line\n".repeat(100)).unwrap();
    let reader = thread::spawn(move || read_exactly(&mut client, 506));
    while engine.stats().closed_channels == 0 {
        let timeout = engine.next_timeout().unwrap();
        let is_woken = is_readable(engine.descriptor().unwrap(), timeout.map_or(PATIENCE, |it| it + ms(1)));
        assert!(is_woken || timeout.is_some(), "the host would sleep for ever");
        engine.turn(Duration::ZERO).unwrap();
    }
    assert_eq!(
        String::from_utf8(reader.join().unwrap()).unwrap().replace("timer\n", ""),
        "line\n".repeat(100)
    );
}

#[test]
fn a_host_that_promises_to_run_pending_mail_is_not_woken_for_it() {
    struct Promises(Log);
    impl Hooks for Promises {
        fn will_run_pending(&self) -> bool {
            self.0.push("asked");
            true
        }
    }
    let engine =
        Engine::start_with_hooks(on_caller(), std::sync::Arc::new(Promises(Log::default()))).unwrap();
    let (listener, address) = plain_listener();
    let connecting = engine.connect(address, no_handlers).unwrap();
    let descriptor = engine.descriptor().unwrap();
    turn_until(&engine, "it had connected", || connecting.promise().result().is_some());
    turn_until(&engine, "the loop was idle", || !is_readable(descriptor, ms(5)));
    let mut peer = patient(listener.accept().unwrap().0);

    ["a", "b"].into_iter().for_each(|part| connecting.channel().write(part).unwrap());
    assert_eq!(engine.next_loop().hooks::<Promises>().unwrap().0.all(), ["asked"]);
    assert!(engine.run_pending().unwrap());
    assert_eq!(read_exactly(&mut peer, 2), b"ab");
    assert!(!is_readable(descriptor, ms(0)));

    drop(peer);
    assert!(engine.stopped().result().is_none());
    engine.stop().unwrap();
    assert!(engine.stopped().result().unwrap().is_ok() && !engine.run_pending().unwrap());
}

#[test]
fn an_engine_with_threads_cannot_be_turned() {
    let engine = Engine::start(loops(1)).unwrap();
    assert_fails(engine.turn(ms(0)), ErrorKind::InvalidArgument, &["on_caller_thread"]);
}

#[test]
fn engines_run_side_by_side() {
    let (first, second) = (Server::start(line_echo), Server::start(line_echo));
    let (mut client, _) = second.connect();
    assert_echoes(&mut first.connect().0);
    drop(first);
    assert_echoes(&mut client);
    assert_eq!(second.engine.stats().open_channels, 1);
}

#[test]
fn the_engines_threads_leave_signals_to_the_host() {
    fn blocked() -> u64 {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        u64::from_str_radix(status.lines().find_map(|it| it.strip_prefix("SigBlk:")).unwrap().trim(), 16)
            .unwrap()
    }
    let (before, (tell, told)) = (blocked(), mpsc::channel());
    let engine = Engine::start(loops(1)).unwrap();
    engine.next_loop().execute(move || tell.send(blocked()).unwrap()).unwrap();
    let mask = told.recv_timeout(PATIENCE).unwrap();
    assert_eq!([libc::SIGINT, libc::SIGTERM, libc::SIGSEGV].map(|it| mask >> (it - 1) & 1), [1, 1, 0]);
    assert_eq!(blocked(), before);
}
