//! Queues the events of a handler's `async def` callbacks for the task that awaits them.

use std::slice;
use std::sync::Arc;

use ferrule::{Message, MessageKind, MessageQueue, OwnedMessage, Payload};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::host::Host;
use super::inbox::{outlive_channel, queued_size};
use crate::buffer::Buffer;
use crate::call::call;
use crate::callbacks::{Callbacks, Event};
use crate::context::Context;
use crate::held::Held;
use crate::interpreter::in_python;
use crate::message::{Outgoing, incoming, to_object};
use crate::running::{Thread, Turn};

/// From this size on a message waits in the pool. As Python objects, a turn's messages would all be made and
/// then all be freed, and malloc would get fresh pages from the kernel for each.
const POOLED_FROM: usize = 4096;

/// A callback that is due.
enum Call {
    Ready(Event, Option<Py<PyAny>>),
    /// `on_message`, with bytes or text that is converted when its turn comes.
    Pooled(Box<OwnedMessage>),
}

/// The pipeline's side.
pub struct Coroutines {
    host: Arc<Host>,
    handler: Held,
    callbacks: Held<Callbacks>,
    /// The queue, and the function that starts a task on it. Made for the first event.
    worker: Option<(Held<CoroutineQueue>, Held)>,
}

impl Coroutines {
    /// `None` if the handler has only plain callbacks.
    pub fn of(
        handler: &Bound<'_, PyAny>,
        callbacks: &Bound<'_, Callbacks>,
        channel: &ferrule::Channel,
    ) -> PyResult<Option<Box<Self>>> {
        if !callbacks.get().has_coroutines() {
            return Ok(None);
        }
        let host = Host::of(channel).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "{} has async def callbacks, but no asyncio loop runs this channel; \
                 make the engine with `async with ferrule.aio.host()`",
                callbacks.get().name
            ))
        })?;
        let (handler, callbacks) = (handler.clone().into(), callbacks.clone().into());
        Ok(Some(Box::new(Self { host, handler, callbacks, worker: None })))
    }

    #[inline(never)]
    pub fn push_message(
        &mut self,
        cx: &mut ferrule::Context<'_>,
        message: &Message<'_>,
    ) -> ferrule::Result<()> {
        let (is_binary, bytes) = (message.kind() == MessageKind::Binary, message.bytes());
        let wants_buffer = self.callbacks.get().wants_buffer;
        let is_large = bytes.len() >= POOLED_FROM && message.object().is_none();
        // The path of nearly every message: `bytes`, on a loop that is attached already.
        if is_binary
            && !wants_buffer
            && !is_large
            && Thread::current().turn.get() == Turn::Attached
            && let Some((queue, _)) = &self.worker
        {
            // SAFETY: the loop is attached for the whole turn.
            let py = unsafe { Python::assume_attached() };
            let item = Call::Ready(Event::Message, Some(PyBytes::new(py, bytes).into_any().unbind()));
            let must_wake = queue.get().queue.push(item, bytes.len());
            return if must_wake { in_python(|py| self.start_task(py, cx)) } else { Ok(()) };
        }
        in_python(|py| {
            let ready = |argument: Bound<'_, PyAny>| Call::Ready(Event::Message, Some(argument.unbind()));
            let item = if is_binary && wants_buffer {
                ready(Bound::new(py, Buffer::from(message.to_buffer()))?.into_any())
            } else if is_large {
                Call::Pooled(Box::new(OwnedMessage::join(slice::from_ref(message))))
            } else {
                ready(incoming(py, message)?)
            };
            let size = if is_large { message.retained_size() } else { queued_size(message) };
            let must_wake = self.worker(py, cx)?.0.get().queue.push(item, size);
            if must_wake { self.start_task(py, cx) } else { Ok(()) }
        })
    }

    pub fn push_event(
        &mut self,
        py: Python<'_>,
        cx: &mut ferrule::Context<'_>,
        event: Event,
        argument: Option<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let item = Call::Ready(event, argument.map(Bound::unbind));
        let must_wake = self.worker(py, cx)?.0.get().queue.push_event(item);
        if must_wake { self.start_task(py, cx) } else { Ok(()) }
    }

    pub fn is_busy(&self) -> bool {
        self.worker.as_ref().is_some_and(|(queue, _)| queue.get().queue.is_busy())
    }

    pub fn give_back(&self) -> Vec<OwnedMessage> {
        let Some((queue, _)) = &self.worker else { return Vec::new() };
        let convert = |py: Python<'_>| {
            let keep = |message: &Bound<'_, PyAny>| match Outgoing::passed(message) {
                Ok(outgoing) => outgoing.with_parts(OwnedMessage::join),
                Err(_) => OwnedMessage::Object(to_object(message)),
            };
            let messages = queue.get().queue.take_messages().into_iter().filter_map(|item| match item {
                Call::Ready(_, message) => message.map(|it| keep(it.bind(py))),
                Call::Pooled(message) => Some(*message),
            });
            Ok(messages.collect())
        };
        in_python(convert).unwrap_or_default()
    }

    fn start_task(&mut self, py: Python<'_>, cx: &ferrule::Context<'_>) -> PyResult<()> {
        self.host.note_woken_task();
        call(self.worker(py, cx)?.1.bind(py), &[]).map(drop)
    }

    fn worker(
        &mut self,
        py: Python<'_>,
        cx: &ferrule::Context<'_>,
    ) -> PyResult<&(Held<CoroutineQueue>, Held)> {
        match &mut self.worker {
            Some(worker) => Ok(worker),
            missing => {
                let queue = CoroutineQueue {
                    queue: MessageQueue::labelled(cx.handle(), "async handler"),
                    handler: self.handler.clone_ref(py),
                    callbacks: self.callbacks.clone_ref(py),
                    context: Py::new(py, Context(cx.handle()))?,
                };
                let queue = Bound::new(py, queue)?;
                let start = self.host.hosting.bind(py).call_method1(intern!(py, "new_worker"), (&queue,))?;
                Ok(missing.insert((queue.into(), start.into())))
            }
        }
    }
}

impl Drop for Coroutines {
    fn drop(&mut self) {
        if let Some((queue, _)) = &self.worker {
            outlive_channel(&queue.get().queue);
        }
    }
}

/// The task's side.
#[pyclass(frozen, immutable_type, module = "ferrule._native")]
pub struct CoroutineQueue {
    queue: MessageQueue<Call>,
    handler: Py<PyAny>,
    callbacks: Py<Callbacks>,
    #[pyo3(get)]
    context: Py<Context>,
}

#[pymethods]
impl CoroutineQueue {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (event, argument) = match self.queue.pop() {
            None => return Ok(None),
            Some(Call::Ready(event, argument)) => (event, argument),
            Some(Call::Pooled(message)) => {
                (Event::Message, Some(incoming(py, &message.as_message())?.unbind()))
            }
        };
        let (handler, context) = (self.handler.bind(py), self.context.bind(py).as_any());
        let method = self.callbacks.get().method(event).expect("only overridden events are queued");
        let coroutine = match argument {
            Some(argument) => method.call([handler, context, &argument.into_bound(py)]),
            None => method.call([handler, context]),
        };
        coroutine.map(Some).ok_or_else(|| PyErr::fetch(py))
    }
}
