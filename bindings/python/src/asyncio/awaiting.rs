//! Reaches the coroutines behind native methods. They are imported on first use, and asyncio with them.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

const MODULE: &str = "ferrule.aio._awaiting";

pub fn await_promise<'py>(promise: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static OUTCOME: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = promise.py();
    OUTCOME.import(py, MODULE, "outcome")?.call1((promise,))?.call_method0(intern!(py, "__await__"))
}

/// `writer` is a channel or a context.
pub fn send<'py>(writer: &Bound<'py, PyAny>, message: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static SEND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    SEND.import(writer.py(), MODULE, "send")?.call1((writer, message))
}
