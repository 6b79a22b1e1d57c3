//! The messages that a client has received and its user has not taken.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferrule::MessageQueue;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::Waiter;
use super::host::Host;
use crate::context::Context;

/// What a decoded object counts as, since its size is unknown: 64 of them pause reading.
pub const OBJECT_SIZE: usize = 4096;

#[pyclass(frozen, immutable_type, module = "ferrule._native")]
pub struct Inbox {
    queue: MessageQueue<Py<PyAny>>,
    host: Option<Arc<Host>>,
    waiters: Mutex<Vec<Py<Waiter>>>,
}

impl Inbox {
    fn waiters(&self) -> MutexGuard<'_, Vec<Py<Waiter>>> {
        self.waiters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Inbox {
    #[new]
    fn new(context: &Context) -> Self {
        Self {
            queue: MessageQueue::new(context.0.clone()),
            host: Host::of(context.0.channel()),
            waiters: Mutex::default(),
        }
    }

    #[pyo3(signature = (message, /))]
    fn push(&self, message: Bound<'_, PyAny>) -> PyResult<bool> {
        let has_size =
            message.is_exact_instance_of::<PyBytes>() || message.is_exact_instance_of::<PyString>();
        let size = if has_size { message.len()? } else { OBJECT_SIZE };
        let py = message.py();
        let must_wake = self.queue.push(message.unbind(), size);
        if must_wake {
            self.wake_tasks(py)?;
        }
        Ok(must_wake)
    }

    fn wait<'py>(&self, event_loop: Bound<'py, PyAny>) -> PyResult<Bound<'py, Waiter>> {
        let waiter = Bound::new(event_loop.py(), Waiter::new(event_loop.unbind()))?;
        let mut waiters = self.waiters();
        let cancelled: Vec<_> = waiters.extract_if(.., |it| it.get().done()).collect();
        waiters.push(waiter.clone().unbind());
        drop((waiters, cancelled));
        Ok(waiter)
    }

    fn wake_tasks(&self, py: Python<'_>) -> PyResult<()> {
        let waiters = std::mem::take(&mut *self.waiters());
        waiters.into_iter().filter(|it| it.get().finish()).try_for_each(|waiter| match &self.host {
            Some(host) => host.resume(waiter.into_bound(py)),
            None => Waiter::resume_soon(waiter.bind(py)),
        })
    }

    #[pyo3(signature = (default, /))]
    fn pop(&self, default: Py<PyAny>) -> Py<PyAny> {
        self.queue.pop().unwrap_or(default)
    }
}
