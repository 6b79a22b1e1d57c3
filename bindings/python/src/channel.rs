//! One connection, and holds on it.

use ferrule::{CloseReason, Object, Schedule};
use pyo3::exceptions::{PyBaseException, PyKeyError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::call::Callback;
use crate::clients::Request;
use crate::errors::{OrRaise, from_exception};
use crate::event_loop::EventLoop;
use crate::groups::Group;
use crate::guards::{self, Hold, PauseGuard};
use crate::message::{Outgoing, from_object, to_object};
use crate::options::{ConnectionOptions, from_keywords};
use crate::pipeline::Pipeline;
use crate::promise::Promise;
use crate::quotas::Quota;
use crate::timer::{self, Timer};
use crate::values::{self, from_package, unsigned};
use crate::waiting::send_waiting;

#[pyclass(frozen, immutable_type, eq, hash, module = "ferrule")]
#[derive(PartialEq, Hash)]
pub struct Channel(pub ferrule::Channel);

impl Channel {
    fn schedule(&self, py: Python<'_>, when: Schedule, callback: Callback) -> PyResult<Timer> {
        self.0.schedule(when, move |_| callback.run()).map(Timer).or_raise(py)
    }
}

#[pymethods]
impl Channel {
    #[staticmethod]
    fn from_id(py: Python<'_>, #[pyo3(from_py_with = unsigned)] id: u64) -> PyResult<Self> {
        ferrule::Channel::from_id(id).map(Self).or_raise(py)
    }

    #[getter]
    fn id(&self) -> u64 {
        self.0.id()
    }

    #[getter]
    fn peer_address<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        values::address(py, &self.0.peer_address().or_raise(py)?)
    }

    #[getter]
    fn local_address<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.local_address().or_raise(py)?.map(|address| values::address(py, &address)).transpose()
    }

    #[getter]
    fn proxy_address<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.proxy_address().or_raise(py)?.map(|address| values::address(py, &address)).transpose()
    }

    #[pyo3(signature = (identity, /))]
    fn authenticate(&self, identity: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.authenticate(to_object(identity)).or_raise(identity.py())
    }

    #[getter]
    fn identity<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.identity().or_raise(py)?.map(|identity| from_object(py, &identity)).transpose()
    }

    #[getter]
    fn is_authenticated(&self) -> bool {
        self.0.is_authenticated()
    }

    #[getter]
    fn pipeline(&self) -> Pipeline {
        Pipeline(self.0.pipeline())
    }

    #[getter(r#loop)]
    fn event_loop(&self) -> Option<EventLoop> {
        self.0.event_loop().map(EventLoop)
    }

    #[getter]
    fn options(&self, py: Python<'_>) -> PyResult<ConnectionOptions> {
        self.0.options().map(ConnectionOptions).or_raise(py)
    }

    #[getter]
    fn is_open(&self) -> bool {
        self.0.is_open()
    }

    #[getter]
    fn is_writable(&self) -> bool {
        self.0.is_writable()
    }

    #[getter]
    fn backlog(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.backlog().or_raise(py)
    }

    fn inspect<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        crate::metrics::channel_info(py, &self.0.inspect().or_raise(py)?)
    }

    fn count_messages(&self, py: Python<'_>) -> PyResult<()> {
        self.0.count_messages().or_raise(py)
    }

    #[getter]
    fn close_reason<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.close_reason().map(|reason| values::close_reason(py, &reason)).transpose()
    }

    #[getter]
    fn data<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        from_package(slf.py(), "_user_data", "UserData")?.call1((slf,))
    }

    fn _get_data<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyAny>> {
        found(py, key, self.0.data(key))
    }

    fn _set_data(&self, key: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.set_data(key, to_object(value)).map(drop).or_raise(value.py())
    }

    fn _remove_data<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyAny>> {
        found(py, key, self.0.remove_data(key))
    }

    fn _data_keys(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.0.data_keys().or_raise(py)
    }

    #[pyo3(signature = (message, /))]
    fn write(&self, message: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.write(Outgoing::new(message)?).or_raise(message.py())
    }

    fn write_with_promise(&self, message: &Bound<'_, PyAny>) -> PyResult<Promise> {
        self.0.write_with_promise(Outgoing::new(message)?).map(Promise::new).or_raise(message.py())
    }

    #[pyo3(signature = (message, timeout = None))]
    fn send(&self, message: &Bound<'_, PyAny>, timeout: Option<f64>) -> PyResult<()> {
        send_waiting(&self.0, message, timeout, |message, slice| self.0.send(message, slice))
    }

    #[pyo3(signature = (message, /))]
    fn try_send(&self, message: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.0.try_send(Outgoing::new(message)?).or_raise(message.py())
    }

    #[pyo3(signature = (message, /))]
    fn send_async<'py>(slf: &Bound<'py, Self>, message: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        crate::asyncio::send(slf, message)
    }

    #[pyo3(signature = (message, /, timeout = 30.0))]
    fn request<'py>(&self, message: &Bound<'py, PyAny>, timeout: f64) -> PyResult<Bound<'py, Request>> {
        Request::make(message, timeout, self.0.event_loop().as_ref(), |it, timeout| {
            self.0.request(it, timeout)
        })
    }

    fn writable(&self, py: Python<'_>) -> PyResult<Promise> {
        self.0.writable().map(Promise::new).or_raise(py)
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.0.flush().or_raise(py)
    }

    fn pause(&self, py: Python<'_>) -> PyResult<()> {
        self.0.pause().or_raise(py)
    }

    fn resume(&self, py: Python<'_>) -> PyResult<()> {
        self.0.resume().or_raise(py)
    }

    fn pause_guard(&self, py: Python<'_>) -> PyResult<PauseGuard> {
        self.0.pause_guard().map(PauseGuard::from).or_raise(py)
    }

    fn hold(&self, py: Python<'_>) -> PyResult<Hold> {
        self.0.hold().map(Hold::from).or_raise(py)
    }

    fn hold_for(&self, py: Python<'_>, label: String) -> PyResult<Hold> {
        self.0.hold_for(label).map(Hold::from).or_raise(py)
    }

    fn hold_for_input(&self, py: Python<'_>, label: String) -> PyResult<Hold> {
        self.0.hold_for_input(label).map(Hold::from).or_raise(py)
    }

    #[pyo3(signature = (timeout = 10.0))]
    fn drain(&self, py: Python<'_>, timeout: f64) -> PyResult<Promise> {
        self.0.drain(values::seconds(py, "timeout", timeout)?).map(Promise::new).or_raise(py)
    }

    #[getter]
    fn is_draining(&self) -> bool {
        self.0.is_draining()
    }

    fn join_quota(&self, py: Python<'_>, name: &str) -> PyResult<Quota> {
        self.0.join_quota(name).map(Quota).or_raise(py)
    }

    #[pyo3(signature = (**limits))]
    fn set_limits(&self, py: Python<'_>, limits: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        self.0.set_limits(from_keywords(limits)?).or_raise(py)
    }

    #[getter]
    fn quotas(&self, py: Python<'_>) -> PyResult<Vec<Quota>> {
        Ok(self.0.quotas().or_raise(py)?.into_iter().map(Quota).collect())
    }

    fn start_work(&self, py: Python<'_>) -> PyResult<Promise> {
        ensure_not_inherited(py, &self.0).map(|()| guards::start_work(&self.0))
    }

    fn fire(&self, event: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.fire(&to_object(event)).or_raise(event.py())
    }

    fn raise_error(&self, error: &Bound<'_, PyBaseException>) -> PyResult<()> {
        self.0.raise(from_exception(error)).or_raise(error.py())
    }

    #[pyo3(signature = (delay, callback, /, *args))]
    fn call_later(
        &self,
        delay: f64,
        callback: Bound<'_, PyAny>,
        args: Bound<'_, PyTuple>,
    ) -> PyResult<Timer> {
        self.schedule(args.py(), timer::once(args.py(), delay)?, Callback::new(callback, args)?)
    }

    #[pyo3(signature = (period, callback, /, *args, delay = None))]
    fn call_every(
        &self,
        period: f64,
        callback: Bound<'_, PyAny>,
        args: Bound<'_, PyTuple>,
        delay: Option<f64>,
    ) -> PyResult<Timer> {
        self.schedule(args.py(), timer::every(args.py(), period, delay)?, Callback::new(callback, args)?)
    }

    fn group(&self, py: Python<'_>, name: &str) -> PyResult<Group> {
        self.0.group(name).map(Group).or_raise(py)
    }

    #[getter]
    fn groups(&self, py: Python<'_>) -> PyResult<Vec<Group>> {
        Ok(self.0.groups().or_raise(py)?.into_iter().map(Group).collect())
    }

    fn join(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        self.0.join(&other.0).or_raise(py)
    }

    fn half_close(&self, py: Python<'_>) -> PyResult<()> {
        self.0.half_close().unless_closed(py)
    }

    #[pyo3(signature = (code = None))]
    pub fn close(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] code: Option<u32>) -> PyResult<()> {
        code.map_or_else(|| self.0.close(), |code| self.0.close_with(CloseReason::User(code)))
            .unless_closed(py)
    }

    #[pyo3(signature = (code = None))]
    fn abort(&self, py: Python<'_>, #[pyo3(from_py_with = unsigned)] code: Option<u32>) -> PyResult<()> {
        code.map_or_else(|| self.0.abort(), |code| self.0.abort_with(CloseReason::User(code)))
            .unless_closed(py)
    }

    fn closed(&self, py: Python<'_>) -> PyResult<Promise> {
        self.0.closed().map(Promise::new).or_raise(py)
    }

    fn __enter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        let _ = self.0.close();
    }

    fn __repr__(&self) -> String {
        let state = match self.0.close_reason() {
            Some(reason) => format!("closed: {reason}"),
            None => if self.0.is_open() { "open" } else { "closing" }.into(),
        };
        format!("<{}, {state}>", self.0)
    }
}

/// For a call that would otherwise do nothing, or wait for ever, in a forked child.
#[inline]
pub fn ensure_not_inherited(py: Python<'_>, channel: &ferrule::Channel) -> PyResult<()> {
    if channel.is_inherited() { channel.peer_address().map(drop).or_raise(py) } else { Ok(()) }
}

fn found<'py>(
    py: Python<'py>,
    key: &str,
    value: ferrule::Result<Option<Object>>,
) -> PyResult<Bound<'py, PyAny>> {
    from_object(py, &value.or_raise(py)?.ok_or_else(|| PyKeyError::new_err(key.to_owned()))?)
}
