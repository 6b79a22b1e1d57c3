//! Blocking calls that let go of the interpreter and notice signals.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::interpreter::detached;

/// How long a wait goes without looking for signals.
const SLICE: Duration = Duration::from_millis(50);

thread_local! {
    /// `Some` while Python code on this thread is running a loop.
    static INTERRUPT: RefCell<Option<Option<PyErr>>> = const { RefCell::new(None) };
}

/// Repeats `attempt` with short timeouts until it has a result. `None` means that `timeout` has passed.
pub fn wait<T: Send>(
    py: Python<'_>,
    timeout: Option<Duration>,
    attempt: impl Fn(Duration) -> ferrule::Result<Option<T>> + Sync,
) -> PyResult<Option<T>> {
    let started = Instant::now();
    let left = || timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(started.elapsed()));
    loop {
        let slice = left().min(SLICE);
        if let Some(result) = running_callbacks(|| detached(py, || attempt(slice)))?.or_raise(py)? {
            return Ok(Some(result));
        }
        py.check_signals()?;
        if left().is_zero() {
            return Ok(None);
        }
    }
}

/// Runs a loop on this thread. `KeyboardInterrupt` and `SystemExit` land in whichever callback is
/// running, but are meant for the caller, who gets them here.
pub fn running_callbacks<T>(run: impl FnOnce() -> T) -> PyResult<T> {
    let outer = INTERRUPT.replace(Some(None));
    let result = run();
    INTERRUPT.replace(outer).flatten().map_or(Ok(result), Err)
}

/// Keeps an exception for [`running_callbacks`], if that is further up the stack.
pub fn keep_interrupt(interrupt: PyErr) {
    // Whichever is not kept is dropped outside the borrow, as that can run Python code.
    let _unused = INTERRUPT.with_borrow_mut(|slot| match slot {
        Some(kept @ None) => kept.replace(interrupt),
        _ => Some(interrupt),
    });
}
