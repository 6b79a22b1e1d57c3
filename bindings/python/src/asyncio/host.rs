//! What a hosted engine's callbacks and channels share with its driver.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use ferrule::Hooks;
use pyo3::intern;
use pyo3::prelude::*;

use super::Waiter;
use crate::call::call;
use crate::held::Held;
use crate::hooks::PythonHooks;
use crate::interpreter::attached;

/// The hooks of a hosted engine, through which its channels also find their asyncio loop.
pub struct Host {
    /// A `ferrule.aio._hosting.Hosting`.
    pub hosting: Held,
    python: PythonHooks,
    thread: ThreadId,
    /// A settle is sure to come before the asyncio loop sleeps.
    pub is_settle_due: AtomicBool,
    pub has_woken_task: AtomicBool,
    /// The waiters whose tasks the driver resumes after its turn. `None` outside such a turn.
    finished: Mutex<Option<Vec<Py<Waiter>>>>,
}

impl Host {
    pub fn new(hosting: Bound<'_, PyAny>, python: PythonHooks) -> Self {
        Self {
            hosting: hosting.into(),
            python,
            thread: thread::current().id(),
            is_settle_due: false.into(),
            has_woken_task: false.into(),
            finished: Mutex::default(),
        }
    }

    pub fn of(channel: &ferrule::Channel) -> Option<Arc<Self>> {
        channel.event_loop()?.hooks()
    }

    pub fn of_engine(engine: &ferrule::Engine) -> Option<Arc<Self>> {
        engine.loops().first()?.hooks()
    }

    /// Whether the caller is a task or a callback of the asyncio loop.
    pub fn is_running_here(&self, py: Python<'_>) -> PyResult<bool> {
        self.hosting.call_method0(py, "is_running_here")?.is_truthy(py)
    }

    /// Keeps a blocking stop from waiting for tasks whose asyncio loop does not run.
    pub fn give_up_stranded_tasks(&self) {
        let _ = attached(|py| Ok(self.hosting.call_method0(py, "give_up_stranded_tasks").is_ok()));
    }

    pub fn runs_on_this_thread(&self) -> bool {
        thread::current().id() == self.thread
    }

    /// Has the running turn queue a settle. Left to the task's first write, that would run only in the
    /// asyncio loop's next round, after a poll.
    pub fn note_woken_task(&self) {
        self.has_woken_task.store(true, Ordering::Relaxed);
    }

    /// Has the task of a finished waiter resumed, as early as possible.
    pub fn resume(&self, waiter: Bound<'_, Waiter>) -> PyResult<()> {
        if let Some(finished) = &mut *self.finished() {
            finished.push(waiter.unbind());
            return Ok(());
        }
        self.note_woken_task();
        Waiter::resume_soon(&waiter)
    }

    pub fn finished(&self) -> MutexGuard<'_, Option<Vec<Py<Waiter>>>> {
        self.finished.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn settle_after_task(&self) -> bool {
        let ask = |py: Python<'_>| {
            call(&self.hosting.bind(py).getattr(intern!(py, "settle_after_task"))?, &[])?.is_truthy()
        };
        // After a failure the descriptor wakes the loop, as it does for other threads.
        let is_queued = attached(|py| Ok(ask(py).unwrap_or(false))).unwrap_or(false);
        self.is_settle_due.fetch_or(is_queued, Ordering::SeqCst);
        is_queued
    }
}

impl Hooks for Host {
    fn turn_ended(&self) {
        self.python.turn_ended();
    }

    fn thread_ending(&self) {
        self.python.thread_ending();
    }

    fn stack_of(&self, thread: usize) -> Vec<String> {
        self.python.stack_of(thread)
    }

    fn collect_garbage(&self) {
        self.python.collect_garbage();
    }

    fn blocks_signals(&self) -> bool {
        self.python.blocks_signals()
    }

    fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        self.python.resolve(host, port)
    }

    fn will_run_pending(&self) -> bool {
        self.is_settle_due.load(Ordering::SeqCst) || self.runs_on_this_thread() && self.settle_after_task()
    }
}
