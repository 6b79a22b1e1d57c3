//! The HTTP client, its calls and their responses.

use std::sync::Arc;

use ferrule::Object;
use ferrule::protocol::http::{self as engine, ClientRequest, ClientResponse};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use super::headers::{Headers, add_headers, text};
use super::request::body_or_empty;
use crate::channel::Channel;
use crate::codecs::Codec;
use crate::errors::OrRaise;
use crate::promise::{Promise, Value};

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule.http")]
pub struct Client;

#[pymethods]
impl Client {
    #[new]
    #[pyo3(signature = (host, **options))]
    fn new(
        py: Python<'_>,
        host: &str,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let make = |options| engine::Client::new(host, options);
        Ok(Codec::new(py, Some(PyTuple::new(py, [host])?), options, make)?.add_subclass(Self))
    }
}

fn begin(method: &str, target: &str, headers: Option<&Bound<'_, PyAny>>) -> PyResult<ClientRequest> {
    let mut request = ClientRequest::new(method, target);
    add_headers(headers, |name, value| request.add_header(name, value)).map(|()| request)
}

#[pyfunction]
#[pyo3(signature = (channel, method, target, body = None, headers = None))]
pub fn call(
    channel: &Bound<'_, Channel>,
    method: &str,
    target: &str,
    body: Option<&Bound<'_, PyAny>>,
    headers: Option<&Bound<'_, PyAny>>,
) -> PyResult<Promise> {
    let promise = begin(method, target, headers)?.send(&channel.get().0, body_or_empty(body)?);
    promise.map(Promise::new).or_raise(channel.py())
}

#[pyfunction]
#[pyo3(signature = (channel, method, target, headers = None))]
pub fn start_call(
    channel: &Bound<'_, Channel>,
    method: &str,
    target: &str,
    headers: Option<&Bound<'_, PyAny>>,
) -> PyResult<Promise> {
    begin(method, target, headers)?.start(&channel.get().0).map(Promise::new).or_raise(channel.py())
}

impl From<Arc<ClientResponse>> for Value {
    fn from(response: Arc<ClientResponse>) -> Self {
        Self::Object(Object::new(Arc::unwrap_or_clone(response)))
    }
}

#[pyclass(frozen, immutable_type, module = "ferrule.http")]
pub struct Response(pub Object);

impl Response {
    fn inner(&self) -> &ClientResponse {
        self.0.get().expect("only responses are wrapped")
    }
}

#[pymethods]
impl Response {
    #[getter]
    fn status(&self) -> u16 {
        self.inner().status()
    }

    #[getter]
    fn reason<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        text(py, self.inner().reason())
    }

    #[getter]
    fn headers(&self) -> Headers {
        Headers(self.0.clone())
    }

    #[getter]
    fn body<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.inner().body())
    }

    fn __repr__(&self) -> String {
        format!("<Response {} with {} bytes>", self.inner().status(), self.inner().body().len())
    }
}
