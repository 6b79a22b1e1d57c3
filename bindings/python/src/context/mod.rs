//! A handler's place in its pipeline. Inside its own callback it uses the engine's live context;
//! anywhere else, a handle that is safe to keep.

mod write;

use ferrule::{CloseReason, ContextHandle, Message, PostponedHandle};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pub use self::write::install_write;
use crate::call::Callback;
use crate::channel::Channel;
use crate::decoding::{Window, with_window};
use crate::errors::{OrRaise, from_exception, invalid};
use crate::files;
use crate::held::Held;
use crate::idle::IdleTimes;
use crate::interpreter::attached;
use crate::message::{Outgoing, immutable_bytes, to_object};
use crate::pipeline::Pipeline;
use crate::postponed::Postponed;
use crate::promise::Promise;
use crate::running::Thread;
use crate::timer::{self, Timer};
use crate::udp::{self, Datagram};
use crate::values::{close_reason, seconds, unsigned};
use crate::waiting::send_waiting;

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct Context(pub ContextHandle);

#[inline(always)]
fn live<R>(context: &Bound<'_, Context>, code: impl FnOnce(&mut ferrule::Context<'_>) -> R) -> Option<R> {
    Thread::current().borrow(context.as_any(), code)
}

/// Hands something to the next handler: when the callback returns, or else through the channel's queue.
fn pass_along(
    context: &Bound<'_, Context>,
    now: impl FnOnce(&mut ferrule::Context<'_>),
    later: impl FnOnce(&ContextHandle) -> ferrule::Result<()>,
) -> PyResult<()> {
    let handle = &context.get().0;
    match live(context, now) {
        Some(()) => _ = with_window(handle, |window| window.has_passed = true),
        None => later(handle).or_raise(context.py())?,
    }
    Ok(())
}

fn schedule(context: &Bound<'_, Context>, when: ferrule::Schedule, callback: Callback) -> PyResult<Timer> {
    let owner = Held::from(context.clone());
    let run = move |cx: &mut ferrule::Context<'_>| {
        attached(|py| Thread::current().lend(owner.bind(py).as_any(), cx, || callback.run()))
    };
    let mut run = Some(run);
    let mut take = || run.take().expect("only one of the two ways is taken");
    live(context, |cx| cx.run_later(when, take()))
        .unwrap_or_else(|| context.get().0.schedule(when, take()))
        .map(Timer)
        .or_raise(context.py())
}

impl Context {
    fn window<R>(&self, py: Python<'_>, name: &str, code: impl FnOnce(&mut Window) -> R) -> PyResult<R> {
        with_window(&self.0, code).ok_or_else(|| invalid(py, format!("{name} is only for use inside decode")))
    }
}

#[pymethods]
impl Context {
    #[getter]
    fn channel(&self) -> Channel {
        Channel(self.0.channel().clone())
    }

    #[getter]
    fn pipeline(&self) -> Pipeline {
        Pipeline(self.0.channel().pipeline())
    }

    #[getter]
    fn name(&self) -> Option<String> {
        self.0.channel().pipeline().name_of(self.0.id())
    }

    #[pyo3(signature = (datagram, data, /))]
    fn reply(slf: &Bound<'_, Self>, datagram: &Datagram, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let (datagram, data) = (datagram.get(), udp::content(data)?);
        let written = live(slf, |cx| cx.reply(datagram, &data));
        written.unwrap_or_else(|| slf.get().0.reply(datagram, &data)).or_raise(slf.py())
    }

    fn write_with_promise(slf: &Bound<'_, Self>, message: &Bound<'_, PyAny>) -> PyResult<Promise> {
        let message = Outgoing::new(message)?;
        let promise = live(slf, |cx| cx.write_with_promise(&message));
        promise
            .unwrap_or_else(|| slf.get().0.write_with_promise(&message))
            .map(Promise::new)
            .or_raise(slf.py())
    }

    #[pyo3(signature = (message, timeout = None))]
    fn send(&self, message: &Bound<'_, PyAny>, timeout: Option<f64>) -> PyResult<()> {
        send_waiting(self.0.channel(), message, timeout, |message, slice| self.0.send(message, slice))
    }

    #[pyo3(signature = (message, /))]
    fn try_send(&self, message: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.0.try_send(Outgoing::new(message)?).or_raise(message.py())
    }

    #[pyo3(signature = (message, /))]
    fn send_async<'py>(slf: &Bound<'py, Self>, message: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        crate::asyncio::send(slf, message)
    }

    fn emit(slf: &Bound<'_, Self>, message: &Bound<'_, PyAny>) -> PyResult<()> {
        let message = Outgoing::new(message)?;
        live(slf, |cx| cx.emit(&message)).ok_or_else(|| outside_callback(slf.py(), "emit"))
    }

    #[pyo3(signature = (header, body, trailer = None))]
    fn emit_framed(
        slf: &Bound<'_, Self>,
        header: &Bound<'_, PyAny>,
        body: &Bound<'_, PyAny>,
        trailer: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let (header, trailer) = (immutable_bytes(header)?, trailer.map(immutable_bytes).transpose()?);
        let trailer = trailer.as_ref().map_or(&[][..], |it| it.as_bytes());
        let emit = |body: Message<'_>| live(slf, |cx| cx.emit_framed(header.as_bytes(), &body, trailer));
        match files::from_python(body) {
            Some(file) => emit((&file).into()),
            None => emit(immutable_bytes(body)?.as_bytes().into()),
        }
        .ok_or_else(|| outside_callback(slf.py(), "emit_framed"))
    }

    #[pyo3(signature = (message, /))]
    fn postpone(slf: &Bound<'_, Self>, message: &Bound<'_, PyAny>) -> PyResult<Postponed> {
        let message = Outgoing::new(message)?;
        live(slf, |cx| Postponed(PostponedHandle::new(cx, &message)))
            .ok_or_else(|| outside_callback(slf.py(), "postpone"))
    }

    #[pyo3(signature = (write, /))]
    fn resume_write(slf: &Bound<'_, Self>, write: &Postponed) -> PyResult<()> {
        live(slf, |cx| write.0.resume(cx))
            .ok_or_else(|| outside_callback(slf.py(), "resume_write"))?
            .or_raise(slf.py())
    }

    fn pass_on(slf: &Bound<'_, Self>, message: &Bound<'_, PyAny>) -> PyResult<()> {
        let message = Outgoing::passed(message)?;
        pass_along(slf, |cx| cx.pass(&message), |handle| handle.pass(&message))
    }

    fn fire(slf: &Bound<'_, Self>, event: &Bound<'_, PyAny>) -> PyResult<()> {
        let event = to_object(event);
        pass_along(slf, |cx| cx.fire(&event), |handle| handle.fire(&event))
    }

    fn report(slf: &Bound<'_, Self>, error: &Bound<'_, PyBaseException>) -> PyResult<()> {
        let error = from_exception(error);
        pass_along(slf, |cx| cx.report(error.clone()), |handle| handle.report(error.clone()))
    }

    fn raise_error(&self, error: &Bound<'_, PyBaseException>) -> PyResult<Promise> {
        self.0.raise(from_exception(error)).map(Promise::new).or_raise(error.py())
    }

    fn end_input(slf: &Bound<'_, Self>) -> PyResult<()> {
        live(slf, |cx| cx.end_input()).ok_or_else(|| outside_callback(slf.py(), "end_input"))
    }

    #[getter]
    fn closing_reason<'py>(slf: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let reason = live(slf, |cx| cx.closing_reason())
            .ok_or_else(|| outside_callback(slf.py(), "closing_reason"))?;
        reason.map(|reason| close_reason(slf.py(), &reason)).transpose()
    }

    #[pyo3(signature = (code = None))]
    fn close(slf: &Bound<'_, Self>, #[pyo3(from_py_with = unsigned)] code: Option<u32>) -> PyResult<()> {
        live(slf, |cx| cx.close_with(code.map_or(CloseReason::Local, CloseReason::User)))
            .map_or_else(|| slf.get().channel().close(slf.py(), code), Ok)
    }

    #[pyo3(signature = (delay, callback, /, *args))]
    fn call_later(
        slf: &Bound<'_, Self>,
        delay: f64,
        callback: Bound<'_, PyAny>,
        args: Bound<'_, PyTuple>,
    ) -> PyResult<Timer> {
        schedule(slf, timer::once(slf.py(), delay)?, Callback::new(callback, args)?)
    }

    #[pyo3(signature = (period, callback, /, *args, delay = None))]
    fn call_every(
        slf: &Bound<'_, Self>,
        period: f64,
        callback: Bound<'_, PyAny>,
        args: Bound<'_, PyTuple>,
        delay: Option<f64>,
    ) -> PyResult<Timer> {
        schedule(slf, timer::every(slf.py(), period, delay)?, Callback::new(callback, args)?)
    }

    fn begin_handshake(slf: &Bound<'_, Self>, what: String, timeout: f64) -> PyResult<()> {
        let timeout = seconds(slf.py(), "timeout", timeout)?;
        live(slf, |cx| cx.begin_handshake(what, timeout))
            .ok_or_else(|| outside_callback(slf.py(), "begin_handshake"))
    }

    fn end_handshake(&self, py: Python<'_>) -> PyResult<()> {
        self.0.end_handshake().unless_closed(py)
    }

    fn idle_times(slf: &Bound<'_, Self>) -> PyResult<IdleTimes> {
        live(slf, |cx| IdleTimes(cx.idle_times())).ok_or_else(|| outside_callback(slf.py(), "idle_times"))
    }

    #[getter]
    fn seen(&self, py: Python<'_>) -> PyResult<usize> {
        self.window(py, "seen", |window| window.seen)
    }

    #[getter]
    fn is_last_input(&self, py: Python<'_>) -> PyResult<bool> {
        self.window(py, "is_last_input", |window| window.is_last)
    }

    fn need(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] total: usize) -> PyResult<()> {
        self.window(py, "need", |window| window.need = total)
    }

    fn __repr__(&self) -> String {
        format!(
            "<Context of {} on {}>",
            self.name().as_deref().unwrap_or("a removed handler"),
            self.0.channel()
        )
    }
}

fn outside_callback(py: Python<'_>, name: &str) -> PyErr {
    invalid(py, format!("{name} is only for a handler's own running callback or timer"))
}
