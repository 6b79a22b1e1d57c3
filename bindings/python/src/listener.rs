//! A listening socket.

use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::options::{ConnectionOptions, ListenerOptions};
use crate::promise::Promise;
use crate::values;

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct Listener(pub ferrule::Listener);

#[pymethods]
impl Listener {
    #[getter]
    fn address<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        values::address(py, self.0.address())
    }

    #[getter]
    fn port(&self) -> u16 {
        self.0.address().port().unwrap_or(0)
    }

    #[getter]
    fn options(&self) -> ListenerOptions {
        ListenerOptions(self.0.options().clone())
    }

    #[getter]
    fn connection_options(&self) -> ConnectionOptions {
        ConnectionOptions(self.0.connection_options().clone())
    }

    fn refusals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let it = self.0.refusals();
        values::from_package(py, "_values", "Refusals")?.call1((
            it.denied,
            it.max_connections,
            it.max_unauthenticated,
            it.max_per_address,
            it.accept_rate,
            it.proxy_header,
            it.login_timeout,
        ))
    }

    fn close(&self, py: Python<'_>) -> PyResult<Promise> {
        self.0.close().map(Promise::new).or_raise(py)
    }

    #[pyo3(signature = (timeout = 10.0))]
    fn drain(&self, py: Python<'_>, timeout: f64) -> PyResult<Promise> {
        self.0.drain(values::seconds(py, "timeout", timeout)?).map(Promise::new).or_raise(py)
    }

    fn __repr__(&self) -> String {
        format!("<Listener on {}>", self.0.address())
    }
}
