//! Plain values on their way to Python and back.

use std::os::fd::RawFd;
use std::path::PathBuf;
use std::time::Duration;

use ferrule::options::duration_from_seconds;
use ferrule::{Address, CloseReason, Cut, DrainReport};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyOverflowError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::errors::{OrRaise, exception, invalid};
use crate::thread_exit::guard_thread;

/// Something that the package defines in Python.
pub fn from_package<'py>(py: Python<'py>, module: &str, name: &str) -> PyResult<Bound<'py, PyAny>> {
    guard_thread();
    py.import(format!("ferrule.{module}"))?.getattr(name)
}

/// The type of an argument that is a size, an index or a code.
pub trait Unsigned {
    const MAX: u64;
}

impl Unsigned for u32 {
    const MAX: u64 = u32::MAX as u64;
}

impl Unsigned for u64 {
    const MAX: u64 = u64::MAX;
}

impl Unsigned for usize {
    const MAX: u64 = usize::MAX as u64;
}

impl<T: Unsigned> Unsigned for Option<T> {
    const MAX: u64 = T::MAX;
}

/// Extracts an argument, and names the range if it is outside.
pub fn unsigned<'py, T: Unsigned + FromPyObjectOwned<'py>>(value: &Bound<'py, PyAny>) -> PyResult<T> {
    guard_thread();
    value.extract::<T>().map_err(|error| match error.into() {
        error if !error.is_instance_of::<PyOverflowError>(value.py()) => error,
        _ => invalid(value.py(), format!("expected a number from 0 to {}, not {value}", T::MAX)),
    })
}

/// An `int`, or what an object's `fileno()` returns.
pub fn descriptor(value: &Bound<'_, PyAny>) -> PyResult<RawFd> {
    guard_thread();
    // SAFETY: the object is live, and the result is negative only with an exception set.
    match unsafe { ffi::PyObject_AsFileDescriptor(value.as_ptr()) } {
        ..0 => Err(PyErr::fetch(value.py())),
        descriptor => Ok(descriptor),
    }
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

pub fn unix_address(path: &Bound<'_, PyAny>) -> PyResult<Address> {
    guard_thread();
    Address::unix(path.extract::<PathBuf>()?).or_raise(path.py())
}

/// An address as the `socket` module has it: a host and port, or a path.
pub fn address<'py>(py: Python<'py>, address: &Address) -> PyResult<Bound<'py, PyAny>> {
    match address {
        Address::Unix(path) => path.as_os_str().into_bound_py_any(py),
        _ => (address.host(), address.port()).into_bound_py_any(py),
    }
}

pub fn drain_report<'py>(py: Python<'py>, report: &DrainReport) -> PyResult<Bound<'py, PyAny>> {
    let class = from_package(py, "_values", "Cut")?;
    let convert = |cut: &Cut| {
        let (id, peer) = cut.channel.as_ref().map(|(id, peer)| (*id, address(py, peer))).unzip();
        class.call1((&cut.what, cut.count, id, peer.transpose()?))
    };
    let cuts = report.cuts.iter().map(convert).collect::<PyResult<Vec<_>>>()?;
    from_package(py, "_values", "DrainReport")?.call1((cuts, report.to_string()))
}

pub fn close_reason<'py>(py: Python<'py>, reason: &CloseReason) -> PyResult<Bound<'py, PyAny>> {
    let code = if let CloseReason::User(code) = reason { Some(*code) } else { None };
    let error = reason.error().map(|error| exception(py, error)).transpose()?;
    from_package(py, "_values", "CloseReason")?.call1((reason.name(), code, error))
}
