//! Tells greenlets apart. They take turns on one thread's stack, so a pointer into it is good only on the
//! greenlet that made it, and their callbacks end in any order.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicIsize, AtomicPtr, Ordering};

use pyo3::ffi::PyVarObject;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::call;

/// The address of a greenlet other than its thread's main one.
pub type Greenlet = NonZero<usize>;

static MODULES: OnceLock<Py<PyDict>> = OnceLock::new();
static GET_CURRENT: OnceLock<Py<PyAny>> = OnceLock::new();

/// Points to the length of `sys.modules`. Watching that spares each message a search for greenlet.
static MODULE_COUNT: AtomicPtr<isize> = AtomicPtr::new(UNWATCHED.as_ptr());
static UNWATCHED: AtomicIsize = AtomicIsize::new(0);

/// That length when greenlet was last found missing.
static COUNT_WITHOUT_GREENLET: AtomicIsize = AtomicIsize::new(-1);

thread_local! {
    /// The address of this thread's main greenlet, once it has been seen.
    static MAIN: Cell<usize> = const { Cell::new(0) };
}

pub fn watch_imports(py: Python<'_>) -> PyResult<()> {
    let modules = py.import("sys")?.getattr("modules")?.cast_into::<PyDict>()?.unbind();
    let modules = MODULES.get_or_init(|| modules).as_ptr();
    // SAFETY: a dict has its length right after the object header, and this one is kept for ever.
    MODULE_COUNT.store(unsafe { &raw mut (*modules.cast::<PyVarObject>()).ob_size }, Ordering::Relaxed);
    Ok(())
}

#[inline(always)]
fn module_count() -> isize {
    // SAFETY: the pointer is always live. Writers hold the GIL as we do, or else store atomically.
    unsafe { AtomicIsize::from_ptr(MODULE_COUNT.load(Ordering::Relaxed)) }.load(Ordering::Relaxed)
}

/// The running greenlet, or `None` on the thread's own stack.
#[inline(always)]
pub fn current(py: Python<'_>) -> Option<Greenlet> {
    if module_count() == COUNT_WITHOUT_GREENLET.load(Ordering::Relaxed) { None } else { ask_greenlet(py) }
}

#[cold]
fn ask_greenlet(py: Python<'_>) -> Option<Greenlet> {
    let get_current = GET_CURRENT.get().or_else(|| find_get_current(py))?;
    let running = call(get_current.bind(py), &[]).ok()?;
    let address = running.as_ptr().addr();
    if address != MAIN.get() && is_main(&running) {
        MAIN.set(address);
    }
    Greenlet::new(address).filter(|_| address != MAIN.get())
}

fn is_main(greenlet: &Bound<'_, PyAny>) -> bool {
    greenlet.getattr(intern!(greenlet.py(), "parent")).is_ok_and(|parent| parent.is_none())
}

fn find_get_current(py: Python<'_>) -> Option<&'static Py<PyAny>> {
    let count = module_count();
    let Some(module) = MODULES.get()?.bind(py).get_item("greenlet._greenlet").ok()? else {
        COUNT_WITHOUT_GREENLET.store(count, Ordering::Relaxed);
        return None;
    };
    COUNT_WITHOUT_GREENLET.store(-1, Ordering::Relaxed);
    let found = module.getattr("getcurrent").ok()?.unbind();
    Some(GET_CURRENT.get_or_init(|| found))
}
