//! A channel without a socket, for tests.

use std::sync::{Mutex, TryLockError};

use ferrule::{Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::channel::{Channel, ensure_not_inherited};
use crate::errors::{OrRaise, exception, to_python};
use crate::message::{immutable_bytes, incoming};
use crate::options::ConnectionOptions;
use crate::pipeline::set_up_with;
use crate::values::{self, unsigned};
use crate::waiting::running_callbacks;

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct TestChannel {
    channel: ferrule::Channel,
    /// Never waited for, since callbacks run while it is locked.
    test: Mutex<ferrule::TestChannel>,
}

impl TestChannel {
    fn drive<R>(&self, py: Python<'_>, step: impl FnOnce(&mut ferrule::TestChannel) -> R) -> PyResult<R> {
        ensure_not_inherited(py, &self.channel)?;
        let mut test = match self.test.try_lock() {
            Ok(test) => test,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                let text = "this test channel is running a callback; use its channel from there";
                return Err(to_python(py, &Error::new(ErrorKind::WouldDeadlock, text)));
            }
        };
        running_callbacks(py, || step(&mut test))
    }
}

#[pymethods]
impl TestChannel {
    /// Keeps pytest from collecting the class for its name.
    #[classattr]
    #[pyo3(name = "__test__")]
    const IS_A_TEST: bool = false;

    #[new]
    #[pyo3(signature = (setup = None, *, options = None))]
    fn new(
        py: Python<'_>,
        setup: Option<Bound<'_, PyAny>>,
        options: Option<&ConnectionOptions>,
    ) -> PyResult<Self> {
        let (options, setup) = (ConnectionOptions::or_default(options), set_up_with(setup)?);
        let test =
            running_callbacks(py, || ferrule::TestChannel::with_options(options, setup))?.or_raise(py)?;
        Ok(Self { channel: test.channel().clone(), test: Mutex::new(test) })
    }

    #[getter]
    fn channel(&self) -> Channel {
        Channel(self.channel.clone())
    }

    fn receive(&self, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let data = immutable_bytes(data)?;
        self.drive(data.py(), |test| test.receive(data.as_bytes()))
    }

    fn end_input(&self, py: Python<'_>) -> PyResult<()> {
        self.drive(py, |test| test.end_input())
    }

    fn reset(&self, py: Python<'_>) -> PyResult<()> {
        self.drive(py, |test| test.reset())
    }

    fn set_send_window(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = unsigned)] size: Option<usize>,
    ) -> PyResult<()> {
        self.drive(py, |test| test.set_send_window(size))
    }

    fn advance(&self, py: Python<'_>, seconds: f64) -> PyResult<()> {
        let time = values::seconds(py, "seconds", seconds)?;
        self.drive(py, |test| test.advance(time))
    }

    fn run(&self, py: Python<'_>) -> PyResult<()> {
        self.drive(py, |test| test.run())
    }

    fn take_sent<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.drive(py, |test| test.take_sent())?))
    }

    fn take_messages<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let messages: Vec<_> = self.drive(py, |test| std::iter::from_fn(|| test.take_message()).collect())?;
        messages.iter().map(|message| incoming(py, &message.as_message())).collect()
    }

    fn take_errors<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let errors: Vec<_> = self.drive(py, |test| std::iter::from_fn(|| test.take_error()).collect())?;
        errors.iter().map(|error| exception(py, error)).collect()
    }

    #[getter]
    fn has_ended_output(&self, py: Python<'_>) -> PyResult<bool> {
        self.drive(py, |test| test.has_ended_output())
    }

    #[getter]
    fn close_reason<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.drive(py, |test| test.close_reason())?
            .map(|reason| values::close_reason(py, &reason))
            .transpose()
    }

    fn __enter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.channel.abort().unless_closed(py)?;
        self.run(py)
    }

    fn __repr__(&self) -> String {
        format!("<TestChannel {}>", self.channel.pipeline())
    }
}
