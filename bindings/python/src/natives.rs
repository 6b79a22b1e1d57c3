//! Objects that the engine's own handlers make or read, and their Python classes.

use ferrule::Object;
use pyo3::prelude::*;

type ToPython = for<'py> fn(Python<'py>, &Object) -> Option<PyResult<Bound<'py, PyAny>>>;
type FromPython = fn(&Bound<'_, PyAny>) -> Option<Object>;

/// Each gives `None` for an object that is not its own.
const TO_PYTHON: &[ToPython] = &[
    crate::http::to_python,
    crate::files::to_python,
    crate::idle::to_python,
    crate::mqtt::to_python,
    crate::outbox::to_python,
    crate::tls::to_python,
    crate::udp::to_python,
];
const FROM_PYTHON: &[FromPython] = &[
    crate::files::from_python,
    crate::http::from_python,
    crate::mqtt::from_python,
    crate::tls::from_python,
    crate::udp::from_python,
];

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    TO_PYTHON.iter().find_map(|convert| convert(py, object))
}

pub fn from_python(value: &Bound<'_, PyAny>) -> Option<Object> {
    FROM_PYTHON.iter().find_map(|convert| convert(value))
}
