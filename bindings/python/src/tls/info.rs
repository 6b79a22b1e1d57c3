//! What a handshake has agreed.

use ferrule::Object;
use ferrule::protocol::tls::TlsInfo;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::channel::Channel;

#[pyclass(frozen, immutable_type, module = "ferrule.tls")]
pub struct Info(TlsInfo);

#[pymethods]
impl Info {
    #[getter]
    fn version(&self) -> String {
        self.0.version().to_string()
    }

    #[getter]
    fn cipher(&self) -> &str {
        self.0.cipher()
    }

    #[getter]
    fn is_resumed(&self) -> bool {
        self.0.is_resumed()
    }

    #[getter]
    fn alpn(&self) -> Option<&str> {
        self.0.alpn()
    }

    #[getter]
    fn server_name(&self) -> Option<&str> {
        self.0.server_name()
    }

    #[getter]
    fn peer_chain<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyBytes>> {
        self.0.peer_chain().map(|der| PyBytes::new(py, der)).collect()
    }

    #[getter]
    fn peer_subject(&self) -> Option<String> {
        self.0.peer_subject()
    }

    #[getter]
    fn peer_common_name(&self) -> Option<String> {
        self.0.peer_common_name()
    }

    #[getter]
    fn peer_names(&self) -> Vec<String> {
        self.0.peer_names()
    }

    #[getter]
    fn peer_closed_cleanly(&self) -> bool {
        self.0.peer_closed_cleanly()
    }

    fn __repr__(&self) -> String {
        format!("<tls.Info of TLS {} with {}>", self.0.version(), self.0.cipher())
    }
}

#[pyfunction]
pub fn info(channel: &Channel) -> Option<Info> {
    TlsInfo::of(&channel.0).map(Info)
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    object.get::<TlsInfo>().map(|info| Info(info.clone()).into_bound_py_any(py))
}

pub fn from_python(value: &Bound<'_, PyAny>) -> Option<Object> {
    value.cast_exact::<Info>().ok().map(|info| Object::new(info.get().0.clone()))
}
