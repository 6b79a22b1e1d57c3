//! The handle to a pool, and the queue that its threads share.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::WorkerPoolOptions;
use super::turns::{Job, Line, Turns};
use super::worker::Desk;
use crate::pipeline::blocking::is_inside;
use crate::stats::Times;
use crate::sys::fork::Process;
use crate::{Channel, Error, ErrorKind, Hooks, Result};

/// Threads for blocking work, with a bounded queue. [`Engine::worker_pool`](crate::Engine::worker_pool)
/// starts one, and it stops with that engine. Clones are cheap, and any thread may use them.
#[derive(Clone)]
pub struct WorkerPool(pub(super) Arc<Pool>);

/// A pool's figures at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerPoolStats {
    /// Messages and tasks that wait for a worker.
    pub queued: u64,
    /// Workers that are busy.
    pub running: u64,
    /// Messages and tasks that were refused because the pool was full.
    pub rejected: u64,
    /// Messages that ran out of time.
    pub timed_out: u64,
}

pub(super) struct Pool {
    pub(super) options: WorkerPoolOptions,
    pub(super) hooks: Arc<dyn Hooks>,
    pub(super) process: Process,
    pub(super) desks: Box<[Desk]>,
    state: Mutex<State>,
    /// Workers sleep on this one, and the overseer on the next.
    pub(super) has_work: Condvar,
    pub(super) has_news: Condvar,
    pub(super) queued: AtomicUsize,
    /// Those of the queued ones that wait for their own quota or peer, and so take no room from others.
    pub(super) parked: AtomicUsize,
    pub(super) rejected: AtomicU64,
    pub(super) timed_out: AtomicU64,
    /// Recorded under the lock.
    wait_times: Times,
    /// The overseer looks at the desks every tick.
    pub(super) is_ticking: AtomicBool,
    /// The engine has stopped or reached its deadline, so no message or task starts any more.
    pub(super) is_cut: AtomicBool,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) turns: Turns,
    pub(super) busy: usize,
    sleeping: usize,
    /// A worker has been woken and has not looked yet. It will wake the next, which spares the loops that.
    is_waking: bool,
    /// The addresses of the loops that will wake one later in their turn.
    waking_loops: Vec<usize>,
    pub(super) deadline: Option<Instant>,
    pub(super) loops_ended_at: Option<Instant>,
    pub(super) has_ended: bool,
}

impl WorkerPool {
    /// The options in force.
    pub fn options(&self) -> &WorkerPoolOptions {
        &self.0.options
    }

    pub(crate) fn wait_times(&self) -> &Times {
        &self.0.wait_times
    }

    /// The pool's figures.
    pub fn stats(&self) -> WorkerPoolStats {
        WorkerPoolStats {
            queued: self.0.queued.load(Relaxed) as u64,
            running: self.0.desks.iter().filter(|desk| desk.is_busy.load(Relaxed)).count() as u64,
            rejected: self.0.rejected.load(Relaxed),
            timed_out: self.0.timed_out.load(Relaxed),
        }
    }
}

impl Pool {
    pub(super) fn new(options: WorkerPoolOptions, hooks: Arc<dyn Hooks>) -> Arc<Self> {
        Arc::new(Self {
            desks: (0..options.workers).map(|_| Desk::default()).collect(),
            options,
            hooks,
            process: Process::current(),
            state: Mutex::default(),
            has_work: Condvar::new(),
            has_news: Condvar::new(),
            queued: 0.into(),
            parked: 0.into(),
            rejected: 0.into(),
            timed_out: 0.into(),
            wait_times: Times::default(),
            is_ticking: false.into(),
            is_cut: false.into(),
        })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn check_running(&self) -> Result<()> {
        self.process.check()?;
        if self.is_cut.load(Relaxed) {
            return Err(Error::new(ErrorKind::Closed, "the worker pool's engine has been stopped"));
        }
        Ok(())
    }

    /// How many more messages and tasks fit in the queue.
    pub(super) fn room(&self) -> usize {
        self.capacity().saturating_sub(self.queued.load(Relaxed))
    }

    /// How many may be queued in all.
    pub(super) fn capacity(&self) -> usize {
        self.options.queue_limit + self.parked.load(Relaxed)
    }

    /// Queues a job. If its channel's loop is the caller, that wakes a worker only when it has read from all
    /// its sockets: one that shared its CPU would otherwise interrupt it for each of them.
    pub(super) fn push(self: &Arc<Self>, channel: Option<&Channel>, line: Option<Line>, job: Job) {
        let (now, mut state) = (Instant::now(), self.lock());
        if state.has_ended {
            drop(state);
            return job(None);
        }
        state.turns.push(line, (job, now));
        let home = channel.map(|it| &it.settings().home).filter(|home| is_inside(&***home));
        let Some(home) = home.filter(|_| state.sleeping > 0) else { return self.wake_one(state) };
        let address = Arc::as_ptr(home).addr();
        if !state.waking_loops.contains(&address) {
            state.waking_loops.push(address);
            drop(state);
            let pool = self.clone();
            let wake = move || {
                let mut state = pool.lock();
                state.waking_loops.retain(|it| *it != address);
                pool.wake_one(state);
            };
            home.execute(Box::new(wake)).unwrap_or_else(|wake| wake());
        }
    }

    fn wake_one(&self, mut state: MutexGuard<'_, State>) {
        if state.sleeping > 0 && !state.is_waking && state.turns.has_ready_job() {
            state.is_waking = true;
            drop(state);
            self.has_work.notify_one();
        }
    }

    /// For a worker: ends its last job, which may have held a line, and waits for the next.
    pub(super) fn next_job(&self, desk: &Desk, held: Option<Line>) -> Option<(Job, Option<Line>)> {
        let mut state = self.lock();
        held.into_iter().for_each(|line| state.turns.rejoin(line));
        state.busy -= usize::from(desk.is_busy.swap(false, Relaxed));
        while !state.has_ended {
            if let Some(((job, queued_at), line)) = state.turns.pop() {
                self.wait_times.record(queued_at.elapsed().as_nanos() as u64);
                state.busy += 1;
                desk.is_busy.store(true, Relaxed);
                self.wake_one(state);
                return Some((job, line));
            }
            if state.loops_ended_at.is_some() {
                self.has_news.notify_one();
            }
            state.sleeping += 1;
            state = self.has_work.wait(state).unwrap_or_else(PoisonError::into_inner);
            (state.sleeping, state.is_waking) = (state.sleeping - 1, false);
        }
        None
    }
}

impl fmt::Debug for WorkerPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerPool").field("options", self.options()).field("stats", &self.stats()).finish()
    }
}
