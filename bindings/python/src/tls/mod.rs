//! TLS servers and clients, which go into a pipeline like codecs.

mod info;
mod options;

use ferrule::Handler;
use ferrule::protocol::tls::{TlsClient, TlsClientOptions, TlsServer, TlsServerOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub use self::info::{from_python, to_python};
use self::options::{certificate, certificates, set_client_options, set_server_options};
use crate::codecs::{Codec, Recipe};
use crate::errors::{OrRaise, invalid};
use crate::interpreter::detached;
use crate::thread_exit::guard_thread;

#[pymodule]
pub mod tls {
    #[pymodule_export]
    use super::{
        Client, Server,
        info::{Info, info},
    };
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
        set_client_options(&mut all, options)?;
        detached(py, || TlsClient::new(all)).map(Self::wrap).or_raise(py)
    }

    fn with_server_name<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, Self>> {
        Bound::new(py, Self::wrap(self.inner.with_server_name(name).or_raise(py)?))
    }

    fn __repr__(&self) -> &'static str {
        "<tls.Client>"
    }
}
