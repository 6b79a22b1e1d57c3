//! Reads a request that the HTTP server has passed on.

use std::ffi::{c_char, c_void};
use std::ptr;

use ferrule::protocol::http::Request;
use ferrule::{Error, ErrorKind, Message};

use super::{ferrule_http_pair_fn, find_header, found, visit_pairs};
use crate::boundary::{CText, ferrule_bytes, guard, invalid, not_found, produce, put_text, required};
use crate::channel::ferrule_channel;
use crate::object::ferrule_object;
use crate::status::ferrule_status;

/// An HTTP request, borrowed from a message or an object. What is read from it is borrowed for as long,
/// and has NULL as its data if it is missing or the request is NULL. Any thread may use it meanwhile.
pub struct ferrule_http_request(pub(crate) Request);

impl ferrule_http_request {
    pub(crate) fn from_ref(request: &Request) -> *const Self {
        const { assert!(size_of::<Self>() == size_of::<Request>() && align_of::<Self>() == align_of::<Request>()) };
        ptr::from_ref(request).cast()
    }
}

/// The request that the message is, or NULL. To answer after the callback, keep it with
/// ferrule_message_retain_object(). Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_http_request(message: Option<&Message<'_>>) -> *const ferrule_http_request {
    message.and_then(Request::of).map_or(ptr::null(), ferrule_http_request::from_ref)
}

/// The request that the object is, borrowed until the handle is released. Releasing the last handle to an
/// unanswered request answers it with a 500. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_object_http_request(
    object: ferrule_object,
    request: Option<&mut *const ferrule_http_request>,
) -> ferrule_status {
    produce("request", request, || {
        let object = object.get()?;
        let mismatch = || invalid(format_args!("the object's type is {}, not a request", object.type_name()));
        object.get().map(ferrule_http_request::from_ref).ok_or_else(mismatch)
    })
}

/// The method, such as GET. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_method(request: Option<&ferrule_http_request>) -> ferrule_bytes {
    found(request.map(|it| it.0.method().as_bytes()))
}

/// The percent-decoded path, as UTF-8 with no NUL and no ".." segment. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_path(request: Option<&ferrule_http_request>) -> ferrule_bytes {
    found(request.map(|it| it.0.path_bytes()))
}

/// The path and the query as they were sent. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_target(request: Option<&ferrule_http_request>) -> ferrule_bytes {
    found(request.map(|it| it.0.target()))
}

/// The host and port that were asked for: those of a target that is a URL, or else the Host header.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_host(request: Option<&ferrule_http_request>) -> ferrule_bytes {
    found(request.and_then(|it| it.0.host()))
}

/// The gathered body; empty if bodies are streamed. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_body(request: Option<&ferrule_http_request>) -> ferrule_bytes {
    found(request.map(|it| &it.0.body()[..]))
}

/// The value of the first header with this name, in any case. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_header(
    request: Option<&ferrule_http_request>,
    name: CText,
) -> ferrule_bytes {
    find_header(request.map(|it| it.0.headers()), name)
}

/// Calls `visit` for each header, in order. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_visit_headers(
    request: Option<&ferrule_http_request>,
    visit: ferrule_http_pair_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_pairs(required("request", request)?.0.headers().iter(), visit, user))
}

/// The value of the first cookie with this name. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_cookie(
    request: Option<&ferrule_http_request>,
    name: CText,
) -> ferrule_bytes {
    let cookie =
        request.zip(name.raw()).and_then(|(it, name)| it.0.cookies().find(|it| it.0 == name.to_bytes()));
    found(cookie.map(|(_, value)| value))
}

/// Copies the first decoded value with this name in the query into `text`, as ferrule_pipeline_dump() does
/// its line. FERRULE_ERROR_NOT_FOUND if there is none, and FERRULE_ERROR_PROTOCOL if it holds NUL. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_request_query(
    request: Option<&ferrule_http_request>,
    name: CText,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    guard(|| {
        let (request, name) = (&required("request", request)?.0, name.get("name")?);
        match request.query().find(|it| it.0 == name) {
            None => Err(not_found(format_args!("the query has no {name}"))),
            Some((_, value)) if value.contains('\0') => {
                Err(Error::new(ErrorKind::Protocol, format!("the query's {name} holds NUL")))
            }
            // SAFETY: C passes an array of that capacity.
            Some((_, value)) => unsafe { put_text(&value, text, capacity, needed) },
        }
    })
}

/// Calls `visit` for each decoded name and value in the query, in order. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_visit_query(
    request: Option<&ferrule_http_request>,
    visit: ferrule_http_pair_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| {
        let pairs = required("request", request)?.0.query();
        visit_pairs(pairs.map(|(name, value)| (name.into_owned(), value.into_owned())), visit, user)
    })
}

/// Whether it asks to switch protocols, and has no body. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_is_upgrade(request: Option<&ferrule_http_request>) -> bool {
    request.is_some_and(|it| it.0.is_upgrade())
}

/// The channel that it came on; its id is 0 for NULL. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_request_channel(request: Option<&ferrule_http_request>) -> ferrule_channel {
    request.map_or(ferrule_channel { id: 0 }, |it| it.0.channel().into())
}
