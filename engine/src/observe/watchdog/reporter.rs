//! Logs the watchdog's reports from a short-lived thread. The hook and the logger may wait for the very
//! handler that is stuck, as they do for Python's lock, and the watchdog must go on meanwhile.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::log::{self, Kind, Level, Line};
use crate::sync::Mutex;
use crate::{EventLoop, Hooks, Pulse, sys};

/// Past this many unwritten reports, stalls are only counted.
const MOST_WAITING: usize = 4096;

/// How long the end of an engine waits for a logger.
const PATIENCE: Duration = Duration::from_secs(1);

/// A turn that has passed the threshold.
#[derive(Clone)]
pub(super) struct Stall {
    pub(super) event_loop: EventLoop,
    pub(super) pulse: Pulse,
}

/// Each has the time at which it was so.
pub(super) enum Report {
    Lasts(Stall, Instant),
    Ended(Stall, Instant),
}

pub(super) struct Reporter {
    desk: Arc<Desk>,
    thread: Option<JoinHandle<()>>,
    summarize_at: Instant,
}

struct Desk {
    hooks: Arc<dyn Hooks>,
    waiting: Mutex<Vec<Report>>,
}

impl Reporter {
    pub(super) fn new(hooks: Arc<dyn Hooks>) -> Self {
        let desk = Arc::new(Desk { hooks, waiting: Mutex::default() });
        Self { desk, thread: None, summarize_at: Instant::now() }
    }

    pub(super) fn add(&self, report: Report) {
        let mut waiting = self.desk.waiting.lock();
        if waiting.len() < MOST_WAITING {
            waiting.push(report);
        }
    }

    /// Starts to write what waits, unless that is under way. Returns whether all has been written.
    pub(super) fn tend(&mut self, now: Instant) -> bool {
        self.thread.take_if(|thread| thread.is_finished()).map(JoinHandle::join);
        // The loops summarize their own floods, but may sleep through one from another thread.
        let owes_summary = log::has_suppressed() && now >= self.summarize_at;
        if self.thread.is_none() && (owes_summary || !self.desk.waiting.lock().is_empty()) {
            let desk = self.desk.clone();
            let started = sys::thread::spawn("ferrule-report".into(), move || desk.write_all());
            self.thread = started.inspect_err(|_| self.desk.write_all()).ok();
            self.summarize_at = now + log::SUMMARY_DELAY;
        }
        self.thread.is_none()
    }

    pub(super) fn finish(mut self) {
        let start = Instant::now();
        while !self.tend(start) && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Desk {
    fn write_all(&self) {
        let reports = std::mem::take(&mut *self.waiting.lock());
        for report in reports {
            match report {
                Report::Lasts(stall, time) => {
                    let (place, seconds) = (stall.place(), stall.seconds_until(time));
                    let stack = self.stack_of(&stall).map(|it| format!(", at {it}")).unwrap_or_default();
                    stall.log(
                        "a stall",
                        &format!("the loop is blocked for {seconds:.2} s so far, {place}{stack}"),
                    );
                }
                Report::Ended(stall, time) => {
                    let (place, seconds) = (stall.place(), stall.seconds_until(time));
                    stall.log(
                        "a stall's end",
                        &format!("the loop has moved on after {seconds:.2} s, last seen {place}"),
                    );
                }
            }
        }
        log::summarize();
    }

    fn stack_of(&self, Stall { event_loop, pulse }: &Stall) -> Option<String> {
        let mut frames = Vec::new();
        log::run_logged("a hook", || frames = self.hooks.stack_of(event_loop.thread()));
        // If the hook had to wait, the stack may be that of a later turn.
        let is_current = event_loop.turn_began() == Some(pulse.began);
        (is_current && !frames.is_empty()).then(|| frames.join(", called from "))
    }
}

impl Stall {
    fn seconds_until(&self, time: Instant) -> f64 {
        (time - self.pulse.began).as_secs_f64()
    }

    fn place(&self) -> String {
        match &self.pulse {
            Pulse { handler: Some(name), .. } => format!("in handler {name}"),
            Pulse { channel: Some(_), .. } => "in a callback outside the handlers".into(),
            _ => "in a task, a timer or a set-up".into(),
        }
    }

    fn log(&self, kind: &str, text: &str) {
        let line = Line::new(Kind::Named(kind), Level::Warning, None);
        let text = format_args!("watchdog: {text}");
        match &self.pulse.channel {
            Some(channel) => channel.log_line(line, text),
            None => Line { event_loop: Some(self.event_loop.id()), ..line }.write(text),
        }
    }
}
