//! HTTP/1.1. C holds pointers to the engine's own requests and responses.

mod server;

pub(crate) mod request;

mod responding;

mod client;

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use ferrule::protocol::http::{BodyEnd, Headers};
use ferrule::{Message, Result};

use crate::boundary::{CText, ferrule_bytes, invalid, required};
use crate::payload::{ferrule_payload, ferrule_payload_message};

/// Headers to send: names and values in turn, and then NULL. NULL itself means none.
pub type ferrule_http_headers = *const *const c_char;

/// Receives a name and its value, which are borrowed until it returns.
pub type ferrule_http_pair_fn =
    Option<extern "C" fn(name: ferrule_bytes, value: ferrule_bytes, user: *mut c_void)>;

/// Whether the message is the one that follows the last piece of a streamed HTTP body. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_is_http_body_end(message: Option<&Message<'_>>) -> bool {
    message.is_some_and(BodyEnd::is)
}

/// What a client writes to its channel to end a request from ferrule_http_start_call(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_payload_http_body_end() -> ferrule_payload<'static> {
    static END: LazyLock<Message<'static>> = LazyLock::new(|| BodyEnd::object().into());
    ferrule_payload_message(Some(&END))
}

/// Bytes whose data is NULL if there are none.
#[inline(always)]
fn found(bytes: Option<&[u8]>) -> ferrule_bytes {
    bytes.map_or(ferrule_bytes::ABSENT, Into::into)
}

fn find_header(headers: Option<Headers<'_>>, name: CText) -> ferrule_bytes {
    found(headers.zip(name.get("name").ok()).and_then(|(headers, name)| headers.get(name)))
}

fn visit_pairs(
    pairs: impl Iterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    visit: ferrule_http_pair_fn,
    user: *mut c_void,
) -> Result<()> {
    let visit = required("visit", visit)?;
    pairs.for_each(|(name, value)| visit(name.as_ref().into(), value.as_ref().into(), user));
    Ok(())
}

/// Gives `add` each header of C's list.
///
/// # Safety
/// `list` is NULL, or an array of strings that ends in NULL.
#[inline(always)]
pub(crate) unsafe fn read_headers(
    list: ferrule_http_headers,
    mut add: impl FnMut(&[u8], &[u8]),
) -> Result<()> {
    let mut list = list.cast::<CText>();
    // SAFETY: the caller's promise. No element is read after the NULL.
    while let Some(name) = unsafe { list.as_ref() }.and_then(CText::raw) {
        // SAFETY: as above.
        let (value, next) = unsafe { (&*list.add(1), list.add(2)) };
        let value = value.raw().ok_or_else(|| invalid("headers must have a value after each name"))?;
        add(name.to_bytes(), value.to_bytes());
        list = next;
    }
    Ok(())
}
