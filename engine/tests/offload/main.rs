//! Worker pools and offloaded handlers, through the public API.

#[path = "../engine/support.rs"]
mod support;

#[cfg(feature = "http")]
mod http;
mod limits;
mod ordered;
mod parallel;
mod pools;

use std::sync::{Arc, Condvar, Mutex};

use ferrule::*;
use support::*;

/// An engine, and a pool of its own.
fn start(workers: usize, queue_limit: usize) -> (Engine, WorkerPool) {
    let engine = Engine::start(loops(1)).unwrap();
    let pool = engine.worker_pool(WorkerPoolOptions { workers, queue_limit }).unwrap();
    (engine, pool)
}

/// Holds workers up until the test opens it for their word.
#[derive(Clone, Default)]
struct Gate(Arc<(Mutex<Vec<String>>, Condvar)>);

impl Gate {
    fn pass(&self, word: &str) {
        let (opened, changed) = &*self.0;
        let is_shut = |opened: &mut Vec<String>| !opened.iter().any(|it| it == word || it == "*");
        assert!(
            !changed.wait_timeout_while(opened.lock().unwrap(), PATIENCE, is_shut).unwrap().1.timed_out()
        );
    }

    /// `*` opens it for all.
    fn open(&self, word: &str) {
        self.0.0.lock().unwrap().push(word.into());
        self.0.1.notify_all();
    }
}

/// Notes each line as it begins, and answers with it. Lines that start with `slow` wait at the gate.
#[derive(Clone, Default)]
struct Script {
    log: Log,
    gate: Gate,
    takes_errors: bool,
}

impl Handler for Script {
    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        assert!(is_worker_thread() && !is_loop_thread());
        let line = message.text()?;
        self.log.push(line);
        if line.starts_with("slow") {
            self.gate.pass(line);
        }
        match line {
            "silent" => Ok(()),
            "fail" => Err(Error::handler("it failed")),
            "panic" => panic!("it panicked"),
            "twice" => cx.write("once").and(cx.write("twice")),
            "pass" => {
                cx.pass(message);
                Ok(())
            }
            "bye" => cx.write(line).map(|()| cx.close()),
            _ => cx.write(line),
        }
    }

    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        if self.takes_errors { cx.write(format!("{:?}", error.kind())) } else { Err(error.clone()) }
    }

    fn on_closed(&mut self, _: &mut Context<'_>, _: &CloseReason) -> Result<()> {
        self.log.push("closed");
        Ok(())
    }
}

impl Script {
    fn ordered(&self, pool: &WorkerPool) -> Offload {
        Offload::new(pool, self.clone()).unwrap()
    }

    fn parallel(&self, pool: &WorkerPool) -> Offload {
        let script = self.clone();
        Offload::parallel(pool, move || Ok(script.clone())).unwrap()
    }

    fn each_way(&self, pool: &WorkerPool) -> [Offload; 2] {
        [self.ordered(pool), self.parallel(pool)]
    }
}

fn lines(stage: Offload) -> TestChannel {
    test_channel!(codec::Lines::default(), stage)
}

#[track_caller]
fn assert_sends(test: &mut TestChannel, wanted: &str) {
    let mut sent = Vec::new();
    eventually(&format!("{wanted:?} had been sent"), || {
        sent.extend(test.take_sent());
        sent.len() >= wanted.len() || test.close_reason().is_some()
    });
    sent.extend(test.take_sent());
    assert_eq!(String::from_utf8_lossy(&sent), wanted);
}

/// Runs the channel until `is_so`.
#[track_caller]
fn run_until(test: &mut TestChannel, what: &str, mut is_so: impl FnMut(&mut TestChannel) -> bool) {
    eventually(what, || {
        test.run();
        is_so(test)
    });
}

#[track_caller]
fn await_close(test: &mut TestChannel) -> &'static str {
    run_until(test, "the channel had closed", |test| test.close_reason().is_some());
    reason(test)
}

fn numbered(count: usize) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}
