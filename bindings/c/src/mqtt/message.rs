//! Messages, with their topics and properties.

use std::ffi::{c_char, c_void};

use ferrule::Result;
use ferrule::protocol::mqtt::{
    self, Properties, PropertyId, PropertyKind, PropertyValue, Publish, Subscription,
};

use crate::boundary::{CText, ferrule_bytes, guard, invalid, produce, put_text, required, utf8};
use crate::buffer::ferrule_buffer;
use crate::status::ferrule_status;

/// An MQTT message. Everything in it is borrowed, and empty bytes may have NULL as their data.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_message {
    /// UTF-8, never empty, and without wildcards.
    pub topic: ferrule_bytes,
    pub payload: ferrule_bytes,
    /// MQTT 5's: see ferrule_mqtt_property_append() and ferrule_mqtt_property_next().
    pub properties: ferrule_bytes,
    /// For ferrule_mqtt_ack(), in a message that a client has received. It is 0 at QoS 0.
    pub receipt: u64,
    /// 0, 1 or 2.
    pub qos: u8,
    /// Whether the broker keeps it for later subscribers, or has kept it.
    pub retain: bool,
    /// Whether it may have been sent before. A client sets this itself.
    pub duplicate: bool,
}

/// A filter with its options. All but `qos` are MQTT 5's, and zero by default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_subscription {
    /// A topic, in which + stands for one level and a last # for any number.
    pub filter: ferrule_bytes,
    /// The highest QoS at which to get messages.
    pub qos: u8,
    /// Leaves out what this client publishes.
    pub no_local: bool,
    /// Keeps the publisher's retain flag on live messages too.
    pub retain_as_published: bool,
    /// When retained messages are sent: 0 at each subscribe, 1 only for a new subscription, 2 never.
    pub retain_handling: u8,
}

/// One of MQTT 5's properties. Fields that do not apply to it are zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_property {
    /// Its number in the specification, such as 0x03 for the content type and 0x26 for a user property.
    pub id: u8,
    pub number: u32,
    /// Text or bytes.
    pub value: ferrule_bytes,
    /// A user property's name.
    pub name: ferrule_bytes,
}

#[inline]
pub(super) fn text_field<'a>(name: &str, bytes: &'a ferrule_bytes) -> Result<&'a str> {
    utf8(name, bytes.field(name)?)
}

#[inline]
pub(super) fn properties(list: &ferrule_bytes) -> Result<Properties<'_>> {
    Properties::new(list.field("properties")?).map_err(invalid)
}

impl ferrule_mqtt_message {
    #[inline]
    pub(super) fn new(message: &Publish<'_>, receipt: u64) -> Self {
        let Publish { topic, payload, qos, retain, duplicate, properties, .. } = *message;
        let (topic, properties) = (topic.as_bytes().into(), properties.as_bytes().into());
        Self { topic, payload: payload.into(), properties, receipt, qos: qos as u8, retain, duplicate }
    }

    #[inline]
    pub(super) fn get(&self) -> Result<Publish<'_>> {
        Ok(Publish {
            topic: text_field("topic", &self.topic)?,
            payload: self.payload.field("payload")?,
            qos: i64::from(self.qos).try_into()?,
            retain: self.retain,
            duplicate: self.duplicate,
            id: 0,
            properties: properties(&self.properties)?,
        })
    }
}

impl ferrule_mqtt_subscription {
    pub(super) fn new(subscription: &Subscription<'_>) -> Self {
        let Subscription { filter, qos, no_local, retain_as_published, retain_handling } = *subscription;
        Self {
            filter: filter.as_bytes().into(),
            qos: qos as u8,
            no_local,
            retain_as_published,
            retain_handling,
        }
    }

    pub(super) fn get(&self) -> Result<Subscription<'_>> {
        let Self { ref filter, qos, no_local, retain_as_published, retain_handling } = *self;
        let (filter, qos) = (text_field("filter", filter)?, i64::from(qos).try_into()?);
        Ok(Subscription { filter, qos, no_local, retain_as_published, retain_handling })
    }
}

/// A message that borrows its arguments, is not retained and has no properties. The call that takes it
/// checks it. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_message_of(
    topic: CText,
    data: *const c_void,
    len: usize,
    qos: u8,
) -> ferrule_mqtt_message {
    let topic = topic.raw().map_or(ferrule_bytes::ABSENT, |it| it.to_bytes().into());
    let payload = ferrule_bytes { data: data.cast(), len };
    ferrule_mqtt_message {
        topic,
        payload,
        properties: ferrule_bytes::ABSENT,
        receipt: 0,
        qos,
        retain: false,
        duplicate: false,
    }
}

/// Appends a property to a buffer, whose bytes can then be the `properties` of a message or a packet.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_property_append(
    list: ferrule_buffer,
    property: Option<&ferrule_mqtt_property>,
) -> ferrule_status {
    guard(|| {
        let ferrule_mqtt_property { id, number, value, name } = required("property", property)?;
        let value = match PropertyId(*id).kind() {
            Some(PropertyKind::Text) => PropertyValue::Text(text_field("value", value)?),
            Some(PropertyKind::Bytes) => PropertyValue::Bytes(value.field("value")?),
            Some(PropertyKind::Pair) => {
                PropertyValue::Pair(text_field("name", name)?, text_field("value", value)?)
            }
            _ => PropertyValue::Number(*number),
        };
        let mut bytes = Vec::new();
        PropertyId(*id).append(&mut bytes, value)?;
        list.with(|buffer| buffer.write_bytes(&bytes))
    })
}

/// Reads the first property of `list`, from which it borrows, and moves `list` past it. Call it while
/// `list->len` is not 0. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_property_next(
    list: Option<&mut ferrule_bytes>,
    property: Option<&mut ferrule_mqtt_property>,
) -> ferrule_status {
    produce("property", property, || {
        let list = required("list", list)?;
        let whole = *list;
        let mut rest = whole.field("list")?;
        let (id, value) = Properties::take_first(&mut rest).map_err(invalid)?;
        *list = rest.into();
        let (number, name, value) = match value {
            PropertyValue::Number(number) => (number, ferrule_bytes::ABSENT, ferrule_bytes::ABSENT),
            PropertyValue::Text(text) => (0, ferrule_bytes::ABSENT, text.as_bytes().into()),
            PropertyValue::Bytes(bytes) => (0, ferrule_bytes::ABSENT, bytes.into()),
            PropertyValue::Pair(name, text) => (0, name.as_bytes().into(), text.as_bytes().into()),
        };
        Ok(ferrule_mqtt_property { id: id.0, number, value, name })
    })
}

/// Makes any UTF-8 safe as exactly one level of a topic or a filter, and writes that to `level` with a NUL.
/// `needed`, unless NULL, gets the size for all of it. A smaller `capacity` gives FERRULE_ERROR_CAPACITY.
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_mqtt_escape_level(
    text: ferrule_bytes,
    level: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(&mqtt::escape_level(text_field("text", &text)?), level, capacity, needed) })
}

/// Undoes ferrule_mqtt_escape_level(), and fills `text` as that does. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_mqtt_unescape_level(
    level: ferrule_bytes,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(&mqtt::unescape_level(text_field("level", &level)?), text, capacity, needed) })
}

/// Whether a subscription to `filter` gets what is published to `topic`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_matches(
    filter: ferrule_bytes,
    topic: ferrule_bytes,
    matches: Option<&mut bool>,
) -> ferrule_status {
    produce("matches", matches, || {
        Ok(mqtt::matches(text_field("filter", &filter)?, text_field("topic", &topic)?))
    })
}
