//! The native half of `ferrule.mqtt.Client`.

use std::sync::OnceLock;

use ferrule::protocol::mqtt::{Client, ClientStats, Received, Subscription};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::message::{Draft, Message};
use super::{starting, to_qos};
use crate::clients::to_state;
use crate::engine::Engine;
use crate::errors::{OrRaise, invalid};
use crate::promise::Promise;
use crate::values::{self, from_package};
use crate::waiting::until_ready;

#[pyclass(frozen, immutable_type, subclass, module = "ferrule._native.mqtt")]
pub struct BaseClient {
    pub started: OnceLock<Client>,
}

impl BaseClient {
    #[inline]
    fn get(&self, py: Python<'_>) -> PyResult<&Client> {
        self.started.get().ok_or_else(|| invalid(py, "this client was never started"))
    }

    fn promise(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&Client) -> ferrule::Result<ferrule::Promise<()>>,
    ) -> PyResult<Promise> {
        call(self.get(py)?).map(Promise::new).or_raise(py)
    }

    fn to_message(&self, py: Python<'_>, received: &Received) -> PyResult<Message> {
        Ok(Message::new(py, self.get(py)?, &received.message(), received.receipt()))
    }
}

#[pymethods]
impl BaseClient {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self { started: OnceLock::new() }
    }

    fn _start(
        slf: &Bound<'_, Self>,
        engine: &Engine,
        url: &str,
        keywords: &Bound<'_, PyDict>,
    ) -> PyResult<()> {
        if slf.get().started.get().is_some() {
            return Err(invalid(slf.py(), "this client was started before"));
        }
        let client = starting::builder(slf, url, keywords)?.start(engine.0.next_loop()).or_raise(slf.py())?;
        let _ = slf.get().started.set(client);
        Ok(())
    }

    #[pyo3(signature = (topic, payload, qos = 0, retain = false, properties = None))]
    fn publish<'py>(
        &self,
        topic: Bound<'py, PyString>,
        payload: &Bound<'py, PyAny>,
        qos: i64,
        retain: bool,
        properties: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Promise> {
        let draft = Draft::new(topic, payload, qos, retain, properties)?;
        let message = draft.get()?;
        self.promise(payload.py(), |it| it.publish(&message))
    }

    #[pyo3(signature = (topic, payload, qos = 0, retain = false, properties = None, *, timeout = None))]
    fn send<'py>(
        &self,
        topic: Bound<'py, PyString>,
        payload: &Bound<'py, PyAny>,
        qos: i64,
        retain: bool,
        properties: Option<&Bound<'py, PyAny>>,
        timeout: Option<f64>,
    ) -> PyResult<Promise> {
        let (py, draft) = (payload.py(), Draft::new(topic, payload, qos, retain, properties)?);
        let (client, message) = (self.get(py)?, draft.get()?);
        until_ready(py, timeout, format_args!("the MQTT client had no room"), |time| {
            client.send(&message, time)
        })
        .map(Promise::new)
    }

    fn writable(&self, py: Python<'_>) -> PyResult<Promise> {
        self.promise(py, Client::writable)
    }

    #[pyo3(signature = (filter, qos = 0, *, no_local = false, retain_as_published = false, retain_handling = 0))]
    fn subscribe(
        &self,
        py: Python<'_>,
        filter: &str,
        qos: i64,
        no_local: bool,
        retain_as_published: bool,
        retain_handling: u8,
    ) -> PyResult<Promise> {
        let qos = to_qos(py, qos)?;
        self.promise(py, |it| {
            it.subscribe(Subscription { filter, qos, no_local, retain_as_published, retain_handling })
        })
    }

    fn unsubscribe(&self, py: Python<'_>, filter: &str) -> PyResult<Promise> {
        self.promise(py, |it| it.unsubscribe(filter))
    }

    #[pyo3(signature = (timeout = None))]
    fn receive(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<Message> {
        let client = self.get(py)?;
        let lack = format_args!("the MQTT client had no message");
        self.to_message(py, &until_ready(py, timeout, lack, |time| client.receive(time))?)
    }

    fn try_receive(&self, py: Python<'_>) -> PyResult<Option<Message>> {
        self.get(py)?.try_receive().or_raise(py)?.map(|it| self.to_message(py, &it)).transpose()
    }

    fn readable(&self, py: Python<'_>) -> PyResult<Promise> {
        self.promise(py, Client::readable)
    }

    fn ready(&self, py: Python<'_>) -> PyResult<Promise> {
        self.promise(py, Client::ready)
    }

    #[getter]
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_state(py, &self.get(py)?.state().or_raise(py)?)
    }

    #[getter]
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let ClientStats {
            queued,
            in_flight,
            unacknowledged,
            published,
            refused,
            not_sent,
            outcome_unknown,
            dropped,
        } = self.get(py)?.stats().or_raise(py)?;
        let counts =
            (queued, in_flight, unacknowledged, published, refused, not_sent, outcome_unknown, dropped);
        from_package(py, "mqtt", "Stats")?.call1(counts)
    }

    #[getter]
    fn client_id(&self, py: Python<'_>) -> PyResult<&str> {
        Ok(self.get(py)?.client_id())
    }

    #[pyo3(signature = (timeout = 10.0))]
    fn close(&self, py: Python<'_>, timeout: f64) -> PyResult<Promise> {
        let timeout = values::seconds(py, "timeout", timeout)?;
        self.promise(py, |it| it.close(timeout))
    }

    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        self.get(py)?.abort().or_raise(py)
    }

    fn closed(&self, py: Python<'_>) -> PyResult<Promise> {
        self.promise(py, |it| Ok(it.closed()))
    }

    fn __repr__(&self) -> String {
        self.started
            .get()
            .map_or_else(|| "<an MQTT client that was never started>".into(), |it| format!("<{it}>"))
    }
}
