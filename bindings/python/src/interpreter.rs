//! Attaches threads to the interpreter: a loop or a worker once for each turn, any other once for each call.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use ferrule::{Error, ErrorKind, is_loop_thread, is_worker_thread};
use pyo3::ffi::PyGILState_STATE::{PyGILState_LOCKED, PyGILState_UNLOCKED};
use pyo3::ffi::{self, PyGILState_Ensure, PyGILState_GetThisThreadState, PyGILState_Release};
use pyo3::prelude::*;

use crate::errors::from_python;
use crate::running::{Thread, Turn};
use crate::thread_exit::guard_thread;

/// Set once the interpreter is about to finalize. Attaching from then on could hang or crash.
static IS_EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// This engine thread keeps its thread state between turns, and with it its `threading.local` values.
    static KEEPS_STATE: Cell<bool> = const { Cell::new(false) };
    /// This is the thread that finalizes the interpreter, and so may go on using it.
    static FINALIZES: Cell<bool> = const { Cell::new(false) };
}

/// Runs `code` attached. A loop stays attached until its turn ends.
pub fn attached<T>(code: impl FnOnce(Python<'_>) -> ferrule::Result<T>) -> ferrule::Result<T> {
    guard_thread();
    let _for_this_call = if Thread::current().turn.get() == Turn::Detached { attach()? } else { None };
    let run = |py: Python<'_>| {
        // A destructor can get here while an exception propagates, and no Python code may run with one set.
        let propagating = PyErr::take(py);
        let result = code(py);
        if let Some(exception) = propagating {
            exception.restore(py);
        }
        result
    };
    // SAFETY: the thread is attached by now; this only lets pyo3 know.
    unsafe { Python::attach_unchecked(run) }
}

/// Runs `code` attached, with its exception as an error.
pub fn in_python<T>(code: impl FnOnce(Python<'_>) -> PyResult<T>) -> ferrule::Result<T> {
    attached(|py| code(py).map_err(|error| from_python(py, error)))
}

/// Runs `code` detached. It may use Python only through [`attached`], and so hold objects only as `Held`.
///
/// Use it in place of `Python::detach`, since the engine may call back meanwhile. That one also resets
/// pyo3's count of attachments, which goes negative if a callback switches greenlets.
pub fn detached<T: Send>(_: Python<'_>, code: impl FnOnce() -> T + Send) -> T {
    struct Resume(Turn, *mut ffi::PyThreadState);
    impl Drop for Resume {
        fn drop(&mut self) {
            end_turn();
            // SAFETY: the thread is detached, and this is the state that it left.
            unsafe { ffi::PyEval_RestoreThread(self.1) };
            Thread::current().turn.set(self.0);
        }
    }
    guard_thread();
    // SAFETY: the token proves that the thread is attached, and `code` cannot have captured it.
    let _resume = Resume(Thread::current().turn.replace(Turn::Detached), unsafe { ffi::PyEval_SaveThread() });
    code()
}

/// Unlike `PyGILState_Ensure`, this is safe in a destructor that runs while the thread's state is cleared.
pub fn is_attached() -> bool {
    // SAFETY: both may be called on any thread, attached or not.
    unsafe {
        let running = ffi::compat::PyThreadState_GetUnchecked();
        !running.is_null() && running == PyGILState_GetThisThreadState()
    }
}

/// Detaches a thread that was attached for one call.
struct Attachment;

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: this undoes the `Ensure` in `attach`, which found the thread detached.
        unsafe { PyGILState_Release(PyGILState_UNLOCKED) };
    }
}

fn attach() -> ferrule::Result<Option<Attachment>> {
    check_not_exiting()?;
    if is_attached() {
        return Ok(None);
    }
    // SAFETY: the interpreter is running, or this is the thread that finalizes it. Each `Ensure` is undone
    // once: by the attachment, in `end_turn`, or in `end_thread`.
    unsafe {
        let is_new_thread = PyGILState_GetThisThreadState().is_null();
        PyGILState_Ensure();
        if !is_loop_thread() && !is_worker_thread() {
            return Ok(Some(Attachment));
        }
        if is_new_thread {
            PyGILState_Ensure();
            KEEPS_STATE.set(true);
        }
    }
    Thread::current().turn.set(Turn::Attached);
    Ok(None)
}

/// Lets go of the interpreter between turns.
pub fn end_turn() {
    if Thread::current().turn.replace(Turn::Detached) != Turn::Detached {
        // SAFETY: the thread is attached until the next line.
        drop(Thread::current().spare_bytes.take(unsafe { Python::assume_attached() }));
        drop(Attachment);
    }
}

/// Frees the thread state of an engine's thread.
pub fn end_thread() {
    end_turn();
    if KEEPS_STATE.replace(false) && check_not_exiting().is_ok() {
        // SAFETY: the interpreter is running. This undoes the extra `Ensure`, so that pyo3 frees the
        // thread state when it detaches.
        unsafe { Python::attach_unchecked(|_| PyGILState_Release(PyGILState_LOCKED)) };
    }
}

/// From now on, only the calling thread may attach.
pub fn begin_exit() {
    FINALIZES.set(true);
    IS_EXITING.store(true, Ordering::SeqCst);
}

pub fn is_exiting() -> bool {
    IS_EXITING.load(Ordering::SeqCst)
}

pub fn exiting() -> Error {
    Error::new(ErrorKind::Closed, "the interpreter is exiting")
}

fn check_not_exiting() -> ferrule::Result<()> {
    if is_exiting() && !FINALIZES.get() { Err(exiting()) } else { Ok(()) }
}
