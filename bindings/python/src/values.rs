//! Plain values on their way to Python and back.

use std::path::PathBuf;
use std::time::Duration;

use ferrule::options::duration_from_seconds;
use ferrule::{Address, CloseReason};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::errors::{OrRaise, exception, invalid};

/// Something that the package defines in Python.
pub fn from_package<'py>(py: Python<'py>, module: &str, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import(format!("ferrule.{module}"))?.getattr(name)
}

pub fn seconds(py: Python<'_>, name: &str, seconds: f64) -> PyResult<Duration> {
    duration_from_seconds(name, seconds).or_raise(py)
}

pub fn timeout(py: Python<'_>, timeout: Option<f64>) -> PyResult<Option<Duration>> {
    timeout.map(|it| seconds(py, "timeout", it)).transpose()
}

pub fn tcp_address(py: Python<'_>, host: &str, port: i128) -> PyResult<Address> {
    let port =
        port.try_into().map_err(|_| invalid(py, format!("port must be from 0 to 65535, not {port}")))?;
    Address::tcp(host, port).or_raise(py)
}

pub fn unix_address(py: Python<'_>, path: PathBuf) -> PyResult<Address> {
    Address::unix(path).or_raise(py)
}

/// An address as the `socket` module has it: a host and port, or a path.
pub fn address<'py>(py: Python<'py>, address: &Address) -> PyResult<Bound<'py, PyAny>> {
    match address {
        Address::Unix(path) => path.as_os_str().into_bound_py_any(py),
        _ => (address.host(), address.port()).into_bound_py_any(py),
    }
}

pub fn close_reason<'py>(py: Python<'py>, reason: &CloseReason) -> PyResult<Bound<'py, PyAny>> {
    let code = if let CloseReason::User(code) = reason { Some(*code) } else { None };
    let error = reason.error().map(|error| exception(py, error)).transpose()?;
    from_package(py, "_values", "CloseReason")?.call1((reason.name(), code, error))
}
