//! One of an engine's loops.

use ferrule::{Address, Schedule};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::call::Callback;
use crate::errors::OrRaise;
use crate::options::ConnectionOptions;
use crate::pipeline::set_up_with;
use crate::promise::Connecting;
use crate::timer::{self, Timer};
use crate::values::{descriptor, tcp_address, unix_address};
use crate::waiting::running_callbacks;

#[pyclass(frozen, immutable_type, eq, module = "ferrule")]
#[derive(PartialEq)]
pub struct EventLoop(pub ferrule::EventLoop);

impl EventLoop {
    fn schedule(&self, py: Python<'_>, when: Schedule, callback: Callback) -> PyResult<Timer> {
        self.0.schedule(when, move || callback.run_logged("a timer")).map(Timer).or_raise(py)
    }

    fn connect_to<'py>(
        &self,
        py: Python<'py>,
        address: Address,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Bound<'py, Connecting>> {
        let (options, setup) = (ConnectionOptions::or_default(options), set_up_with(setup)?);
        Connecting::new(py, &running_callbacks(py, || self.0.connect(address, options, setup))?.or_raise(py)?)
    }
}

#[pymethods]
impl EventLoop {
    #[getter]
    fn index(&self) -> usize {
        self.0.index()
    }

    #[pyo3(signature = (callback, /, *args))]
    fn call_soon(
        &self,
        py: Python<'_>,
        callback: Bound<'_, PyAny>,
        args: Bound<'_, PyTuple>,
    ) -> PyResult<()> {
        let callback = Callback::new(callback, args)?;
        self.0.execute(move || callback.run_logged("a task")).or_raise(py)
    }

    #[pyo3(signature = (delay, callback, /, *args))]
    fn call_later(
        &self,
        delay: f64,
        callback: Bound<'_, PyAny>,
        args: Bound<'_, PyTuple>,
    ) -> PyResult<Timer> {
        self.schedule(args.py(), timer::once(args.py(), delay)?, Callback::new(callback, args)?)
    }

    #[pyo3(signature = (period, callback, /, *args, delay = None))]
    fn call_every(
        &self,
        period: f64,
        callback: Bound<'_, PyAny>,
        args: Bound<'_, PyTuple>,
        delay: Option<f64>,
    ) -> PyResult<Timer> {
        self.schedule(args.py(), timer::every(args.py(), period, delay)?, Callback::new(callback, args)?)
    }

    #[pyo3(signature = (host, port, setup = None, *, options = None))]
    pub fn connect<'py>(
        &self,
        py: Python<'py>,
        host: &str,
        port: i128,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Bound<'py, Connecting>> {
        self.connect_to(py, tcp_address(py, host, port)?, setup, options)
    }

    #[pyo3(signature = (path, setup = None, *, options = None))]
    pub fn connect_unix<'py>(
        &self,
        py: Python<'py>,
        path: &Bound<'py, PyAny>,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Bound<'py, Connecting>> {
        self.connect_to(py, unix_address(path)?, setup, options)
    }

    #[pyo3(signature = (socket, setup = None, *, options = None))]
    pub fn adopt<'py>(
        &self,
        socket: &Bound<'py, PyAny>,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Bound<'py, Connecting>> {
        let (py, socket) = (socket.py(), descriptor(socket)?);
        let (options, setup) = (ConnectionOptions::or_default(options), set_up_with(setup)?);
        Connecting::new(py, &running_callbacks(py, || self.0.adopt(&socket, options, setup))?.or_raise(py)?)
    }

    #[pyo3(signature = (host, port, setup = None, **options))]
    fn bind_udp<'py>(
        &self,
        py: Python<'py>,
        host: &str,
        port: i128,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, Connecting>> {
        crate::udp::bind(py, &self.0, (host, port), setup, options)
    }

    #[pyo3(signature = (host, port, setup = None, **options))]
    fn connect_udp<'py>(
        &self,
        py: Python<'py>,
        host: &str,
        port: i128,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, Connecting>> {
        crate::udp::connect(py, &self.0, (host, port), setup, options)
    }

    fn __hash__(&self) -> usize {
        self.0.index()
    }

    fn __repr__(&self) -> String {
        format!("<EventLoop {}>", self.0.index())
    }
}
