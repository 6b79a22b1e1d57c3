//! Results that come later.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ferrule::{CloseReason, Error, ErrorKind, Object};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

use crate::call::Callback;
use crate::channel::Channel;
use crate::errors::{OrRaise, exception, from_exception, to_python};
use crate::held::Held;
use crate::message::{from_object, to_object};
use crate::values;
use crate::waiting::{self, running_callbacks};

/// What a promise can be kept with.
pub enum Value {
    Nothing,
    Flag(bool),
    Channel(ferrule::Channel),
    Reason(CloseReason),
    Object(Object),
    Message(ferrule::OwnedMessage),
    Report(ferrule::DrainReport),
}

macro_rules! values {
    ($($type:ty => $convert:expr),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}
values!(() => |()| Self::Nothing, bool => Self::Flag, ferrule::Channel => Self::Channel, CloseReason => Self::Reason, Object => Self::Object);
values!(ferrule::OwnedMessage => Self::Message, ferrule::DrainReport => Self::Report);

type Outcome = Option<ferrule::Result<Value>>;

/// An engine's promise, whatever its type.
trait AnyPromise: Send + Sync {
    fn outcome(&self) -> Outcome;
    fn wait_for(&self, timeout: Duration) -> ferrule::Result<Outcome>;
    fn watch(&self, callback: Callback) -> ferrule::Result<u64>;
    fn unwatch(&self, number: u64);
    fn cancel(&self) -> bool;
    fn share(&self) -> Box<dyn AnyPromise>;
    fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError>;
}

impl<T: Into<Value> + Clone + Send + 'static> AnyPromise for ferrule::Promise<T> {
    fn outcome(&self) -> Outcome {
        self.result().map(|result| result.map(T::into))
    }

    fn wait_for(&self, timeout: Duration) -> ferrule::Result<Outcome> {
        self.wait_for(timeout).map(|_| self.outcome())
    }

    fn watch(&self, callback: Callback) -> ferrule::Result<u64> {
        self.watch(move |_| callback.run_logged("a promise's callback"))
    }

    fn unwatch(&self, number: u64) {
        self.unwatch(number);
    }

    fn cancel(&self) -> bool {
        self.cancel()
    }

    fn share(&self) -> Box<dyn AnyPromise> {
        Box::new(self.clone())
    }

    fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        let show = |object: &Object| visit.call(object.get::<Held>().map(|held| &**held));
        self.with_unshared_object(show).unwrap_or(Ok(()))
    }
}

#[pyclass(frozen, immutable_type, subclass, generic, module = "ferrule")]
pub struct Promise(Box<dyn AnyPromise>);

impl Promise {
    pub fn new<T: Into<Value> + Clone + Send + 'static>(promise: ferrule::Promise<T>) -> Self {
        Self(Box::new(promise))
    }
}

fn unwrap(py: Python<'_>, outcome: Outcome, waited: Duration) -> PyResult<Bound<'_, PyAny>> {
    let timed_out =
        || to_python(py, &Error::new(ErrorKind::TimedOut, format!("no result within {waited:?}")));
    match outcome.ok_or_else(timed_out)?.or_raise(py)? {
        Value::Nothing => Ok(py.None().into_bound(py)),
        Value::Flag(flag) => flag.into_bound_py_any(py),
        Value::Channel(channel) => Channel(channel).into_bound_py_any(py),
        Value::Reason(reason) => values::close_reason(py, &reason),
        Value::Report(report) => values::drain_report(py, &report),
        Value::Message(message) => crate::message::incoming(py, &message.as_message()),
        Value::Object(object) => from_object(py, &object),
    }
}

#[pymethods]
impl Promise {
    #[staticmethod]
    fn pair() -> (Self, Completer) {
        let (promise, completer) = ferrule::Promise::pair();
        (Self::new(promise), Completer(Mutex::new(Some(completer.into()))))
    }

    #[getter]
    fn is_done(&self) -> bool {
        self.0.outcome().is_some()
    }

    #[getter]
    fn error<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.outcome().and_then(Result::err).map(|error| exception(py, &error)).transpose()
    }

    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        unwrap(py, self.0.outcome(), Duration::ZERO)
    }

    #[pyo3(signature = (timeout = None))]
    fn wait<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<Bound<'py, PyAny>> {
        let timeout = values::timeout(py, timeout)?;
        // Detached, it could take a reference to the result between two passes of the collector.
        let shared = self.0.share();
        unwrap(py, waiting::wait(py, timeout, |slice| shared.wait_for(slice))?, timeout.unwrap_or_default())
    }

    fn on_done(slf: &Bound<'_, Self>, callback: Bound<'_, PyAny>) -> PyResult<()> {
        Self::_watch(slf, callback).map(drop)
    }

    fn _watch(slf: &Bound<'_, Self>, callback: Bound<'_, PyAny>) -> PyResult<u64> {
        let (py, callback) = (slf.py(), Callback::new(callback, PyTuple::new(slf.py(), [slf])?)?);
        running_callbacks(py, || slf.get().0.watch(callback))?.or_raise(py)
    }

    fn _unwatch(&self, number: u64) {
        self.0.unwatch(number);
    }

    fn cancel(&self, py: Python<'_>) -> PyResult<bool> {
        running_callbacks(py, || self.0.cancel())
    }

    fn __await__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        crate::asyncio::await_promise(slf)
    }

    /// Raising a promise's exception puts the caller's frame, and so the promise, into its traceback.
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.traverse(&visit)
    }

    fn __repr__(slf: &Bound<'_, Self>) -> PyResult<String> {
        let state = match slf.get().0.outcome() {
            None => "pending".into(),
            Some(Ok(_)) => "kept".into(),
            Some(Err(error)) => format!("failed: {error}"),
        };
        Ok(format!("<{} {state}>", slf.get_type().name()?))
    }
}

/// It lets go of the promise once it has been used, since the collector sees only into one that is not
/// shared.
#[pyclass(frozen, immutable_type, generic, module = "ferrule")]
pub struct Completer(Mutex<Option<Arc<ferrule::Completer<Object>>>>);

impl Completer {
    fn unused(&self) -> MutexGuard<'_, Option<Arc<ferrule::Completer<Object>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn end(&self, py: Python<'_>, result: ferrule::Result<Object>) -> PyResult<bool> {
        let Some(completer) = self.unused().clone() else { return Ok(false) };
        running_callbacks(py, || {
            let was_first = completer.complete(result);
            *self.unused() = None;
            was_first
        })
    }
}

#[pymethods]
impl Completer {
    fn complete(&self, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.end(value.py(), Ok(to_object(value)))
    }

    fn fail(&self, error: &Bound<'_, PyBaseException>) -> PyResult<bool> {
        self.end(error.py(), Err(from_exception(error)))
    }
}

#[pyclass(frozen, immutable_type, extends = Promise, module = "ferrule")]
pub struct Connecting(ferrule::Channel);

impl Connecting {
    pub fn new<'py>(py: Python<'py>, connecting: &ferrule::Connecting) -> PyResult<Bound<'py, Self>> {
        let promise = PyClassInitializer::from(Promise::new(connecting.promise().clone()));
        Bound::new(py, promise.add_subclass(Self(connecting.channel().clone())))
    }
}

#[pymethods]
impl Connecting {
    #[getter]
    fn channel(&self) -> Channel {
        Channel(self.0.clone())
    }
}
