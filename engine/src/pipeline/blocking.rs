//! Keeps blocking waits off the threads that would have to end them.

use std::cell::Cell;

use crate::sys::fork::Process;
use crate::{Error, ErrorKind, Result};

thread_local! {
    // Names the process, so that a child forked from a callback is free to wait.
    static RUNNING_A_LOOP: Cell<Option<Process>> = const { Cell::new(None) };
}

/// Whether this thread is inside a loop's turn, and so must not block.
pub fn is_loop_thread() -> bool {
    RUNNING_A_LOOP.get().is_some_and(Process::is_current)
}

pub(crate) fn ensure_may_block(call: &str) -> Result<()> {
    if is_loop_thread() { Err(would_deadlock(call)) } else { Ok(()) }
}

pub(crate) fn would_deadlock(call: &str) -> Error {
    Error::new(ErrorKind::WouldDeadlock, format!("{call} would block a loop's own thread; use a callback"))
}

/// Marks this thread as a loop's for as long as it lives.
pub(crate) struct InLoop(Option<Process>);

impl InLoop {
    pub(crate) fn enter() -> Self {
        Self(RUNNING_A_LOOP.replace(Some(Process::current())))
    }
}

impl Drop for InLoop {
    fn drop(&mut self) {
        RUNNING_A_LOOP.set(self.0);
    }
}
