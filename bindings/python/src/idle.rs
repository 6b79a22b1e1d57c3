//! Quiet channels: how long they have been, idle events, and the heartbeat.

use ferrule::Object;
use ferrule::handlers::{self, IdleKind};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::codecs::{Codec, recipe_class};
use crate::message::Outgoing;

#[pymodule]
pub mod idle {
    #[pymodule_export]
    use super::{Heartbeat, Idle, IdleEvent, IdleTimes};
}

recipe_class!(Idle in "ferrule": handlers::Idle::new);

#[pyclass(frozen, immutable_type, extends = Codec, module = "ferrule")]
pub struct Heartbeat;

#[pymethods]
impl Heartbeat {
    #[new]
    #[pyo3(signature = (ping, pong, **options))]
    fn new(
        ping: &Bound<'_, PyAny>,
        pong: &Bound<'_, PyAny>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let (py, arguments) = (ping.py(), PyTuple::new(ping.py(), [ping, pong])?);
        let (ping, pong) = (Outgoing::new(ping)?, Outgoing::new(pong)?);
        let make = |options| handlers::Heartbeat::new(ping, pong, options);
        Ok(Codec::new(py, Some(arguments), options, make)?.add_subclass(Self))
    }
}

#[pyclass(frozen, immutable_type, eq, module = "ferrule")]
#[derive(PartialEq)]
pub struct IdleEvent(handlers::IdleEvent);

#[pymethods]
impl IdleEvent {
    #[getter]
    fn kind(&self) -> &'static str {
        match self.0.kind {
            IdleKind::Read => "read",
            IdleKind::Write => "write",
            IdleKind::Both => "both",
        }
    }

    #[getter]
    fn count(&self) -> u32 {
        self.0.count
    }

    fn __repr__(&self) -> String {
        format!("IdleEvent(kind='{}', count={})", self.kind(), self.count())
    }
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    Some(Bound::new(py, IdleEvent(*object.get()?)).map(Bound::into_any))
}

#[pyclass(frozen, immutable_type, module = "ferrule")]
pub struct IdleTimes(pub ferrule::IdleTimes);

#[pymethods]
impl IdleTimes {
    #[getter]
    fn read(&self) -> f64 {
        self.0.read.as_secs_f64()
    }

    #[getter]
    fn write(&self) -> f64 {
        self.0.write.as_secs_f64()
    }

    fn __repr__(&self) -> String {
        format!("IdleTimes(read={:?}, write={:?})", self.read(), self.write())
    }
}
