//! UDP channels, and the datagrams of a bound one.

use std::net::{IpAddr, SocketAddr};

use ferrule::{Address, Object};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::errors::{OrRaise, invalid};
use crate::interpreter::detached;
use crate::message::Outgoing;
use crate::options::from_keywords;
use crate::pipeline::set_up_with;
use crate::promise::Connecting;
use crate::thread_exit::guard_thread;
use crate::values::{tcp_address, unsigned};
use crate::waiting::running_callbacks;

#[pymodule]
pub mod udp {
    #[pymodule_export]
    use super::Datagram;
}

/// Holds the engine's own object, so that it goes back there as it is.
#[pyclass(frozen, immutable_type, module = "ferrule.udp")]
pub struct Datagram(Object);

impl Datagram {
    pub fn get(&self) -> &ferrule::Datagram {
        self.0.get().expect("only datagrams are wrapped")
    }
}

#[pymethods]
impl Datagram {
    #[new]
    fn new(data: &Bound<'_, PyAny>, address: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let datagram = ferrule::Datagram::new(socket_address(address)?, content(data)?);
        datagram.map(|it| Self(it.into())).or_raise(data.py())
    }

    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.get().bytes())
    }

    #[getter]
    fn address<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        match self.get().address() {
            SocketAddr::V6(it) if it.scope_id() != 0 => {
                (it.ip().to_string(), it.port(), 0, it.scope_id()).into_pyobject(py)
            }
            it => (it.ip().to_string(), it.port()).into_pyobject(py),
        }
    }

    #[pyo3(signature = (data, /))]
    fn make_reply(&self, data: &Bound<'_, PyAny>) -> PyResult<Self> {
        self.get().make_reply(content(data)?).map(|it| Self(it.into())).or_raise(data.py())
    }

    fn __repr__(&self) -> String {
        format!("<Datagram of {} bytes, {}>", self.get().bytes().len(), self.get().address())
    }
}

pub fn content<'a>(data: &'a Bound<'_, PyAny>) -> PyResult<Outgoing<'a>> {
    match Outgoing::new(data)? {
        Outgoing::Object(_) => Err(PyTypeError::new_err(format!(
            "a datagram holds bytes or text, not {}",
            data.get_type().name()?
        ))),
        bytes => Ok(bytes),
    }
}

/// From a host and a port, or from the four parts that the `socket` module gives for IPv6.
fn socket_address(parts: &Bound<'_, PyTuple>) -> PyResult<SocketAddr> {
    guard_thread();
    let py = parts.py();
    let refusal = || invalid(py, format!("a datagram's address is an IP address and a port, not {parts}"));
    let scope: u32 = match parts.len() {
        2 => 0,
        4 => unsigned(&parts.get_item(3)?)?,
        _ => return Err(refusal()),
    };
    let (host, port): (String, i128) = (parts.get_item(0)?.extract()?, parts.get_item(1)?.extract()?);
    let Address::Ip(address) = tcp_address(py, &host, port)? else { return Err(refusal()) };
    Ok(match address.ip() {
        IpAddr::V6(ip) => std::net::SocketAddrV6::new(ip, address.port(), 0, scope).into(),
        IpAddr::V4(_) => address,
    })
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    object.get::<ferrule::Datagram>().map(|_| Bound::new(py, Datagram(object.clone())).map(Bound::into_any))
}

pub fn from_python(value: &Bound<'_, PyAny>) -> Option<Object> {
    value.cast_exact::<Datagram>().ok().map(|it| it.get().0.clone())
}

pub fn bind<'py>(
    py: Python<'py>,
    home: &ferrule::EventLoop,
    (host, port): (&str, i128),
    setup: Option<Bound<'py, PyAny>>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, Connecting>> {
    let (address, options, setup) =
        (tcp_address(py, host, port)?, from_keywords(options)?, set_up_with(setup)?);
    let is_name = matches!(address, Address::Name(..));
    let bind = || home.bind_udp(address, options, &setup);
    // A name is resolved here, which may take long.
    let opening = running_callbacks(py, || if is_name { detached(py, bind) } else { bind() })?;
    Connecting::new(py, &opening.or_raise(py)?)
}

pub fn connect<'py>(
    py: Python<'py>,
    home: &ferrule::EventLoop,
    (host, port): (&str, i128),
    setup: Option<Bound<'py, PyAny>>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, Connecting>> {
    let (address, options, setup) =
        (tcp_address(py, host, port)?, from_keywords(options)?, set_up_with(setup)?);
    Connecting::new(py, &running_callbacks(py, || home.connect_udp(address, options, setup))?.or_raise(py)?)
}
