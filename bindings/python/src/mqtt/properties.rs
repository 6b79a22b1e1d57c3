//! MQTT 5's properties as a `dict` by name. Those that may repeat have lists.

use ferrule::protocol::mqtt::{Properties, PropertyId, PropertyKind, PropertyValue};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyMapping};

use super::to_bytes;
use crate::errors::{OrRaise, invalid};
use crate::thread_exit::guard_thread;
use crate::values::unsigned;

pub fn to_dict<'py>(py: Python<'py>, properties: Properties<'_>) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (id, value) in properties.iter() {
        let value = match value {
            PropertyValue::Number(number) => number.into_bound_py_any(py)?,
            PropertyValue::Text(text) => text.into_bound_py_any(py)?,
            PropertyValue::Bytes(bytes) => PyBytes::new(py, bytes).into_any(),
            PropertyValue::Pair(key, text) => (key, text).into_bound_py_any(py)?,
        };
        match dict.get_item(id.name())? {
            Some(earlier) => earlier.cast_into::<PyList>()?.append(value)?,
            None if id.may_repeat() => dict.set_item(id.name(), [value])?,
            None => dict.set_item(id.name(), value)?,
        }
    }
    Ok(dict)
}

/// A list for `Properties::new`.
#[inline]
pub fn to_list(given: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<u8>> {
    let mut list = Vec::new();
    let Some(given) = given else { return Ok(list) };
    guard_thread();
    for item in given.cast::<PyMapping>()?.items()? {
        let (name, value): (String, Bound<'_, PyAny>) = item.extract()?;
        let unknown = || invalid(given.py(), format!("MQTT has no property {name}"));
        match PropertyId::named(&name).ok_or_else(unknown)? {
            id if id.may_repeat() => value.try_iter()?.try_for_each(|it| append(&mut list, id, &it?))?,
            id => append(&mut list, id, &value)?,
        }
    }
    Ok(list)
}

fn append(list: &mut Vec<u8>, id: PropertyId, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let appended = match id.kind() {
        Some(PropertyKind::Text) => id.append(list, PropertyValue::Text(value.extract()?)),
        Some(PropertyKind::Bytes) => id.append(list, PropertyValue::Bytes(to_bytes(value)?.as_bytes())),
        Some(PropertyKind::Pair) => {
            let (key, text): (String, String) = value.extract()?;
            id.append(list, PropertyValue::Pair(&key, &text))
        }
        _ => id.append(list, PropertyValue::Number(unsigned(value)?)),
    };
    appended.or_raise(value.py())
}
