//! A group of event loops.

use std::sync::Arc;
use std::time::Duration;

use ferrule::{Address, ErrorKind};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::clients::Link;
use crate::errors::OrRaise;
use crate::event_loop::EventLoop;
use crate::groups::Group;
use crate::hooks::start_engine;
use crate::interpreter::detached;
use crate::listener::Listener;
use crate::metrics::{Snapshot, channel_info};
use crate::options::{ConnectionOptions, EngineOptions, ListenerOptions, from_keywords};
use crate::pipeline::set_up_with;
use crate::promise::{Connecting, Promise};
use crate::quotas::Quota;
use crate::values::{self, from_package, tcp_address, unix_address, unsigned};
use crate::{shutdown, waiting};

/// The longest that `turn` sleeps, so that it notices a signal which reached another thread.
const LONGEST_TURN: Duration = Duration::from_millis(100);

#[pyclass(frozen, immutable_type, weakref, module = "ferrule")]
pub struct Engine(pub Arc<ferrule::Engine>);

pub fn has_gil(py: Python<'_>) -> PyResult<bool> {
    py.import("sys")?.getattr_opt("_is_gil_enabled")?.map_or(Ok(true), |check| check.call0()?.extract())
}

impl Engine {
    fn listen_on(
        &self,
        address: Address,
        setup: Bound<'_, PyAny>,
        options: Option<&ListenerOptions>,
        connection: Option<&ConnectionOptions>,
    ) -> PyResult<Listener> {
        let (py, setup) = (setup.py(), set_up_with(Some(setup))?);
        let options = options.map(|it| it.0.clone()).unwrap_or_default();
        let connection = ConnectionOptions::or_default(connection);
        // A host name is resolved here, which may take long.
        let listen = || detached(py, || self.0.listen_with(address, &options, &connection, setup));
        waiting::running_callbacks(py, listen)?.map(Listener).or_raise(py)
    }

    fn stop_timeout(&self, py: Python<'_>, given: Option<f64>) -> PyResult<Duration> {
        Ok(values::timeout(py, given)?.unwrap_or(self.0.options().stop_timeout))
    }
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (*, resolver = None, **options))]
    fn new(
        py: Python<'_>,
        resolver: Option<Bound<'_, PyAny>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut options: ferrule::EngineOptions = from_keywords(options)?;
        if options.loops.is_none() && has_gil(py)? {
            options.loops = Some(1);
        }
        start_engine(py, options, resolver, |hooks| Arc::new(hooks)).map(Self)
    }

    #[getter]
    fn options(&self) -> EngineOptions {
        EngineOptions(self.0.options().clone())
    }

    #[getter]
    fn loops(&self) -> Vec<EventLoop> {
        self.0.loops().iter().cloned().map(EventLoop).collect()
    }

    fn next_loop(&self) -> EventLoop {
        EventLoop(self.0.next_loop().clone())
    }

    fn group(&self, py: Python<'_>, name: &str) -> PyResult<Group> {
        self.0.group(name).map(Group).or_raise(py)
    }

    #[pyo3(signature = (name, **limits))]
    fn set_quota(&self, py: Python<'_>, name: &str, limits: Option<&Bound<'_, PyDict>>) -> PyResult<Quota> {
        self.0.set_quota(name, from_keywords(limits)?).map(Quota).or_raise(py)
    }

    fn quota(&self, py: Python<'_>, name: &str) -> PyResult<Quota> {
        self.0.quota(name).map(Quota).or_raise(py)
    }

    fn remove_quota(&self, py: Python<'_>, name: &str) -> PyResult<Option<Quota>> {
        Ok(self.0.remove_quota(name).or_raise(py)?.map(Quota))
    }

    #[getter]
    fn quotas(&self, py: Python<'_>) -> PyResult<Vec<Quota>> {
        Ok(self.0.quotas().or_raise(py)?.into_iter().map(Quota).collect())
    }

    fn set_memory_budget(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] size: usize,
    ) -> PyResult<()> {
        self.0.set_memory_budget(size).or_raise(py)
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let stats = self.0.stats();
        let figures = (stats.open_channels, stats.closed_channels, stats.timers, stats.buffered_bytes);
        from_package(py, "_values", "Stats")?.call1(figures)
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Snapshot> {
        detached(py, || self.0.snapshot()).map(Snapshot).or_raise(py)
    }

    #[pyo3(signature = (limit = 20, *, sort = "backlog"))]
    fn inspect_channels<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = unsigned)] limit: usize,
        sort: &str,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let channels = detached(py, || self.0.inspect_channels(sort.parse()?, limit)).or_raise(py)?;
        channels.iter().map(|info| channel_info(py, info)).collect()
    }

    #[pyo3(signature = (port = 0, *, host = "127.0.0.1"))]
    fn serve_admin(&self, py: Python<'_>, port: i128, host: &str) -> PyResult<Listener> {
        let address = tcp_address(py, host, port)?;
        let serve = || detached(py, || self.0.serve_admin_on(address));
        waiting::running_callbacks(py, serve)?.map(Listener).or_raise(py)
    }

    #[pyo3(signature = (host, port, setup, *, options = None, connection = None))]
    fn listen(
        &self,
        host: &str,
        port: i128,
        setup: Bound<'_, PyAny>,
        options: Option<&ListenerOptions>,
        connection: Option<&ConnectionOptions>,
    ) -> PyResult<Listener> {
        self.listen_on(tcp_address(setup.py(), host, port)?, setup, options, connection)
    }

    #[pyo3(signature = (path, setup, *, options = None, connection = None))]
    fn listen_unix(
        &self,
        path: &Bound<'_, PyAny>,
        setup: Bound<'_, PyAny>,
        options: Option<&ListenerOptions>,
        connection: Option<&ConnectionOptions>,
    ) -> PyResult<Listener> {
        self.listen_on(unix_address(path)?, setup, options, connection)
    }

    #[pyo3(signature = (socket, setup, *, options = None, connection = None))]
    fn adopt_listener(
        &self,
        socket: &Bound<'_, PyAny>,
        setup: Bound<'_, PyAny>,
        options: Option<&ListenerOptions>,
        connection: Option<&ConnectionOptions>,
    ) -> PyResult<Listener> {
        let (py, socket, setup) = (socket.py(), values::descriptor(socket)?, set_up_with(Some(setup))?);
        let options = options.map(|it| it.0.clone()).unwrap_or_default();
        let connection = ConnectionOptions::or_default(connection);
        self.0.adopt_listener(&socket, &options, &connection, setup).map(Listener).or_raise(py)
    }

    #[pyo3(signature = (socket, setup = None, *, options = None))]
    fn adopt<'py>(
        &self,
        socket: &Bound<'py, PyAny>,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Bound<'py, Connecting>> {
        self.next_loop().adopt(socket, setup, options)
    }

    #[pyo3(signature = (host, port, setup = None, *, options = None))]
    fn connect<'py>(
        &self,
        py: Python<'py>,
        host: &str,
        port: i128,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Bound<'py, Connecting>> {
        self.next_loop().connect(py, host, port, setup, options)
    }

    #[pyo3(signature = (path, setup = None, *, options = None))]
    fn connect_unix<'py>(
        &self,
        py: Python<'py>,
        path: &Bound<'py, PyAny>,
        setup: Option<Bound<'py, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Bound<'py, Connecting>> {
        self.next_loop().connect_unix(py, path, setup, options)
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
        crate::udp::bind(py, self.0.next_loop(), (host, port), setup, options)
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
        crate::udp::connect(py, self.0.next_loop(), (host, port), setup, options)
    }

    #[pyo3(signature = (host, port, setup = None, *, login = None, on_state = None, connection = None, **options))]
    #[allow(clippy::too_many_arguments)]
    fn link(
        &self,
        py: Python<'_>,
        host: &str,
        port: i128,
        setup: Option<Bound<'_, PyAny>>,
        login: Option<Bound<'_, PyAny>>,
        on_state: Option<Bound<'_, PyAny>>,
        connection: Option<&ConnectionOptions>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Link> {
        let address = tcp_address(py, host, port)?;
        Link::start(py, self.0.next_loop(), address, [setup, login, on_state], connection, options)
    }

    #[pyo3(signature = (path, setup = None, *, login = None, on_state = None, connection = None, **options))]
    fn link_unix(
        &self,
        path: &Bound<'_, PyAny>,
        setup: Option<Bound<'_, PyAny>>,
        login: Option<Bound<'_, PyAny>>,
        on_state: Option<Bound<'_, PyAny>>,
        connection: Option<&ConnectionOptions>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Link> {
        let address = unix_address(path)?;
        Link::start(path.py(), self.0.next_loop(), address, [setup, login, on_state], connection, options)
    }

    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<bool> {
        if timeout != Some(0.0) {
            shutdown::ensure_stop_can_end(py, &self.0)?;
        }
        match waiting::wait(py, values::timeout(py, timeout)?, |slice| Ok(self.0.wait(slice)?.then_some(())))
        {
            Err(error) if error.is_instance_of::<PyKeyboardInterrupt>(py) => {
                self.close(py, None).map(|_| true)
            }
            result => result.map(|stopped| stopped.is_some()),
        }
    }

    #[pyo3(signature = (timeout = None))]
    fn turn(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<bool> {
        let timeout = values::timeout(py, timeout)?.unwrap_or(LONGEST_TURN).min(LONGEST_TURN);
        waiting::running_callbacks(py, || detached(py, || self.0.turn(timeout)))?.or_raise(py)
    }

    fn fileno(&self, py: Python<'_>) -> PyResult<i32> {
        self.0.descriptor().or_raise(py)
    }

    fn next_timeout(&self, py: Python<'_>) -> PyResult<Option<f64>> {
        Ok(self.0.next_timeout().or_raise(py)?.map(|time| time.as_secs_f64()))
    }

    fn stopped(&self) -> Promise {
        Promise::new(self.0.stopped())
    }

    #[getter]
    fn is_stopping(&self) -> bool {
        self.0.is_stopping()
    }

    #[pyo3(signature = (timeout = None))]
    fn request_stop(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        self.0.request_stop(self.stop_timeout(py, timeout)?).or_raise(py)
    }

    #[pyo3(signature = (timeout = None))]
    fn close<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<Bound<'py, PyAny>> {
        shutdown::stop(py, &self.0, self.stop_timeout(py, timeout)?)?;
        self.stop_report(py)
    }

    fn stop_report<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        values::drain_report(py, &self.0.stop_report().or_raise(py)?)
    }

    #[getter]
    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }

    #[pyo3(signature = (is_ready, /))]
    fn set_ready(&self, is_ready: bool) {
        self.0.set_ready(is_ready);
    }

    #[getter]
    fn phase(&self) -> &'static str {
        self.0.phase().name()
    }

    fn __aenter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        from_package(slf.py(), "aio._awaiting", "enter")?.call1((slf,))
    }

    #[pyo3(signature = (*_exception))]
    fn __aexit__<'py>(
        slf: &Bound<'py, Self>,
        _exception: &Bound<'_, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        from_package(slf.py(), "aio._awaiting", "stop")?.call1((slf,))
    }

    fn __enter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        match self.0.request_stop(self.0.options().stop_timeout) {
            // A child that leaves its parent's `with` block has nothing to stop.
            Err(error) if error.kind() == ErrorKind::Forked => Ok(()),
            _ => self.close(py, None).map(drop),
        }
    }

    fn __repr__(&self) -> String {
        let state = if self.0.is_stopping() { "stopped" } else { "running" };
        format!(
            "<Engine {state}, loops={}, open_channels={}>",
            self.0.loops().len(),
            self.0.stats().open_channels
        )
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        shutdown::abandon(&self.0);
    }
}
