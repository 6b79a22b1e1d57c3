//! TLS servers and clients, which go into a pipeline like codecs, and what a handshake has agreed.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ferrule::protocol::tls::{
    Certificate, Pem, TlsClient, TlsClientOptions, TlsInfo, TlsServer, TlsServerOptions, TlsVersion,
};
use ferrule::{Handler, Object};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};

use crate::channel::Channel;
use crate::codecs::{Codec, Recipe};
use crate::errors::{OrRaise, invalid};
use crate::interpreter::detached;
use crate::message::immutable_bytes;
use crate::thread_exit::guard_thread;
use crate::values::seconds;

#[pymodule]
pub mod tls {
    #[pymodule_export]
    use super::{Client, Info, Server, info};
}

fn pem(value: &Bound<'_, PyAny>) -> PyResult<Pem> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Pem::path_or_contents(text.extract::<PathBuf>()?.as_os_str().as_bytes()));
    }
    if let Ok(contents) = immutable_bytes(value) {
        return Ok(Pem::bytes(contents.as_bytes()));
    }
    value.extract::<PathBuf>().map(Pem::file)
}

fn optional_pem(value: &Bound<'_, PyAny>) -> PyResult<Option<Pem>> {
    (!value.is_none()).then(|| pem(value)).transpose()
}

fn certificate(chain: &Bound<'_, PyAny>, key: Option<&Bound<'_, PyAny>>) -> PyResult<Certificate> {
    Ok(match key.filter(|key| !key.is_none()) {
        Some(key) => Certificate::new(pem(chain)?, pem(key)?),
        None => Certificate::bundle(pem(chain)?),
    })
}

/// One certificate, or a list in which each is a bundle or a pair.
fn certificates(given: &Bound<'_, PyAny>, key: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<Certificate>> {
    if given.is_instance_of::<PyTuple>() {
        return Err(invalid(
            given.py(),
            "give a chain and its key as two arguments, and several pairs in a list",
        ));
    }
    let Ok(list) = given.cast::<PyList>() else { return Ok(vec![certificate(given, key)?]) };
    if key.is_some() {
        return Err(invalid(given.py(), "with a list of certificates, give each key in a (chain, key) pair"));
    }
    let read = |item: Bound<'_, PyAny>| match item.cast::<PyTuple>() {
        Ok(pair) => {
            pair.extract().and_then(|(chain, key): (Bound<'_, PyAny>, _)| certificate(&chain, Some(&key)))
        }
        Err(_) => certificate(&item, None),
    };
    list.iter().map(read).collect()
}

fn plain<'py, T: FromPyObjectOwned<'py>>(value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract().map_err(Into::into)
}

fn version(value: &Bound<'_, PyAny>) -> PyResult<TlsVersion> {
    value.extract::<String>()?.parse().or_raise(value.py())
}

/// Sets each keyword's option: those that servers and clients share, and the ones listed.
macro_rules! set_options {
    ($options:ident, $keywords:ident, $($name:ident: $convert:expr),*) => {
        for (name, value) in $keywords.iter().flat_map(|it| it.iter()) {
            let py = value.py();
            let mut set = |name: &str| {
                match name {
                    $(stringify!($name) => $options.$name = $convert(&value)?,)*
                    "alpn" => $options.alpn = value.extract()?,
                    "min_version" => $options.min_version = version(&value)?,
                    "max_version" => $options.max_version = version(&value)?,
                    "resumption" => $options.resumption = value.extract()?,
                    "handshake_timeout" => $options.handshake_timeout = seconds(py, name, value.extract()?)?,
                    _ => {
                        let own = concat!($(stringify!($name), ", "),*);
                        let shared = "alpn, min_version, max_version, resumption, handshake_timeout";
                        let text = format!("there is no option {name}; the options are {own}{shared}");
                        return Err(invalid(py, text));
                    }
                }
                Ok(())
            };
            set(&name.extract::<String>()?).map_err(|error| match error {
                error if !error.is_instance_of::<PyTypeError>(py) => error,
                error => PyTypeError::new_err(format!("option {name}: {}", error.value(py))),
            })?;
        }
    };
}

fn set_server_options(options: &mut TlsServerOptions, keywords: Option<Bound<'_, PyDict>>) -> PyResult<()> {
    set_options!(options, keywords, client_ca: optional_pem, allow_anonymous: plain);
    Ok(())
}

struct Handlers<F>(F);

impl<H: Handler, F: Fn() -> H + Send + Sync> Recipe for Handlers<F> {
    fn instantiate(&self) -> Box<dyn Handler> {
        Box::new(self.0())
    }
}

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule.tls")]
pub struct Server {
    pub inner: TlsServer,
}

#[pymethods]
impl Server {
    #[new]
    #[pyo3(signature = (certificate, key = None, **options))]
    fn new(
        certificate: &Bound<'_, PyAny>,
        key: Option<&Bound<'_, PyAny>>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        guard_thread();
        let py = certificate.py();
        let mut all =
            TlsServerOptions { certificates: certificates(certificate, key)?, ..Default::default() };
        set_server_options(&mut all, options)?;
        let inner = detached(py, || TlsServer::new(all)).or_raise(py)?;
        let server = inner.clone();
        Ok(Codec::from_recipe(Handlers(move || server.handler())).add_subclass(Self { inner }))
    }

    #[pyo3(signature = (certificate = None, key = None, **options))]
    fn reload(
        &self,
        py: Python<'_>,
        certificate: Option<&Bound<'_, PyAny>>,
        key: Option<&Bound<'_, PyAny>>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        guard_thread();
        let mut all = self.inner.options();
        match certificate {
            Some(certificate) => all.certificates = certificates(certificate, key)?,
            None if key.is_some() => return Err(invalid(py, "a new key needs its certificate")),
            None => {}
        }
        set_server_options(&mut all, options)?;
        detached(py, || self.inner.reconfigure(all)).or_raise(py)
    }

    fn __repr__(&self) -> String {
        let sources: Vec<_> = self.inner.options().certificates.iter().map(ToString::to_string).collect();
        format!("<tls.Server with {}>", sources.join(", "))
    }
}

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule.tls")]
pub struct Client {
    pub inner: TlsClient,
}

impl Client {
    fn wrap(inner: TlsClient) -> PyClassInitializer<Self> {
        let client = inner.clone();
        Codec::from_recipe(Handlers(move || client.handler())).add_subclass(Self { inner })
    }
}

#[pymethods]
impl Client {
    #[new]
    #[pyo3(signature = (*, certificate = None, key = None, **options))]
    fn new(
        py: Python<'_>,
        certificate: Option<&Bound<'_, PyAny>>,
        key: Option<&Bound<'_, PyAny>>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        guard_thread();
        let mut all = TlsClientOptions::default();
        match certificate {
            Some(chain) => all.certificate = Some(self::certificate(chain, key)?),
            None if key.is_some() => return Err(invalid(py, "a key needs its certificate")),
            None => {}
        }
        set_options!(
            all, options, ca: optional_pem, verify: plain, server_name: plain
        );
        detached(py, || TlsClient::new(all)).map(Self::wrap).or_raise(py)
    }

    fn with_server_name<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, Self>> {
        Bound::new(py, Self::wrap(self.inner.with_server_name(name).or_raise(py)?))
    }

    fn __repr__(&self) -> &'static str {
        "<tls.Client>"
    }
}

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
fn info(channel: &Channel) -> Option<Info> {
    TlsInfo::of(&channel.0).map(Info)
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    object.get::<TlsInfo>().map(|info| Info(info.clone()).into_bound_py_any(py))
}

pub fn from_python(value: &Bound<'_, PyAny>) -> Option<Object> {
    value.cast_exact::<Info>().ok().map(|info| Object::new(info.get().0.clone()))
}
