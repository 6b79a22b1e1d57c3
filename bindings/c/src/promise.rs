//! Results that come later.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use ferrule::handles::HandleTable;
use ferrule::{Channel, CloseReason, Completer, Object, Promise, Result};

use crate::boundary::{CText, ferrule_millis, guard, offer, produce, required};
use crate::channel::ferrule_channel;
use crate::close_reason::ferrule_close_reason;
use crate::error::{ferrule_error, from_user};
use crate::object::{CObject, ferrule_object};
use crate::status::{FERRULE_PENDING, ferrule_status};
use crate::user_data::{UserData, ferrule_destructor};

static PROMISES: HandleTable<Arc<dyn AnyPromise>> = HandleTable::new("promise");
static COMPLETERS: HandleTable<Arc<Completer<Option<Object>>>> = HandleTable::new("completer");

/// A result that comes later, exactly once. Releasing the handle cancels nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_promise {
    pub id: u64,
}

/// The end of a user's promise that completes it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_completer {
    pub id: u64,
}

/// What a promise was kept with. Fields that do not apply to it are zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_outcome {
    /// For a connect.
    pub channel: ferrule_channel,
    /// For ferrule_channel_closed(). For a drain it is always FERRULE_CLOSE_DRAINED.
    pub close_reason: ferrule_close_reason,
    /// For a user's promise: its object's value, borrowed during the callback or until the promise's release.
    /// For a request: its reply as a `const ferrule_message *`, borrowed for as long, on any thread.
    /// For a drain: a `const ferrule_drain_report *`, likewise.
    pub value: *mut c_void,
}

/// Hears how a promise ended. Exactly one of `outcome` and `error` is NULL, and the other is borrowed.
pub type ferrule_done_fn = Option<
    extern "C" fn(outcome: Option<&ferrule_outcome>, error: Option<&ferrule_error>, user: *mut c_void),
>;

/// A type that promises are kept with.
pub(crate) trait Kept: Clone + Send + 'static {
    fn fill(&self, _outcome: &mut ferrule_outcome) {}

    fn outcome(&self) -> ferrule_outcome {
        let (channel, close_reason) = (ferrule_channel { id: 0 }, None.into());
        let mut outcome = ferrule_outcome { channel, close_reason, value: ptr::null_mut() };
        self.fill(&mut outcome);
        outcome
    }
}

impl Kept for () {}

impl Kept for Channel {
    fn fill(&self, outcome: &mut ferrule_outcome) {
        outcome.channel = self.into();
    }
}

impl Kept for CloseReason {
    fn fill(&self, outcome: &mut ferrule_outcome) {
        outcome.close_reason = Some(self).into();
    }
}

impl Kept for Option<Object> {
    fn fill(&self, outcome: &mut ferrule_outcome) {
        if let Some(object) = self.as_ref().and_then(Object::get::<CObject>) {
            outcome.value = object.value.pointer();
        }
    }
}

pub(crate) type Callback = Box<dyn FnOnce(Result<ferrule_outcome, &ferrule::Error>) + Send>;

/// A promise of any type, since C has one handle for them all.
pub(crate) trait AnyPromise: Send + Sync {
    fn outcome(&self) -> Option<Result<ferrule_outcome>>;
    fn wait_for_outcome(&self, timeout: Duration) -> Result<ferrule_outcome>;
    fn on_outcome(&self, callback: Callback) -> Result<()>;
    fn give_up(&self) -> bool;
}

impl<T: Kept> AnyPromise for Promise<T> {
    fn outcome(&self) -> Option<Result<ferrule_outcome>> {
        self.result().map(|result| result.map(|it| it.outcome()))
    }

    fn wait_for_outcome(&self, timeout: Duration) -> Result<ferrule_outcome> {
        self.wait(timeout).map(|it| it.outcome())
    }

    fn on_outcome(&self, callback: Callback) -> Result<()> {
        self.on_done(move |result| callback(result.as_ref().map(T::outcome)))
    }

    fn give_up(&self) -> bool {
        self.cancel()
    }
}

impl ferrule_promise {
    pub(crate) fn new(promise: impl AnyPromise + 'static) -> Self {
        Self { id: PROMISES.insert(Arc::new(promise)) }
    }
}

impl<T: Kept> From<Promise<T>> for ferrule_promise {
    fn from(promise: Promise<T>) -> Self {
        Self::new(promise)
    }
}

/// FERRULE_PENDING, FERRULE_OK or the promise's error, without waiting. `outcome` may be NULL. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_promise_result(
    promise: ferrule_promise,
    outcome: Option<&mut ferrule_outcome>,
) -> ferrule_status {
    let mut is_pending = false;
    let status = guard(|| {
        match PROMISES.get(promise.id)?.outcome().transpose()? {
            Some(kept) => offer(outcome, || kept),
            None => is_pending = true,
        }
        Ok(())
    });
    if is_pending { FERRULE_PENDING } else { status }
}

/// Waits for the promise, and gives FERRULE_OK or its error. When `timeout` passes first, it gives
/// FERRULE_ERROR_TIMED_OUT and the promise stays pending. `outcome` may be NULL. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_promise_wait(
    promise: ferrule_promise,
    timeout: ferrule_millis,
    outcome: Option<&mut ferrule_outcome>,
) -> ferrule_status {
    guard(|| {
        let kept = PROMISES.get(promise.id)?.wait_for_outcome(Duration::from_millis(timeout))?;
        offer(outcome, || kept);
        Ok(())
    })
}

/// Calls `callback` once, even if the handle is released first, and then destroys `user`. For a channel's
/// promise it runs on the channel's loop; for a user's, on the thread that completes it, or at once.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_promise_on_done(
    promise: ferrule_promise,
    callback: ferrule_done_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
) -> ferrule_status {
    guard(|| {
        let (promise, callback) = (PROMISES.get(promise.id)?, required("callback", callback)?);
        UserData::hand_over(user, destroy, |user| {
            promise.on_outcome(Box::new(move |result| match result {
                Ok(outcome) => callback(Some(&outcome), None, user.pointer()),
                Err(error) => callback(None, Some(&error.into()), user.pointer()),
            }))
        })
    })
}

/// Fails a connect's or a user's promise as cancelled, and gives up the connect. A request fails as not sent
/// or with an unknown outcome. `cancelled`, unless NULL, becomes false if it is too late or the promise is of
/// another kind. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_promise_cancel(
    promise: ferrule_promise,
    cancelled: Option<&mut bool>,
) -> ferrule_status {
    guard(|| PROMISES.get(promise.id).map(|it| it.give_up()).map(|it| offer(cancelled, || it)))
}

/// A new handle to the same promise. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_promise_retain(
    promise: ferrule_promise,
    retained: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("retained", retained, || Ok(ferrule_promise { id: PROMISES.insert(PROMISES.get(promise.id)?) }))
}

/// Ends the handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_promise_release(promise: ferrule_promise) -> ferrule_status {
    guard(|| PROMISES.remove(promise.id).map(drop))
}

/// A new promise for the user to complete, and a new completer for it. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_promise_new(
    promise: Option<&mut ferrule_promise>,
    completer: Option<&mut ferrule_completer>,
) -> ferrule_status {
    produce("promise", promise, || {
        let out = required("completer", completer)?;
        let (promise, completer) = Promise::pair();
        *out = ferrule_completer { id: COMPLETERS.insert(Arc::new(completer)) };
        Ok(promise.into())
    })
}

fn complete(
    completer: ferrule_completer,
    result: Result<Option<Object>>,
    completed: Option<&mut bool>,
) -> Result<()> {
    let was_first = COMPLETERS.get(completer.id)?.complete(result);
    offer(completed, || was_first);
    Ok(())
}

/// Keeps the promise, with a reference of its own to `value` unless that is NULL. `completed`, unless NULL,
/// becomes false if it had ended already. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_completer_succeed(
    completer: ferrule_completer,
    value: Option<&ferrule_object>,
    completed: Option<&mut bool>,
) -> ferrule_status {
    guard(|| complete(completer, Ok(value.map(|it| it.get()).transpose()?), completed))
}

/// Fails the promise with one of FERRULE_ERROR_* and a copy of `message`. `completed`, unless NULL, becomes
/// false if it had ended already. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_completer_fail(
    completer: ferrule_completer,
    status: ferrule_status,
    message: CText,
    completed: Option<&mut bool>,
) -> ferrule_status {
    guard(|| complete(completer, Err(from_user(status, message)?), completed))
}

/// Ends the handle. A promise that is still pending fails as cancelled. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_completer_release(completer: ferrule_completer) -> ferrule_status {
    guard(|| COMPLETERS.remove(completer.id).map(drop))
}
