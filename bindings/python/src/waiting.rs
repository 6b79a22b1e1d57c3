//! Blocking calls that let go of the interpreter and notice signals.

use std::cell::RefCell;
use std::fmt::{Arguments, Display};
use std::time::{Duration, Instant};

use ferrule::{Error, ErrorKind};
use pyo3::exceptions::PyRecursionError;
use pyo3::prelude::*;

use crate::errors::{OrRaise, to_python};
use crate::greenlets::{self, Greenlet};
use crate::interpreter::detached;
use crate::message::Outgoing;
use crate::values;

/// How long a wait goes without looking for signals.
const SLICE: Duration = Duration::from_millis(50);

/// Promises that complete each other nest with no Python frame between them, and from 3.12 on Python's own
/// limit for that is more than the stack holds.
const DEEPEST_NESTING: usize = 1000;

thread_local! {
    /// An entry for each call on this thread that is running callbacks, oldest first.
    static INTERRUPTS: RefCell<Vec<(Option<Greenlet>, Option<PyErr>)>> = const { RefCell::new(Vec::new()) };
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
        if let Some(result) = running_callbacks(py, || detached(py, || attempt(slice)))?.or_raise(py)? {
            return Ok(Some(result));
        }
        py.check_signals()?;
        if left().is_zero() {
            return Ok(None);
        }
    }
}

/// Like [`wait`], for a call that does nothing if it times out. `lack` says what was missing then.
pub fn until_ready<T: Send>(
    py: Python<'_>,
    timeout: Option<f64>,
    lack: Arguments<'_>,
    attempt: impl Fn(Duration) -> ferrule::Result<T> + Sync,
) -> PyResult<T> {
    let timeout = values::timeout(py, timeout)?;
    let attempt = |slice| match attempt(slice) {
        Err(error) if error.kind() == ErrorKind::TimedOut => Ok(None),
        result => result.map(Some),
    };
    // With nothing to wait for, the caller keeps the GIL: handing it over costs far more than a write.
    if let Some(at_once) = attempt(Duration::ZERO).or_raise(py)? {
        return Ok(at_once);
    }
    wait(py, timeout, attempt)?.ok_or_else(|| {
        let text = format!("{lack} within {:?}", timeout.unwrap_or_default());
        to_python(py, &Error::new(ErrorKind::TimedOut, text))
    })
}

/// Waits for room in `target` through its `send`.
pub fn send_waiting(
    target: &dyn Display,
    message: &Bound<'_, PyAny>,
    timeout: Option<f64>,
    send: impl Fn(&Outgoing<'_>, Duration) -> ferrule::Result<()> + Sync,
) -> PyResult<()> {
    let (py, message) = (message.py(), Outgoing::new(message)?);
    until_ready(py, timeout, format_args!("{target} had no room"), |slice| send(&message, slice))
}

/// Runs a loop, or a promise's callbacks, on this thread. `KeyboardInterrupt` and `SystemExit` land in
/// whichever callback is running, but are meant for the caller, who gets them here.
pub fn running_callbacks<T>(py: Python<'_>, run: impl FnOnce() -> T) -> PyResult<T> {
    let greenlet = greenlets::current(py);
    if INTERRUPTS.with_borrow(|calls| calls.iter().filter(|it| it.0 == greenlet).count()) >= DEEPEST_NESTING {
        return Err(PyRecursionError::new_err(format!("callbacks are nested {DEEPEST_NESTING} deep")));
    }
    INTERRUPTS.with_borrow_mut(|calls| calls.push((greenlet, None)));
    let result = run();
    let interrupt =
        INTERRUPTS.with_borrow_mut(|calls| calls.remove(calls.iter().rposition(|it| it.0 == greenlet)?).1);
    interrupt.map_or(Ok(result), Err)
}

/// Keeps an exception for [`running_callbacks`], if that is further up the stack.
pub fn keep_interrupt(py: Python<'_>, interrupt: PyErr) {
    let greenlet = greenlets::current(py);
    // Whichever is not kept is dropped outside the borrow, as that can run Python code.
    let _unused = INTERRUPTS.with_borrow_mut(|calls| match calls.iter_mut().rfind(|it| it.0 == greenlet) {
        Some((_, kept @ None)) => kept.replace(interrupt),
        _ => Some(interrupt),
    });
}
