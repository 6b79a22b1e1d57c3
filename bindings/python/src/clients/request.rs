//! A request's promise, and how a task waits for it.

use std::ptr;
use std::sync::Arc;

use ferrule::{EventLoop, handlers};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCFunction;

use crate::asyncio::{Host, Waiter};
use crate::errors::OrRaise;
use crate::held::Held;
use crate::interpreter::in_python;
use crate::message::Outgoing;
use crate::promise::Promise;
use crate::running::Thread;
use crate::values;
use crate::waiting::running_callbacks;

#[pyclass(frozen, immutable_type, extends = Promise, module = "ferrule.clients")]
pub struct Request {
    request: handlers::Request,
    host: Option<Arc<Host>>,
}

impl Request {
    /// `submit` makes the request on a channel of `event_loop`.
    pub fn make<'py>(
        message: &Bound<'py, PyAny>,
        timeout: f64,
        event_loop: Option<&EventLoop>,
        submit: impl FnOnce(Outgoing<'_>, std::time::Duration) -> ferrule::Result<handlers::Request>,
    ) -> PyResult<Bound<'py, Self>> {
        let py = message.py();
        let request =
            submit(Outgoing::new(message)?, values::seconds(py, "timeout", timeout)?).or_raise(py)?;
        let promise = PyClassInitializer::from(Promise::new(request.promise().clone()));
        Bound::new(py, promise.add_subclass(Self { request, host: event_loop.and_then(EventLoop::hooks) }))
    }
}

fn this_thread() -> usize {
    ptr::from_ref(Thread::current()).addr()
}

fn resume(waiter: &Bound<'_, Waiter>, host: Option<&Host>) -> PyResult<()> {
    match (waiter.get().finish(), host) {
        (false, _) => Ok(()),
        (true, Some(host)) => host.resume(waiter.clone()),
        (true, None) => Waiter::resume_soon(waiter),
    }
}

fn resume_from_afar(py: Python<'_>, waiter: Held<Waiter>) -> PyResult<()> {
    let event_loop = waiter.bind(py).getattr(intern!(py, "_loop"))?;
    let wake = PyCFunction::new_closure(py, None, None, move |arguments, _| {
        resume(waiter.bind(arguments.py()), None)
    })?;
    match event_loop.call_method1(intern!(py, "call_soon_threadsafe"), (wake,)) {
        Err(_) if event_loop.call_method0("is_closed")?.is_truthy()? => Ok(()),
        queued => queued.map(drop),
    }
}

#[pymethods]
impl Request {
    fn cancel(&self, py: Python<'_>) -> PyResult<bool> {
        running_callbacks(py, || self.request.cancel())
    }

    /// What the running task has to await, unless the request has ended.
    fn _waiter<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, Waiter>>> {
        static RUNNING_LOOP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if self.request.promise().result().is_some() {
            return Ok(None);
        }
        let host = self.host.clone().filter(|host| host.runs_on_this_thread());
        // Asking asyncio costs a system call before Python 3.12.
        let event_loop = match &host {
            Some(host) => host.hosting.bind(py).getattr(intern!(py, "loop"))?,
            None => RUNNING_LOOP.import(py, "asyncio", "get_running_loop")?.call0()?,
        };
        let waiter = Bound::new(py, Waiter::new(event_loop.unbind()))?;
        waiter.get().set_blocking(true);
        let (held, home) = (Held::from(waiter.clone()), this_thread());
        let wake = move |_| {
            let woken = in_python(|py| match this_thread() == home {
                true => resume({ held }.bind(py), host.as_deref()),
                false => resume_from_afar(py, held),
            });
            if let Err(error) = woken {
                let level = ferrule::log::Level::Debug;
                ferrule::log::write(
                    level,
                    Some(&error),
                    format_args!("cannot wake a request's task: {error}"),
                );
            }
        };
        self.request.promise().on_done(wake).or_raise(py).map(|()| Some(waiter))
    }

    fn __await__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        static REPLY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        REPLY.import(slf.py(), "ferrule.aio._requests", "reply")?.call1((slf,))
    }
}
