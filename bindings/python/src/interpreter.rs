//! Attaches threads to the interpreter: a loop once for each turn, any other thread once for each call.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};

use ferrule::{Error, ErrorKind, Hooks, is_loop_thread};
use pyo3::ffi::PyGILState_STATE::{PyGILState_LOCKED, PyGILState_UNLOCKED};
use pyo3::ffi::{PyGILState_Ensure, PyGILState_GetThisThreadState, PyGILState_Release};
use pyo3::prelude::*;

use crate::running::Thread;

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
    if !holds_turn() {
        check_not_exiting()?;
        if is_loop_thread() {
            begin_turn();
        }
    }
    let run = |py: Python<'_>| {
        // A destructor can get here while an exception propagates, and no Python code may run with one set.
        let propagating = PyErr::take(py);
        let result = code(py);
        if let Some(exception) = propagating {
            exception.restore(py);
        }
        result
    };
    // SAFETY: the interpreter is running, or this is the thread that finalizes it.
    unsafe { Python::attach_unchecked(run) }
}

/// Runs `code` detached. Use it in place of `Python::detach`, since the engine may call back meanwhile.
pub fn detached<T: Send>(py: Python<'_>, code: impl FnOnce() -> T + Send) -> T {
    struct Resume(bool);
    impl Drop for Resume {
        fn drop(&mut self) {
            end_turn();
            set_holds_turn(self.0);
        }
    }
    py.detach(|| {
        let _resume = Resume(set_holds_turn(false));
        code()
    })
}

fn holds_turn() -> bool {
    Thread::current().holds_turn.get()
}

fn set_holds_turn(holds: bool) -> bool {
    Thread::current().holds_turn.replace(holds)
}

fn begin_turn() {
    // SAFETY: the caller has checked that the interpreter can be attached to. Each `Ensure` is undone
    // once: at once, in `end_turn`, or in `thread_ending`.
    unsafe {
        let is_new_thread = PyGILState_GetThisThreadState().is_null();
        if PyGILState_Ensure() == PyGILState_LOCKED {
            // Python itself runs this loop, as in a test channel, and no hook will end the turn.
            return PyGILState_Release(PyGILState_LOCKED);
        }
        if is_new_thread {
            PyGILState_Ensure();
            KEEPS_STATE.set(true);
        }
    }
    set_holds_turn(true);
}

fn end_turn() {
    if set_holds_turn(false) {
        // SAFETY: the thread is attached until the release below.
        drop(Thread::current().spare_bytes.take(unsafe { Python::assume_attached() }));
        // SAFETY: this undoes the `Ensure` in `begin_turn`, which found the thread detached.
        unsafe { PyGILState_Release(PyGILState_UNLOCKED) };
    }
}

/// Lets go of the interpreter between turns.
pub struct TurnHooks;

impl Hooks for TurnHooks {
    fn turn_ended(&self) {
        end_turn();
    }

    fn thread_ending(&self) {
        end_turn();
        if KEEPS_STATE.replace(false) {
            let _ = attached(|_| {
                // SAFETY: this undoes the extra `Ensure`, so that leaving `attached` frees the thread state.
                unsafe { PyGILState_Release(PyGILState_LOCKED) };
                Ok(())
            });
        }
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

/// A reference that the engine holds. Unlike a plain `Py`, it is given up at once on any thread.
pub struct Held<T = PyAny>(ManuallyDrop<Py<T>>);

impl<T> From<Bound<'_, T>> for Held<T> {
    fn from(object: Bound<'_, T>) -> Self {
        Self(ManuallyDrop::new(object.unbind()))
    }
}

impl<T> std::ops::Deref for Held<T> {
    type Target = Py<T>;

    #[inline(always)]
    fn deref(&self) -> &Py<T> {
        &self.0
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        // If the interpreter is exiting, the reference is left to it.
        let _ = attached(|_| {
            // SAFETY: nothing uses the field after this.
            unsafe { ManuallyDrop::drop(&mut self.0) };
            Ok(())
        });
    }
}
