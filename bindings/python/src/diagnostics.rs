//! The trace handler, log lines from the package's Python code, and the stacks for the watchdog.

use ferrule::handlers;
use ferrule::log::Level;
use pyo3::exceptions::PyBaseException;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::call::call;
use crate::channel::Channel;
use crate::codecs::recipe_class;
use crate::engine::has_gil;
use crate::errors::from_exception;
use crate::values::from_package;

#[pymodule]
pub mod diagnostics {
    #[pymodule_export]
    use super::{Trace, log};
}

recipe_class!(Trace in "ferrule": handlers::Trace::new);

#[pyfunction]
#[pyo3(signature = (channel, level, text, raised = None, /))]
fn log(channel: &Channel, level: i32, text: &str, raised: Option<&Bound<'_, PyBaseException>>) {
    let level = match level {
        ..30 => Level::Debug,
        30..40 => Level::Warning,
        _ => Level::Error,
    };
    channel.0.log(level, raised.map(from_exception).as_ref(), format_args!("{text}"));
}

/// The frames that another thread is running, innermost first.
pub fn stack_of(py: Python<'_>, thread: usize) -> PyResult<Vec<String>> {
    // Only the GIL makes it safe to read the frames of a running thread.
    if !has_gil(py)? {
        return Ok(Vec::new());
    }
    let Ok(frame) = current_frames(py)?.get_item(thread) else { return Ok(Vec::new()) };
    call(&from_package(py, "_logging", "describe_stack")?, &[frame])?.extract()
}

/// Before 3.12 a collection can start inside this call, under a lock that ending threads need, and deadlock.
fn current_frames(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let list_frames = py.import("sys")?.getattr("_current_frames")?;
    // SAFETY: the thread is attached.
    let was_enabled = unsafe { ffi::PyGC_Disable() } == 1;
    let frames = call(&list_frames, &[]);
    if was_enabled {
        // SAFETY: as above.
        unsafe { ffi::PyGC_Enable() };
    }
    frames
}

pub fn collect_garbage(_: Python<'_>) {
    // SAFETY: the thread is attached. The call raises nothing, and leaves a disabled collector alone.
    unsafe { ffi::PyGC_Collect() };
}
