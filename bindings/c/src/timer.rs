//! Timers on loops, channels and handlers.

use std::ffi::c_void;
use std::time::Duration;

use ferrule::handles::HandleTable;
use ferrule::{Context, Result, Schedule, Timer};

use crate::boundary::{ferrule_millis, guard, offer, required};
use crate::channel::ferrule_channel;
use crate::ctx::ferrule_ctx;
use crate::event_loop::{ferrule_loop, ferrule_task_fn};
use crate::handler_table::ferrule_ctx_fn;
use crate::kept_ctx::ferrule_kept_ctx;
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

static TIMERS: HandleTable<Timer> = HandleTable::new("timer");

/// A way to cancel a timer. The timer runs whether or not its handle is kept.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_timer {
    pub id: u64,
}

/// When a timer runs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_schedule {
    /// The time until the first run, which never comes early.
    pub delay: ferrule_millis,
    /// The time between runs, or 0 for a single run.
    pub period: ferrule_millis,
}

fn start<F>(
    when: ferrule_schedule,
    (callback, user, destroy): (Option<F>, *mut c_void, ferrule_destructor),
    timer: Option<&mut ferrule_timer>,
    schedule: impl FnOnce(Schedule, F, UserData) -> Result<Timer>,
) -> ferrule_status {
    guard(|| {
        let callback = required("callback", callback)?;
        let period = (when.period != 0).then(|| Duration::from_millis(when.period));
        let when = Schedule { delay: Duration::from_millis(when.delay), period };
        let started = UserData::hand_over(user, destroy, |user| schedule(when, callback, user))?;
        offer(timer, || ferrule_timer { id: TIMERS.insert(started) });
        Ok(())
    })
}

fn with_ctx(
    callback: extern "C" fn(&mut ferrule_ctx<'_, '_>, *mut c_void),
    user: UserData,
) -> impl FnMut(&mut Context<'_>) -> Result<()> + Send {
    move |cx| ferrule_ctx::lend(cx, |ctx| callback(ctx, user.pointer()))
}

/// Runs `callback` on the loop until the timer is cancelled or the engine stops, and then destroys `user`.
/// `timer`, unless NULL, gets a new handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_loop_schedule(
    event_loop: ferrule_loop,
    when: ferrule_schedule,
    callback: ferrule_task_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    timer: Option<&mut ferrule_timer>,
) -> ferrule_status {
    start(when, (callback, user, destroy), timer, |when, callback, user| {
        event_loop.get()?.schedule(when, move || callback(user.pointer()))
    })
}

/// Like ferrule_loop_schedule(), with a context at the channel's tail. The timer ends with the channel.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_schedule(
    channel: ferrule_channel,
    when: ferrule_schedule,
    callback: ferrule_ctx_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    timer: Option<&mut ferrule_timer>,
) -> ferrule_status {
    start(when, (callback, user, destroy), timer, |when, run, user| {
        channel.get()?.schedule(when, with_ctx(run, user))
    })
}

/// Like ferrule_loop_schedule(), with this handler's context. The timer never runs once the handler is
/// removed, so `user` can be the handler's state, with no destructor. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_schedule(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    when: ferrule_schedule,
    callback: ferrule_ctx_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    timer: Option<&mut ferrule_timer>,
) -> ferrule_status {
    start(when, (callback, user, destroy), timer, |when, run, user| {
        required("ctx", ctx)?.cx.run_later(when, with_ctx(run, user))
    })
}

/// Like ferrule_ctx_schedule(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_schedule(
    kept: ferrule_kept_ctx,
    when: ferrule_schedule,
    callback: ferrule_ctx_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    timer: Option<&mut ferrule_timer>,
) -> ferrule_status {
    start(when, (callback, user, destroy), timer, |when, run, user| {
        kept.get()?.schedule(when, with_ctx(run, user))
    })
}

/// Prevents every run that has not begun. `cancelled`, unless NULL, says whether there was one.
/// The handle still needs its release. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_timer_cancel(timer: ferrule_timer, cancelled: Option<&mut bool>) -> ferrule_status {
    guard(|| TIMERS.get(timer.id).map(|it| it.cancel()).map(|it| offer(cancelled, || it)))
}

/// Ends the handle, and leaves the timer running. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_timer_release(timer: ferrule_timer) -> ferrule_status {
    guard(|| TIMERS.remove(timer.id).map(drop))
}
