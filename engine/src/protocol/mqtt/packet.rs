//! The packets, as views of bytes that someone else owns.

use std::fmt;

use super::Properties;
use crate::options::invalid;
use crate::{Error, Result};

/// A version of MQTT, with the protocol level that stands for it in a CONNECT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// MQTT 3.1.1.
    V311 = 4,
    /// MQTT 5.
    #[default]
    V5 = 5,
}

/// How hard one hop tries to deliver a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum QoS {
    /// 0: nothing is acknowledged.
    #[default]
    AtMostOnce = 0,
    /// 1: sent again until it is acknowledged.
    AtLeastOnce = 1,
    /// 2: sent again, and recognised as a repeat.
    ExactlyOnce = 2,
}

impl TryFrom<i64> for QoS {
    type Error = Error;

    #[inline]
    fn try_from(level: i64) -> Result<Self> {
        match level {
            0 => Ok(Self::AtMostOnce),
            1 => Ok(Self::AtLeastOnce),
            2 => Ok(Self::ExactlyOnce),
            _ => Err(invalid(format!("qos must be 0, 1 or 2, not {level}"))),
        }
    }
}

/// A message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Publish<'a> {
    /// Never empty, and without wildcards.
    pub topic: &'a str,
    /// Any bytes.
    pub payload: &'a [u8],
    /// The quality of service.
    pub qos: QoS,
    /// Whether the broker keeps it for later subscribers, or has kept it.
    pub retain: bool,
    /// Whether it may have been sent before. A client sets this itself.
    pub duplicate: bool,
    /// The packet identifier, which QoS 0 does not have. A client sets this itself.
    pub id: u16,
    /// MQTT 5's properties.
    pub properties: Properties<'a>,
}

impl<'a> Publish<'a> {
    /// A message that is not retained, and has no properties.
    pub fn new(topic: &'a str, payload: &'a [u8], qos: QoS) -> Self {
        Self { topic, payload, qos, ..Self::default() }
    }
}

/// A filter with its options. All but `qos` are MQTT 5's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Subscription<'a> {
    /// A topic, in which `+` stands for one level and a last `#` for any number.
    pub filter: &'a str,
    /// The highest QoS at which to get messages.
    pub qos: QoS,
    /// Leaves out what this client publishes.
    pub no_local: bool,
    /// Keeps the publisher's retain flag on live messages too.
    pub retain_as_published: bool,
    /// When retained messages are sent: 0 at each subscribe, 1 only for a new subscription, 2 never.
    pub retain_handling: u8,
}

impl<'a> Subscription<'a> {
    /// A subscription with the default options.
    pub fn new(filter: &'a str, qos: QoS) -> Self {
        Self { filter, qos, ..Self::default() }
    }
}

/// A client's first packet.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Connect<'a> {
    /// The version of all packets on this connection.
    pub version: Version,
    /// Empty if the server is to choose one.
    pub client_id: &'a str,
    /// Whether to discard an earlier session.
    pub clean_start: bool,
    /// The client's longest silence in seconds, or 0 for no limit.
    pub keepalive: u16,
    /// The user name, if there is one.
    pub username: Option<&'a str>,
    /// The password, which `Debug` leaves out.
    pub password: Option<&'a [u8]>,
    /// What to publish if the connection ends without a DISCONNECT.
    pub will: Option<Publish<'a>>,
    /// MQTT 5's properties.
    pub properties: Properties<'a>,
}

impl fmt::Debug for Connect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Connect");
        fields.field("version", &self.version).field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

/// A step in the acknowledgement of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ack<'a> {
    /// The message's packet identifier.
    pub id: u16,
    /// 0, or from 0x80 on a refusal. MQTT 3.1.1 cannot carry one, so there it is an error to write it.
    pub code: u8,
    /// MQTT 5's properties.
    pub properties: Properties<'a>,
}

impl Ack<'_> {
    /// Success.
    pub fn new(id: u16) -> Self {
        Self { id, ..Self::default() }
    }
}

/// Any packet. Codes are MQTT 5's reason codes, in both versions: from 0x80 on they are failures.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Packet<'a> {
    Connect(Connect<'a>),
    ConnAck { code: u8, session_present: bool, properties: Properties<'a> },
    Publish(Publish<'a>),
    PubAck(Ack<'a>),
    PubRec(Ack<'a>),
    PubRel(Ack<'a>),
    PubComp(Ack<'a>),
    Subscribe { id: u16, subscriptions: Vec<Subscription<'a>>, properties: Properties<'a> },
    SubAck { id: u16, codes: &'a [u8], properties: Properties<'a> },
    Unsubscribe { id: u16, filters: Vec<&'a str>, properties: Properties<'a> },
    UnsubAck { id: u16, codes: &'a [u8], properties: Properties<'a> },
    PingReq,
    PingResp,
    Disconnect { code: u8, properties: Properties<'a> },
    Auth { code: u8, properties: Properties<'a> },
}

impl Packet<'_> {
    /// A CONNACK with no session and no properties: 0 accepts the client.
    pub fn conn_ack(code: u8) -> Self {
        Self::ConnAck { code, session_present: false, properties: Properties::default() }
    }

    /// The number of the packet's type, from 1 for CONNECT to 15 for AUTH.
    pub fn type_number(&self) -> u8 {
        match self {
            Self::Connect(_) => 1,
            Self::ConnAck { .. } => 2,
            Self::Publish(_) => 3,
            Self::PubAck(_) => 4,
            Self::PubRec(_) => 5,
            Self::PubRel(_) => 6,
            Self::PubComp(_) => 7,
            Self::Subscribe { .. } => 8,
            Self::SubAck { .. } => 9,
            Self::Unsubscribe { .. } => 10,
            Self::UnsubAck { .. } => 11,
            Self::PingReq => 12,
            Self::PingResp => 13,
            Self::Disconnect { .. } => 14,
            Self::Auth { .. } => 15,
        }
    }

    /// The name of the packet's type, such as `CONNECT`.
    pub fn name(&self) -> &'static str {
        const NAMES: &str = "CONNECT CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP SUBSCRIBE SUBACK UNSUBSCRIBE \
                             UNSUBACK PINGREQ PINGRESP DISCONNECT AUTH";
        NAMES.split(' ').nth(usize::from(self.type_number()) - 1).unwrap_or_default()
    }
}

/// The flags in the first byte of any packet but a PUBLISH.
pub(super) fn fixed_flags(type_number: u8) -> u8 {
    if matches!(type_number, 6 | 8 | 10) { 2 } else { 0 }
}
