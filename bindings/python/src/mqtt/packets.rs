//! The engine's packets as the dataclasses of `ferrule.mqtt`, and back.

use ferrule::Object;
use ferrule::protocol::mqtt::{self as engine, Ack, Connect, Properties, Publish, Subscription, Version};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use super::message::Draft;
use super::properties::{to_dict, to_list};
use super::{to_bytes, to_qos};
use crate::errors::{OrRaise, from_python as to_error};
use crate::thread_exit::guard_thread;

/// The base of the dataclasses, by which a write knows them.
#[pyclass(frozen, immutable_type, subclass, module = "ferrule.mqtt")]
pub struct Packet;

#[pymethods]
impl Packet {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self
    }
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> Option<PyResult<Bound<'py, PyAny>>> {
    engine::Packet::of(&object.into()).map(|packet| build(py, &packet))
}

/// The codec raises the error of a packet that cannot be made.
pub fn from_python(value: &Bound<'_, PyAny>) -> Option<Object> {
    let convert = || read(value).unwrap_or_else(|error| Object::new(to_error(value.py(), error)));
    value.is_instance_of::<Packet>().then(convert)
}

fn build<'py>(py: Python<'py>, packet: &engine::Packet<'_>) -> PyResult<Bound<'py, PyAny>> {
    use engine::Packet::*;
    static CLASSES: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    guard_thread();
    let classes = CLASSES.import(py, "ferrule.mqtt._packets", "CLASSES")?;
    let (class, dict) = (classes.get_item(packet.type_number())?, |it| to_dict(py, it));
    let numbers = |codes: &[u8]| codes.iter().map(|it| u16::from(*it)).collect::<Vec<_>>();
    match *packet {
        Connect(it) => {
            let will = it.will.map(|will| build(py, &Publish(will))).transpose()?;
            let (password, mqtt5) = (it.password.map(|it| PyBytes::new(py, it)), it.version == Version::V5);
            let properties = dict(it.properties)?;
            class.call1((
                it.client_id,
                it.username,
                password,
                it.clean_start,
                it.keepalive,
                will,
                mqtt5,
                properties,
            ))
        }
        ConnAck { code, session_present, properties } => {
            class.call1((code, session_present, dict(properties)?))
        }
        Publish(it) => {
            let (payload, properties) = (PyBytes::new(py, it.payload), dict(it.properties)?);
            class.call1((it.topic, payload, it.qos as u8, it.retain, it.id, it.duplicate, properties))
        }
        PubAck(it) | PubRec(it) | PubRel(it) | PubComp(it) => {
            class.call1((it.id, it.code, dict(it.properties)?))
        }
        Subscribe { id, ref subscriptions, properties } => {
            let entry = classes.get_item("subscription")?;
            let make = |it: &Subscription<'_>| {
                entry.call1((
                    it.filter,
                    it.qos as u8,
                    it.no_local,
                    it.retain_as_published,
                    it.retain_handling,
                ))
            };
            class.call1((
                id,
                subscriptions.iter().map(make).collect::<PyResult<Vec<_>>>()?,
                dict(properties)?,
            ))
        }
        Unsubscribe { id, ref filters, properties } => class.call1((id, filters, dict(properties)?)),
        SubAck { id, codes, properties } | UnsubAck { id, codes, properties } => {
            class.call1((id, numbers(codes), dict(properties)?))
        }
        Disconnect { code, properties } | Auth { code, properties } => class.call1((code, dict(properties)?)),
        PingReq | PingResp => class.call0(),
    }
}

fn read(value: &Bound<'_, PyAny>) -> PyResult<Object> {
    guard_thread();
    let (py, field) = (value.py(), |name: &str| value.getattr(name));
    let finish = |packet: engine::Packet<'_>| packet.to_message().or_raise(py);
    let (id, code) = (|| field("id")?.extract::<u16>(), || field("code")?.extract::<u8>());
    let type_number: u8 = field("_type")?.extract()?;
    if type_number == 3 {
        let (id, duplicate) = (id()?, field("duplicate")?.is_truthy()?);
        return finish(engine::Packet::Publish(Publish { id, duplicate, ..Draft::of(value)?.get()? }));
    }
    let list = to_list(value.getattr_opt("properties")?.as_ref())?;
    let properties = Properties::new(&list).or_raise(py)?;
    let ack = || PyResult::Ok(Ack { id: id()?, code: code()?, properties });
    let codes = || field("codes")?.try_iter()?.map(|it| it?.extract()).collect::<PyResult<Vec<u8>>>();
    match type_number {
        1 => read_connect(value, properties),
        2 => {
            let session_present = field("session_present")?.is_truthy()?;
            finish(engine::Packet::ConnAck { code: code()?, session_present, properties })
        }
        4 => finish(engine::Packet::PubAck(ack()?)),
        5 => finish(engine::Packet::PubRec(ack()?)),
        6 => finish(engine::Packet::PubRel(ack()?)),
        7 => finish(engine::Packet::PubComp(ack()?)),
        8 => {
            let entries: Vec<Entry> = field("subscriptions")?.extract()?;
            let subscriptions = entries.iter().map(|it| it.get(py)).collect::<PyResult<_>>()?;
            finish(engine::Packet::Subscribe { id: id()?, subscriptions, properties })
        }
        9 => finish(engine::Packet::SubAck { id: id()?, codes: &codes()?, properties }),
        10 => {
            let filters: Vec<String> = field("filters")?.extract()?;
            let filters = filters.iter().map(String::as_str).collect();
            finish(engine::Packet::Unsubscribe { id: id()?, filters, properties })
        }
        11 => finish(engine::Packet::UnsubAck { id: id()?, codes: &codes()?, properties }),
        14 => finish(engine::Packet::Disconnect { code: code()?, properties }),
        15 => finish(engine::Packet::Auth { code: code()?, properties }),
        _ => Err(PyTypeError::new_err(format!("{type_number} is no type of packet"))),
    }
}

/// A `ferrule.mqtt.Subscription`.
#[derive(FromPyObject)]
struct Entry {
    filter: String,
    qos: i64,
    no_local: bool,
    retain_as_published: bool,
    retain_handling: u8,
}

impl Entry {
    fn get(&self, py: Python<'_>) -> PyResult<Subscription<'_>> {
        let Self { ref filter, qos, no_local, retain_as_published, retain_handling } = *self;
        Ok(Subscription { filter, qos: to_qos(py, qos)?, no_local, retain_as_published, retain_handling })
    }
}

fn read_connect(value: &Bound<'_, PyAny>, properties: Properties<'_>) -> PyResult<Object> {
    let field = |name: &str| value.getattr(name);
    let optional = |name: &str| field(name).map(|it| Some(it).filter(|it| !it.is_none()));
    let (client_id, username): (String, Option<String>) =
        (field("client_id")?.extract()?, field("username")?.extract()?);
    let password = optional("password")?.as_ref().map(to_bytes).transpose()?;
    let will = optional("will")?.as_ref().map(Draft::of).transpose()?;
    let connect = Connect {
        version: if field("mqtt5")?.is_truthy()? { Version::V5 } else { Version::V311 },
        client_id: &client_id,
        clean_start: field("clean_start")?.is_truthy()?,
        keepalive: field("keepalive")?.extract()?,
        username: username.as_deref(),
        password: password.as_ref().map(|it| it.as_bytes()),
        will: will.as_ref().map(Draft::get).transpose()?,
        properties,
    };
    engine::Packet::Connect(connect).to_message().or_raise(value.py())
}
