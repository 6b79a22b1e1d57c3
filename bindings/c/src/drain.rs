//! Closing in good order, readiness, and the report of what had to be cut.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use ferrule::{CloseReason, DrainReport, EnginePhase, Promise, Result};

use crate::boundary::{c_string, ferrule_millis, guard, offer, produce, required};
use crate::channel::ferrule_channel;
use crate::engine::ferrule_engine;
use crate::listener::ferrule_listener;
use crate::promise::{AnyPromise, Callback, Kept, ferrule_outcome, ferrule_promise};
use crate::status::ferrule_status;

/// A stage of an engine's life: one of FERRULE_PHASE_*.
pub type ferrule_phase = i32;
/// It serves, and is ready.
pub const FERRULE_PHASE_SERVING: ferrule_phase = 0;
/// It serves, and is not ready.
pub const FERRULE_PHASE_UNREADY: ferrule_phase = 1;
/// Its listeners have closed, and its channels are finishing their work.
pub const FERRULE_PHASE_DRAINING: ferrule_phase = 2;
/// Its loops and workers have ended.
pub const FERRULE_PHASE_STOPPED: ferrule_phase = 3;

/// What a drain had to cut. It is the `value` of the outcome of a drain's promise.
pub struct ferrule_drain_report(DrainReport);

/// Something that a drain or a stop did not wait for any longer.
#[repr(C)]
pub struct ferrule_cut {
    /// The label of a hold or of other work, or "unsent bytes".
    pub what: *const c_char,
    /// How many of those there were.
    pub count: u64,
    /// The channel that it belonged to, or the id 0.
    pub channel: ferrule_channel,
    /// That channel's peer as text, or NULL.
    pub peer: *const c_char,
}

/// Receives one cut, which is borrowed until it returns.
pub type ferrule_cut_fn = Option<extern "C" fn(cut: &ferrule_cut, user: *mut c_void)>;

impl ferrule_drain_report {
    fn outcome(&self) -> ferrule_outcome {
        ferrule_outcome { value: ptr::from_ref(self).cast_mut().cast(), ..CloseReason::Drained.outcome() }
    }

    fn visit(&self, visit: ferrule_cut_fn, user: *mut c_void) -> Result<()> {
        let visit = required("visit", visit)?;
        for cut in &self.0.cuts {
            let (what, peer) =
                (c_string(&cut.what), cut.channel.as_ref().map(|it| c_string(&it.1.to_string())));
            let channel = ferrule_channel { id: cut.channel.as_ref().map_or(0, |it| it.0) };
            let peer = peer.as_ref().map_or(ptr::null(), |it| it.as_ptr());
            visit(&ferrule_cut { what: what.as_ptr(), count: cut.count, channel, peer }, user);
        }
        Ok(())
    }
}

/// Keeps the report for as long as the promise has a handle.
struct DrainPromise(Promise<DrainReport>, OnceLock<ferrule_drain_report>);

impl DrainPromise {
    fn offer(promise: Promise<DrainReport>, out: Option<&mut ferrule_promise>) {
        offer(out, || ferrule_promise::new(Self(promise, OnceLock::new())));
    }

    fn keep(&self, report: DrainReport) -> ferrule_outcome {
        self.1.get_or_init(|| ferrule_drain_report(report)).outcome()
    }
}

impl AnyPromise for DrainPromise {
    fn outcome(&self) -> Option<Result<ferrule_outcome>> {
        self.0.result().map(|result| result.map(|report| self.keep(report)))
    }

    fn wait_for_outcome(&self, timeout: Duration) -> Result<ferrule_outcome> {
        self.0.wait(timeout).map(|report| self.keep(report))
    }

    fn on_outcome(&self, callback: Callback) -> Result<()> {
        self.0.on_done(move |result| {
            let result = result.map(ferrule_drain_report);
            callback(result.as_ref().map(ferrule_drain_report::outcome));
        })
    }

    fn give_up(&self) -> bool {
        false
    }
}

/// Closes the channel in good order within `timeout`: takes no new messages, calls on_draining, waits for
/// labelled holds, and closes with FERRULE_CLOSE_DRAINED. `promise`, unless NULL, gets a new promise that is
/// kept once it has closed, with a ferrule_drain_report. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_drain(
    channel: ferrule_channel,
    timeout: ferrule_millis,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| channel.get()?.drain(Duration::from_millis(timeout)).map(|it| DrainPromise::offer(it, promise)))
}

/// Whether the channel, its listener or its engine has begun to drain it; false once it has closed. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_is_draining(channel: ferrule_channel) -> bool {
    channel.get().is_ok_and(|it| it.is_draining())
}

/// Stops accepting, and drains every channel that the listener has accepted. `promise`, unless NULL, gets a new
/// promise that is kept once they have all closed, with a ferrule_drain_report. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_listener_drain(
    listener: ferrule_listener,
    timeout: ferrule_millis,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| listener.get()?.drain(Duration::from_millis(timeout)).map(|it| DrainPromise::offer(it, promise)))
}

/// Calls `visit` with each cut of the report, before it returns. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_drain_report_cuts(
    report: Option<&ferrule_drain_report>,
    visit: ferrule_cut_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| required("report", report)?.visit(visit, user))
}

/// Calls `visit` with each thing that stopping has had to cut so far, before it returns. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_stop_report(
    engine: ferrule_engine,
    visit: ferrule_cut_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| ferrule_drain_report(engine.get()?.engine.stop_report()?).visit(visit, user))
}

/// What a health check should answer: false once the engine has been told to stop, while it is marked so, and
/// for a stale handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_is_ready(engine: ferrule_engine) -> bool {
    engine.get().is_ok_and(|it| it.engine.is_ready())
}

/// Marks the engine as ready or not. It serves either way. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_set_ready(engine: ferrule_engine, ready: bool) -> ferrule_status {
    guard(|| engine.get().map(|it| it.engine.set_ready(ready)))
}

/// How far the engine has come. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_phase(
    engine: ferrule_engine,
    phase: Option<&mut ferrule_phase>,
) -> ferrule_status {
    produce("phase", phase, || {
        Ok(match engine.get()?.engine.phase() {
            EnginePhase::Serving => FERRULE_PHASE_SERVING,
            EnginePhase::Unready => FERRULE_PHASE_UNREADY,
            EnginePhase::Draining => FERRULE_PHASE_DRAINING,
            EnginePhase::Stopped => FERRULE_PHASE_STOPPED,
        })
    })
}
