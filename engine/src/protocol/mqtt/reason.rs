//! Reason codes. They are MQTT 5's everywhere, and translated for a 3.1.1 peer.

use std::fmt;

/// This code and those above it are failures.
pub(super) const FAILURE: u8 = 0x80;

/// MQTT 5's codes for 3.1.1's return codes of a CONNACK, in their order.
const CONNECT_CODES: [u8; 6] = [0x00, 0x84, 0x85, 0x88, 0x86, 0x87];
const UNAVAILABLE: u8 = 3;

pub(super) fn from_return_code(code: u8) -> u8 {
    CONNECT_CODES.get(usize::from(code)).copied().unwrap_or(FAILURE)
}

pub(super) fn to_return_code(code: u8) -> u8 {
    CONNECT_CODES.iter().position(|it| *it == code).map_or(UNAVAILABLE, |index| index as u8)
}

/// Whether a DISCONNECT's code can mean that a packet was at fault, and not the broker's state or load.
pub(super) fn blames_a_packet(code: u8) -> bool {
    matches!(code, 0x80..=0x83 | 0x87 | 0x8F | 0x90 | 0x95 | 0x99..=0x9B | 0x9E | 0xA2)
}

/// Prints a code with its meaning, and the peer's own words in quotes.
pub(super) struct Reason<'a>(pub(super) u8, pub(super) super::Properties<'a>);

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match self.0 {
            0x00 => "normal",
            0x81 => "malformed packet",
            0x82 => "protocol error",
            0x84 => "unsupported protocol version",
            0x85 => "client identifier not valid",
            0x86 => "bad user name or password",
            0x87 => "not authorized",
            0x88 => "server unavailable",
            0x89 => "server busy",
            0x8A => "banned",
            0x8B => "server shutting down",
            0x8D => "keepalive timeout",
            0x8E => "session taken over",
            0x8F => "topic filter invalid",
            0x90 => "topic name invalid",
            0x91 => "packet identifier in use",
            0x93 => "receive maximum exceeded",
            0x95 => "packet too large",
            0x96 => "message rate too high",
            0x97 => "quota exceeded",
            0x98 => "administrative action",
            0x99 => "payload format invalid",
            0x9A => "retain not supported",
            0x9B => "QoS not supported",
            0x9C | 0x9D => "use another server",
            0x9E => "shared subscriptions not supported",
            0x9F => "connection rate exceeded",
            0xA2 => "wildcard subscriptions not supported",
            _ => "error",
        };
        write!(f, "{meaning} ({:#04x})", self.0)?;
        match self.1.get(super::PropertyId::REASON_STRING) {
            Some(super::PropertyValue::Text(text)) => {
                write!(f, ", {:?}", &text[..text.floor_char_boundary(200)])
            }
            _ => Ok(()),
        }
    }
}
