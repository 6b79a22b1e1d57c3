//! The messages that callbacks borrow. C holds a pointer to the engine's own `Message`.

use std::ffi::{c_char, c_void};
use std::ptr;

use ferrule::{Message, MessageKind, Object, Result};

use crate::boundary::{CText, ferrule_bytes, invalid, produce, required};
use crate::buffer::ferrule_buffer;
use crate::object::{CObject, ferrule_object};
use crate::status::ferrule_status;

/// One of FERRULE_KIND_*.
pub type ferrule_kind = i32;

/// No message.
pub const FERRULE_KIND_NONE: ferrule_kind = 0;
/// Bytes.
pub const FERRULE_KIND_BINARY: ferrule_kind = 1;
/// Bytes that are UTF-8 text.
pub const FERRULE_KIND_TEXT: ferrule_kind = 2;
/// An object, and no bytes.
pub const FERRULE_KIND_OBJECT: ferrule_kind = 3;

pub(crate) fn object_in(message: &Message<'_>) -> Result<Object> {
    message.object().cloned().ok_or_else(|| invalid(format_args!("{message:?} is not an object")))
}

/// The message's bytes, borrowed for as long as it is; empty for an object or NULL. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_bytes(message: Option<&Message<'_>>) -> ferrule_bytes {
    message.map_or(&[][..], Message::bytes).into()
}

/// What the message holds; FERRULE_KIND_NONE for NULL. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_kind(message: Option<&Message<'_>>) -> ferrule_kind {
    message.map_or(FERRULE_KIND_NONE, |message| match message.kind() {
        MessageKind::Binary => FERRULE_KIND_BINARY,
        MessageKind::Text => FERRULE_KIND_TEXT,
        MessageKind::Object => FERRULE_KIND_OBJECT,
    })
}

/// The value of the message's object if that has this type name, and otherwise NULL. It is borrowed for as
/// long as the message. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_value(message: Option<&Message<'_>>, type_name: CText) -> *mut c_void {
    message.and_then(|it| CObject::value_of(it.object()?, type_name)).unwrap_or(ptr::null_mut())
}

/// The type name of the message's object, borrowed for as long as the message; NULL unless it is an object
/// from ferrule_object_new(). Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_type_name(message: Option<&Message<'_>>) -> *const c_char {
    message.and_then(|it| it.object()?.get::<CObject>()).map_or(ptr::null(), |it| it.type_name.as_ptr())
}

/// A new buffer with the message's bytes: shared where they are large, and otherwise copied. It fails for
/// an object. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_retain(
    message: Option<&Message<'_>>,
    buffer: Option<&mut ferrule_buffer>,
) -> ferrule_status {
    produce("buffer", buffer, || match required("message", message)? {
        object if object.object().is_some() => {
            Err(invalid(format_args!("{object:?} has no bytes to retain")))
        }
        bytes => Ok(ferrule_buffer::new(bytes.to_buffer())),
    })
}

/// A new handle to the message's object. It fails for bytes. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_retain_object(
    message: Option<&Message<'_>>,
    object: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("object", object, || object_in(required("message", message)?).map(Into::into))
}
