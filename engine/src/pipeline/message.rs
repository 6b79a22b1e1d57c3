//! What travels through a pipeline.

use std::fmt;

use crate::buffer::Buffer;
use crate::{Error, ErrorKind, Object, Result};

/// Below this many bytes a copy is cheaper than a reference, and pins nothing.
pub(crate) const SHARE_FROM: usize = 4096;

/// What a message holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MessageKind {
    /// Bytes.
    #[default]
    Binary,
    /// Bytes that are UTF-8 text.
    Text,
    /// An [`Object`], and no bytes. An encoder must turn it into bytes before it reaches the socket.
    Object,
}

/// A borrowed message. To keep it past the callback, [`retain`](Self::retain) it.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    bytes: &'a [u8],
    owner: Option<&'a Buffer>,
    object: Option<&'a Object>,
    kind: MessageKind,
}

impl<'a> Message<'a> {
    /// The bytes; empty for an object.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The bytes as text.
    pub fn text(&self) -> Result<&'a str> {
        simdutf8::compat::from_utf8(self.bytes).map_err(|error| {
            let (size, at) = (self.bytes.len(), error.valid_up_to());
            Error::new(
                ErrorKind::CorruptFrame,
                format!("a message of {size} bytes is not UTF-8 at byte {at}"),
            )
        })
    }

    /// The object, if the message is one.
    #[inline]
    pub fn object(&self) -> Option<&'a Object> {
        self.object
    }

    /// How many bytes the message holds, itself or in its [object](Object::sized).
    #[inline]
    pub fn size(&self) -> usize {
        self.object.map_or(self.bytes.len(), Object::size)
    }

    /// What a queue should count for it once [retained](Self::retain): its [`size`](Self::size), or that of
    /// the much larger block which it keeps alive.
    #[inline]
    pub fn retained_size(&self) -> usize {
        let size = self.size();
        let block = (size >= SHARE_FROM).then(|| self.share()).flatten().map(|it| it.block_size());
        block.filter(|block| *block > size + size / 3).unwrap_or(size)
    }

    /// What the message holds.
    #[inline]
    pub fn kind(&self) -> MessageKind {
        self.kind
    }

    /// The same message marked as text, if it is UTF-8.
    #[inline]
    pub fn to_text(&self) -> Result<Self> {
        // Most text is ASCII, which is much quicker to prove.
        if !self.bytes.is_ascii() && simdutf8::basic::from_utf8(self.bytes).is_err() {
            self.text()?;
        }
        Ok(self.view(self.bytes, MessageKind::Text))
    }

    /// The bytes before `index` and those from it on, as binary messages that still share their owner.
    ///
    /// # Panics
    /// If `index` is past the end.
    pub fn split_at(&self, index: usize) -> (Self, Self) {
        let (front, back) = self.bytes.split_at(index);
        (self.view(front, MessageKind::Binary), self.view(back, MessageKind::Binary))
    }

    /// A message that outlives the callback. A large one shares its bytes where it can.
    pub fn retain(&self) -> OwnedMessage {
        match self.keep() {
            OwnedMessage::Binary(buffer) => OwnedMessage::Binary(buffer.tracked()),
            OwnedMessage::Text(buffer) => OwnedMessage::Text(buffer.tracked()),
            object @ OwnedMessage::Object(_) => object,
        }
    }

    /// The bytes in a buffer that outlives the callback.
    pub fn to_buffer(&self) -> Buffer {
        self.keep_bytes().tracked()
    }

    /// Like `retain`, for the engine's own queues, which leak reports leave out.
    pub(crate) fn keep(&self) -> OwnedMessage {
        match self.object {
            Some(object) => OwnedMessage::Object(object.clone()),
            None => OwnedMessage::from_bytes(self.keep_bytes(), self.kind),
        }
    }

    fn keep_bytes(&self) -> Buffer {
        self.share().unwrap_or_else(|| {
            let mut copy = Buffer::internal(self.bytes.len());
            copy.extend(self.bytes);
            copy
        })
    }

    /// The bytes by reference, if they have an owner and are worth sharing.
    pub(crate) fn share(&self) -> Option<Buffer> {
        self.owner
            .filter(|_| self.bytes.len() >= SHARE_FROM)?
            .share(self.bytes)
            // A share of a much larger block would pin all of it.
            .filter(|shared| shared.len() * 4 >= shared.block_size())
    }

    /// A part of this message's bytes, with the same owner.
    #[inline]
    pub(crate) fn view(&self, bytes: &'a [u8], kind: MessageKind) -> Self {
        Self { bytes, owner: self.owner, object: None, kind }
    }

    /// The bytes from `offset` on.
    pub(crate) fn after(&self, offset: usize) -> Self {
        self.view(&self.bytes[offset..], self.kind)
    }
}

impl<'a> From<&'a [u8]> for Message<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self { bytes, owner: None, object: None, kind: MessageKind::Binary }
    }
}

impl<'a> From<&'a str> for Message<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self { kind: MessageKind::Text, ..text.as_bytes().into() }
    }
}

impl<'a> From<&'a Buffer> for Message<'a> {
    #[inline]
    fn from(buffer: &'a Buffer) -> Self {
        Self { owner: Some(buffer), ..buffer[..].into() }
    }
}

impl<'a> From<&'a Object> for Message<'a> {
    #[inline]
    fn from(object: &'a Object) -> Self {
        Self { bytes: &[], owner: None, object: Some(object), kind: MessageKind::Object }
    }
}

impl<'a> From<&'a OwnedMessage> for Message<'a> {
    fn from(owned: &'a OwnedMessage) -> Self {
        match owned {
            OwnedMessage::Binary(buffer) => buffer.into(),
            OwnedMessage::Text(buffer) => Self { kind: MessageKind::Text, ..buffer.into() },
            OwnedMessage::Object(object) => object.into(),
        }
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.object {
            Some(object) => write!(f, "a message of type {}", object.type_name()),
            None => write!(f, "a message of {} bytes", self.bytes.len()),
        }
    }
}

/// A message that owns what it holds, and may move to another thread.
#[derive(Clone, Debug)]
pub enum OwnedMessage {
    /// Bytes.
    Binary(Buffer),
    /// UTF-8 text.
    Text(Buffer),
    /// An object.
    Object(Object),
}

impl OwnedMessage {
    /// Borrows it.
    pub fn as_message(&self) -> Message<'_> {
        self.into()
    }

    pub(crate) fn from_bytes(buffer: Buffer, kind: MessageKind) -> Self {
        if kind == MessageKind::Text { Self::Text(buffer) } else { Self::Binary(buffer) }
    }

    /// One message made of `parts`, with the kind that they all have, or else binary.
    pub fn join(parts: &[Message<'_>]) -> Self {
        if let [whole] = parts {
            return whole.keep();
        }
        let mut joined = Buffer::internal(parts.iter().map(|part| part.bytes.len()).sum());
        parts.iter().for_each(|part| joined.extend(part.bytes));
        let all_text = !parts.is_empty() && parts.iter().all(|part| part.kind == MessageKind::Text);
        if all_text { Self::Text(joined) } else { Self::Binary(joined) }
    }
}
