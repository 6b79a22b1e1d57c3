//! A thread that notices when a loop stays in one turn for too long.

mod reporter;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use self::reporter::{Report, Reporter, Stall};
use super::Observer;
use crate::sync::Mutex;
use crate::{Error, EventLoop, Result, sys};

const LOOKS_PER_THRESHOLD: u32 = 4;
/// While a stall lasts, looks are this much closer, so that its length is known well.
const CLOSER_IN_A_STALL: u32 = 5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// Ends when its engine has stopped, or when it is dropped.
pub(crate) struct Watchdog {
    end: Sender<()>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Watchdog {
    pub(crate) fn start(engine: &Observer, threshold: Duration) -> Result<Self> {
        let (end, ended) = mpsc::channel();
        let watches = engine.loops.iter().cloned().map(Watch::new).collect();
        let reporter = Reporter::new(engine.common.hooks.clone());
        let run = move || keep_watch(watches, reporter, threshold, &ended);
        let thread = sys::thread::spawn("ferrule-watch".into(), run)
            .map_err(|error| Error::io("start the watchdog's thread", &error))?;
        let watchdog = Self { end: end.clone(), thread: Mutex::new(Some(thread)) };
        engine.stopped.on_done(move |_| _ = end.send(())).map(|_| watchdog)
    }

    pub(crate) fn end(&self) {
        let _ = self.end.send(());
        let thread = self.thread.lock().take();
        thread.map(JoinHandle::join);
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.end();
    }
}

fn keep_watch(mut watches: Vec<Watch>, mut reporter: Reporter, threshold: Duration, ended: &Receiver<()>) {
    let usual_pause = (threshold / LOOKS_PER_THRESHOLD).max(SHORTEST_PAUSE);
    let mut last_look = Instant::now();
    loop {
        let is_stalled = watches.iter().any(|it| it.stall.is_some());
        let pause =
            if is_stalled { (usual_pause / CLOSER_IN_A_STALL).max(SHORTEST_PAUSE) } else { usual_pause };
        let is_last = ended.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
        let now = Instant::now();
        let slept = now - std::mem::replace(&mut last_look, now);
        // If this thread has overslept, the whole process was stopped, and that is no fault of a loop's.
        let running_time = if slept < 2 * usual_pause { slept } else { Duration::ZERO };
        watches
            .iter_mut()
            .filter_map(|it| it.look(now, running_time, threshold))
            .for_each(|it| reporter.add(it));
        if is_last {
            return reporter.finish();
        }
        reporter.tend(now);
    }
}

/// What the watchdog knows of one loop.
struct Watch {
    event_loop: EventLoop,
    /// When the turn that it saw last began.
    turn: Option<Instant>,
    /// How long that has lasted while the process ran.
    lasted: Duration,
    stall: Option<Stall>,
}

impl Watch {
    fn new(event_loop: EventLoop) -> Self {
        Self { event_loop, turn: None, lasted: Duration::ZERO, stall: None }
    }

    fn look(&mut self, now: Instant, running_time: Duration, threshold: Duration) -> Option<Report> {
        let turn = self.event_loop.turn_began();
        if turn != std::mem::replace(&mut self.turn, turn) {
            self.lasted = turn.map_or(Duration::ZERO, |began| running_time.min(now - began));
            return self.stall.take().map(|stall| Report::Ended(stall, turn.unwrap_or(now)));
        }
        self.lasted += running_time;
        if turn.is_none() || self.lasted < threshold || self.stall.is_some() {
            return None;
        }
        let pulse = self.event_loop.pulse().filter(|pulse| Some(pulse.began) == turn)?;
        self.event_loop.counters().stalls.increment();
        let stall = self.stall.insert(Stall { event_loop: self.event_loop.clone(), pulse });
        Some(Report::Lasts(stall.clone(), now))
    }
}
