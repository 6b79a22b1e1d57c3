//! What a client's task waits on. It is a future in the duck-typed sense of `asyncio.isfuture`, whose
//! task can be resumed straight after the engine's turn. An `asyncio.Future` would go through `call_soon`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::exceptions::asyncio::CancelledError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

#[pyclass(frozen, immutable_type, module = "ferrule._native")]
pub struct Waiter {
    #[pyo3(get, name = "_loop")]
    event_loop: Py<PyAny>,
    is_blocking: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_done: bool,
    /// Set by a cancellation, with its message if it has one.
    cancellation: Option<Option<Py<PyAny>>>,
    /// The task's callback, and the context to call it in.
    wakeup: Option<(Py<PyAny>, Py<PyAny>)>,
}

impl Waiter {
    pub fn new(event_loop: Py<PyAny>) -> Self {
        Self { event_loop, is_blocking: false.into(), state: Mutex::default() }
    }

    /// No Python code runs under this lock.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false if it was done before. Otherwise its task must now be resumed.
    pub fn finish(&self) -> bool {
        !std::mem::replace(&mut self.state().is_done, true)
    }

    /// Runs the task's next step. Only for a callback of the asyncio loop, where no other task is running.
    pub fn resume_now(slf: &Bound<'_, Self>) -> PyResult<()> {
        let Some((callback, context)) = slf.get().state().wakeup.take() else { return Ok(()) };
        context.call_method1(slf.py(), intern!(slf.py(), "run"), (callback, slf)).map(drop)
    }

    pub fn resume_soon(slf: &Bound<'_, Self>) -> PyResult<()> {
        let Some((callback, context)) = slf.get().state().wakeup.take() else { return Ok(()) };
        let event_loop = slf.get().event_loop.bind(slf.py());
        // At interpreter exit, the engine may outlive a loop that was closed with tasks waiting.
        if !event_loop.call_method0("is_closed")?.is_truthy()? {
            let keywords = [("context", context)].into_py_dict(slf.py())?;
            event_loop.call_method("call_soon", (callback, slf), Some(&keywords))?;
        }
        Ok(())
    }
}

#[pymethods]
impl Waiter {
    #[getter(_asyncio_future_blocking)]
    fn is_blocking(&self) -> bool {
        self.is_blocking.load(Ordering::Relaxed)
    }

    #[setter(_asyncio_future_blocking)]
    pub fn set_blocking(&self, is_blocking: bool) {
        self.is_blocking.store(is_blocking, Ordering::Relaxed);
    }

    #[pyo3(signature = (callback, /, *, context))]
    fn add_done_callback(slf: &Bound<'_, Self>, callback: Py<PyAny>, context: Py<PyAny>) -> PyResult<()> {
        let mut state = slf.get().state();
        if state.wakeup.is_some() {
            return Err(PyRuntimeError::new_err("only one task can wait on this"));
        }
        state.wakeup = Some((callback, context));
        let is_done = state.is_done;
        drop(state);
        if is_done { Self::resume_soon(slf) } else { Ok(()) }
    }

    pub fn done(&self) -> bool {
        self.state().is_done
    }

    fn cancelled(&self) -> bool {
        self.state().cancellation.is_some()
    }

    #[pyo3(signature = (msg = None))]
    fn cancel(slf: &Bound<'_, Self>, msg: Option<Py<PyAny>>) -> PyResult<bool> {
        if !slf.get().finish() {
            return Ok(false);
        }
        slf.get().state().cancellation = Some(msg);
        Self::resume_soon(slf).map(|()| true)
    }

    fn result(&self, py: Python<'_>) -> PyResult<()> {
        let cancellation =
            self.state().cancellation.as_ref().map(|it| it.as_ref().map(|it| it.clone_ref(py)));
        match cancellation {
            None => Ok(()),
            Some(None) => Err(CancelledError::new_err(())),
            Some(Some(message)) => Err(CancelledError::new_err((message,))),
        }
    }

    fn __await__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    /// A cancellation does not come this way: the task throws what `result` raises.
    fn __next__(slf: Bound<'_, Self>) -> Option<Bound<'_, Self>> {
        slf.get().set_blocking(true);
        (!slf.get().done()).then_some(slf)
    }

    fn __repr__(&self) -> &'static str {
        "<wait for a message>"
    }
}
