//! Starts worker pools, and ties their end to the engine's.

use std::any::Any;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use super::{Engine, Owned, Running};
use crate::offload::Start;
use crate::options::Options;
use crate::pipeline::blocking::ensure_may_block;
use crate::sync::Mutex;
use crate::{Error, ErrorKind, Promise, Result, WorkerPool, WorkerPoolOptions, is_worker_thread};

impl Engine {
    /// Starts threads for blocking work. They end when the engine stops.
    pub fn worker_pool(&self, options: WorkerPoolOptions) -> Result<WorkerPool> {
        self.start_pool(options, None)
    }

    /// Like [`worker_pool`](Self::worker_pool). Each worker first calls `start` with its number, to make the
    /// state that [`with_worker_state`](crate::with_worker_state) lends out, and drops that when it stops.
    /// The call waits for them all, and fails if one does.
    pub fn worker_pool_with<S: Any>(
        &self,
        options: WorkerPoolOptions,
        start: impl Fn(usize) -> Result<S> + Send + Sync + 'static,
    ) -> Result<WorkerPool> {
        ensure_may_block("starting a pool with a start hook")?;
        self.start_pool(options, Some(Arc::new(move |index| Ok(Box::new(start(index)?)))))
    }

    fn start_pool(&self, options: WorkerPoolOptions, start: Option<Start>) -> Result<WorkerPool> {
        options.validate()?;
        self.common.check_running()?;
        let pools = &self.owned()?.pools;
        let running = pools.0.lock().running.clone();
        let (pool, overseer) =
            WorkerPool::start(options, self.common.hooks.clone(), start, self.common.ledger.clone(), || {
                drop(running)
            })?;
        self.observer.worker_pools.lock().push(pool.clone());
        let mut state = pools.0.lock();
        state.started.push((pool.clone(), Some(overseer)));
        // The engine may have been told to stop while the workers were starting.
        state.deadline.into_iter().for_each(|deadline| pool.stop_by(deadline));
        if state.running.is_none() {
            pool.stop_by(Instant::now());
            pool.note_loops_ended();
        }
        Ok(pool)
    }

    /// Whether this thread is a worker of one of the engine's pools, and so cannot wait for it to stop.
    pub fn employs_this_thread(&self) -> bool {
        let is_ours =
            |owned: &Owned| owned.pools.0.lock().started.iter().any(|it| it.0.employs_this_thread());
        is_worker_thread() && self.owned().is_ok_and(is_ours)
    }

    pub(super) fn ensure_may_wait(&self, call: &str) -> Result<()> {
        if self.employs_this_thread() {
            let text = format!("{call} would wait for this very worker; use request_stop");
            return Err(Error::new(ErrorKind::WouldDeadlock, text));
        }
        ensure_may_block(call)
    }
}

/// An engine's pools. They outlast its loops, whose last events they may have to run.
pub(super) struct Pools(Mutex<State>);

struct State {
    /// Given up when the loops have ended.
    running: Option<Arc<Running>>,
    deadline: Option<Instant>,
    started: Vec<(WorkerPool, Option<JoinHandle<()>>)>,
}

impl Pools {
    /// The promise is kept when the loops have ended, and the pools too.
    pub(super) fn new(loops_ended: &Promise<()>) -> Result<(Promise<()>, Arc<Self>)> {
        let (stopped, running) = Running::new();
        let pools =
            Arc::new(Self(Mutex::new(State { running: Some(running), deadline: None, started: vec![] })));
        let theirs = pools.clone();
        loops_ended.on_done(move |_| {
            let mut state = theirs.0.lock();
            state.started.iter().for_each(|(pool, _)| pool.note_loops_ended());
            let running = state.running.take();
            drop(state);
            drop(running);
        })?;
        Ok((stopped, pools))
    }

    pub(super) fn stop_by(&self, deadline: Instant) {
        let mut state = self.0.lock();
        state.deadline = Some(state.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
        state.started.iter().for_each(|(pool, _)| pool.stop_by(deadline));
    }

    pub(super) fn join(&self) {
        let ended: Vec<_> =
            self.0.lock().started.iter_mut().filter_map(|(_, thread)| thread.take()).collect();
        // A callback of the stopped promise runs on such a thread, and may drop the engine.
        let others = ended.into_iter().filter(|it| it.thread().id() != thread::current().id());
        others.for_each(|thread| drop(thread.join()));
    }
}
