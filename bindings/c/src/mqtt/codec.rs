//! The server's codec, and its packets.

use std::ffi::c_void;

use ferrule::protocol::mqtt::{Ack, Codec, CodecOptions, Packet, Publish, QoS, Subscription, Version};
use ferrule::{Message, Object, Result};

use super::message::{ferrule_mqtt_message, ferrule_mqtt_subscription, properties};
use crate::boundary::{ferrule_bytes, ferrule_millis, guard, invalid, produce, required, unknown};
use crate::channel::ferrule_channel;
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::object::ferrule_object;
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

/// The options of the MQTT codec. Start from ferrule_mqtt_codec_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_codec_options {
    pub size: usize,
    /// The largest packet to take, with its header. Default 1 MiB.
    pub max_packet: u64,
    /// How long a client may take to send CONNECT and have it accepted. Default 10 s.
    pub connect_timeout: ferrule_millis,
}
mirror!(ferrule_mqtt_codec_options = CodecOptions { max_packet, connect_timeout });

/// One of FERRULE_MQTT_*: the type's number in the specification. The codec itself deals with pings.
pub type ferrule_mqtt_kind = i32;

pub const FERRULE_MQTT_CONNECT: ferrule_mqtt_kind = 1;
pub const FERRULE_MQTT_CONNACK: ferrule_mqtt_kind = 2;
pub const FERRULE_MQTT_PUBLISH: ferrule_mqtt_kind = 3;
pub const FERRULE_MQTT_PUBACK: ferrule_mqtt_kind = 4;
pub const FERRULE_MQTT_PUBREC: ferrule_mqtt_kind = 5;
pub const FERRULE_MQTT_PUBREL: ferrule_mqtt_kind = 6;
pub const FERRULE_MQTT_PUBCOMP: ferrule_mqtt_kind = 7;
pub const FERRULE_MQTT_SUBSCRIBE: ferrule_mqtt_kind = 8;
pub const FERRULE_MQTT_SUBACK: ferrule_mqtt_kind = 9;
pub const FERRULE_MQTT_UNSUBSCRIBE: ferrule_mqtt_kind = 10;
pub const FERRULE_MQTT_UNSUBACK: ferrule_mqtt_kind = 11;
pub const FERRULE_MQTT_DISCONNECT: ferrule_mqtt_kind = 14;
pub const FERRULE_MQTT_AUTH: ferrule_mqtt_kind = 15;

/// Any packet. Everything in it is borrowed, and fields that do not apply to its kind are zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_packet {
    pub kind: ferrule_mqtt_kind,
    /// The packet identifier.
    pub id: u16,
    /// MQTT 5's reason code, in both versions: 0, or from 0x80 on a failure.
    pub code: u8,
    /// CONNACK.
    pub session_present: bool,
    /// MQTT 5's. Those of a PUBLISH are in its `message`.
    pub properties: ferrule_bytes,
    /// SUBACK and UNSUBACK: one for each filter.
    pub codes: ferrule_bytes,
    /// PUBLISH. In a CONNECT it is the will, unless its topic is empty.
    pub message: ferrule_mqtt_message,
    /// CONNECT, as is the rest.
    pub client_id: ferrule_bytes,
    /// Its data is NULL if there is none.
    pub username: ferrule_bytes,
    /// Its data is NULL if there is none.
    pub password: ferrule_bytes,
    /// In seconds.
    pub keepalive: u16,
    pub clean_start: bool,
    pub mqtt5: bool,
}

/// Borrows one entry of a SUBSCRIBE or an UNSUBSCRIBE.
pub type ferrule_mqtt_subscription_fn =
    Option<extern "C" fn(subscription: &ferrule_mqtt_subscription, user: *mut c_void)>;

impl ferrule_mqtt_packet {
    fn new(packet: &Packet<'_>) -> Self {
        // SAFETY: every field is a number, a flag or a pointer that may be null.
        let mut out = Self { kind: packet.type_number().into(), ..unsafe { std::mem::zeroed() } };
        let (id, code, properties) = match *packet {
            Packet::Connect(it) => {
                it.will.inspect(|will| out.message = ferrule_mqtt_message::new(will, 0));
                out.client_id = it.client_id.as_bytes().into();
                out.username = it.username.map_or(ferrule_bytes::ABSENT, |it| it.as_bytes().into());
                out.password = it.password.map_or(ferrule_bytes::ABSENT, Into::into);
                (out.keepalive, out.clean_start, out.mqtt5) =
                    (it.keepalive, it.clean_start, it.version == Version::V5);
                (0, 0, it.properties)
            }
            Packet::ConnAck { code, session_present, properties } => {
                out.session_present = session_present;
                (0, code, properties)
            }
            Packet::Publish(it) => {
                return Self { id: it.id, message: ferrule_mqtt_message::new(&it, 0), ..out };
            }
            Packet::PubAck(it) | Packet::PubRec(it) | Packet::PubRel(it) | Packet::PubComp(it) => {
                (it.id, it.code, it.properties)
            }
            Packet::Subscribe { id, properties, .. } | Packet::Unsubscribe { id, properties, .. } => {
                (id, 0, properties)
            }
            Packet::SubAck { id, codes, properties } | Packet::UnsubAck { id, codes, properties } => {
                out.codes = codes.into();
                (id, 0, properties)
            }
            Packet::Disconnect { code, properties } | Packet::Auth { code, properties } => {
                (0, code, properties)
            }
            Packet::PingReq | Packet::PingResp => return out,
        };
        Self { id, code, properties: properties.as_bytes().into(), ..out }
    }

    fn to_message(self) -> Result<Object> {
        let (Self { id, code, session_present, .. }, properties) = (self, properties(&self.properties)?);
        let (ack, codes) = (Ack { id, code, properties }, self.codes.field("codes")?);
        let packet = match self.kind {
            FERRULE_MQTT_CONNACK => Packet::ConnAck { code, session_present, properties },
            FERRULE_MQTT_PUBLISH => Packet::Publish(Publish { id, ..self.message.get()? }),
            FERRULE_MQTT_PUBACK => Packet::PubAck(ack),
            FERRULE_MQTT_PUBREC => Packet::PubRec(ack),
            FERRULE_MQTT_PUBREL => Packet::PubRel(ack),
            FERRULE_MQTT_PUBCOMP => Packet::PubComp(ack),
            FERRULE_MQTT_SUBACK => Packet::SubAck { id, codes, properties },
            FERRULE_MQTT_UNSUBACK => Packet::UnsubAck { id, codes, properties },
            FERRULE_MQTT_DISCONNECT => Packet::Disconnect { code, properties },
            FERRULE_MQTT_AUTH => Packet::Auth { code, properties },
            FERRULE_MQTT_CONNECT | FERRULE_MQTT_SUBSCRIBE | FERRULE_MQTT_UNSUBSCRIBE => {
                return Err(invalid("only a client sends this kind of packet"));
            }
            kind => return Err(unknown("kind of MQTT packet", kind)),
        };
        packet.to_message()
    }
}

fn packet_in<'a>(message: Option<&Message<'a>>) -> Result<Packet<'a>> {
    let message = required("message", message)?;
    Packet::of(message).ok_or_else(|| invalid(format_args!("{message:?} is no MQTT packet")))
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_mqtt_codec_defaults(
    options: *mut ferrule_mqtt_codec_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds the server's side of MQTT, which passes each packet on as a message. Nothing follows the CONNECT
/// until a CONNACK has accepted it. The codec answers pings, enforces the keepalive, and closes after a
/// DISCONNECT. NULL means last for `place`, and the defaults for `options`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_mqtt(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_mqtt_codec_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Codec::new(unsafe { read_options(options) }?)?))
}

/// The packet that the message is, borrowed for as long as the message. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_packet_of(
    message: Option<&Message<'_>>,
    packet: Option<&mut ferrule_mqtt_packet>,
) -> ferrule_status {
    produce("packet", packet, || Ok(ferrule_mqtt_packet::new(&packet_in(message)?)))
}

/// Shows `visit` each entry of a SUBSCRIBE, or each filter of an UNSUBSCRIBE. The filters are borrowed for as
/// long as the message. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_packet_subscriptions(
    message: Option<&Message<'_>>,
    visit: ferrule_mqtt_subscription_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| {
        let visit = required("visit", visit)?;
        let show = |it: Subscription<'_>| visit(&ferrule_mqtt_subscription::new(&it), user);
        match packet_in(message)? {
            Packet::Subscribe { subscriptions, .. } => subscriptions.into_iter().for_each(show),
            Packet::Unsubscribe { filters, .. } => {
                filters.iter().for_each(|it| show(Subscription::new(it, QoS::AtMostOnce)))
            }
            other => return Err(invalid(format_args!("a {} has no filters", other.name()))),
        }
        Ok(())
    })
}

/// A new object with a copy of a packet that servers send, to write or broadcast with
/// ferrule_payload_object(). Each codec puts it into its own client's version. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_packet_new(
    packet: Option<&ferrule_mqtt_packet>,
    object: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("object", object, || Ok(required("packet", packet)?.to_message()?.into()))
}

/// Writes a packet, as ferrule_channel_write() would the object from ferrule_mqtt_packet_new(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_mqtt_write(
    channel: ferrule_channel,
    packet: Option<&ferrule_mqtt_packet>,
) -> ferrule_status {
    guard(|| channel.get()?.write(required("packet", packet)?.to_message()?))
}
