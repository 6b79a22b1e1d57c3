//! The outbox, its marks and figures, and timed batching.

use ferrule::{Key, Mark, Object, handlers};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyString};

use crate::channel::Channel;
use crate::codecs::recipe_class;
use crate::message::Outgoing;

#[pymodule]
pub mod outbox {
    #[pymodule_export]
    use super::{Batching, Marked, Outbox, OutboxStats, droppable, latest, urgent};
}

recipe_class!(Outbox in "ferrule.outbox": handlers::Outbox::new);
recipe_class!(Batching in "ferrule.outbox": handlers::Batching::new);

#[pyclass(frozen, immutable_type, module = "ferrule.outbox")]
pub struct Marked(Content);

enum Content {
    /// `bytes` and `str` cannot change, so they need no copy yet.
    Plain(Mark, Py<PyAny>),
    Other(ferrule::Marked),
}

impl Marked {
    fn new(mark: Mark, message: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(if message.is_exact_instance_of::<PyBytes>() || message.is_exact_instance_of::<PyString>() {
            Content::Plain(mark, message.clone().unbind())
        } else {
            Content::Other(ferrule::Marked::new(mark, Outgoing::new(message)?))
        }))
    }

    /// The mark and the message, if a running callback can write them without a copy.
    pub fn plain<'a, 'py>(value: &'a Bound<'py, PyAny>) -> Option<(&'a Mark, &'a Bound<'py, PyAny>)> {
        match &value.cast_exact::<Self>().ok()?.get().0 {
            Content::Plain(mark, message) => Some((mark, message.bind(value.py()))),
            Content::Other(_) => None,
        }
    }

    /// Only for what is written: as an event or as data, a marked message is an object like any other.
    pub fn to_object(&self, py: Python<'_>) -> PyResult<Object> {
        Ok(match &self.0 {
            Content::Plain(mark, it) => {
                ferrule::Marked::new(mark.clone(), Outgoing::new(it.bind(py))?).into()
            }
            Content::Other(marked) => marked.clone().into(),
        })
    }
}

#[pyfunction]
#[pyo3(signature = (message, /))]
fn droppable(message: &Bound<'_, PyAny>) -> PyResult<Marked> {
    Marked::new(Mark::Droppable, message)
}

#[pyfunction]
#[pyo3(signature = (message, /))]
fn urgent(message: &Bound<'_, PyAny>) -> PyResult<Marked> {
    Marked::new(Mark::Urgent, message)
}

#[pyfunction]
#[pyo3(signature = (key, message, /))]
fn latest(key: &Bound<'_, PyAny>, message: &Bound<'_, PyAny>) -> PyResult<Marked> {
    let key = if let Ok(text) = key.cast::<PyString>() {
        Key::new(text.to_str()?)
    } else if let Ok(bytes) = key.cast::<PyBytes>() {
        Key::new(bytes.as_bytes())
    } else if let Ok(number) = key.cast::<PyInt>() {
        // No text starts with this byte.
        let mut bytes = [0xff; 17];
        bytes[1..].copy_from_slice(&number.extract::<i128>()?.to_le_bytes());
        Key::new(bytes)
    } else {
        return Err(PyTypeError::new_err(format!(
            "a key must be str, bytes or int, not {}",
            key.get_type().name()?
        )));
    };
    Marked::new(Mark::Latest(key), message)
}

#[pyclass(frozen, immutable_type, eq, get_all, module = "ferrule.outbox")]
#[derive(PartialEq)]
pub struct OutboxStats {
    queued_messages: u64,
    queued_bytes: u64,
    dropped: u64,
    replaced: u64,
    abandoned: u64,
}

impl From<handlers::OutboxStats> for OutboxStats {
    fn from(stats: handlers::OutboxStats) -> Self {
        let handlers::OutboxStats { queued_messages, queued_bytes, dropped, replaced, abandoned } = stats;
        Self { queued_messages, queued_bytes, dropped, replaced, abandoned }
    }
}

#[pymethods]
impl OutboxStats {
    #[staticmethod]
    fn of(channel: &Channel) -> Self {
        handlers::OutboxStats::of(&channel.0).into()
    }

    fn __repr__(&self) -> String {
        let Self { queued_messages, queued_bytes, dropped, replaced, abandoned } = self;
        let queued = format!("queued_messages={queued_messages}, queued_bytes={queued_bytes}");
        format!("OutboxStats({queued}, dropped={dropped}, replaced={replaced}, abandoned={abandoned})")
    }
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    let stats = OutboxStats::from(*object.get::<handlers::OutboxStats>()?);
    Some(Bound::new(py, stats).map(Bound::into_any))
}
