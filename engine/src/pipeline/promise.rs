//! Results that come later.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::blocking::{ensure_may_block, would_deadlock};
use crate::sys::fork::Process;
use crate::{Error, ErrorKind, Object, Result, log};

pub(crate) type Job = Box<dyn FnOnce() + Send>;

/// The loop on which a promise's callbacks run.
pub(crate) trait Executor: Send + Sync {
    /// Queues `job`, or hands it back if the loop has ended.
    fn execute(&self, job: Job) -> Result<(), Job>;

    /// Whether the loop only turns when this very thread turns it.
    fn is_driven_by_this_thread(&self) -> bool;
}

/// With its number among the promise's.
type Callback<T> = (u64, Box<dyn FnOnce(Result<T>) + Send>);

/// A result that comes later, exactly once. Clones share it, and any thread may use them.
///
/// Callbacks of a channel's promises run on its loop. Those of a promise from [`pair`](Self::pair) run on
/// the thread that completes it, or at once if it has ended.
#[derive(Clone)]
pub struct Promise<T>(Arc<Shared<T>>);

/// The end of a promise that completes it. Dropping it unused fails the promise as cancelled.
pub struct Completer<T: Clone + Send + 'static>(Arc<Shared<T>>);

struct Shared<T> {
    state: Mutex<State<T>>,
    ended: Condvar,
    executor: Option<Arc<dyn Executor>>,
    process: Process,
}

struct State<T> {
    result: Option<Result<T>>,
    callbacks: Vec<Callback<T>>,
    watches: u64,
    /// Present for as long as the promise can be cancelled.
    on_cancel: Option<Job>,
    /// Spares the wake-up's system call when nobody ever waited.
    awaited: bool,
}

impl<T: Clone + Send + 'static> Promise<T> {
    /// A promise for the user to complete.
    pub fn pair() -> (Self, Completer<T>) {
        Self::create(None, Some(Box::new(|| ())))
    }

    /// A promise that only `executor`'s thread completes.
    pub(crate) fn on_loop(executor: Arc<dyn Executor>, on_cancel: Option<Job>) -> (Self, Completer<T>) {
        Self::create(Some(executor), on_cancel)
    }

    fn create(executor: Option<Arc<dyn Executor>>, on_cancel: Option<Job>) -> (Self, Completer<T>) {
        let state =
            Mutex::new(State { result: None, callbacks: Vec::new(), watches: 0, on_cancel, awaited: false });
        let shared = Arc::new(Shared { state, ended: Condvar::new(), executor, process: Process::current() });
        (Self(shared.clone()), Completer(shared))
    }

    /// The result, if there is one yet.
    pub fn result(&self) -> Option<Result<T>> {
        self.0.lock().map_or_else(|forked| Some(Err(forked)), |state| state.result.clone())
    }

    /// Blocks until the promise ends or `timeout` passes. A timeout leaves the promise as it is.
    pub fn wait(&self, timeout: Duration) -> Result<T> {
        self.wait_for(timeout)?
            .unwrap_or_else(|| Err(Error::new(ErrorKind::TimedOut, format!("no result within {timeout:?}"))))
    }

    /// Like [`wait`](Self::wait), but keeps apart a refused wait (`Err`), a timeout (`None`) and the result.
    pub fn wait_for(&self, timeout: Duration) -> Result<Option<Result<T>>> {
        ensure_may_block("wait")?;
        let mut state = self.0.lock()?;
        if state.result.is_none() && self.0.executor.as_ref().is_some_and(|it| it.is_driven_by_this_thread())
        {
            return Err(would_deadlock("wait"));
        }
        state.awaited = true;
        let waited = self.0.ended.wait_timeout_while(state, timeout, |state| state.result.is_none());
        Ok(waited.unwrap_or_else(PoisonError::into_inner).0.result.clone())
    }

    /// Calls `callback` once, with the result.
    pub fn on_done(&self, callback: impl FnOnce(Result<T>) + Send + 'static) -> Result<()> {
        self.watch(callback).map(drop)
    }

    /// Like [`on_done`](Self::on_done), for a waiter that may give up. Returns a number for
    /// [`unwatch`](Self::unwatch).
    pub fn watch(&self, callback: impl FnOnce(Result<T>) + Send + 'static) -> Result<u64> {
        let mut state = self.0.lock()?;
        state.watches += 1;
        let number = state.watches;
        match state.result.clone() {
            None => state.callbacks.push((number, Box::new(callback))),
            Some(result) => {
                drop(state);
                self.0.run_on_loop(vec![(number, Box::new(callback))], result);
            }
        }
        Ok(number)
    }

    /// Drops a callback uncalled, unless the promise has ended.
    pub fn unwatch(&self, number: u64) {
        let Ok(mut state) = self.0.lock() else { return };
        let found = state.callbacks.binary_search_by_key(&number, |(it, _)| *it);
        let callback = found.ok().map(|index| state.callbacks.remove(index));
        drop(state);
        log::discard(callback);
    }

    /// For a language's cycle collector: shows `look` the object that is the result or its error's cause, if
    /// nothing but this handle leads to it. That stays so until this handle is cloned or asked for its
    /// result.
    pub fn with_unshared_object<R>(&self, look: impl FnOnce(&Object) -> R) -> Option<R> {
        let state = crate::sync::is_unshared(&self.0).then(|| self.0.lock().ok())??;
        let object = match state.result.as_ref()? {
            Ok(value) => (value as &dyn Any).downcast_ref(),
            Err(error) => error.unshared_cause(),
        };
        object.filter(|it| it.is_unshared()).map(look)
    }

    /// Fails the promise as cancelled and gives up the work behind it. Returns false if it is too late,
    /// or if the work cannot be taken back: only a connect and the user's own promises can.
    pub fn cancel(&self) -> bool {
        let Ok(mut state) = self.0.lock() else { return false };
        let Some(give_up) = state.on_cancel.take() else { return false };
        let result = Err(Error::new(ErrorKind::Cancelled, "cancelled"));
        let callbacks = self.0.end(state, &result);
        give_up();
        self.0.run_on_loop(callbacks, result);
        true
    }
}

impl<T: Clone + Send + 'static> Completer<T> {
    /// Ends the promise. Returns false if it had ended already.
    pub fn complete(&self, result: Result<T>) -> bool {
        let Some(mut state) = self.0.lock().ok().filter(|state| state.result.is_none()) else { return false };
        let _unused = state.on_cancel.take();
        call_back(self.0.end(state, &result), &result);
        true
    }

    /// Like `complete`, from inside a handler: the callbacks run once that has returned.
    pub(crate) fn complete_later(self, result: Result<T>) {
        let Some(mut state) = self.0.lock().ok().filter(|state| state.result.is_none()) else { return };
        let _unused = state.on_cancel.take();
        self.0.run_on_loop(self.0.end(state, &result), result);
    }

    /// Undoes [`commit`](Self::commit).
    pub(crate) fn allow_cancel(&self, on_cancel: Job) {
        if let Ok(mut state) = self.0.lock() {
            state.on_cancel = Some(on_cancel);
        }
    }

    /// Rules out cancelling from now on. Returns false if it has happened already.
    pub(crate) fn commit(&self) -> bool {
        let on_cancel = self.0.lock().ok().and_then(|mut state| state.on_cancel.take());
        on_cancel.is_some()
    }
}

impl<T: Clone + Send + 'static> Drop for Completer<T> {
    fn drop(&mut self) {
        if self.0.lock().is_ok_and(|state| state.result.is_none()) {
            self.complete(Err(Error::new(
                ErrorKind::Cancelled,
                "the promise was dropped before it was completed",
            )));
        }
    }
}

impl<T: Clone + Send + 'static> Shared<T> {
    fn lock(&self) -> Result<MutexGuard<'_, State<T>>> {
        self.process.check()?;
        Ok(self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn end(&self, mut state: MutexGuard<'_, State<T>>, result: &Result<T>) -> Vec<Callback<T>> {
        state.result = Some(result.clone());
        if state.awaited {
            self.ended.notify_all();
        }
        std::mem::take(&mut state.callbacks)
    }

    fn run_on_loop(&self, callbacks: Vec<Callback<T>>, result: Result<T>) {
        let job: Job = Box::new(move || call_back(callbacks, &result));
        match &self.executor {
            Some(executor) => executor.execute(job).unwrap_or_else(|job| job()),
            None => job(),
        }
    }
}

fn call_back<T: Clone>(callbacks: Vec<Callback<T>>, result: &Result<T>) {
    for (_, callback) in callbacks {
        log::run_logged("a promise's callback", || callback(result.clone()));
    }
}

impl<T: Clone + Send + fmt::Debug + 'static> fmt::Debug for Promise<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Promise").field(&self.result()).finish()
    }
}
