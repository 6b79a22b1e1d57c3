//! A client that connects again whenever its connection ends.

use ferrule::handlers::{self, LinkState};
use ferrule::{Address, ErrorKind};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::Request;
use crate::call::{call_back, callable, log_failure, plain_callback};
use crate::channel::Channel;
use crate::errors::{OrRaise, from_exception};
use crate::held::Held;
use crate::interpreter::in_python;
use crate::message::Outgoing;
use crate::options::{ConnectionOptions, from_keywords};
use crate::pipeline::set_up_with;
use crate::promise::Promise;
use crate::values::{self, from_package};

#[pyclass(frozen, immutable_type, eq, hash, module = "ferrule.clients")]
#[derive(PartialEq, Hash)]
pub struct Link(handlers::Link);

impl Link {
    pub fn start(
        py: Python<'_>,
        event_loop: &ferrule::EventLoop,
        address: Address,
        [setup, login, on_state]: [Option<Bound<'_, PyAny>>; 3],
        connection: Option<&ConnectionOptions>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut builder = handlers::Link::builder(set_up_with(setup)?)
            .options(from_keywords(options)?)
            .connection(ConnectionOptions::or_default(connection));
        if let Some(login) = login.map(callable).transpose()? {
            let begin = Held::from(from_package(py, "_login", "Login")?.call1((login.bind(py),))?);
            builder = builder.login(move |link, channel| {
                tell(&begin, link, |py| Bound::new(py, Channel(channel.clone())).map(Bound::into_any))
            });
        }
        if let Some(on_state) = on_state.map(|it| plain_callback("on_state", it)).transpose()? {
            builder = builder.on_state(move |link, state| {
                log_failure("a link's state callback", tell(&on_state, link, |py| to_state(py, state)));
            });
        }
        builder.start(event_loop, address).map(Self).or_raise(py)
    }
}

fn tell(
    callback: &Held,
    link: &handlers::Link,
    argument: impl for<'py> FnOnce(Python<'py>) -> PyResult<Bound<'py, PyAny>>,
) -> ferrule::Result<()> {
    in_python(|py| {
        call_back(callback.bind(py), &[Bound::new(py, Link(link.clone()))?.into_any(), argument(py)?])
    })
}

pub fn to_state<'py>(py: Python<'py>, state: &LinkState) -> PyResult<Bound<'py, PyAny>> {
    let class = from_package(py, "clients", "LinkState")?;
    match state {
        LinkState::Down { reason, delay } => {
            class.call1((state.name(), values::close_reason(py, reason)?, delay.as_secs_f64()))
        }
        _ => class.call1((state.name(),)),
    }
}

#[pymethods]
impl Link {
    #[getter]
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_state(py, &self.0.state().or_raise(py)?)
    }

    #[getter]
    fn channel(&self, py: Python<'_>) -> PyResult<Channel> {
        self.0.channel().map(Channel).or_raise(py)
    }

    fn ready(&self, py: Python<'_>) -> PyResult<Promise> {
        self.0.ready().map(Promise::new).or_raise(py)
    }

    #[pyo3(signature = (message, /))]
    fn write(&self, message: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.write(Outgoing::new(message)?).or_raise(message.py())
    }

    #[pyo3(signature = (message, /, timeout = 30.0))]
    fn request<'py>(&self, message: &Bound<'py, PyAny>, timeout: f64) -> PyResult<Bound<'py, Request>> {
        Request::make(message, timeout, Some(self.0.event_loop()), |it, timeout| self.0.request(it, timeout))
    }

    fn _end_login(
        &self,
        py: Python<'_>,
        channel: &Channel,
        error: Option<&Bound<'_, PyBaseException>>,
    ) -> PyResult<bool> {
        self.0.end_login(&channel.0, error.map(from_exception).map_or(Ok(()), Err)).or_raise(py)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.0.close().or_raise(py)
    }

    fn closed(&self) -> Promise {
        Promise::new(self.0.closed())
    }

    fn __enter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        match self.0.close() {
            // A child that leaves its parent's `with` block has nothing to close.
            Err(error) if error.kind() == ErrorKind::Forked => Ok(()),
            closed => closed.or_raise(py),
        }
    }

    fn __repr__(&self) -> String {
        let state = self.0.state().map_or_else(|_| "inherited".into(), |state| state.to_string());
        format!("<Link to {}, {state}>", self.0.address())
    }
}
