//! One of a pool's threads.

use std::any::{Any, type_name};
use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, mpsc};

use super::WorkerPool;
use super::pool::Pool;
use crate::pipeline::Away;
use crate::sync::Mutex;
use crate::sys::fork::Process;
use crate::{Channel, Error, ErrorKind, Result, catch_panic, log};

/// Makes the state of the worker with the given number, on its thread.
pub(crate) type Start = Arc<dyn Fn(usize) -> Result<Box<dyn Any>> + Send + Sync>;

thread_local! {
    /// The process, and the address of the pool that this thread works for.
    static EMPLOYER: Cell<Option<(Process, usize)>> = const { Cell::new(None) };
    static STATE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// Whether this thread is a worker of some pool.
pub fn is_worker_thread() -> bool {
    EMPLOYER.get().is_some_and(|(process, _)| process.is_current())
}

/// Lends `code` the state that the pool's start hook made for this worker. Fails as not found on any other
/// thread, for another type, and inside another such call.
pub fn with_worker_state<S: Any, R>(code: impl FnOnce(&mut S) -> R) -> Result<R> {
    let lend = |state: &RefCell<Option<Box<dyn Any>>>| {
        Some(code(state.try_borrow_mut().ok()?.as_mut()?.downcast_mut()?))
    };
    is_worker_thread().then(|| STATE.try_with(lend).ok().flatten()).flatten().ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("this thread has no worker's {} to lend", type_name::<S>()))
    })
}

impl WorkerPool {
    /// Whether this thread is one of the pool's workers.
    pub(crate) fn employs_this_thread(&self) -> bool {
        EMPLOYER.get() == Some((Process::current(), Arc::as_ptr(&self.0).addr()))
    }
}

/// What others can see of a worker. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Desk {
    pub(super) is_busy: AtomicBool,
    pub(super) has_left: AtomicBool,
    /// The channel whose loop has not been told of this worker's writes.
    pub(super) batching: Mutex<Option<Channel>>,
    /// The batch has had its time. From now on each write tells the loop.
    pub(super) is_late: AtomicBool,
    /// A batch has begun since the overseer last looked.
    pub(super) has_batched: AtomicBool,
}

impl Desk {
    /// Lets writes to `channel` gather without waking its loop, until the overseer's next tick at most.
    pub(super) fn begin_batch(&self, pool: &Pool, channel: &Channel) {
        let mut batching = self.batching.lock();
        *batching = Some(channel.clone());
        self.is_late.store(false, Relaxed);
        drop(batching);
        self.has_batched.store(true, SeqCst);
        if !pool.is_ticking.load(SeqCst) {
            let _state = pool.lock();
            pool.is_ticking.store(true, SeqCst);
            pool.has_news.notify_one();
        }
    }

    /// Writes read the flag under the channel's lock, so each is either announced here or announces itself.
    pub(super) fn end_batch(&self) {
        let mut batching = self.batching.lock();
        let Some(channel) = batching.take() else { return };
        self.is_late.store(true, Relaxed);
        drop(batching);
        channel.announce_mail();
    }
}

/// What a worker lends to each job.
pub(super) struct Worker {
    pub(super) index: usize,
    pub(super) away: Away,
    /// The bytes of the small message that is being handled.
    pub(super) scratch: Vec<u8>,
}

/// A worker's whole life.
pub(super) fn run(pool: &Arc<Pool>, index: usize, start: Option<Start>, started: mpsc::Sender<Result<()>>) {
    EMPLOYER.set(Some((pool.process, Arc::as_ptr(pool).addr())));
    let end_turn = || log::run_logged("a hook", || pool.hooks.turn_ended());
    let state = catch_panic(|| start.map(|start| start(index)).transpose());
    let outcome = state.map(|state| STATE.set(state));
    let is_ready = outcome.is_ok();
    end_turn();
    if !pool.process.is_current() {
        return std::mem::forget((STATE.take(), started));
    }
    let _ = started.send(outcome);
    drop(started);

    let (desk, mut held) = (&pool.desks[index], None);
    let mut worker = Worker { index, away: Away::default(), scratch: Vec::new() };
    while is_ready && let Some((job, line)) = pool.next_job(desk, held) {
        log::run_logged("a worker's job", || job(Some(&mut worker)));
        end_turn();
        if !pool.process.is_current() {
            // The job has forked, and the state is the parent's to close.
            return std::mem::forget(STATE.take());
        }
        held = line;
    }
    log::discard(STATE.take());
    log::run_logged("a hook", || pool.hooks.thread_ending());
    if pool.process.is_current() {
        let _state = pool.lock();
        desk.has_left.store(true, Relaxed);
        pool.has_news.notify_one();
    }
}
