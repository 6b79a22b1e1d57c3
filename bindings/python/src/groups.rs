//! Sets of channels, and channels by key.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyList, PyString};

use crate::channel::Channel;
use crate::context::Context;
use crate::errors::OrRaise;
use crate::message::{Outgoing, immutable_bytes};
use crate::promise::Promise;
use crate::waiting::send_waiting;

#[pymodule]
pub mod groups {
    #[pymodule_export]
    use super::{Group, Registry};
}

#[pyclass(frozen, immutable_type, eq, hash, module = "ferrule")]
#[derive(PartialEq, Hash)]
pub struct Group(pub ferrule::Group);

/// A context stands for its channel, which spares a handler the making of an object.
fn channel_of<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<&'a ferrule::Channel> {
    match value.cast_exact::<Context>() {
        Ok(context) => Ok(context.get().0.channel()),
        Err(_) => Ok(&value.cast::<Channel>()?.get().0),
    }
}

#[pymethods]
impl Group {
    #[new]
    fn new() -> Self {
        Self(ferrule::Group::new())
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[pyo3(signature = (channel, /))]
    fn add(&self, py: Python<'_>, channel: &Channel) -> PyResult<bool> {
        self.0.add(&channel.0).or_raise(py)
    }

    #[pyo3(signature = (channel, /))]
    fn remove(&self, py: Python<'_>, channel: &Channel) -> PyResult<bool> {
        self.0.remove(&channel.0).or_raise(py)
    }

    #[pyo3(signature = (message, /, exclude = None))]
    fn broadcast(&self, message: &Bound<'_, PyAny>, exclude: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let outgoing = Outgoing::new(message)?;
        match exclude {
            Some(excluded) => self.0.broadcast_except(outgoing, channel_of(excluded)?),
            None => self.0.broadcast(outgoing),
        }
        .or_raise(message.py())
    }

    #[pyo3(signature = (message, /))]
    fn broadcast_locally(&self, message: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.broadcast_locally(Outgoing::new(message)?).or_raise(message.py())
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

    fn writable(&self, py: Python<'_>) -> PyResult<Promise> {
        self.0.writable().map(Promise::new).or_raise(py)
    }

    fn subscribed(&self, py: Python<'_>) -> PyResult<Promise> {
        self.0.subscribed().map(Promise::new).or_raise(py)
    }

    fn close_members(&self, py: Python<'_>) -> PyResult<()> {
        self.0.close_members().or_raise(py)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.len().or_raise(py)
    }

    fn __contains__(&self, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        value.cast::<Channel>().map_or(Ok(false), |it| self.0.contains(&it.get().0)).or_raise(value.py())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.0.channels().or_raise(py)?.into_iter().map(Channel))?.try_iter()
    }

    fn __repr__(&self) -> String {
        format!("<{}, members={}>", self.0, self.0.len().unwrap_or(0))
    }
}

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct Registry(ferrule::Registry);

fn with_key<R>(key: &Bound<'_, PyAny>, call: impl FnOnce(&[u8]) -> ferrule::Result<R>) -> PyResult<R> {
    match key.cast::<PyString>() {
        Ok(text) => call(text.to_str()?.as_bytes()),
        Err(_) => call(immutable_bytes(key)?.as_bytes()),
    }
    .or_raise(key.py())
}

#[pymethods]
impl Registry {
    #[new]
    fn new() -> Self {
        Self(ferrule::Registry::new())
    }

    fn register(&self, key: &Bound<'_, PyAny>, channel: &Channel) -> PyResult<Option<Channel>> {
        Ok(with_key(key, |key| self.0.register(key, &channel.0))?.map(Channel))
    }

    fn swap(&self, key: &Bound<'_, PyAny>, channel: &Channel) -> PyResult<Option<Channel>> {
        Ok(with_key(key, |key| self.0.swap(key, &channel.0))?.map(Channel))
    }

    fn get(&self, key: &Bound<'_, PyAny>) -> PyResult<Option<Channel>> {
        Ok(with_key(key, |key| self.0.get(key))?.map(Channel))
    }

    fn remove(&self, key: &Bound<'_, PyAny>) -> PyResult<Option<Channel>> {
        Ok(with_key(key, |key| self.0.remove(key))?.map(Channel))
    }

    fn items<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Bound<'py, PyBytes>, Channel)>> {
        let entries = self.0.entries().or_raise(py)?.into_iter();
        Ok(entries.map(|(key, channel)| (PyBytes::new(py, &key), Channel(channel))).collect())
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.0.len().or_raise(py)
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.get(key)?.is_some())
    }

    fn __repr__(&self) -> String {
        format!("<Registry, keys={}>", self.0.len().unwrap_or(0))
    }
}
