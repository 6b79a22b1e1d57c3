//! The messages of a UDP channel that is not connected.

use std::net::{IpAddr, SocketAddr};

use super::records;
use crate::buffer::Buffer;
use crate::options::invalid;
use crate::sys::datagram::Route;
use crate::{Context, ContextHandle, Message, Object, OwnedMessage, Payload, Result};

/// Bytes, and the peer that they came from or go to. Clones share the bytes.
///
/// It is a [`Payload`], and travels through a pipeline as an object. Writing one that was received
/// sends it back.
#[derive(Clone, Debug)]
pub struct Datagram {
    bytes: Buffer,
    address: SocketAddr,
    /// For a socket on a wildcard address: where it came to, and so where a reply has to come from.
    local: Option<IpAddr>,
}

impl Datagram {
    /// A datagram for `address`. It fails if the payload is an object.
    pub fn new(address: SocketAddr, payload: impl Payload) -> Result<Self> {
        Ok(Self { bytes: payload.with_parts(keep)?, address, local: None })
    }

    /// The datagram that `message` is, or an error that says what it is instead.
    #[inline]
    pub fn of<'a>(message: &Message<'a>) -> Result<&'a Self> {
        let datagram = message.object().and_then(Object::get);
        datagram.ok_or_else(|| invalid(format!("{message:?} is not a datagram")))
    }

    pub(super) fn received(bytes: Buffer, address: SocketAddr, local: Option<IpAddr>) -> Self {
        Self { bytes, address, local }
    }

    /// The bytes.
    #[inline]
    pub fn bytes(&self) -> &Buffer {
        &self.bytes
    }

    /// The peer's address.
    #[inline]
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A datagram for this one's sender, which leaves from the address that this one came to.
    pub fn make_reply(&self, payload: impl Payload) -> Result<Self> {
        let bytes = payload.with_parts(|parts| {
            let own_part =
                |part: &Message<'_>| Message::from(&self.bytes).view(part.bytes(), part.kind()).share();
            let shared = if let [only] = parts { own_part(only) } else { None };
            shared.map_or_else(|| keep(parts), Ok)
        })?;
        Ok(Self { bytes, ..*self })
    }

    pub(super) fn route(&self) -> Route {
        Route { peer: Some(self.address), local: self.local }
    }
}

fn keep(parts: &[Message<'_>]) -> Result<Buffer> {
    match OwnedMessage::join(parts) {
        OwnedMessage::Binary(bytes) | OwnedMessage::Text(bytes) => Ok(bytes),
        OwnedMessage::Object(object) => {
            Err(invalid(format!("a datagram holds bytes or text, not a {}", object.type_name())))
        }
    }
}

impl From<Datagram> for Object {
    fn from(datagram: Datagram) -> Self {
        let size = datagram.bytes.len();
        Self::sized(datagram, size)
    }
}

impl Payload for Datagram {
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        Object::from(self.clone()).with_parts(take)
    }
}

impl Context<'_> {
    /// [Writes](Self::write) a [reply](Datagram::make_reply) to `datagram`.
    pub fn reply(&mut self, datagram: &Datagram, payload: impl Payload) -> Result<()> {
        // Most replies meet no encoder, and so need no object of their own.
        let is_written = payload.with_parts(|parts| match parts {
            [only] if only.object().is_none() && self.channel().settings().is_bound() => {
                self.try_write_as_head(&records::header(&datagram.route(), only.size()), only.bytes())
            }
            _ => false,
        });
        if is_written { Ok(()) } else { self.write(Object::from(datagram.make_reply(payload)?)) }
    }
}

impl ContextHandle {
    /// [Writes](Self::write) a [reply](Datagram::make_reply) to `datagram`.
    pub fn reply(&self, datagram: &Datagram, payload: impl Payload) -> Result<()> {
        self.write(Object::from(datagram.make_reply(payload)?))
    }
}
