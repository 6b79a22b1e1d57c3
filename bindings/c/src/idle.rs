//! Quiet channels: how long they have been, idle events, and the heartbeat.

use ferrule::Message;
use ferrule::handlers::{Heartbeat, HeartbeatOptions, Idle, IdleEvent, IdleKind, IdleOptions};

use crate::boundary::{ferrule_millis, guard, millis, offer, produce, required};
use crate::ctx::ferrule_ctx;
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::payload::ferrule_payload;
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

/// How long a channel has been quiet. A peer that is slowly taking queued bytes counts as active in both
/// directions.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_idle_times {
    /// Since bytes last arrived. It stays zero while this side has paused reading.
    pub read: ferrule_millis,
    /// Since bytes last left.
    pub write: ferrule_millis,
}

/// How long the channel has been quiet. This asks the kernel, so it belongs in a timer. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_idle_times(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    times: Option<&mut ferrule_idle_times>,
) -> ferrule_status {
    produce("times", times, || {
        let quiet = required("ctx", ctx)?.cx.idle_times();
        Ok(ferrule_idle_times { read: millis(quiet.read), write: millis(quiet.write) })
    })
}

/// The options of the idle handler. At least one of the times must be set; each is FERRULE_AUTO, which is
/// off, by default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_idle_options {
    pub size: usize,
    /// How long nothing may arrive.
    pub read: ferrule_millis,
    /// How long nothing may leave.
    pub write: ferrule_millis,
    /// How long nothing may arrive or leave.
    pub both: ferrule_millis,
    /// Whether to close the channel with FERRULE_CLOSE_IDLE, and not fire an event. Default off.
    pub close: bool,
}
mirror!(ferrule_idle_options = IdleOptions { read, write, both, close });

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_idle_defaults(
    options: *mut ferrule_idle_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "idle", which fires a user event whenever the channel has been quiet for another of the given times;
/// see ferrule_message_idle_event(). NULL means last for `place`. Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_idle(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_idle_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Idle::new(unsafe { read_options(options) }?)?))
}

/// One of FERRULE_IDLE_*.
pub type ferrule_idle_kind = i32;

/// Nothing has arrived.
pub const FERRULE_IDLE_READ: ferrule_idle_kind = 1;
/// Nothing has left.
pub const FERRULE_IDLE_WRITE: ferrule_idle_kind = 2;
/// Nothing has arrived or left.
pub const FERRULE_IDLE_BOTH: ferrule_idle_kind = 3;

/// What the idle handler fires.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_idle_event {
    pub kind: ferrule_idle_kind,
    /// How many such events there have been in this silence, starting with 1.
    pub count: u32,
}

/// Whether a user event is the idle handler's; if so it fills `idle`, unless that is NULL. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_idle_event(
    event: Option<&Message<'_>>,
    idle: Option<&mut ferrule_idle_event>,
) -> bool {
    let Some(&IdleEvent { kind, count }) = event.and_then(|it| it.object()?.get()) else { return false };
    let kind = match kind {
        IdleKind::Read => FERRULE_IDLE_READ,
        IdleKind::Write => FERRULE_IDLE_WRITE,
        IdleKind::Both => FERRULE_IDLE_BOTH,
    };
    offer(idle, || ferrule_idle_event { kind, count });
    true
}

/// The options of the heartbeat.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_heartbeat_options {
    pub size: usize,
    /// A ping goes out when nothing has arrived for this long, or nothing has left. Default 30 s.
    pub interval: ferrule_millis,
    /// How long a ping may go unanswered before it is a miss, and the next goes out. Default 10 s.
    pub timeout: ferrule_millis,
    /// The misses in a row after which the channel is aborted with FERRULE_CLOSE_IDLE. Default 3.
    pub misses: u64,
}
mirror!(ferrule_heartbeat_options = HeartbeatOptions { interval, timeout, misses });

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_heartbeat_defaults(
    options: *mut ferrule_heartbeat_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "heartbeat", which sends `ping` while the channel is quiet and answers the peer's with `pong`. They are
/// whole messages, may be the same, and are not passed on; it belongs after the codec that finds the frames.
/// NULL means last for `place`, and the defaults for `options`. Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_heartbeat(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    ping: ferrule_payload<'_>,
    pong: ferrule_payload<'_>,
    options: *const ferrule_heartbeat_options,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes a struct that starts with its size.
        let options = unsafe { read_options(options) }?;
        pipeline.insert(place, Heartbeat::new(ping.get()?, pong.get()?, options)?)
    })
}
