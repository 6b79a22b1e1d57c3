//! Single tasks for a pool.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::WorkerPool;
use super::turns::Line;
use crate::sync::Mutex;
use crate::{
    Channel, Error, ErrorKind, PauseGuard, Promise, Result, WorkPermit, catch_panic, is_loop_thread, log,
};

/// A task that waits for its quota. It takes no room from other tenants, and its channel pauses instead.
struct Parked {
    pool: WorkerPool,
    _pause: PauseGuard,
}

impl Parked {
    fn new(pool: &WorkerPool, channel: &Channel) -> Option<Self> {
        let _pause = channel.pause_guard().ok()?;
        pool.0.parked.fetch_add(1, Relaxed);
        Some(Self { pool: pool.clone(), _pause })
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        self.pool.0.parked.fetch_sub(1, Relaxed);
    }
}

impl WorkerPool {
    /// Runs `work` on a worker, unless the promise is cancelled first. Its callbacks run there too.
    ///
    /// Fails as [`Overloaded`](ErrorKind::Overloaded) if the pool is full.
    pub fn submit<T: Clone + Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Promise<T>> {
        self.0.check_running()?;
        self.take_place(false)?;
        let (promise, completer) = Promise::pair();
        self.run(None, move |start| {
            if completer.commit() {
                completer.complete(start.and_then(|()| catch_panic(work)));
            }
        });
        Ok(promise)
    }

    /// Runs `work` on a worker, and then `done` once on the channel's loop, even if the channel has closed;
    /// if the loop has ended, on a thread of the pool's. The channel has a hold until then.
    ///
    /// If the pool is full, a call from a loop pauses the channel until `work` starts. From any other
    /// thread it fails as [`Overloaded`](ErrorKind::Overloaded). A call from a loop also pauses the channel
    /// while the task waits for its quota.
    pub fn submit_for<T: Send + 'static>(
        &self,
        channel: &Channel,
        work: impl FnOnce() -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) -> Result<()> {
        self.0.check_running()?;
        let (hold, home) = (channel.hold_for("submitted task")?, channel.settings().home.clone());
        let has_fitted = self.take_place(is_loop_thread())?;
        let pause = if has_fitted { None } else { channel.pause_guard().ok() };
        let process = self.0.process;
        self.run(Some(channel), move |start| {
            drop(pause);
            let result = start.and_then(|()| catch_panic(work));
            let finish = move || {
                log::run_logged("a task's callback", || done(result));
                drop(hold);
            };
            match process.is_current() {
                true => home.execute(Box::new(finish)).unwrap_or_else(|finish| finish()),
                false => std::mem::forget(finish),
            }
        });
        Ok(())
    }

    /// Counts a task as queued, and returns whether it fitted.
    fn take_place(&self, may_overflow: bool) -> Result<bool> {
        let (limit, capacity) = (self.0.options.queue_limit, self.0.capacity());
        let add = |queued| (queued < capacity || may_overflow).then_some(queued + 1);
        self.0.queued.fetch_update(Relaxed, Relaxed, add).map(|before| before < capacity).map_err(|_| {
            self.0.rejected.fetch_add(1, Relaxed);
            Error::new(ErrorKind::Overloaded, format!("the worker pool is at its queue_limit of {limit}"))
        })
    }

    /// `task` is told whether it may start.
    fn run(&self, channel: Option<&Channel>, task: impl FnOnce(Result<()>) + Send + 'static) {
        let Some(channel) = channel.filter(|channel| channel.has_quota()) else {
            return self.enqueue(channel, task);
        };
        // The permit comes either now or later, and both ways need the task.
        let (pool, theirs, waiting) =
            (self.clone(), channel.clone(), Arc::new(Mutex::new(Some((task, None)))));
        let shared = waiting.clone();
        let go_on = move |permit: WorkPermit| {
            let Some((task, _parked)) = shared.lock().take() else { return };
            pool.enqueue(Some(&theirs), move |start| {
                task(start);
                drop(permit);
            });
        };
        if let Some(permit) = channel.start_work(go_on.clone()) {
            go_on(permit);
        } else if is_loop_thread() {
            let mut parked = Parked::new(self, channel);
            if let Some((_, place)) = &mut *waiting.lock() {
                *place = parked.take();
            }
        }
    }

    /// The tasks without a channel share the line with id 0.
    fn enqueue(&self, channel: Option<&Channel>, task: impl FnOnce(Result<()>) + Send + 'static) {
        let pool = self.0.clone();
        self.0.push(
            channel,
            Some(Line::Channel(channel.map_or(0, Channel::id))),
            Box::new(move |worker| {
                pool.queued.fetch_sub(1, Relaxed);
                task(match worker.is_some() && !pool.is_cut.load(Relaxed) {
                    true => Ok(()),
                    false => Err(Error::new(ErrorKind::Cancelled, "the engine stopped before the task ran")),
                });
            }),
        );
    }
}
