//! One-shot and repeating timers, for loops and channels alike.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use crate::options::{ANY_TIMEOUT, LONGEST_TIME, invalid};
use crate::stats::Counters;
use crate::sync::Mutex;
use crate::sys::fork::Process;
use crate::{Result, log};

/// When a timer runs. A plain [`Duration`] converts to [`once`](Self::once).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The time until the first run, which never comes early.
    pub delay: Duration,
    /// The time between runs, at least 1 ms. Runs that a busy loop has missed are skipped.
    pub period: Option<Duration>,
}

impl Schedule {
    /// One run, after `delay`.
    pub fn once(delay: Duration) -> Self {
        Self { delay, period: None }
    }

    /// A run after each `period`.
    pub fn every(period: Duration) -> Self {
        Self { delay: period, period: Some(period) }
    }
}

impl From<Duration> for Schedule {
    fn from(delay: Duration) -> Self {
        Self::once(delay)
    }
}

/// Cancels a timer, from any thread. Dropping it leaves the timer running.
#[derive(Clone)]
pub struct Timer(Arc<dyn Cancel>);

impl Timer {
    /// Prevents every run that has not begun, and drops the callback. Returns whether there was such a run.
    pub fn cancel(&self) -> bool {
        self.0.cancel()
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Timer")
    }
}

trait Cancel: Send + Sync {
    fn cancel(&self) -> bool;
}

struct Cell<F> {
    state: Mutex<State<F>>,
    /// Follows `state`, and spares a look at an ended timer the lock.
    has_ended: AtomicBool,
    counters: Arc<Counters>,
    process: Process,
}

enum State<F> {
    Waiting(F),
    Running,
    Ended,
}

impl<F> Cell<F> {
    fn end(&self) {
        self.counters.timers.decrement();
        self.has_ended.store(true, Release);
    }
}

impl<F: Send> Cancel for Cell<F> {
    fn cancel(&self) -> bool {
        if self.has_ended.load(Acquire) || !self.process.is_current() {
            return false;
        }
        let before = std::mem::replace(&mut *self.state.lock(), State::Ended);
        let was_live = !matches!(before, State::Ended);
        if was_live {
            self.end();
        }
        log::discard(before);
        was_live
    }
}

/// A timer on its way to a queue, or in one. Dropping it ends the timer.
pub(crate) struct Scheduled<F: Send> {
    deadline: Instant,
    /// Keeps timers with the same deadline in the order of their arrival.
    sequence: u64,
    period: Option<Duration>,
    cell: Arc<Cell<F>>,
}

impl<F: Send + 'static> Scheduled<F> {
    pub(crate) fn new(
        when: Schedule,
        now: Instant,
        counters: &Arc<Counters>,
        callback: F,
    ) -> Result<(Self, Timer)> {
        if when.delay > LONGEST_TIME || when.period.is_some_and(|period| !ANY_TIMEOUT.contains(&period)) {
            return Err(invalid(format!(
                "a timer needs a period from 1ms, and times up to {LONGEST_TIME:?}: {when:?}"
            )));
        }
        counters.timers.increment();
        let state = Mutex::new(State::Waiting(callback));
        let cell = Arc::new(Cell {
            state,
            has_ended: false.into(),
            counters: counters.clone(),
            process: Process::current(),
        });
        Ok((
            Self { deadline: now + when.delay, sequence: 0, period: when.period, cell: cell.clone() },
            Timer(cell),
        ))
    }

    /// Runs the callback through `run`, which returns whether the timer may go on.
    /// Returns the timer if it has to be queued again.
    pub(crate) fn fire(mut self, now: Instant, run: impl FnOnce(&mut F) -> bool) -> Option<Self> {
        let mut callback = {
            let mut state = self.cell.state.lock();
            let State::Waiting(callback) = std::mem::replace(&mut *state, State::Ended) else { return None };
            match self.period {
                Some(_) => *state = State::Running,
                None => self.cell.end(),
            }
            callback
        };
        if run(&mut callback)
            && let Some(period) = self.period
        {
            let mut state = self.cell.state.lock();
            if let State::Running = *state {
                *state = State::Waiting(callback);
                drop(state);
                self.deadline =
                    Some(self.deadline + period).filter(|next| *next > now).unwrap_or(now + period);
                return Some(self);
            }
        }
        log::discard(callback);
        None
    }

    /// Whether the timer is still to run, with a callback that `matches`.
    pub(crate) fn is_waiting_with(&self, matches: impl FnOnce(&F) -> bool) -> bool {
        matches!(&*self.cell.state.lock(), State::Waiting(callback) if matches(callback))
    }

    fn is_cancelled(&self) -> bool {
        self.cell.has_ended.load(Acquire)
    }
}

impl<F: Send> Drop for Scheduled<F> {
    fn drop(&mut self) {
        self.cell.cancel();
    }
}

// Reversed, so that the heap's top is the earliest.
impl<F: Send> Ord for Scheduled<F> {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.deadline, other.sequence).cmp(&(self.deadline, self.sequence))
    }
}

impl<F: Send> PartialOrd for Scheduled<F> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<F: Send> PartialEq for Scheduled<F> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<F: Send> Eq for Scheduled<F> {}

/// Timers by deadline. A cancelled one leaves a husk, so cancelling never has to wake the loop.
pub(crate) struct TimerQueue<F: Send> {
    heap: BinaryHeap<Scheduled<F>>,
    arrivals: u64,
    /// Husks are swept out whenever the heap has doubled, which keeps the cost constant for each timer.
    sweep_at: usize,
}

impl<F: Send> Default for TimerQueue<F> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), arrivals: 0, sweep_at: 0 }
    }
}

impl<F: Send + 'static> TimerQueue<F> {
    pub(crate) fn push(&mut self, mut timer: Scheduled<F>) {
        if self.heap.len() >= self.sweep_at {
            self.heap.retain(|timer| !timer.is_cancelled());
            self.sweep_at = self.heap.len() * 2 + 1;
            self.heap.shrink_to(self.sweep_at);
            self.heap.reserve_exact(self.sweep_at - self.heap.len());
        }
        self.arrivals += 1;
        timer.sequence = self.arrivals;
        self.heap.push(timer);
    }

    /// Ends the timers whose callback `matches`.
    pub(crate) fn cancel_where(&mut self, matches: impl Fn(&F) -> bool) {
        self.heap.retain(|timer| timer.is_waiting_with(|callback| !matches(callback)));
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.heap.peek().map(|timer| timer.deadline)
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<Scheduled<F>> {
        self.deadline().filter(|deadline| *deadline <= now)?;
        let timer = self.heap.pop();
        if self.heap.len() * 4 < self.heap.capacity() && self.heap.capacity() > 64 {
            self.heap.shrink_to(self.heap.len() * 2);
        }
        timer
    }
}
