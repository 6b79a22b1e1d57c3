//! The engine's errors as exceptions, and back.

use ferrule::{Error, ErrorKind};
use pyo3::exceptions::{PyBaseException, PyException, PyOSError};
use pyo3::prelude::*;

use crate::message::{from_object, to_object};
use crate::values::from_package;
use crate::waiting::keep_interrupt;

/// The classes in `ferrule._errors`, each before its base classes.
const CLASSES: &[(ErrorKind, &str)] = &[
    (ErrorKind::InvalidArgument, "InvalidArgumentError"),
    (ErrorKind::InvalidHandle, "InvalidHandleError"),
    (ErrorKind::SlowConsumer, "SlowConsumerError"),
    (ErrorKind::Closed, "ClosedError"),
    (ErrorKind::Resolve, "ResolveError"),
    (ErrorKind::TimedOut, "TimedOutError"),
    (ErrorKind::Cancelled, "CancelledError"),
    (ErrorKind::WouldDeadlock, "WouldDeadlockError"),
    (ErrorKind::FrameTooLong, "FrameTooLongError"),
    (ErrorKind::CorruptFrame, "CorruptFrameError"),
    (ErrorKind::TruncatedFrame, "TruncatedFrameError"),
    (ErrorKind::Unencodable, "UnencodableError"),
    (ErrorKind::NotFound, "NotFoundError"),
    (ErrorKind::OutOfBounds, "OutOfBoundsError"),
    (ErrorKind::Capacity, "CapacityError"),
    (ErrorKind::Handler, "HandlerError"),
    (ErrorKind::Forked, "ForkedError"),
    (ErrorKind::NotSent, "NotSentError"),
    (ErrorKind::OutcomeUnknown, "OutcomeUnknownError"),
    (ErrorKind::Overloaded, "OverloadedError"),
    (ErrorKind::Protocol, "ProtocolError"),
    (ErrorKind::Tls, "TlsError"),
];

/// The exception that Python code raised, if the error began as one.
pub fn cause<'py>(py: Python<'py>, error: &Error) -> Option<Bound<'py, PyAny>> {
    from_object(py, error.cause()?).ok()
}

/// The exception object for an error.
pub fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    if let Some(raised) = cause(py, error) {
        return Ok(raised);
    }
    let exception = match (CLASSES.iter().find(|(kind, _)| *kind == error.kind()), error.errno()) {
        (Some((_, class)), _) => from_package(py, "_errors", class)?.call1((error.message(),))?,
        // Given an errno, `OSError` picks the matching subclass.
        (None, Some(errno)) => py.get_type::<PyOSError>().call1((errno, error.message()))?,
        (None, None) => py.get_type::<PyOSError>().call1((error.message(),))?,
    };
    exception.setattr("partly_sent", error.partly_sent())?;
    Ok(exception)
}

#[cold]
pub fn to_python(py: Python<'_>, error: &Error) -> PyErr {
    exception(py, error).map_or_else(|failure| failure, PyErr::from_value)
}

/// The error for an exception that a callback raised.
#[cold]
pub fn from_python(py: Python<'_>, error: PyErr) -> Error {
    if !error.is_instance_of::<PyException>(py) {
        keep_interrupt(py, error.clone_ref(py));
    }
    from_exception(error.into_value(py).bind(py))
}

/// An error that carries the exception, with the kind of its class if that is one of Ferrule's.
pub fn from_exception(exception: &Bound<'_, PyBaseException>) -> Error {
    let is_instance = |class| exception.is_instance(&from_package(exception.py(), "_errors", class)?);
    let error = match CLASSES.iter().find(|(_, class)| is_instance(class).unwrap_or(false)) {
        Some((kind, _)) => Error::new(*kind, exception.to_string()),
        None => Error::handler(PyErr::from_value(exception.clone().into_any())),
    };
    error.with_cause(to_object(exception.as_any()))
}

pub fn invalid(py: Python<'_>, text: impl Into<String>) -> PyErr {
    to_python(py, &Error::new(ErrorKind::InvalidArgument, text))
}

/// Turns the engine's result into Python's.
pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;

    /// For closing: what is closed already stays so, and that is no error.
    fn unless_closed(self, py: Python<'_>) -> PyResult<()>;
}

impl<T> OrRaise<T> for ferrule::Result<T> {
    #[inline(always)]
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| to_python(py, &error))
    }

    fn unless_closed(self, py: Python<'_>) -> PyResult<()> {
        match self {
            Err(error) if error.kind() != ErrorKind::Closed => Err(to_python(py, &error)),
            _ => Ok(()),
        }
    }
}
