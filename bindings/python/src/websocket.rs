//! WebSocket servers and clients, which go into a pipeline like codecs, and the calls on an open one.

use ferrule::protocol::websocket::{self as engine, WebSocketOptions};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::call::{call, callable};
use crate::channel::Channel;
use crate::codecs::Codec;
use crate::errors::{OrRaise, invalid};
use crate::http::headers::add_headers;
use crate::interpreter::in_python;
use crate::message::{from_object, to_object};
use crate::options::from_keywords;
use crate::pipeline::set_up_with;
use crate::thread_exit::guard_thread;
use crate::values::{from_package, unsigned};

#[pymodule]
pub mod websocket {
    #[pymodule_export]
    use super::{Client, Handshake, Server, close, peer_close, subprotocol};
}

/// A `str` would pass for a list of its characters.
fn names(option: &str, given: Option<Bound<'_, PyAny>>) -> PyResult<Vec<String>> {
    let Some(given) = given else { return Ok(Vec::new()) };
    if given.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(format!("{option} must be a list of strings, not one string")));
    }
    given.try_iter()?.map(|name| name?.extract()).collect()
}

fn code(value: &Bound<'_, PyAny>) -> PyResult<u16> {
    let code: u32 = unsigned(value)?;
    code.try_into().map_err(|_| invalid(value.py(), format!("{code} is too large for a code or a status")))
}

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule.websocket")]
pub struct Server(engine::Server);

#[pymethods]
impl Server {
    #[new]
    #[pyo3(signature = (path = None, *, origins = None, subprotocols = None, authenticate = None, **options))]
    fn new(
        py: Python<'_>,
        path: Option<&str>,
        origins: Option<Bound<'_, PyAny>>,
        subprotocols: Option<Bound<'_, PyAny>>,
        authenticate: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let options: WebSocketOptions = from_keywords(options)?;
        let mut server = engine::Server::new(options).or_raise(py)?;
        server = server.subprotocols(names("subprotocols", subprotocols)?).or_raise(py)?;
        if let Some(path) = path {
            server = server.path(path).or_raise(py)?;
        }
        if origins.is_some() {
            server = server.origins(names("origins", origins)?).or_raise(py)?;
        }
        if let Some(hook) = authenticate.map(callable).transpose()? {
            let timeout = server.options().handshake_timeout.as_secs_f64();
            server = server.authenticate(move |it| in_python(|py| ask(hook.bind(py), it, timeout)));
        }
        Ok(Codec::from_recipe(server.clone()).add_subclass(Self(server)))
    }

    fn upgrade<'py>(&self, setup: Bound<'py, PyAny>) -> PyResult<Bound<'py, Codec>> {
        Bound::new(setup.py(), Codec::from_recipe(self.0.upgrade(set_up_with(Some(setup))?)))
    }
}

fn ask(hook: &Bound<'_, PyAny>, handshake: &engine::Handshake, timeout: f64) -> PyResult<()> {
    let py = hook.py();
    let handshake = Bound::new(py, Handshake(handshake.clone()))?.into_any();
    let returned = call(hook, std::slice::from_ref(&handshake))?;
    if !returned.is_none() {
        from_package(py, "_websocket_hooks", "follow")?.call1((returned, handshake, timeout))?;
    }
    Ok(())
}

#[pyclass(frozen, immutable_type, module = "ferrule.websocket")]
pub struct Handshake(engine::Handshake);

#[pymethods]
impl Handshake {
    #[getter]
    fn request<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        from_object(py, self.0.request_object())
    }

    #[getter]
    fn channel(&self) -> Channel {
        Channel(self.0.channel().clone())
    }

    #[pyo3(signature = (identity = None))]
    fn accept(&self, py: Python<'_>, identity: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        self.0.accept(identity.map(to_object)).or_raise(py)
    }

    fn refuse(&self, py: Python<'_>, #[pyo3(from_py_with = code)] status: u16) -> PyResult<()> {
        self.0.refuse(status).or_raise(py)
    }

    fn __repr__(&self) -> String {
        format!("<Handshake on {}>", self.0.channel())
    }
}

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule.websocket")]
pub struct Client(ferrule::Address);

#[pymethods]
impl Client {
    #[new]
    #[pyo3(signature = (url, *, headers = None, subprotocols = None, tls = None, **options))]
    fn new(
        py: Python<'_>,
        url: &str,
        headers: Option<&Bound<'_, PyAny>>,
        subprotocols: Option<Bound<'_, PyAny>>,
        tls: Option<&crate::tls::Client>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let mut client = engine::Client::new(url, from_keywords(options)?).or_raise(py)?;
        client = client.subprotocols(names("subprotocols", subprotocols)?).or_raise(py)?;
        let mut all = Vec::new();
        add_headers(headers, |name, value| all.push((name.to_vec(), value.to_vec())))?;
        client =
            all.iter().try_fold(client, |client, (name, value)| client.header(name, value)).or_raise(py)?;
        if let Some(tls) = tls {
            client = client.tls(tls.inner.clone()).or_raise(py)?;
        }
        let address = client.address();
        Ok(Codec::from_recipe(client).add_subclass(Self(address)))
    }

    #[getter]
    fn host(&self) -> String {
        self.0.host()
    }

    #[getter]
    fn port(&self) -> Option<u16> {
        self.0.port()
    }
}

#[pyfunction]
#[pyo3(signature = (channel, code = 1000, reason = ""))]
fn close(
    py: Python<'_>,
    channel: &Channel,
    #[pyo3(from_py_with = code)] code: u16,
    reason: &str,
) -> PyResult<()> {
    engine::close(&channel.0, code, reason).unless_closed(py)
}

#[pyfunction]
fn peer_close<'py>(py: Python<'py>, channel: &Channel) -> PyResult<Option<Bound<'py, PyAny>>> {
    guard_thread();
    let convert =
        |close: engine::Close| from_package(py, "websocket", "Close")?.call1((close.code, close.reason));
    engine::peer_close(&channel.0).map(convert).transpose()
}

#[pyfunction]
fn subprotocol(channel: &Channel) -> Option<String> {
    engine::subprotocol(&channel.0)
}
