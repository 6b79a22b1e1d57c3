//! A Python handler as one of the engine's.

use std::borrow::Cow;

use ferrule::protocol::http;
use ferrule::{
    CloseReason, Context, Error, Handler, Interests, Message, MessageKind, Object, OwnedMessage, Result,
};
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::asyncio::Coroutines;
use crate::buffer::Buffer;
use crate::callbacks::{Callbacks, Event};
use crate::decoding::Framing;
use crate::errors::{exception, from_python, invalid};
use crate::held::Held;
use crate::interpreter::{attached, in_python};
use crate::message::{from_object, incoming, new_str};
use crate::running::{Thread, Turn};
use crate::{claims, context, greenlets, values};

pub struct PythonHandler {
    object: Held,
    callbacks: Held<Callbacks>,
    /// Made for the first callback, so a connection that stays silent has none.
    context: Option<Held<context::Context>>,
    framing: Option<Box<Framing>>,
    /// For a class with `async def` callbacks.
    coroutines: Option<Box<Coroutines>>,
}

impl PythonHandler {
    pub fn new(object: &Bound<'_, PyAny>, pipeline: &ferrule::Pipeline) -> PyResult<Self> {
        let callbacks = Callbacks::of(object)?;
        let coroutines = Coroutines::of(object, &callbacks, pipeline.channel())?;
        let Callbacks { name, interests, is_shareable, .. } = callbacks.get();
        let framing =
            interests.contains(Interests::DECODE).then(|| Framing::of(object).map(Box::new)).transpose()?;
        if !is_shareable && !claims::claim(object, pipeline) {
            let text = format!(
                "this {name} is in a pipeline already; make one for each connection, or set shareable = True \
                 on a class that keeps no state for a connection"
            );
            return Err(invalid(object.py(), text));
        }
        Ok(Self {
            object: object.clone().into(),
            callbacks: callbacks.into(),
            context: None,
            framing,
            coroutines,
        })
    }

    /// Another handler of the same object, for a message that runs beside others.
    pub fn twin(&self, py: Python<'_>) -> Self {
        claims::share(self.object.bind(py));
        let (object, callbacks) = (self.object.bind(py).clone(), self.callbacks.bind(py).clone());
        Self {
            object: object.into(),
            callbacks: callbacks.into(),
            context: None,
            framing: None,
            coroutines: None,
        }
    }

    /// Calls a method with the context and at most one more argument. A skipped call takes 0 bytes.
    fn call<'py>(
        &mut self,
        py: Python<'py>,
        event: Event,
        cx: &mut Context<'_>,
        argument: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if cx.channel().is_inherited() {
            // An earlier callback has forked, and the parent handles the rest.
            return Ok(0u8.into_pyobject(py)?.into_any());
        }
        let context = match &self.context {
            Some(context) => context,
            None => self.context.insert(Bound::new(py, context::Context(cx.handle()))?.into()),
        };
        let (object, context) = (self.object.bind(py), context.bind(py).as_any());
        let method = self.callbacks.get().method(event).expect("only overridden events are delivered");
        let call = || match argument {
            Some(argument) => method.call([object, context, argument]),
            None => method.call([object, context]),
        };
        Thread::current().lend(context, cx, call).ok_or_else(|| PyErr::fetch(py))
    }

    /// Tells the handler of an event, if its class overrides that.
    fn notify(
        &mut self,
        event: Event,
        cx: &mut Context<'_>,
        argument: impl FnOnce(Python<'_>) -> Option<PyResult<Bound<'_, PyAny>>>,
    ) -> Result<()> {
        if self.callbacks.get().method(event).is_none() {
            return Ok(());
        }
        in_python(|py| {
            let argument = argument(py).transpose()?;
            match self.coroutines.as_mut().filter(|_| self.callbacks.get().is_coroutine(event)) {
                Some(coroutines) => coroutines.push_event(py, cx, event, argument),
                None => self.call(py, event, cx, argument.as_ref()).map(drop),
            }
        })
    }

    /// The path of nearly every message: `bytes` or `str`, on a loop that is attached already.
    #[inline(always)]
    fn deliver(&mut self, event: Event, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let (callbacks, thread) = (self.callbacks.get(), Thread::current());
        let is_bytes = message.kind() == MessageKind::Binary && !callbacks.wants_buffer;
        let request = message.object().filter(|object| object.get::<http::Request>().is_some());
        if (is_bytes || message.kind() == MessageKind::Text || request.is_some())
            && thread.turn.get() == Turn::Attached
            // SAFETY: the loop is attached for the whole turn.
            && let py = unsafe { Python::assume_attached() }
            && greenlets::current(py).is_none()
            && let (Some(context), Some(method)) = (&self.context, callbacks.method(event))
        {
            let (object, context) = (self.object.bind(py), context.bind(py).as_any());
            let has_returned = if is_bytes {
                thread.spare_bytes.with(py, message.bytes(), |bytes| {
                    thread.lend_on(None, context, cx, || method.call([object, context, bytes])).is_some()
                })
            } else {
                request
                    .map_or_else(|| new_str(py, message.bytes()), |it| crate::http::new_request(py, it))
                    .and_then(|text| {
                        thread.lend_on(None, context, cx, || method.call([object, context, &text]))
                    })
                    .is_some()
            };
            return if has_returned { Ok(()) } else { Err(raised(py)) };
        }
        self.deliver_any(event, cx, message)
    }

    #[inline(never)]
    fn deliver_any(&mut self, event: Event, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if message.kind() != MessageKind::Binary || !self.callbacks.get().wants_buffer {
            return self.notify(event, cx, |py| Some(incoming(py, message)));
        }
        in_python(|py| {
            let buffer = Bound::new(py, Buffer::from(message.to_buffer()))?;
            let result = self.call(py, event, cx, Some(buffer.as_any()));
            buffer.get().end();
            result.map(drop)
        })
    }
}

#[cold]
fn raised(py: Python<'_>) -> Error {
    let exception = PyErr::fetch(py);
    attached(|py| Ok(from_python(py, exception))).unwrap_or_else(|exiting| exiting)
}

macro_rules! events_without_arguments {
    ($($method:ident: $event:ident),*) => {$(
        fn $method(&mut self, cx: &mut Context<'_>) -> Result<()> {
            self.notify(Event::$event, cx, |_| None)
        }
    )*};
}

impl Handler for PythonHandler {
    fn name(&self) -> Cow<'static, str> {
        self.callbacks.get().name.clone().into()
    }

    fn interests(&self) -> Interests {
        self.callbacks.get().interests
    }

    events_without_arguments! {
        on_added: Added, on_open: Open, on_read_complete: ReadComplete, on_input_closed: InputClosed,
        on_flush: Flush, on_draining: Draining, on_closing: Closing, on_removed: Removed
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let mut framing = self.framing.take().expect("only decoders are asked to decode");
        let used = attached(|py| {
            framing.decode(py, cx, input, |cx, data| self.call(py, Event::Decode, cx, Some(data)))
        });
        self.framing = Some(framing);
        used
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        match &mut self.coroutines {
            Some(coroutines) => coroutines.push_message(cx, message),
            None => self.deliver(Event::Message, cx, message),
        }
    }

    fn has_queued_messages(&self) -> bool {
        self.coroutines.as_ref().is_some_and(|it| it.is_busy())
    }

    fn give_back(&mut self) -> Vec<OwnedMessage> {
        self.coroutines.as_ref().map(|it| it.give_back()).unwrap_or_default()
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.watched(|cx| self.deliver(Event::Write, cx, message))
    }

    fn on_writability(&mut self, cx: &mut Context<'_>, writable: bool) -> Result<()> {
        self.notify(Event::Writability, cx, |py| Some(Ok(PyBool::new(py, writable).to_owned().into_any())))
    }

    fn on_event(&mut self, cx: &mut Context<'_>, event: &Object) -> Result<()> {
        self.notify(Event::User, cx, |py| Some(from_object(py, event)))
    }

    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        attached(|py| {
            let given = exception(py, error).map_err(|failure| from_python(py, failure))?;
            self.call(py, Event::Error, cx, Some(&given)).map(drop).map_err(|raised| {
                if raised.value(py).is(&given) { error.clone() } else { from_python(py, raised) }
            })
        })
    }

    fn on_closed(&mut self, cx: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        self.notify(Event::Closed, cx, |py| Some(values::close_reason(py, reason)))
    }
}

impl Drop for PythonHandler {
    fn drop(&mut self) {
        let _ = attached(|py| {
            claims::release(self.object.bind(py));
            Ok(())
        });
    }
}
