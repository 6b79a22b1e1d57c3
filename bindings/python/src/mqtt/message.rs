//! Messages on their way to a client's user, and from them.

use ferrule::protocol::mqtt::{Client, Properties, Publish, QoS, Receipt};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use super::{properties, to_bytes, to_qos};
use crate::errors::{OrRaise, from_exception};

#[pyclass(frozen, immutable_type, module = "ferrule.mqtt")]
pub struct Message {
    #[pyo3(get)]
    topic: Py<PyString>,
    #[pyo3(get)]
    payload: Py<PyBytes>,
    #[pyo3(get)]
    qos: u8,
    #[pyo3(get)]
    retain: bool,
    #[pyo3(get)]
    duplicate: bool,
    properties: Vec<u8>,
    client: Client,
    receipt: Receipt,
}

impl Message {
    #[inline]
    pub fn new(py: Python<'_>, client: &Client, message: &Publish<'_>, receipt: Receipt) -> Self {
        Self {
            topic: PyString::new(py, message.topic).unbind(),
            payload: PyBytes::new(py, message.payload).unbind(),
            qos: message.qos as u8,
            retain: message.retain,
            duplicate: message.duplicate,
            properties: message.properties.as_bytes().into(),
            client: client.clone(),
            receipt,
        }
    }
}

#[pymethods]
impl Message {
    #[getter]
    fn properties<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        properties::to_dict(py, Properties::new(&self.properties).or_raise(py)?)
    }

    fn ack(&self, py: Python<'_>) -> PyResult<bool> {
        self.client.ack(self.receipt).or_raise(py)
    }

    #[pyo3(signature = (error, /))]
    fn fail(&self, error: &Bound<'_, PyBaseException>) -> PyResult<()> {
        self.client.fail(self.receipt, from_exception(error)).or_raise(error.py())
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        let (topic, size) = (self.topic.bind(py), self.payload.as_bytes(py).len());
        format!("<Message to {topic:?}, {size} bytes at QoS {}>", self.qos)
    }
}

/// Owns what a `Publish` borrows.
pub struct Draft<'py> {
    topic: Bound<'py, PyString>,
    payload: Bound<'py, PyBytes>,
    qos: QoS,
    retain: bool,
    properties: Vec<u8>,
}

impl<'py> Draft<'py> {
    #[inline]
    pub fn new(
        topic: Bound<'py, PyString>,
        payload: &Bound<'py, PyAny>,
        qos: i64,
        retain: bool,
        properties: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        let (qos, properties) = (to_qos(topic.py(), qos)?, properties::to_list(properties)?);
        Ok(Self { topic, payload: to_bytes(payload)?, qos, retain, properties })
    }

    /// From a `ferrule.mqtt.Publish`.
    pub fn of(packet: &Bound<'py, PyAny>) -> PyResult<Self> {
        let field = |name: &str| packet.getattr(name);
        let (qos, retain) = (field("qos")?.extract()?, field("retain")?.is_truthy()?);
        Self::new(field("topic")?.cast_into()?, &field("payload")?, qos, retain, Some(&field("properties")?))
    }

    #[inline]
    pub fn get(&self) -> PyResult<Publish<'_>> {
        let properties = Properties::new(&self.properties).or_raise(self.topic.py())?;
        let message = Publish::new(self.topic.to_str()?, self.payload.as_bytes(), self.qos);
        Ok(Publish { retain: self.retain, properties, ..message })
    }
}
