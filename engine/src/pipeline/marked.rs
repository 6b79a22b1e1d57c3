//! Messages that say what may become of them while they wait for a slow peer.

use std::fmt;

use smallvec::SmallVec;

use super::context::Phase;
use super::{Context, Message, OwnedMessage, Payload, Signals};
use crate::buffer::Buffer;
use crate::{Object, Result};

/// What may become of a message in an [`Outbox`](crate::handlers::Outbox).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// It is dropped when the outbox is full, the oldest first.
    Droppable,
    /// It replaces the waiting message with the same key.
    Latest(Key),
    /// It goes ahead of all that wait and are not urgent.
    Urgent,
}

/// The key of [`Mark::Latest`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(SmallVec<[u8; 24]>);

impl Key {
    /// Copies the bytes.
    #[inline]
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(SmallVec::from_slice(bytes.as_ref()))
    }

    /// The bytes that it was made of.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A message with a [`Mark`], for any write or broadcast. Clones share it.
///
/// Handlers get the message itself, so on a channel without an outbox the mark changes nothing.
#[derive(Clone)]
pub struct Marked(Object);

struct Inner {
    mark: Mark,
    message: OwnedMessage,
}

impl Marked {
    /// See [`Mark::Droppable`].
    pub fn droppable(payload: impl Payload) -> Self {
        Self::new(Mark::Droppable, payload)
    }

    /// See [`Mark::Latest`].
    pub fn latest(key: impl AsRef<[u8]>, payload: impl Payload) -> Self {
        Self::new(Mark::Latest(Key::new(key)), payload)
    }

    /// See [`Mark::Urgent`].
    pub fn urgent(payload: impl Payload) -> Self {
        Self::new(Mark::Urgent, payload)
    }

    /// The new mark takes the place of any that the payload has.
    pub fn new(mark: Mark, payload: impl Payload) -> Self {
        let message = payload.with_parts(|parts| match parts {
            [only] => only.unmarked().keep(),
            _ => OwnedMessage::join(parts),
        });
        let key_size = if let Mark::Latest(key) = &mark { key.0.len() } else { 0 };
        let size = message.as_message().size() + key_size;
        Self(Object::sized(Inner { mark, message }, size))
    }
}

impl From<Marked> for Object {
    fn from(marked: Marked) -> Self {
        marked.0
    }
}

impl Payload for Marked {
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        self.0.with_parts(take)
    }
}

impl fmt::Debug for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Inner { mark, message }) = self.0.get() else { return Ok(()) };
        write!(f, "Marked({mark:?}, {:?})", message.as_message())
    }
}

impl<'a> Message<'a> {
    /// The mark and the message inside, if this is a [`Marked`] one that has not been written yet.
    pub fn marked(&self) -> Option<(&'a Mark, Self)> {
        self.object()?.get::<Inner>().map(|inner| (&inner.mark, inner.message.as_message()))
    }

    /// The message inside, if this one is marked.
    pub(crate) fn unmarked(&self) -> Self {
        self.object().and_then(Object::get::<Inner>).map_or(*self, |inner| inner.message.as_message())
    }
}

impl OwnedMessage {
    /// The buffer with its bytes, marked or not.
    pub(crate) fn buffer(&self) -> Option<&Buffer> {
        match self {
            Self::Binary(buffer) | Self::Text(buffer) => Some(buffer),
            Self::Object(object) => object.get::<Inner>()?.message.buffer(),
        }
    }
}

impl Context<'_> {
    /// [Writes](Self::write) `payload` as a [`Marked`] one, without a copy unless it has to wait.
    pub fn write_marked(&mut self, mark: Mark, payload: impl Payload) -> Result<()> {
        let may_wait = self.wire.signals.any(Signals::MAIL) || self.wire.port.guarded;
        payload.with_parts(|parts| match parts {
            [only] if only.object().is_none() && (!may_wait || self.phase == Phase::Outbound) => {
                let outer = self.wire.port.mark.replace(mark);
                self.emit_parts(parts);
                self.wire.port.mark = outer;
                Ok(())
            }
            _ => self.write(Marked::new(mark, &payload)),
        })
    }

    /// In `on_write`: takes the mark of the write that the message belongs to. Unless it is taken, it
    /// goes on with whatever the callback writes.
    #[inline]
    pub fn take_mark(&mut self) -> Option<Mark> {
        self.wire.port.mark.take()
    }

    /// Emits the message inside `object` under its mark. Returns false if it is not marked.
    pub(super) fn emit_marked(&mut self, object: &Object) -> bool {
        let Some(Inner { mark, message }) = object.get() else { return false };
        let outer = self.wire.port.mark.replace(mark.clone());
        self.emit_parts(&[message.as_message()]);
        self.wire.port.mark = outer;
        true
    }
}
