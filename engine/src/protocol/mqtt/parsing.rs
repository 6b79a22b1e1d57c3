//! From the bytes of one whole packet to its fields.

use super::packet::fixed_flags;
use super::wire::{Reader, malformed};
use super::{
    Ack, Connect, Packet, Properties, PropertyId, Publish, QoS, Subscription, Version, reason, topic,
};
use crate::Result;

/// The first byte, and what follows the length.
#[inline]
fn open(frame: &[u8]) -> Result<(u8, Reader<'_>)> {
    let mut rest = Reader(frame);
    let first = rest.byte()?;
    if rest.variable()? == rest.0.len() { Ok((first, rest)) } else { Err(malformed("its length is wrong")) }
}

#[inline]
pub(super) fn is_publish(frame: &[u8]) -> bool {
    frame[0] >> 4 == 3
}

/// Whether this is a CONNECT of a version other than the two.
pub(super) fn is_of_another_version(frame: &[u8]) -> bool {
    let Ok((0x10, mut rest)) = open(frame) else { return false };
    matches!((rest.text(), rest.byte()), (Ok("MQIsdp"), _) | (Ok("MQTT"), Ok(..4 | 6..)))
}

#[inline]
fn qos(bits: u8) -> Result<QoS> {
    QoS::try_from(i64::from(bits & 3)).map_err(|_| malformed("its QoS is 3"))
}

impl<'a> Reader<'a> {
    #[inline]
    fn id(&mut self) -> Result<u16> {
        Some(self.two_bytes()?).filter(|id| *id != 0).ok_or_else(|| malformed("its identifier is 0"))
    }

    #[inline]
    fn properties(&mut self, version: Version) -> Result<Properties<'a>> {
        let length = if version == Version::V5 { self.variable()? } else { 0 };
        Properties::new(self.take(length)?)
    }

    #[inline]
    fn topic(&mut self) -> Result<&'a str> {
        let topic = Some(self.text()?).filter(|it| !it.is_empty() && !topic::has_wildcard(it));
        topic.ok_or_else(|| malformed("its topic is empty, or holds a wildcard"))
    }

    fn filter(&mut self) -> Result<&'a str> {
        let filter = self.text()?;
        topic::check_filter(filter).map(|()| filter).map_err(|error| malformed(error.message()))
    }

    /// A code and properties, of which MQTT 5 lets a sender leave out the last or both.
    #[inline]
    fn outcome(&mut self, version: Version) -> Result<(u8, Properties<'a>)> {
        let code = if version == Version::V5 && !self.0.is_empty() { self.byte()? } else { 0 };
        Ok((code, if self.0.is_empty() { Properties::default() } else { self.properties(version)? }))
    }

    #[inline]
    fn ack(&mut self, version: Version) -> Result<Ack<'a>> {
        let id = self.id()?;
        self.outcome(version).map(|(code, properties)| Ack { id, code, properties })
    }

    fn one_or_more<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![read(self)?];
        while !self.0.is_empty() {
            items.push(read(self)?);
        }
        Ok(items)
    }

    fn subscription(&mut self, version: Version) -> Result<Subscription<'a>> {
        let (filter, bits) = (self.filter()?, self.byte()?);
        if bits >= if version == Version::V5 { 0x30 } else { 4 } {
            return Err(malformed("a subscription has reserved options"));
        }
        let (no_local, retain_as_published) = (bits & 4 != 0, bits & 8 != 0);
        Ok(Subscription {
            filter,
            qos: qos(bits)?,
            no_local,
            retain_as_published,
            retain_handling: bits >> 4,
        })
    }

    fn connect(&mut self) -> Result<Connect<'a>> {
        let version = match (self.text()?, self.byte()?) {
            ("MQTT", 4) => Version::V311,
            ("MQTT", 5) => Version::V5,
            _ => return Err(malformed("its protocol is neither MQTT 3.1.1 nor 5")),
        };
        let (flags, keepalive) = (self.byte()?, self.two_bytes()?);
        let has = |bits: u8| flags & bits != 0;
        if has(0x01) || !has(0x04) && has(0x38) || version == Version::V311 && has(0x40) && !has(0x80) {
            return Err(malformed("its flags do not go together"));
        }
        let (properties, client_id) = (self.properties(version)?, self.text()?);
        let mut will = None;
        if has(0x04) {
            let (properties, topic, payload) = (self.properties(version)?, self.topic()?, self.binary()?);
            let message = Publish::new(topic, payload, qos(flags >> 3)?);
            will = Some(Publish { retain: has(0x20), properties, ..message });
        }
        let username = has(0x80).then(|| self.text()).transpose()?;
        let password = has(0x40).then(|| self.binary()).transpose()?;
        Ok(Connect {
            version,
            client_id,
            clean_start: has(0x02),
            keepalive,
            username,
            password,
            will,
            properties,
        })
    }

    fn conn_ack(&mut self, version: Version) -> Result<Packet<'a>> {
        let (flags, code) = (self.byte()?, self.byte()?);
        if flags > 1 {
            return Err(malformed("it has reserved flags"));
        }
        // A server that knows only 3.1.1 turns MQTT 5 down in its own words.
        let version = if self.0.is_empty() && code < reason::FAILURE { Version::V311 } else { version };
        let code = if version == Version::V5 { code } else { reason::from_return_code(code) };
        let properties = if self.0.is_empty() { Properties::default() } else { self.properties(version)? };
        Ok(Packet::ConnAck { code, session_present: flags == 1, properties })
    }
}

impl<'a> Publish<'a> {
    #[inline]
    pub(super) fn parse(frame: &'a [u8], version: Version) -> Result<Self> {
        let (first, mut rest) = open(frame)?;
        let (qos, topic) = (qos(first >> 1)?, rest.topic()?);
        let id = if qos == QoS::AtMostOnce { 0 } else { rest.id()? };
        let properties = rest.properties(version)?;
        if properties.get(PropertyId::TOPIC_ALIAS).is_some() {
            return Err(malformed("it has a topic alias, and none was offered"));
        }
        Ok(Self {
            topic,
            payload: rest.0,
            qos,
            retain: first & 1 != 0,
            duplicate: first & 8 != 0,
            id,
            properties,
        })
    }
}

impl<'a> Packet<'a> {
    /// Reads exactly one packet. A CONNECT names its own version.
    #[inline]
    pub fn parse(frame: &'a [u8], version: Version) -> Result<Self> {
        let (first, mut rest) = open(frame)?;
        let packet = match first >> 4 {
            3 => return Publish::parse(frame, version).map(Self::Publish),
            number if first & 0xF != fixed_flags(number) => return Err(malformed("it has reserved flags")),
            1 => Self::Connect(rest.connect()?),
            2 => rest.conn_ack(version)?,
            4 => Self::PubAck(rest.ack(version)?),
            5 => Self::PubRec(rest.ack(version)?),
            6 => Self::PubRel(rest.ack(version)?),
            7 => Self::PubComp(rest.ack(version)?),
            number @ 8..=11 => {
                let (id, properties) = (rest.id()?, rest.properties(version)?);
                match number {
                    8 => {
                        let subscriptions = rest.one_or_more(|it| it.subscription(version))?;
                        Self::Subscribe { id, subscriptions, properties }
                    }
                    9 => Self::SubAck { id, codes: std::mem::take(&mut rest.0), properties },
                    10 => Self::Unsubscribe { id, filters: rest.one_or_more(Reader::filter)?, properties },
                    _ => Self::UnsubAck { id, codes: std::mem::take(&mut rest.0), properties },
                }
            }
            12 => Self::PingReq,
            13 => Self::PingResp,
            14 => rest.outcome(version).map(|(code, properties)| Self::Disconnect { code, properties })?,
            15 if version == Version::V5 => {
                rest.outcome(version).map(|(code, properties)| Self::Auth { code, properties })?
            }
            _ => return Err(malformed("its type is reserved")),
        };
        if rest.0.is_empty() { Ok(packet) } else { Err(malformed("bytes follow its last field")) }
    }
}
