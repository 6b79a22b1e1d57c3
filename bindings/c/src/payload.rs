//! One argument type for everything that can be written or passed on.

use std::ffi::{CStr, c_void};
use std::ptr;

use ferrule::buffer::{AnyBuffer, BufferHandle};
use ferrule::{Key, Mark, Marked, Message, Object, Payload, Result};

use crate::boundary::{CText, bytes, invalid, required, unknown, utf8};
use crate::buffer::ferrule_buffer;
use crate::message::object_in;
use crate::object::ferrule_object;

const BYTES: i32 = 1;
const TEXT: i32 = 2;
const MESSAGE: i32 = 3;
const BUFFER: i32 = 4;
const OBJECT: i32 = 5;

/// A mark is added to the source.
const DROPPABLE: i32 = 1 << 16;
const LATEST: i32 = 2 << 16;
const URGENT: i32 = 3 << 16;
const MARKS: i32 = 3 << 16;

/// Names something to write or pass on. It owns nothing, and is checked where it is used. Make it with one
/// of ferrule_payload_*(); the fields are private.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_payload<'a> {
    source: i32,
    data: *const c_void,
    len: usize,
    message: Option<&'a Message<'a>>,
    handle: u64,
}

/// A payload that has been checked, and that stays as it is whatever happens to its handle.
pub(crate) enum Checked<'a> {
    Message(Message<'a>),
    Buffer(AnyBuffer),
    Object(Object),
}

impl Payload for Checked<'_> {
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        match self {
            Self::Message(message) => message.with_parts(take),
            Self::Buffer(buffer) => buffer.with_parts(take),
            Self::Object(object) => object.with_parts(take),
        }
    }
}

impl<'a> ferrule_payload<'a> {
    fn from_source(source: i32) -> Self {
        Self { source, data: ptr::null(), len: 0, message: None, handle: 0 }
    }

    pub(crate) fn get(self) -> Result<Checked<'a>> {
        // SAFETY: C has named `len` bytes, which outlive the call that it gives the payload to.
        let data = || unsafe { bytes("the payload's data", self.data, self.len) };
        Ok(match self.source {
            BYTES => Checked::Message(data()?.into()),
            TEXT => Checked::Message(utf8("the payload's text", data()?)?.into()),
            MESSAGE => Checked::Message(*required("the payload's message", self.message)?),
            BUFFER => Checked::Buffer(BufferHandle::from_raw(self.handle).snapshot()?),
            OBJECT => Checked::Object(ferrule_object { id: self.handle }.get()?),
            _ if self.is_marked() => {
                Checked::Object(self.get_marked().map(|(mark, it)| Marked::new(mark, it))?.into())
            }
            other => return Err(unknown("payload's source", other)),
        })
    }

    fn with_mark(self, mark: i32) -> Self {
        Self { source: self.source & !MARKS | mark, ..self }
    }

    /// A key goes in a field that the source does not use.
    fn has_key_in_handle(self) -> bool {
        matches!(self.source & !MARKS, BYTES | TEXT)
    }

    pub(crate) fn is_marked(self) -> bool {
        self.source & MARKS != 0
    }

    #[inline(never)]
    pub(crate) fn get_marked(self) -> Result<(Mark, Checked<'a>)> {
        let mark = match self.source & MARKS {
            DROPPABLE => Mark::Droppable,
            URGENT => Mark::Urgent,
            _ => {
                let key = match self.has_key_in_handle() {
                    true => ptr::with_exposed_provenance(self.handle as usize),
                    false => self.data,
                };
                let key = required("the payload's key", (!key.is_null()).then_some(key))?;
                // SAFETY: C has named a string, which outlives the call that it gives the payload to.
                Mark::Latest(Key::new(unsafe { CStr::from_ptr(key.cast()) }.to_bytes()))
            }
        };
        Ok((mark, self.with_mark(0).get()?))
    }

    /// The short way for bytes and text, which leaves mistakes and anything else to `get`.
    #[cfg(feature = "http")]
    #[inline(always)]
    pub(crate) fn plain(&self) -> Option<Message<'a>> {
        let is_plain = matches!(self.source, BYTES | TEXT);
        // SAFETY: as in `get`.
        let message = Message::from(is_plain.then(|| unsafe { bytes("", self.data, self.len) })?.ok()?);
        if self.source == TEXT { message.to_text().ok() } else { Some(message) }
    }

    pub(crate) fn object(self) -> Result<Object> {
        match self.get()? {
            Checked::Object(object) => Ok(object),
            Checked::Message(message) => object_in(&message),
            Checked::Buffer(_) => Err(invalid("a buffer is not an object")),
        }
    }
}

/// Borrows bytes as a payload. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_bytes(data: *const c_void, len: usize) -> ferrule_payload<'static> {
    ferrule_payload { data, len, ..ferrule_payload::from_source(BYTES) }
}

/// Borrows `len` bytes of UTF-8 as a payload of the kind FERRULE_KIND_TEXT. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_text(text: *const c_void, len: usize) -> ferrule_payload<'static> {
    ferrule_payload { data: text, len, ..ferrule_payload::from_source(TEXT) }
}

/// Borrows a message or a user event as a payload. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_message<'a>(message: Option<&'a Message<'a>>) -> ferrule_payload<'a> {
    ferrule_payload { message, ..ferrule_payload::from_source(MESSAGE) }
}

/// Borrows a buffer's readable bytes as a payload. Using it leaves the indexes alone, and shares large
/// contents instead of copying them. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_buffer(buffer: ferrule_buffer) -> ferrule_payload<'static> {
    ferrule_payload { handle: buffer.id, ..ferrule_payload::from_source(BUFFER) }
}

/// Borrows an object as a payload. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_object(object: ferrule_object) -> ferrule_payload<'static> {
    ferrule_payload { handle: object.id, ..ferrule_payload::from_source(OBJECT) }
}

/// Marks a payload: an outbox that is full may drop it. Without an outbox, no mark has any effect. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_droppable(payload: ferrule_payload<'_>) -> ferrule_payload<'_> {
    payload.with_mark(DROPPABLE)
}

/// Marks a payload: in an outbox it replaces the waiting message with the same key. It borrows `key`.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_latest(key: CText, payload: ferrule_payload<'_>) -> ferrule_payload<'_> {
    let (key, marked) = (key.raw().map_or(ptr::null(), CStr::as_ptr), payload.with_mark(LATEST));
    match marked.has_key_in_handle() {
        true => ferrule_payload { handle: key.expose_provenance() as u64, ..marked },
        false => ferrule_payload { data: key.cast(), ..marked },
    }
}

/// Marks a payload: in an outbox it goes ahead of the waiting messages that are not urgent. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_urgent(payload: ferrule_payload<'_>) -> ferrule_payload<'_> {
    payload.with_mark(URGENT)
}
