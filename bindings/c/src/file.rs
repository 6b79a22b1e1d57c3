//! Parts of files, as something to write.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;

use ferrule::{Error, ErrorKind, FileRegion, Message, Object, Result};

use crate::boundary::{CText, not_found, produce, required};
use crate::object::{ferrule_object, ferrule_object_release};
use crate::payload::{ferrule_payload, ferrule_payload_object};
use crate::status::ferrule_status;

/// As a length: all that there is from the offset on.
pub const FERRULE_TO_END: u64 = u64::MAX;

/// A range of an open, regular file, which can be written any number of times. Its bytes go out by sendfile,
/// in order with other writes; an encoder gets them as messages of up to 64 KiB. A file that shrinks
/// meanwhile aborts the channel with an error.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_file {
    pub id: u64,
}

impl ferrule_file {
    fn new(region: FileRegion) -> Self {
        Self { id: ferrule_object::from(Object::new(region)).id }
    }

    fn as_object(self) -> ferrule_object {
        ferrule_object { id: self.id }
    }

    fn get(self) -> Result<FileRegion> {
        let region = self.as_object().get()?.get().cloned();
        region.ok_or_else(|| Error::new(ErrorKind::InvalidHandle, "this handle is not a file's"))
    }
}

fn limited(len: u64) -> Option<u64> {
    (len != FERRULE_TO_END).then_some(len)
}

/// A new handle to the whole file, at the size that it has now. `path` need not be UTF-8. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_file_open(path: CText, file: Option<&mut ferrule_file>) -> ferrule_status {
    produce("file", file, || {
        FileRegion::open(OsStr::from_bytes(required("path", path.raw())?.to_bytes())).map(ferrule_file::new)
    })
}

/// A new handle to `len` bytes from `offset` on; FERRULE_ERROR_OUT_OF_BOUNDS if the file is shorter. It takes
/// a copy of `descriptor`, and neither uses nor moves its position. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_file_from_descriptor(
    descriptor: c_int,
    offset: u64,
    len: u64,
    file: Option<&mut ferrule_file>,
) -> ferrule_status {
    produce("file", file, || {
        FileRegion::from_descriptor(descriptor, offset, limited(len)).map(ferrule_file::new)
    })
}

/// A new handle to the file that a message is, in the on_write of a handler with FERRULE_HANDLER_WANTS_FILES;
/// FERRULE_ERROR_NOT_FOUND for any other message. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_file(
    message: Option<&Message<'_>>,
    file: Option<&mut ferrule_file>,
) -> ferrule_status {
    produce("file", file, || {
        let region = required("message", message)?.file().cloned();
        region.map(ferrule_file::new).ok_or_else(|| not_found("the message is no file"))
    })
}

/// A new handle to `len` bytes of this range, from `offset` on. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_file_part(
    file: ferrule_file,
    offset: u64,
    len: u64,
    part: Option<&mut ferrule_file>,
) -> ferrule_status {
    produce("part", part, || file.get()?.part(offset, limited(len)).map(ferrule_file::new))
}

/// The number of bytes in the range. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_file_length(file: ferrule_file, len: Option<&mut u64>) -> ferrule_status {
    produce("len", len, || Ok(file.get()?.len()))
}

/// Ends the handle. The file stays open until every write of it has ended. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_file_release(file: ferrule_file) -> ferrule_status {
    ferrule_object_release(file.as_object())
}

/// Borrows a file as a payload. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_file(file: ferrule_file) -> ferrule_payload<'static> {
    ferrule_payload_object(file.as_object())
}
