//! The watchdog, and what it costs an idle engine.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ferrule::*;

use crate::support::*;
use crate::{alone, engine_threads};

pub fn watched(threshold: Duration) -> EngineOptions {
    EngineOptions { watchdog_threshold: Some(threshold), ..loops(1) }
}

pub fn stalls(engine: &Engine) -> f64 {
    engine.snapshot().unwrap().value("ferrule_loop_stalls_total", &[]).unwrap()
}

/// A server whose handler "billing" blocks until the sender is dropped.
pub fn blocking_server(options: EngineOptions) -> (Server, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel::<()>();
    let released = Arc::new(Mutex::new(released));
    let server = Server::with(options, Default::default(), move |pipeline| {
        let released = released.clone();
        let block = move |_: &mut Context<'_>, _: &Message<'_>| {
            let _ = released.lock().unwrap().recv_timeout(PATIENCE);
            Ok(())
        };
        pipeline.add_named("billing", on_message(block)).map(drop)
    });
    (server, release)
}

fn lines_with(log: &Log, words: &str) -> Vec<String> {
    log.all().into_iter().filter(|line| line.contains(words)).collect()
}

#[test]
fn a_stall_is_reported_once_while_it_lasts_and_again_with_its_length() {
    let alone = alone();
    let (server, release) = blocking_server(watched(ms(100)));
    let (mut client, channel) = server.connect();
    let start = Instant::now();
    client.write_all(b"x").unwrap();
    eventually("the stall was logged", || !lines_with(&alone.log, "so far, in handler billing").is_empty());
    thread::sleep(ms(300));
    drop(release);
    alone.log.wait_for(&format!("Warning: {channel}: watchdog: the loop has moved on after "));

    let [_, ended] = &lines_with(&alone.log, "in handler billing")[..] else {
        panic!("{:?}", alone.log.all())
    };
    let seconds: f64 = ended.split(" after ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(0.39 < seconds && seconds < start.elapsed().as_secs_f64() + 1.0, "{ended}");
}

#[test]
fn a_stuck_task_is_reported_with_the_hosts_stack_and_a_stuck_hook_holds_nothing_up() {
    struct Stacks(Arc<Mutex<()>>);
    impl Hooks for Stacks {
        fn stack_of(&self, thread: usize) -> Vec<String> {
            drop(self.0.lock());
            vec![format!("inner of {thread}"), "outer".into()]
        }
    }
    let (alone, gil) = (alone(), Arc::new(Mutex::new(())));
    let engine = Engine::start_with_hooks(watched(ms(100)), Arc::new(Stacks(gil.clone()))).unwrap();
    let (tell, told) = mpsc::channel();
    // SAFETY: the call has no preconditions.
    engine.next_loop().execute(move || tell.send(unsafe { libc::pthread_self() }).unwrap()).unwrap();
    let stack =
        format!("in a task, a timer or a set-up, at inner of {}, called from outer", told.recv().unwrap());
    let release = hold_up(engine.next_loop());
    eventually("the stack was logged", || !lines_with(&alone.log, &stack).is_empty());
    drop(release);
    alone.log.wait_for("Warning: watchdog: the loop has moved on");

    let held = gil.lock().unwrap();
    for _ in 0..2 {
        eventually("the turn had ended", || engine.next_loop().pulse().is_none());
        let (before, _release) = (stalls(&engine), hold_up(engine.next_loop()));
        eventually("the stall was counted", || stalls(&engine) > before);
    }
    engine.stop().unwrap();
    drop(held);
    eventually("the late report had been written", || engine_threads() == 0);
}

#[test]
fn it_runs_by_default_but_not_on_a_callers_thread_and_ends_with_its_engine() {
    let _alone = alone();
    let asked = EngineOptions { on_caller_thread: true, ..watched(HOUR) };
    for (options, threads, threshold) in
        [(loops(1), 2, ms(1000)), (watched(ms(0)), 1, ms(0)), (on_caller(), 0, ms(0)), (asked, 1, HOUR)]
    {
        let engine = Engine::start(options).unwrap();
        assert_eq!(engine.options().watchdog_threshold, Some(threshold));
        eventually("the threads had their names", || engine_threads() == threads);
        engine.request_stop(HOUR).unwrap();
        if engine.options().on_caller_thread {
            turn_until(&engine, "it had stopped", || engine.phase() == EnginePhase::Stopped);
        }
        eventually("the threads had ended with nobody waiting", || engine_threads() == 0);
    }
}

#[test]
fn time_in_which_the_process_was_stopped_does_not_count() {
    let _alone = alone();
    let child = crate::guest::fork(|| {
        let engine = Engine::start(watched(ms(2000))).unwrap();
        // A shell stops this process in a turn that the watchdog has seen, and that outlasts its next look.
        let script = format!("sleep 0.55; kill -STOP {0}; sleep 2; kill -CONT {0}", std::process::id());
        let release = hold_up(engine.next_loop());
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
        thread::sleep(ms(20));
        drop(release);
        engine.stop().unwrap();
        assert_eq!(stalls(&engine), 0.0);
    });
    child.assert_succeeds();
}

/// The signals that each of the engine's threads blocks, and how often it has gone to sleep.
fn thread_figures(name: &str) -> Vec<(u64, u64)> {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("status")).ok());
    let field = |status: &str, key: &str, radix| {
        let value = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        u64::from_str_radix(value.trim(), radix).unwrap()
    };
    let ours = statuses.filter(|status| status.starts_with(&format!("Name:\t{name}")));
    ours.map(|it| (field(&it, "SigBlk:", 16), field(&it, "voluntary_ctxt_switches:", 10))).collect()
}

#[test]
fn it_blocks_signals_even_if_the_loops_do_not() {
    struct Unmasked;
    impl Hooks for Unmasked {
        fn blocks_signals(&self) -> bool {
            false
        }
    }
    let _alone = alone();
    let _engine = Engine::start_with_hooks(loops(1), Arc::new(Unmasked)).unwrap();
    eventually("the thread had its name", || !thread_figures("ferrule-watch").is_empty());
    assert_ne!(thread_figures("ferrule-watch")[0].0 & 1 << (libc::SIGTERM - 1), 0);
}

#[test]
fn an_idle_engine_hardly_wakes() {
    let _alone = alone();
    let server = Server::with(loops(2), Default::default(), line_echo);
    #[cfg(feature = "http")]
    server.engine.serve_admin(0).unwrap();
    let mut clients: Vec<_> = (0..20).map(|_| server.connect().0).collect();
    clients.iter_mut().for_each(assert_echoes);
    let wakes = || thread_figures("ferrule-").iter().map(|(_, count)| count).sum::<u64>();
    // The watchdog looks four times a second, and each loop trims the pool once a second until that is empty.
    eventually("a second had passed with few wakes", || {
        let (before, start) = (wakes(), Instant::now());
        thread::sleep(ms(1000));
        (wakes() - before) as f64 <= 8.0 * start.elapsed().as_secs_f64()
    });
}

#[test]
fn a_handler_is_named_only_while_its_own_code_runs() {
    /// Notes where the watchdog would see the loop.
    #[derive(Clone)]
    struct Probe(EventLoop, Log);
    impl Probe {
        fn note(&self, place: &str) {
            self.1.push(format_args!("{place} in {:?}", self.0.pulse().and_then(|it| it.handler)));
        }
    }
    struct Scanner(Probe);
    impl Handler for Scanner {
        fn interests(&self) -> Interests {
            Interests::DECODE
        }
        fn scan(&self, _: &[u8], _: &mut Frames) {
            self.0.note("scan");
        }
    }
    impl Drop for Scanner {
        fn drop(&mut self) {
            self.0.note("drop");
        }
    }
    struct Bystander;
    impl Handler for Bystander {
        fn on_message(&mut self, _: &mut Context<'_>, _: &Message<'_>) -> Result<()> {
            Ok(())
        }
    }

    let _alone = alone();
    let (engine, server) = (Engine::start(loops(1)).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let probe = Probe(engine.next_loop().clone(), Log::default());
    let (release, seen) = (hold_up(engine.next_loop()), probe.1.clone());
    let setup = |pipeline: &Pipeline| {
        pipeline.add_named("scanner", Scanner(probe.clone()))?;
        pipeline.add_named("bystander", Bystander).map(drop)
    };
    let connecting = engine.connect(server.local_addr().unwrap(), setup).unwrap();
    connecting.promise().on_done(move |_| probe.note("promise")).unwrap();
    drop(release);
    server.accept().unwrap().0.write_all(b"x").unwrap();
    eventually("the handler had been dropped", || seen.count("drop") == 1);
    assert_eq!(seen.all(), ["promise in None", r#"scan in Some("scanner")"#, r#"drop in Some("scanner")"#]);
}

#[test]
fn an_encoder_is_named_while_it_runs_and_the_writer_after_it() {
    let (_alone, log) = (alone(), Log::default());
    let seen = log.clone();
    let note = move |cx: &Context<'_>| {
        seen.push(cx.channel().event_loop().unwrap().pulse().unwrap().handler.unwrap())
    };
    let server = Server::start(move |pipeline| {
        let (inner, outer) = (note.clone(), note.clone());
        let encode = move |cx: &mut Context<'_>, message: &Message<'_>| cx.write(message).map(|()| inner(cx));
        pipeline.add_named("packer", encoder(encode))?;
        pipeline
            .add_named("writer", on_message(move |cx, message| cx.write(message).map(|()| outer(cx))))
            .map(drop)
    });
    assert_echoes(&mut server.connect().0);
    assert_eq!(log.all()[..2], ["packer", "writer"]);
}
