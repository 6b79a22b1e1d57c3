//! From a packet's fields to its bytes.

use super::packet::fixed_flags;
use super::reason::{self, FAILURE};
use super::wire::{check_variable, put_binary, put_text, put_variable, variable_width};
use super::{Connect, Packet, Properties, PropertyId, Publish, QoS, Subscription, Version, topic};
use crate::Result;
use crate::options::invalid;

#[inline]
fn put_properties(out: &mut Vec<u8>, properties: Properties<'_>, version: Version) {
    if version == Version::V5 {
        put_variable(out, properties.as_bytes().len());
        out.extend_from_slice(properties.as_bytes());
    }
}

fn put_id(out: &mut Vec<u8>, id: u16) -> Result<()> {
    out.extend(id.to_be_bytes());
    if id == 0 { Err(invalid("a packet's identifier cannot be 0")) } else { Ok(()) }
}

fn put_outcome(out: &mut Vec<u8>, code: u8, properties: Properties<'_>, version: Version) {
    if version == Version::V5 && (code != 0 || !properties.as_bytes().is_empty()) {
        out.push(code);
        put_properties(out, properties, version);
    }
}

pub(super) const PUBACK: u8 = 0x40;
pub(super) const PUBREC: u8 = 0x50;
pub(super) const PUBREL: u8 = 0x62;
pub(super) const PUBCOMP: u8 = 0x70;
pub(super) const PINGREQ: [u8; 2] = [0xC0, 0];
pub(super) const PINGRESP: [u8; 2] = [0xD0, 0];
pub(super) const DISCONNECT: [u8; 2] = [0xE0, 0];

/// One of the four acknowledgements, which for success are the same in both versions.
#[inline]
pub(super) fn success(first_byte: u8, id: u16) -> [u8; 4] {
    let [high, low] = id.to_be_bytes();
    [first_byte, 2, high, low]
}

impl Publish<'_> {
    #[inline]
    fn remaining_length(&self, version: Version) -> usize {
        let listed = self.properties.as_bytes().len();
        let properties = if version == Version::V5 { variable_width(listed) + listed } else { 0 };
        let id = if self.qos == QoS::AtMostOnce { 0 } else { 2 };
        2 + self.topic.len() + id + properties + self.payload.len()
    }

    /// Checks the message, and returns the size of its packet.
    #[inline]
    pub(super) fn measure(&self, version: Version) -> Result<usize> {
        topic::check_name(self.topic)?;
        if self.properties.get(PropertyId::TOPIC_ALIAS).is_some() {
            return Err(invalid("topic aliases are not supported"));
        }
        let length = self.remaining_length(version);
        check_variable("a packet's length", length).map(|()| 1 + variable_width(length) + length)
    }

    /// Appends a message that has been measured, and returns where its identifier is.
    #[inline]
    pub(super) fn put(&self, out: &mut Vec<u8>, version: Version) -> usize {
        let id_at = self.put_head(out, version);
        out.extend_from_slice(self.payload);
        id_at
    }

    /// Like `put`, up to the payload.
    #[inline]
    pub(super) fn put_head(&self, out: &mut Vec<u8>, version: Version) -> usize {
        let duplicate = self.duplicate && self.qos != QoS::AtMostOnce;
        out.push(0x30 | u8::from(duplicate) << 3 | (self.qos as u8) << 1 | u8::from(self.retain));
        put_variable(out, self.remaining_length(version));
        out.extend_from_slice(&(self.topic.len() as u16).to_be_bytes());
        out.extend_from_slice(self.topic.as_bytes());
        let id_at = out.len();
        if self.qos != QoS::AtMostOnce {
            out.extend_from_slice(&self.id.to_be_bytes());
        }
        put_properties(out, self.properties, version);
        id_at
    }
}

impl Connect<'_> {
    fn put(&self, out: &mut Vec<u8>) -> Result<()> {
        if self.version == Version::V311 && self.password.is_some() && self.username.is_none() {
            return Err(invalid("MQTT 3.1.1 has no password without a user name"));
        }
        let will = self.will.map_or(0, |it| 0x04 | (it.qos as u8) << 3 | u8::from(it.retain) << 5);
        let credentials = u8::from(self.username.is_some()) << 7 | u8::from(self.password.is_some()) << 6;
        out.extend(b"\0\x04MQTT");
        out.extend([self.version as u8, credentials | will | u8::from(self.clean_start) << 1]);
        out.extend(self.keepalive.to_be_bytes());
        put_properties(out, self.properties, self.version);
        put_text(out, "a client id", self.client_id)?;
        if let Some(will) = &self.will {
            topic::check_name(will.topic)?;
            put_properties(out, will.properties, self.version);
            put_text(out, "a topic", will.topic)?;
            put_binary(out, "a will's payload", will.payload)?;
        }
        self.username.iter().try_for_each(|it| put_text(out, "a user name", it))?;
        self.password.iter().try_for_each(|it| put_binary(out, "a password", it))
    }
}

fn put_filter(out: &mut Vec<u8>, filter: &str) -> Result<()> {
    topic::check_filter(filter).and_then(|()| put_text(out, "a filter", filter))
}

impl Subscription<'_> {
    fn put(&self, out: &mut Vec<u8>, version: Version) -> Result<()> {
        if self.retain_handling > 2 {
            return Err(invalid(format!("retain_handling must be 0, 1 or 2, not {}", self.retain_handling)));
        }
        let options = u8::from(self.no_local) << 2
            | u8::from(self.retain_as_published) << 3
            | self.retain_handling << 4;
        if version == Version::V311 && options != 0 {
            return Err(invalid("of a subscription's options, MQTT 3.1.1 has only qos"));
        }
        put_filter(out, self.filter).map(|()| out.push(options | self.qos as u8))
    }
}

impl Packet<'_> {
    /// The packet's bytes. A CONNECT names its own version.
    pub fn to_bytes(&self, version: Version) -> Result<Vec<u8>> {
        if let Self::Publish(message) = self {
            if message.qos != QoS::AtMostOnce && message.id == 0 {
                return Err(invalid("a PUBLISH at QoS 1 or 2 needs an identifier"));
            }
            let mut frame = Vec::with_capacity(message.measure(version)?);
            message.put(&mut frame, version);
            return Ok(frame);
        }
        let mut body = Vec::new();
        self.put_body(&mut body, version)?;
        check_variable("a packet's length", body.len())?;
        let mut frame = vec![self.type_number() << 4 | fixed_flags(self.type_number())];
        put_variable(&mut frame, body.len());
        frame.append(&mut body);
        Ok(frame)
    }

    fn put_body(&self, out: &mut Vec<u8>, version: Version) -> Result<()> {
        let is_five = version == Version::V5;
        let begin = |out: &mut Vec<u8>, id: u16, properties: Properties<'_>, count: usize| match count {
            0 => Err(invalid(format!("a {} needs at least one entry", self.name()))),
            _ => put_id(out, id).map(|()| put_properties(out, properties, version)),
        };
        match *self {
            Self::Connect(connect) => connect.put(out)?,
            Self::ConnAck { code: 1..FAILURE, .. } => {
                return Err(invalid("a CONNACK's code is 0, or one of MQTT 5's from 0x80 on"));
            }
            Self::ConnAck { code, session_present, properties } => {
                out.push(u8::from(session_present && code == 0));
                out.push(if is_five { code } else { reason::to_return_code(code) });
                put_properties(out, properties, version);
            }
            Self::PubAck(ack) | Self::PubRec(ack) if !is_five && ack.code >= FAILURE => {
                return Err(invalid("MQTT 3.1.1 cannot refuse a message, other than by closing"));
            }
            Self::PubAck(ack) | Self::PubRec(ack) | Self::PubRel(ack) | Self::PubComp(ack) => {
                put_id(out, ack.id)?;
                put_outcome(out, ack.code, ack.properties, version);
            }
            Self::Subscribe { id, ref subscriptions, properties } => {
                begin(out, id, properties, subscriptions.len())?;
                subscriptions.iter().try_for_each(|it| it.put(out, version))?;
            }
            Self::SubAck { id, codes, properties } => {
                begin(out, id, properties, codes.len())?;
                out.extend(codes.iter().map(|code| if is_five { *code } else { FAILURE.min(*code) }));
            }
            Self::Unsubscribe { id, ref filters, properties } => {
                begin(out, id, properties, filters.len())?;
                filters.iter().try_for_each(|it| put_filter(out, it))?;
            }
            Self::UnsubAck { id, .. } if !is_five => put_id(out, id)?,
            Self::UnsubAck { id, codes, properties } => {
                begin(out, id, properties, codes.len())?;
                out.extend(codes);
            }
            Self::Auth { .. } if !is_five => return Err(invalid("MQTT 3.1.1 has no AUTH")),
            Self::Disconnect { code, properties } | Self::Auth { code, properties } => {
                put_outcome(out, code, properties, version);
            }
            Self::Publish(_) | Self::PingReq | Self::PingResp => {}
        }
        Ok(())
    }
}
