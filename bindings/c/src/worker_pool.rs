//! Threads for blocking work, and single tasks for them.

use std::ffi::c_void;
use std::ptr;

use ferrule::handles::HandleTable;
use ferrule::{Result, WorkerPool, WorkerPoolOptions, WorkerPoolStats, with_worker_state};

use crate::boundary::{guard, offer, produce, required};
use crate::channel::ferrule_channel;
use crate::engine::ferrule_engine;
use crate::error::{call_fallible, ferrule_error};
use crate::growing::fill_struct;
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

static POOLS: HandleTable<WorkerPool> = HandleTable::new("worker pool");

/// Threads for blocking work, with a bounded queue. They run until their engine stops.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_worker_pool {
    pub id: u64,
}

impl ferrule_worker_pool {
    pub(crate) fn get(self) -> Result<WorkerPool> {
        POOLS.get(self.id)
    }
}

/// The options of a worker pool. Start from ferrule_worker_pool_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_worker_pool_options {
    pub size: usize,
    /// How many threads to run. Default 8.
    pub workers: u64,
    /// How many messages and tasks may wait for a worker before the pool is full. Default 16,384.
    pub queue_limit: u64,
}
mirror!(ferrule_worker_pool_options = WorkerPoolOptions { workers, queue_limit });

/// A worker pool's figures at one moment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_worker_pool_stats {
    pub size: usize,
    /// Messages and tasks that wait for a worker.
    pub queued: u64,
    /// Workers that are busy.
    pub running: u64,
    /// Messages and tasks that were refused because the pool was full.
    pub rejected: u64,
    /// Messages that ran out of time.
    pub timed_out: u64,
}

/// Runs first on the worker with that number, and may set `state`, which starts as NULL.
pub type ferrule_worker_start_fn =
    Option<extern "C" fn(index: usize, state: &mut *mut c_void, user: *mut c_void) -> ferrule_status>;

/// A task for a worker. It may block.
pub type ferrule_work_fn = Option<extern "C" fn(user: *mut c_void) -> ferrule_status>;

/// Hears how a task ended. `error` is borrowed, and NULL if the task returned FERRULE_OK.
pub type ferrule_work_done_fn = Option<extern "C" fn(error: Option<&ferrule_error>, user: *mut c_void)>;

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_worker_pool_defaults(
    options: *mut ferrule_worker_pool_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Starts a pool, and gives a new handle. NULL options mean the defaults. Unless `start` is NULL, the call
/// waits while every worker runs it with the borrowed `user`, and fails if one does. `stop`, unless NULL,
/// gets the state last on each worker that started. Any thread; with `start`, not a loop's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_worker_pool(
    engine: ferrule_engine,
    options: *const ferrule_worker_pool_options,
    start: ferrule_worker_start_fn,
    stop: ferrule_destructor,
    user: *mut c_void,
    pool: Option<&mut ferrule_worker_pool>,
) -> ferrule_status {
    produce("pool", pool, || {
        // SAFETY: C passes a struct that starts with its size.
        let (engine, options) = (&engine.get()?.engine, unsafe { read_options(options) }?);
        let user = UserData::borrowed(user);
        let make_state = move |index| {
            let mut state = ptr::null_mut();
            if let Some(start) = start {
                call_fallible("a worker's start", || start(index, &mut state, user.pointer()))?;
            }
            UserData::hand_over(state, stop, Ok)
        };
        let started = match (start, stop) {
            (None, None) => engine.worker_pool(options),
            _ => engine.worker_pool_with(options, make_state),
        };
        Ok(ferrule_worker_pool { id: POOLS.insert(started?) })
    })
}

/// Ends the handle, and leaves the pool running. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_worker_pool_release(pool: ferrule_worker_pool) -> ferrule_status {
    guard(|| POOLS.remove(pool.id).map(drop))
}

/// Fills `stats`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_worker_pool_get_stats(
    pool: ferrule_worker_pool,
    stats: *mut ferrule_worker_pool_stats,
    size: usize,
) -> ferrule_status {
    let read = || {
        let WorkerPoolStats { queued, running, rejected, timed_out, .. } = pool.get()?.stats();
        Ok(ferrule_worker_pool_stats { size, queued, running, rejected, timed_out })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("stats", stats, size, read) }
}

/// The state that this worker's start set, borrowed until its stop; NULL on any other thread. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_worker_state() -> *mut c_void {
    with_worker_state(|state: &mut UserData| state.pointer()).unwrap_or(ptr::null_mut())
}

/// Runs `work` on a worker, and then destroys `user`. `promise`, unless NULL, gets a new promise of its
/// status; cancelling that takes back a task that has not begun. A full pool gives FERRULE_ERROR_OVERLOADED.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_worker_pool_submit(
    pool: ferrule_worker_pool,
    work: ferrule_work_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| {
        let (pool, work) = (pool.get()?, required("work", work)?);
        let submit = |user: UserData| pool.submit(move || call_fallible("a task", || work(user.pointer())));
        UserData::hand_over(user, destroy, submit).map(|done| offer(promise, || done.into()))
    })
}

/// Runs `work` on a worker, then `done` once on the channel's loop, even if the channel has closed, and then
/// destroys `user`. The channel has a hold until then. If the pool is full, a call from a loop pauses the
/// channel until `work` starts, and any other gives FERRULE_ERROR_OVERLOADED. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_worker_pool_submit_for(
    pool: ferrule_worker_pool,
    channel: ferrule_channel,
    work: ferrule_work_fn,
    done: ferrule_work_done_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
) -> ferrule_status {
    guard(|| {
        let (pool, channel) = (pool.get()?, channel.get()?);
        let (work, done) = (required("work", work)?, required("done", done)?);
        UserData::hand_over(user, destroy, |user| {
            let lent = UserData::borrowed(user.pointer());
            pool.submit_for(
                &channel,
                move || call_fallible("a task", || work(lent.pointer())),
                move |result| done(result.as_ref().err().map(ferrule_error::from).as_ref(), user.pointer()),
            )
        })
    })
}
