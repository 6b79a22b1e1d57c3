//! Keeps blocking waits off the threads that would have to end them.

use std::cell::Cell;
use std::ptr;

use super::Executor;
use crate::sys::fork::Process;
use crate::{Error, ErrorKind, Result};

thread_local! {
    // Names the process, so that a child forked from a callback is free to wait.
    static RUNNING_A_LOOP: Cell<Option<RunningLoop>> = const { Cell::new(None) };
    static TURNS_IN_PROGRESS: Cell<usize> = const { Cell::new(0) };
}

/// The process, and the address of the loop's executor.
type RunningLoop = (Process, usize);

/// Whether this thread is inside a turn of this very loop.
pub(crate) fn is_inside(executor: &dyn Executor) -> bool {
    RUNNING_A_LOOP.get().is_some_and(|(_, running)| running == ptr::from_ref(executor).addr())
}

/// Whether this thread is inside a loop's turn, and so must not block.
pub fn is_loop_thread() -> bool {
    RUNNING_A_LOOP.get().is_some_and(|(process, _)| process.is_current())
}

pub(crate) fn ensure_may_block(call: &str) -> Result<()> {
    if is_loop_thread() { Err(would_deadlock(call)) } else { Ok(()) }
}

pub(crate) fn would_deadlock(call: &str) -> Error {
    let advice = match call {
        "send" => "use write there",
        "wait" => "use the promise's on_done there, or await it",
        _ => "do that on another thread",
    };
    Error::new(ErrorKind::WouldDeadlock, format!("{call} would block a loop's own thread; {advice}"))
}

/// Marks this thread as a loop's for as long as it lives.
pub(crate) struct InLoop(Option<RunningLoop>);

impl InLoop {
    pub(crate) fn enter(executor: &dyn Executor) -> Self {
        TURNS_IN_PROGRESS.set(TURNS_IN_PROGRESS.get() + 1);
        Self(RUNNING_A_LOOP.replace(Some((Process::current(), ptr::from_ref(executor).addr()))))
    }
}

impl Drop for InLoop {
    fn drop(&mut self) {
        // Under coroutines that switch stacks, turns need not end in the reverse of their order.
        let others = TURNS_IN_PROGRESS.get() - 1;
        TURNS_IN_PROGRESS.set(others);
        RUNNING_A_LOOP.set(self.0.or(RUNNING_A_LOOP.get()).filter(|_| others > 0));
    }
}
