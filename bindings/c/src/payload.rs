//! One argument type for everything that can be written or passed on.

use std::ffi::c_void;
use std::ptr;

use ferrule::buffer::{AnyBuffer, BufferHandle};
use ferrule::{Message, Object, Payload, Result};

use crate::boundary::{bytes, invalid, required, unknown, utf8};
use crate::buffer::ferrule_buffer;
use crate::message::object_in;
use crate::object::ferrule_object;

const BYTES: i32 = 1;
const TEXT: i32 = 2;
const MESSAGE: i32 = 3;
const BUFFER: i32 = 4;
const OBJECT: i32 = 5;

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
            other => return Err(unknown("payload's source", other)),
        })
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
