//! HTTP/1.1: the module `ferrule._native.http`.

mod client;
pub mod headers;
mod request;

use ferrule::Object;
use ferrule::protocol::http as engine;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

pub use self::client::Response;
pub use self::request::Request;
use crate::codecs::recipe_class;

#[pymodule]
pub mod http {
    #[pymodule_export]
    use super::{
        BodyEnd, Request, Response, Server,
        client::{Client, call, start_call},
        headers::Headers,
    };
}

recipe_class!(Server in "ferrule.http": engine::Server::new);

#[pyclass(frozen, immutable_type, eq, hash, module = "ferrule.http")]
#[derive(PartialEq, Hash)]
pub struct BodyEnd;

#[pymethods]
impl BodyEnd {
    #[new]
    fn new() -> Self {
        Self
    }

    fn __repr__(&self) -> &'static str {
        "BodyEnd()"
    }
}

/// `None` means that an exception is set.
#[inline(always)]
pub fn new_request<'py>(py: Python<'py>, request: &Object) -> Option<Bound<'py, PyAny>> {
    Request(request.clone()).into_bound_py_any(py).map_err(|error| error.restore(py)).ok()
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    if object.get::<engine::Request>().is_some() {
        Some(Request(object.clone()).into_bound_py_any(py))
    } else if object.get::<engine::ClientResponse>().is_some() {
        Some(Response(object.clone()).into_bound_py_any(py))
    } else {
        object.get::<engine::BodyEnd>().map(|_| BodyEnd.into_bound_py_any(py))
    }
}

pub fn from_python(value: &Bound<'_, PyAny>) -> Option<Object> {
    if let Ok(request) = value.cast_exact::<Request>() {
        Some(request.get().0.clone())
    } else if let Ok(response) = value.cast_exact::<Response>() {
        Some(response.get().0.clone())
    } else {
        value.is_exact_instance_of::<BodyEnd>().then(|| engine::BodyEnd::object().clone())
    }
}
