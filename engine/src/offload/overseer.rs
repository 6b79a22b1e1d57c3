//! Starts a pool, and runs the one thread of it that user code never blocks. That thread ends the batches
//! of workers that take long, and stops the pool in time.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::pool::{Pool, State};
use super::{Start, WorkerPool, WorkerPoolOptions, worker};
use crate::channel::Ledger;
use crate::runtime::spawn_for;
use crate::{Cut, Error, Hooks, Result, log};

/// The longest that a worker's reply waits for others, and that a channel keeps a worker between messages.
pub(super) const TICK: Duration = Duration::from_millis(1);

/// The time that the last events get, if the loops have used up the deadline.
const GRACE: Duration = Duration::from_millis(100);

/// The time that an idle worker gets for its stop hook after that.
const LAST_GRACE: Duration = Duration::from_millis(500);

impl WorkerPool {
    /// Starts the workers, and waits for their start hooks. `on_end` runs last on the returned thread.
    pub(crate) fn start(
        options: WorkerPoolOptions,
        hooks: Arc<dyn Hooks>,
        start: Option<Start>,
        ledger: Arc<Ledger>,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<(Self, JoinHandle<()>)> {
        let (pool, (started, outcomes)) = (Pool::new(options, hooks), mpsc::channel());
        let mut workers = Vec::new();
        let spawned = (0..pool.options.workers).try_for_each(|index| {
            let (theirs, start, started) = (pool.clone(), start.clone(), started.clone());
            let run = move || worker::run(&theirs, index, start, started);
            pool.spawn("ferrule-worker", run).map(|thread| workers.push(thread))
        });
        drop(started);
        let hooked = if start.is_some() { outcomes.iter().fold(Ok(()), Result::and) } else { Ok(()) };

        let ((hand_over, handed_over), theirs) = (mpsc::channel(), pool.clone());
        let oversee = move || {
            handed_over.into_iter().for_each(|workers| theirs.oversee(workers, &ledger));
            log::run_logged("a hook", || theirs.hooks.thread_ending());
            on_end();
        };
        match spawned.and(hooked).and_then(|()| pool.spawn("ferrule-pool", oversee)) {
            Ok(overseer) => {
                let _ = hand_over.send(workers);
                Ok((Self(pool), overseer))
            }
            Err(error) => {
                pool.lock().has_ended = true;
                pool.has_work.notify_all();
                workers.into_iter().for_each(|thread| drop(thread.join()));
                Err(error)
            }
        }
    }

    /// No message or task starts after `deadline`. A later call can only bring that forward.
    pub(crate) fn stop_by(&self, deadline: Instant) {
        let mut state = self.0.lock();
        state.deadline = Some(state.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
        self.0.has_news.notify_one();
    }

    /// The last channel has closed, so the pool ends once it has run out of work.
    pub(crate) fn note_loops_ended(&self) {
        self.0.lock().loops_ended_at = Some(Instant::now());
        self.0.has_news.notify_one();
    }
}

impl Pool {
    fn spawn(&self, name: &str, run: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
        spawn_for(&*self.hooks, name.into(), run)
            .map_err(|error| Error::io("start a worker pool's thread", &error))
    }

    fn oversee(&self, workers: Vec<JoinHandle<()>>, ledger: &Ledger) {
        let (mut state, mut unrun) = (self.lock(), 0);
        loop {
            let now = Instant::now();
            if state.deadline.is_some_and(|deadline| deadline <= now) && !self.is_cut.swap(true, Relaxed) {
                unrun = self.queued.load(Relaxed);
            }
            let end = state.deadline.zip(state.loops_ended_at).map(|(deadline, at)| deadline.max(at + GRACE));
            if end.is_some_and(|end| end <= now || state.busy == 0 && !state.turns.has_ready_job()) {
                break;
            }
            let tick = self.is_ticking.load(SeqCst).then_some(now + TICK);
            let next = [state.deadline, end, tick].into_iter().flatten().filter(|time| *time > now).min();
            state = self.sleep(state, next);
            if tick.is_some() {
                drop(state);
                self.tick();
                state = self.lock();
            }
        }
        state.has_ended = true;
        if !self.is_cut.swap(true, Relaxed) {
            // They wait for something that this pool cannot bring about, such as a quota's permit.
            unrun = self.queued.load(Relaxed);
        }
        let (turns, deadline) = (std::mem::take(&mut state.turns), state.deadline);
        drop(state);
        self.has_work.notify_all();
        turns.into_jobs().for_each(|job| log::run_logged("a cancelled job", || job(None)));

        let stuck =
            self.dismiss(workers, deadline.into_iter().fold(Instant::now() + LAST_GRACE, Instant::max));
        for (what, count) in [("work not run", unrun), ("stuck workers", stuck)] {
            if count > 0 {
                ledger.add(Cut { what: what.into(), count: count as u64, channel: None });
            }
        }
        if unrun + stuck > 0 {
            log::warning!(
                "a pool stopped with {unrun} messages and tasks not run, and {stuck} workers left behind"
            );
        }
    }

    fn sleep<'a>(&self, state: MutexGuard<'a, State>, until: Option<Instant>) -> MutexGuard<'a, State> {
        let Some(until) = until else {
            return self.has_news.wait(state).unwrap_or_else(PoisonError::into_inner);
        };
        let time = until.saturating_duration_since(Instant::now());
        self.has_news.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Ends every batch, and stops ticking if none has begun since the last time.
    fn tick(&self) {
        let mut has_batched = false;
        for desk in self.desks.iter().filter(|desk| desk.has_batched.swap(false, SeqCst)) {
            desk.end_batch();
            has_batched = true;
        }
        if !has_batched {
            self.is_ticking.store(false, SeqCst);
            // A worker that has just begun one may still have seen the ticks going.
            if self.desks.iter().any(|desk| desk.has_batched.load(SeqCst)) {
                self.is_ticking.store(true, SeqCst);
            }
        }
    }

    /// Joins the workers that end in time, and returns how many do not.
    fn dismiss(&self, workers: Vec<JoinHandle<()>>, until: Instant) -> usize {
        let is_leaving = |desk: &worker::Desk| !desk.is_busy.load(Relaxed) && !desk.has_left.load(Relaxed);
        let mut state = self.lock();
        while self.desks.iter().any(is_leaving) && Instant::now() < until {
            state = self.sleep(state, Some(until));
        }
        drop(state);
        let (left, stuck): (Vec<_>, _) =
            workers.into_iter().zip(&self.desks).partition(|(_, desk)| desk.has_left.load(Relaxed));
        left.into_iter().for_each(|(thread, _)| drop(thread.join()));
        stuck.len()
    }
}
