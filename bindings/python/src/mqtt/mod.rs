//! MQTT: the client, and the codec with its packets.

use ferrule::Object;
use pyo3::prelude::*;

#[pymodule]
pub mod mqtt {}

pub fn to_python<'py>(_: Python<'py>, _: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    None
}

pub fn from_python(_: &Bound<'_, PyAny>) -> Option<Object> {
    None
}
