//! The messages that a client has received and its user has not taken.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferrule::{Handler, Interests, Message, MessageQueue};
use pyo3::prelude::*;

use super::Waiter;
use super::host::Host;
use crate::call::call;
use crate::channel::ensure_not_inherited;
use crate::context::Context;
use crate::held::Held;
use crate::interpreter::in_python;
use crate::message::incoming;

/// What a decoded object counts as, since its size is unknown: 64 of them pause reading.
const OBJECT_SIZE: usize = 4096;

pub fn queued_size(message: &Message<'_>) -> usize {
    if message.object().is_some() { OBJECT_SIZE.max(message.size()) } else { message.bytes().len() }
}

/// Attached, since that may drop Python objects.
pub fn outlive_channel<T>(queue: &MessageQueue<T>) {
    let _ = in_python(|_| {
        queue.outlive_channel();
        Ok(())
    });
}

#[pyclass(frozen, immutable_type, module = "ferrule._native")]
pub struct Inbox {
    channel: ferrule::Channel,
    queue: MessageQueue<Py<PyAny>>,
    host: Option<Arc<Host>>,
    waiters: Mutex<Vec<Py<Waiter>>>,
    wake_threads: Option<Py<PyAny>>,
}

impl Inbox {
    fn waiters(&self) -> MutexGuard<'_, Vec<Py<Waiter>>> {
        self.waiters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Inbox {
    #[new]
    #[pyo3(signature = (context, wake_threads = None))]
    fn new(context: &Context, wake_threads: Option<Py<PyAny>>) -> Self {
        let (queue, host) = (MessageQueue::new(context.0.clone()), Host::of(context.0.channel()));
        Self { channel: context.0.channel().clone(), queue, host, waiters: Mutex::default(), wake_threads }
    }

    fn wait<'py>(&self, event_loop: Bound<'py, PyAny>) -> PyResult<Bound<'py, Waiter>> {
        let waiter = Bound::new(event_loop.py(), Waiter::new(event_loop.unbind()))?;
        let mut waiters = self.waiters();
        let cancelled: Vec<_> = waiters.extract_if(.., |it| it.get().done()).collect();
        waiters.push(waiter.clone().unbind());
        drop((waiters, cancelled));
        Ok(waiter)
    }

    fn wake(&self, py: Python<'_>) -> PyResult<()> {
        if let Some(wake_threads) = &self.wake_threads {
            call(wake_threads.bind(py), &[])?;
        }
        let waiters = std::mem::take(&mut *self.waiters());
        waiters.into_iter().filter(|it| it.get().finish()).try_for_each(|waiter| match &self.host {
            Some(host) => host.resume(waiter.into_bound(py)),
            None => Waiter::resume_soon(waiter.bind(py)),
        })
    }

    #[pyo3(signature = (default, /))]
    fn pop(&self, py: Python<'_>, default: Py<PyAny>) -> PyResult<Py<PyAny>> {
        ensure_not_inherited(py, &self.channel)?;
        Ok(self.queue.pop().unwrap_or(default))
    }
}

/// An inbox as a stage of a pipeline.
pub struct InboxStage(pub Held<Inbox>);

impl Drop for InboxStage {
    fn drop(&mut self) {
        outlive_channel(&self.0.get().queue);
    }
}

impl Handler for InboxStage {
    fn name(&self) -> Cow<'static, str> {
        "inbox".into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE
    }

    fn on_message(&mut self, _: &mut ferrule::Context<'_>, message: &Message<'_>) -> ferrule::Result<()> {
        let inbox = self.0.get();
        in_python(|py| {
            let must_wake = inbox.queue.push(incoming(py, message)?.unbind(), queued_size(message));
            if must_wake { inbox.wake(py) } else { Ok(()) }
        })
    }
}
