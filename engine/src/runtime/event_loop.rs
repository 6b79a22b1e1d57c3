//! The handle to a loop that any thread may hold.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ThreadId};
use std::time::Instant;

use super::inbox::{Inbox, Wake};
use super::tasks::Task;
use super::{Common, Hooks, stopped};
use crate::channel::{Home, LastingCharge, Scheduled, Settings};
use crate::log::LoopId;
use crate::pipeline::{Executor, Job};
use crate::stats::Counters;
use crate::sync::Mutex;
use crate::{Channel, ConnectionOptions, Error, ErrorKind, Quota, Relay, Result, Schedule, Timer, log, sys};

/// A task's size is unknown, so a loop takes one for this much of the engine's memory budget.
const BUDGET_PER_TASK: usize = 1024;
/// However small that is.
const FEWEST_TASKS: usize = 1 << 16;

/// One of an engine's loops. Clones are cheap, and any thread may use them.
#[derive(Clone)]
pub struct EventLoop(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) inbox: Inbox<Task, Waker>,
    pub(super) common: Arc<Common>,
    pub(super) counters: Arc<Counters>,
    id: LoopId,
    /// The `pthread_t` of the thread that began the last turn.
    thread: AtomicUsize,
    /// For a loop on a caller's thread: the thread that made it, or that turned it last.
    driver: Mutex<Option<ThreadId>>,
}

impl EventLoop {
    pub(super) fn new(index: usize, common: Arc<Common>, waker: mio::Waker) -> Self {
        let waker = Waker { poller: waker, hooks: common.hooks.clone() };
        Self(Arc::new(Shared {
            inbox: Inbox::new(waker),
            common,
            counters: Arc::default(),
            id: LoopId::new(index),
            thread: AtomicUsize::new(0),
            driver: Mutex::default(),
        }))
    }

    /// This loop's number within its engine, from 0.
    pub fn index(&self) -> usize {
        self.0.id.index()
    }

    pub(crate) fn id(&self) -> LoopId {
        self.0.id
    }

    /// Lets the log and the watchdog know that this thread is in a turn of this loop.
    #[inline]
    pub(super) fn claim_this_thread(&self) {
        LoopId::set_current(Some(self.0.id));
        self.0.thread.store(sys::thread::current(), Ordering::Relaxed);
    }

    pub(crate) fn thread(&self) -> usize {
        self.0.thread.load(Ordering::Relaxed)
    }

    /// The hooks that the engine was started with, if they are an `H`.
    pub fn hooks<H: Hooks>(&self) -> Option<Arc<H>> {
        let hooks: Arc<dyn Any + Send + Sync> = self.0.common.hooks.clone();
        hooks.downcast().ok()
    }

    /// Runs `task` on this loop, after those queued before it. A task that is accepted always runs,
    /// even if the engine stops first. It fails as overloaded while a task waits for each KiB of the memory
    /// budget, and at least 65,536 do.
    pub fn execute(&self, task: impl FnOnce() + Send + 'static) -> Result<()> {
        let (Shared { inbox, common, .. }, task) = (&*self.0, Box::new(task) as Job);
        common.process.check()?;
        let most = FEWEST_TASKS.max(common.budget.limit() / BUDGET_PER_TASK);
        inbox.push_within(most, task, Task::Run).map_err(|_| {
            let text =
                format!("{most} tasks wait for loop {}, all that the memory_budget allows", self.index());
            if inbox.has_ended() { stopped() } else { Error::new(ErrorKind::Overloaded, text) }
        })
    }

    /// Like [`execute`](Self::execute), for the engine's own tasks, which no overload may refuse.
    pub(crate) fn execute_always(&self, task: impl FnOnce() + Send + 'static) -> Result<()> {
        self.post(Task::Run(Box::new(task)))
    }

    /// Runs `callback` on this loop, until the timer is cancelled or the engine stops.
    pub fn schedule(
        &self,
        when: impl Into<Schedule>,
        callback: impl FnMut() + Send + 'static,
    ) -> Result<Timer> {
        let callback: Box<dyn FnMut() + Send> = Box::new(callback);
        let (scheduled, timer) = Scheduled::new(when.into(), Instant::now(), &self.0.counters, callback)?;
        self.post(Task::Timer(scheduled)).map(|()| timer)
    }

    /// A promise for this loop's callbacks to complete. Nobody can cancel it, and a blocking wait for it
    /// fails on a thread that has to turn the loop.
    pub fn promise<T: Clone + Send + 'static>(&self) -> (crate::Promise<T>, crate::Completer<T>) {
        crate::Promise::on_loop(self.0.clone(), None)
    }

    /// For memory that a client on this loop keeps from one connection to the next.
    pub fn lasting_charge(&self) -> LastingCharge {
        LastingCharge::new(self.0.common.budget.clone())
    }

    /// Fails once a stopping engine makes no more connections, and in a forked child.
    pub fn check_running(&self) -> Result<()> {
        self.0.common.check_may_connect()
    }

    /// Whether the engine has begun to drain its channels.
    pub fn is_engine_stopping(&self) -> bool {
        self.0.common.check_running().is_err()
    }

    /// Fails in a forked child, which must not take a lock that it shares with this loop.
    pub fn check_process(&self) -> Result<()> {
        self.0.common.process.check()
    }

    /// Has every named group of this loop's engine, present or future, span nodes through `relay`. An engine
    /// takes one, and keeps it for life.
    pub fn set_relay(&self, relay: Arc<dyn Relay>) -> Result<()> {
        self.check_process().and_then(|()| self.0.common.groups.set_relay(&relay))
    }

    pub(crate) fn drive_from_this_thread(&self) {
        *self.0.driver.lock() = Some(thread::current().id());
    }

    pub(crate) fn is_driven_by_this_thread(&self) -> bool {
        self.0.is_driven_by_this_thread()
    }

    pub(super) fn post(&self, task: Task) -> Result<()> {
        self.0.common.process.check()?;
        self.0.inbox.push(task).map_err(|_| stopped())
    }

    pub(super) fn settings(
        &self,
        options: ConnectionOptions,
        accepted: bool,
        datagrams: bool,
    ) -> Arc<Settings> {
        let Common { budget, groups, process, .. } = &*self.0.common;
        let (budget, counters, groups, process) =
            (budget.clone(), self.0.counters.clone(), groups.clone(), *process);
        Arc::new(Settings {
            options,
            accepted,
            datagrams,
            home: self.0.clone(),
            budget,
            counters,
            groups,
            process,
        })
    }
}

impl Channel {
    /// [Adds](Quota::add) the channel to the quota with this name in its engine.
    pub fn join_quota(&self, name: &str) -> Result<Quota> {
        self.settings().process.check()?;
        let quotas = self.event_loop().map(|home| home.0.common.quotas.clone()).unwrap_or_default();
        let quota = quotas.get(name)?;
        quota.add(self).map(|()| quota)
    }

    /// The loop that this channel lives on; a test channel has none.
    pub fn event_loop(&self) -> Option<EventLoop> {
        let home: Arc<dyn Any + Send + Sync> = self.settings().home.clone();
        home.downcast().ok().map(EventLoop)
    }
}

impl Executor for Shared {
    fn execute(&self, job: Job) -> Result<(), Job> {
        self.inbox.push_with(job, Task::Run)
    }

    fn is_driven_by_this_thread(&self) -> bool {
        self.driver.lock().is_some_and(|driver| driver == thread::current().id())
    }
}

impl Home for Shared {
    fn notify(&self, slot: u32) {
        self.inbox.notify(slot);
    }

    fn notify_all(&self, slots: &[u32]) {
        self.inbox.notify_all(slots);
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn loop_id(&self) -> Option<LoopId> {
        Some(self.id)
    }
}

pub(super) struct Waker {
    poller: mio::Waker,
    hooks: Arc<dyn Hooks>,
}

impl Wake for Waker {
    fn wake(&self) {
        if let Err(error) = self.poller.wake() {
            log::warning!("cannot wake a loop: {error}");
        }
    }

    fn wake_for_mail(&self) {
        let mut is_left_to_host = false;
        log::run_logged("a hook", || is_left_to_host = self.hooks.will_run_pending());
        if !is_left_to_host {
            self.wake();
        }
    }
}

impl PartialEq for EventLoop {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EventLoop({})", self.index())
    }
}
