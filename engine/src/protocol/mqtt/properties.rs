//! MQTT 5's properties, kept as they travel.

use std::fmt;

use super::wire::{self, Reader, malformed};
use crate::Result;
use crate::options::invalid;

/// Which property it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PropertyId(pub u8);

/// How a property's value travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum PropertyKind {
    Flag,
    TwoBytes,
    FourBytes,
    Variable,
    Text,
    Bytes,
    Pair,
}

/// A property's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum PropertyValue<'a> {
    Number(u32),
    Text(&'a str),
    Bytes(&'a [u8]),
    Pair(&'a str, &'a str),
}

macro_rules! properties {
    ($($constant:ident = $id:literal, $name:literal, $kind:ident;)*) => {
        #[allow(missing_docs)]
        impl PropertyId {
            $(pub const $constant: Self = Self($id);)*

            /// The property with this [name](Self::name).
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self($id)),)* _ => None }
            }

            /// Its name, such as `content_type`, if MQTT defines it.
            pub fn name(self) -> Option<&'static str> {
                match self.0 { $($id => Some($name),)* _ => None }
            }

            /// The kind of its value, if MQTT defines it.
            pub fn kind(self) -> Option<PropertyKind> {
                match self.0 { $($id => Some(PropertyKind::$kind),)* _ => None }
            }
        }
    };
}

properties! {
    PAYLOAD_FORMAT = 0x01, "payload_format", Flag;
    MESSAGE_EXPIRY = 0x02, "message_expiry", FourBytes;
    CONTENT_TYPE = 0x03, "content_type", Text;
    RESPONSE_TOPIC = 0x08, "response_topic", Text;
    CORRELATION_DATA = 0x09, "correlation_data", Bytes;
    SUBSCRIPTION_ID = 0x0B, "subscription_id", Variable;
    SESSION_EXPIRY = 0x11, "session_expiry", FourBytes;
    ASSIGNED_CLIENT_ID = 0x12, "assigned_client_id", Text;
    SERVER_KEEPALIVE = 0x13, "server_keepalive", TwoBytes;
    AUTHENTICATION_METHOD = 0x15, "authentication_method", Text;
    AUTHENTICATION_DATA = 0x16, "authentication_data", Bytes;
    REQUEST_PROBLEM_INFORMATION = 0x17, "request_problem_information", Flag;
    WILL_DELAY = 0x18, "will_delay", FourBytes;
    REQUEST_RESPONSE_INFORMATION = 0x19, "request_response_information", Flag;
    RESPONSE_INFORMATION = 0x1A, "response_information", Text;
    SERVER_REFERENCE = 0x1C, "server_reference", Text;
    REASON_STRING = 0x1F, "reason_string", Text;
    RECEIVE_MAXIMUM = 0x21, "receive_maximum", TwoBytes;
    TOPIC_ALIAS_MAXIMUM = 0x22, "topic_alias_maximum", TwoBytes;
    TOPIC_ALIAS = 0x23, "topic_alias", TwoBytes;
    MAXIMUM_QOS = 0x24, "maximum_qos", Flag;
    RETAIN_AVAILABLE = 0x25, "retain_available", Flag;
    USER_PROPERTY = 0x26, "user_property", Pair;
    MAXIMUM_PACKET_SIZE = 0x27, "maximum_packet_size", FourBytes;
    WILDCARDS_AVAILABLE = 0x28, "wildcards_available", Flag;
    SUBSCRIPTION_IDS_AVAILABLE = 0x29, "subscription_ids_available", Flag;
    SHARED_SUBSCRIPTIONS_AVAILABLE = 0x2A, "shared_subscriptions_available", Flag;
}

impl PropertyId {
    /// Whether a packet may have it more than once.
    pub fn may_repeat(self) -> bool {
        self == Self::USER_PROPERTY || self == Self::SUBSCRIPTION_ID
    }

    /// Adds the property to a list for [`Properties::new`]. After an error the list is as it was.
    pub fn append(self, list: &mut Vec<u8>, value: PropertyValue<'_>) -> Result<()> {
        use {PropertyKind as Kind, PropertyValue as Value};
        let name = self.name().ok_or_else(|| invalid(format!("MQTT has no property {}", self.0)))?;
        let mut out = vec![self.0];
        match (self.kind(), value) {
            (Some(Kind::Flag), Value::Number(flag @ 0..=1)) => out.push(flag as u8),
            (Some(Kind::TwoBytes), Value::Number(it @ 0..=0xFFFF)) => out.extend((it as u16).to_be_bytes()),
            (Some(Kind::FourBytes), Value::Number(number)) => out.extend(number.to_be_bytes()),
            (Some(Kind::Variable), Value::Number(number)) => {
                wire::check_variable(name, number as usize)?;
                wire::put_variable(&mut out, number as usize);
            }
            (Some(Kind::Text), Value::Text(text)) => wire::put_text(&mut out, name, text)?,
            (Some(Kind::Bytes), Value::Bytes(bytes)) => wire::put_binary(&mut out, name, bytes)?,
            (Some(Kind::Pair), Value::Pair(key, text)) => {
                [key, text].iter().try_for_each(|it| wire::put_text(&mut out, name, it))?;
            }
            _ => return Err(invalid(format!("the property {name} cannot have this value"))),
        }
        list.append(&mut out);
        Ok(())
    }
}

/// A packet's properties. They are left out for a 3.1.1 peer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Properties<'a>(&'a [u8]);

impl<'a> Properties<'a> {
    /// Checks a list that [`PropertyId::append`] has made.
    #[inline]
    pub fn new(list: &'a [u8]) -> Result<Self> {
        let (mut rest, mut seen) = (Reader(list), 0u64);
        while !rest.0.is_empty() {
            let (id, _) = read(&mut rest)?;
            if seen & 1 << id.0 != 0 && !id.may_repeat() {
                return Err(malformed("a property comes twice"));
            }
            seen |= 1 << id.0;
        }
        Ok(Self(list))
    }

    /// The first property of a list, which is then moved past it.
    pub fn take_first(list: &mut &'a [u8]) -> Result<(PropertyId, PropertyValue<'a>)> {
        let mut rest = Reader(list);
        read(&mut rest).inspect(|_| *list = rest.0)
    }

    /// The list as it travels, without its length.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Each property, in the order in which they travel.
    pub fn iter(self) -> impl Iterator<Item = (PropertyId, PropertyValue<'a>)> {
        let mut rest = Reader(self.0);
        std::iter::from_fn(move || if rest.0.is_empty() { None } else { read(&mut rest).ok() })
    }

    /// The first value of one property.
    pub fn get(self, id: PropertyId) -> Option<PropertyValue<'a>> {
        self.iter().find(|it| it.0 == id).map(|it| it.1)
    }

    /// The value of a property that is a number.
    pub fn number(self, id: PropertyId) -> Option<u32> {
        if let PropertyValue::Number(number) = self.get(id)? { Some(number) } else { None }
    }
}

fn read<'a>(rest: &mut Reader<'a>) -> Result<(PropertyId, PropertyValue<'a>)> {
    let id = PropertyId(rest.byte()?);
    let value = match id.kind().ok_or_else(|| malformed("a property is unknown"))? {
        PropertyKind::Flag => match rest.byte()? {
            flag @ 0..=1 => PropertyValue::Number(flag.into()),
            _ => return Err(malformed("a property is neither 0 nor 1")),
        },
        PropertyKind::TwoBytes => PropertyValue::Number(rest.two_bytes()?.into()),
        PropertyKind::FourBytes => {
            PropertyValue::Number(u32::from(rest.two_bytes()?) << 16 | u32::from(rest.two_bytes()?))
        }
        PropertyKind::Variable => PropertyValue::Number(rest.variable()? as u32),
        PropertyKind::Text => PropertyValue::Text(rest.text()?),
        PropertyKind::Bytes => PropertyValue::Bytes(rest.binary()?),
        PropertyKind::Pair => PropertyValue::Pair(rest.text()?, rest.text()?),
    };
    Ok((id, value))
}

/// Only the names, since a value may be a credential.
impl fmt::Debug for Properties<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().filter_map(|it| it.0.name())).finish()
    }
}
