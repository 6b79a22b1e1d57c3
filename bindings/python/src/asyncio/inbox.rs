//! The messages that a client has received and its user has not taken.

use std::sync::Arc;

use ferrule::MessageQueue;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::driver::Host;
use crate::context::Context;

/// What a decoded object counts as, since its size is unknown: 64 of them pause reading.
pub const OBJECT_SIZE: usize = 4096;

#[pyclass(frozen, immutable_type, module = "ferrule._native")]
pub struct Inbox {
    queue: MessageQueue<Py<PyAny>>,
    host: Option<Arc<Host>>,
}

#[pymethods]
impl Inbox {
    #[new]
    fn new(context: &Context) -> Self {
        Self { queue: MessageQueue::new(context.0.clone()), host: Host::of(context.0.channel()) }
    }

    #[pyo3(signature = (message, /))]
    fn push(&self, message: Bound<'_, PyAny>) -> PyResult<bool> {
        let has_size =
            message.is_exact_instance_of::<PyBytes>() || message.is_exact_instance_of::<PyString>();
        let size = if has_size { message.len()? } else { OBJECT_SIZE };
        let must_wake = self.queue.push(message.unbind(), size);
        if must_wake && let Some(host) = &self.host {
            host.note_woken_task();
        }
        Ok(must_wake)
    }

    #[pyo3(signature = (default, /))]
    fn pop(&self, default: Py<PyAny>) -> Py<PyAny> {
        self.queue.pop().unwrap_or(default)
    }
}
