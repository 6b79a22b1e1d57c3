//! Loops, and the tasks that run on them.

use std::ffi::c_void;

use ferrule::handles::HandleTable;
use ferrule::{EventLoop, Result};

use crate::boundary::{guard, invalid, not_found, produce, required};
use crate::channel::ferrule_channel;
use crate::engine::ferrule_engine;
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

static LOOPS: HandleTable<(ferrule_loop, EventLoop)> = HandleTable::new("loop");

/// One of an engine's loops. The handle is the engine's: it needs no release, and ends with the engine.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_loop {
    pub id: u64,
}

impl ferrule_loop {
    pub(crate) fn get(self) -> Result<EventLoop> {
        LOOPS.with(self.id, |(_, event_loop)| event_loop.clone())
    }
}

/// Keeps a loop's handle valid.
pub(crate) struct LoopHandle(ferrule_loop);

impl LoopHandle {
    pub(crate) fn new(event_loop: &EventLoop) -> Self {
        Self(ferrule_loop { id: LOOPS.insert_with(|id| (ferrule_loop { id }, event_loop.clone())) })
    }
}

impl Drop for LoopHandle {
    fn drop(&mut self) {
        let _ = LOOPS.remove(self.0.id);
    }
}

/// A task or a loop's timer. It runs on the loop's thread.
pub type ferrule_task_fn = Option<extern "C" fn(user: *mut c_void)>;

/// The loop with this number, from 0 to below the engine's `loops` option. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_loop(
    engine: ferrule_engine,
    index: usize,
    event_loop: Option<&mut ferrule_loop>,
) -> ferrule_status {
    produce("event_loop", event_loop, || {
        let loops = &engine.get()?.loops;
        let beyond = || invalid(format_args!("index must be below {}, not {index}", loops.len()));
        loops.get(index).map(|it| it.0).ok_or_else(beyond)
    })
}

/// Each of the engine's loops in turn. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_next_loop(
    engine: ferrule_engine,
    event_loop: Option<&mut ferrule_loop>,
) -> ferrule_status {
    produce("event_loop", event_loop, || engine.get().map(|it| it.loops[it.engine.next_loop().index()].0))
}

/// The loop that a channel lives on; FERRULE_ERROR_NOT_FOUND for a test channel. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_loop(
    channel: ferrule_channel,
    event_loop: Option<&mut ferrule_loop>,
) -> ferrule_status {
    produce("event_loop", event_loop, || {
        let home = channel.get()?.event_loop();
        let mut found = LOOPS.collect(|(handle, it)| (Some(it) == home.as_ref()).then_some(*handle));
        found.pop().ok_or_else(|| not_found("this channel is on no engine's loop"))
    })
}

/// The loop's number within its engine. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_loop_index(event_loop: ferrule_loop, index: Option<&mut usize>) -> ferrule_status {
    produce("index", index, || Ok(event_loop.get()?.index()))
}

/// Runs `task` on the loop, after those queued before it, and then destroys `user`. A task that is
/// accepted always runs, even if the engine stops first. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_loop_execute(
    event_loop: ferrule_loop,
    task: ferrule_task_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
) -> ferrule_status {
    guard(|| {
        let (event_loop, task) = (event_loop.get()?, required("task", task)?);
        UserData::hand_over(user, destroy, |user| event_loop.execute(move || task(user.pointer())))
    })
}

/// Whether this thread is running a loop's turn, where calls that wait fail. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_is_loop_thread() -> bool {
    ferrule::is_loop_thread()
}
