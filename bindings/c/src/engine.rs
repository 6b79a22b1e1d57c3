//! Engines: starting, turning and stopping.

use std::ffi::c_int;
use std::sync::Arc;
use std::time::Duration;

use ferrule::handles::HandleTable;
use ferrule::{Engine, EngineOptions, Error, ErrorKind, Result, is_loop_thread};

use crate::boundary::{FERRULE_FOREVER, ferrule_millis, guard, millis, offer, produce};
use crate::event_loop::LoopHandle;
use crate::growing::fill_struct;
use crate::mirror::{fill_defaults, fill_options, mirror, read_options};
use crate::status::ferrule_status;

static ENGINES: HandleTable<Arc<Started>> = HandleTable::new("engine");

/// The engine drops first, so that callbacks can use the loops' handles while it stops.
pub(crate) struct Started {
    pub(crate) engine: Engine,
    pub(crate) loops: Vec<LoopHandle>,
}

/// A group of event loops.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_engine {
    pub id: u64,
}

impl ferrule_engine {
    pub(crate) fn get(self) -> Result<Arc<Started>> {
        ENGINES.get(self.id)
    }
}

impl From<Engine> for ferrule_engine {
    fn from(engine: Engine) -> Self {
        let loops = engine.loops().iter().map(LoopHandle::new).collect();
        Self { id: ENGINES.insert(Arc::new(Started { engine, loops })) }
    }
}

/// The options of an engine. Start from ferrule_engine_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_engine_options {
    pub size: usize,
    /// How many loops to run, each on a thread. Default FERRULE_AUTO: one for each usable CPU.
    pub loops: u64,
    /// Run one loop inside ferrule_engine_wait() or ferrule_engine_turn(), and start no thread.
    pub on_caller_thread: bool,
    /// The bytes that all channels together may hold; past it the largest are closed. Default 1 GiB.
    pub memory_budget: u64,
    /// How long stopping waits for work in flight, and for channels to send what they have. Default 10 s.
    pub stop_timeout: ferrule_millis,
    /// How many messages one channel gets in a turn.
    pub messages_per_turn: u64,
    /// How many bytes one channel reads in a turn.
    pub read_bytes_per_turn: u64,
    /// How many connections one listener accepts in a turn.
    pub accepts_per_turn: u64,
    /// How many tasks a loop runs in a turn, and how many timers.
    pub tasks_per_turn: u64,
    /// The lowest number for the engine's sockets, which leaves those below it to a host that uses select().
    pub descriptor_floor: u64,
    /// How long a stopping engine goes on serving while it is not ready; half of the stop's time at most.
    pub unready_period: ferrule_millis,
    /// How long a loop may stay in one turn before the watchdog reports it; 0 turns the watchdog off.
    /// Default FERRULE_AUTO: 1 s, but 0 with on_caller_thread, since the watchdog is a thread.
    pub watchdog_threshold: ferrule_millis,
}
mirror!(
    ferrule_engine_options = EngineOptions {
        loops,
        on_caller_thread,
        memory_budget,
        stop_timeout,
        unready_period,
        watchdog_threshold,
        messages_per_turn,
        read_bytes_per_turn,
        accepts_per_turn,
        tasks_per_turn,
        descriptor_floor,
    }
);

/// An engine's figures at one moment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_stats {
    pub size: usize,
    /// Channels that are open now.
    pub open_channels: u64,
    /// Channels that have closed after being open.
    pub closed_channels: u64,
    /// Timers that are still to run.
    pub timers: u64,
    /// The memory that channels hold, as memory_budget counts it.
    pub buffered_bytes: u64,
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_defaults(
    options: *mut ferrule_engine_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Starts a new engine, to be ended with ferrule_engine_free(). NULL options mean the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_start(
    options: *const ferrule_engine_options,
    engine: Option<&mut ferrule_engine>,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    produce("engine", engine, || Engine::start(unsafe { read_options(options) }?).map(Into::into))
}

/// Fills `options` with those in force, with the number of loops filled in. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_get_options(
    engine: ferrule_engine,
    options: *mut ferrule_engine_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_options(options, size, || Ok(engine.get()?.engine.options().clone())) }
}

/// Fills `stats`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_stats(
    engine: ferrule_engine,
    stats: *mut ferrule_stats,
    size: usize,
) -> ferrule_status {
    let read = || {
        let ferrule::Stats { open_channels, closed_channels, timers, buffered_bytes, .. } =
            engine.get()?.engine.stats();
        Ok(ferrule_stats { size, open_channels, closed_channels, timers, buffered_bytes })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("stats", stats, size, read) }
}

/// Waits until the engine has stopped, or gives FERRULE_ERROR_TIMED_OUT. With on_caller_thread, the loop
/// runs meanwhile. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_wait(engine: ferrule_engine, timeout: ferrule_millis) -> ferrule_status {
    guard(|| {
        let has_stopped = engine.get()?.engine.wait(Duration::from_millis(timeout))?;
        let running = || Error::new(ErrorKind::TimedOut, format!("the engine still runs after {timeout} ms"));
        has_stopped.then_some(()).ok_or_else(running)
    })
}

/// Starts to stop, and returns at once. Listeners close and channels drain; what is left after
/// `timeout` is logged, reported and cut. Any thread, but not a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_request_stop(
    engine: ferrule_engine,
    timeout: ferrule_millis,
) -> ferrule_status {
    guard(|| engine.get()?.engine.request_stop(Duration::from_millis(timeout)))
}

/// Stops within stop_timeout, and waits for that. The handle stays valid. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_stop(engine: ferrule_engine) -> ferrule_status {
    guard(|| engine.get()?.engine.stop().map(drop))
}

/// Whether the engine has been told to stop; true for a stale handle too. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_is_stopping(engine: ferrule_engine) -> bool {
    engine.get().map_or(true, |it| it.engine.is_stopping())
}

/// Stops the engine, and ends its handle and those of its loops. Any thread; on a loop's thread or one of
/// its workers it does not wait for the stop.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_free(engine: ferrule_engine) -> ferrule_status {
    guard(|| match Arc::try_unwrap(ENGINES.remove(engine.id)?) {
        Ok(_stops_when_dropped) => Ok(()),
        // Another call, such as a wait, is using the engine, and may not end before it stops.
        Err(used) if is_loop_thread() || used.engine.employs_this_thread() => {
            used.engine.request_stop(used.engine.options().stop_timeout)
        }
        Err(used) => used.engine.stop().map(drop),
    })
}

/// With on_caller_thread: runs one turn, waiting at most `timeout` for work. `running`, unless NULL,
/// becomes false once the engine has stopped. One thread at a time, and not from a callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_turn(
    engine: ferrule_engine,
    timeout: ferrule_millis,
    running: Option<&mut bool>,
) -> ferrule_status {
    guard(|| engine.get()?.engine.turn(Duration::from_millis(timeout)).map(|it| offer(running, || it)))
}

/// With on_caller_thread: a descriptor that is readable when a turn has work. It stays the engine's.
/// Any thread, between turns.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_descriptor(
    engine: ferrule_engine,
    descriptor: Option<&mut c_int>,
) -> ferrule_status {
    produce("descriptor", descriptor, || engine.get()?.engine.descriptor())
}

/// With on_caller_thread: how long the host may sleep before the next turn, or FERRULE_FOREVER.
/// Any thread, between turns.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_next_timeout(
    engine: ferrule_engine,
    timeout: Option<&mut ferrule_millis>,
) -> ferrule_status {
    produce("timeout", timeout, || Ok(engine.get()?.engine.next_timeout()?.map_or(FERRULE_FOREVER, millis)))
}
