//! MQTT: the client, and the codec with its packets.

mod client;
mod message;
mod packets;
mod properties;
mod starting;

use std::borrow::Cow;

use ferrule::protocol::mqtt as engine;
pub use packets::{from_python, to_python};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::codecs::recipe_class;
use crate::errors::OrRaise;
use crate::message::immutable_bytes;

#[pymodule]
pub mod mqtt {
    #[pymodule_export]
    use super::{
        Codec, client::BaseClient, escape_level, matches, message::Message, packets::Packet, unescape_level,
    };
}

recipe_class!(Codec in "ferrule.mqtt": engine::Codec::new);

#[pyfunction]
#[pyo3(signature = (text, /))]
fn escape_level(text: &str) -> Cow<'_, str> {
    engine::escape_level(text)
}

#[pyfunction]
#[pyo3(signature = (level, /))]
fn unescape_level(level: &str) -> Cow<'_, str> {
    engine::unescape_level(level)
}

#[pyfunction]
#[pyo3(signature = (filter, topic, /))]
fn matches(filter: &str, topic: &str) -> bool {
    engine::matches(filter, topic)
}

/// A payload or a password: anything like bytes, or text as UTF-8.
fn to_bytes<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    match (value.cast_exact::<PyBytes>(), value.cast::<PyString>()) {
        (Ok(bytes), _) => Ok(bytes.clone()),
        (_, Ok(text)) => text.encode_utf8(),
        _ => immutable_bytes(value),
    }
}

fn to_qos(py: Python<'_>, level: i64) -> PyResult<engine::QoS> {
    level.try_into().or_raise(py)
}
