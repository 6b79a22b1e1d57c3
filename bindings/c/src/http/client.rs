//! The HTTP client, its calls and their responses.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule::Result;
use ferrule::protocol::http::{Client, ClientOptions, ClientRequest, ClientResponse};

use super::{ferrule_http_headers, ferrule_http_pair_fn, find_header, found, read_headers, visit_pairs};
use crate::boundary::{CText, ferrule_bytes, ferrule_millis, guard, produce, required};
use crate::channel::ferrule_channel;
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::payload::ferrule_payload;
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::promise::{Kept, ferrule_outcome, ferrule_promise};
use crate::status::ferrule_status;

/// The options of an HTTP client. Start from ferrule_http_client_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_http_client_options {
    pub size: usize,
    /// The longest status line and headers together. Default 64 KiB.
    pub max_head: u64,
    /// The longest body to gather. Default 16 MiB.
    pub max_body: u64,
    /// A call fails as overloaded while this many wait for their responses. Default 1,024.
    pub max_outstanding: u64,
    /// Whether a promise is kept as soon as the head has come. The body's pieces, of any length, then go to
    /// the next handler, followed by a message that ferrule_message_is_http_body_end() knows. Default off.
    pub stream_bodies: bool,
    /// How long no byte may move while a response is due; FERRULE_AUTO for no limit. Default 60 s.
    pub response_timeout: ferrule_millis,
}
mirror!(
    ferrule_http_client_options =
        ClientOptions { max_head, max_body, max_outstanding, stream_bodies, response_timeout }
);

/// An HTTP response: the `value` in the outcome of a call's promise, and borrowed for as long. What is read
/// from it has NULL as its data if it is missing or the response is NULL. Any thread may use it.
pub struct ferrule_http_response(ClientResponse);

impl Kept for Arc<ClientResponse> {
    fn fill(&self, outcome: &mut ferrule_outcome) {
        const { assert!(size_of::<ferrule_http_response>() == size_of::<ClientResponse>()) };
        outcome.value = Arc::as_ptr(self).cast_mut().cast();
    }
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_client_defaults(
    options: *mut ferrule_http_client_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "http_client". `host` is copied for the Host header. NULL means last for `place`, and the defaults
/// for `options`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_http_client(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    host: CText,
    options: *const ferrule_http_client_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Client::new(host.get("host")?, unsafe { read_options(options) }?)?))
}

/// # Safety
/// As for [`read_headers`].
unsafe fn begin(method: CText, target: CText, headers: ferrule_http_headers) -> Result<ClientRequest> {
    let mut request = ClientRequest::new(method.get("method")?, target.get("target")?);
    // SAFETY: the caller's promise.
    unsafe { read_headers(headers, |name, value| request.add_header(name, value)) }.map(|()| request)
}

/// Sends a request through the channel's HTTP client, and gives a new promise of the response. `target` is
/// the percent-encoded path with any query. The server cannot have seen a request that fails as
/// FERRULE_ERROR_NOT_SENT or FERRULE_ERROR_OVERLOADED. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_call(
    channel: ferrule_channel,
    method: CText,
    target: CText,
    headers: ferrule_http_headers,
    body: ferrule_payload<'_>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || {
        // SAFETY: C passes a list that ends in NULL.
        unsafe { begin(method, target, headers) }?.send(&channel.get()?, body.get()?).map(Into::into)
    })
}

/// Like ferrule_http_call(), for a body that is then written to the channel in pieces, and ended by writing
/// ferrule_payload_http_body_end(). Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_start_call(
    channel: ferrule_channel,
    method: CText,
    target: CText,
    headers: ferrule_http_headers,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || {
        // SAFETY: C passes a list that ends in NULL.
        unsafe { begin(method, target, headers) }?.start(&channel.get()?).map(Into::into)
    })
}

/// The status, such as 200; 0 for NULL. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_response_status(response: Option<&ferrule_http_response>) -> i32 {
    response.map_or(0, |it| it.0.status().into())
}

/// The status text. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_response_reason(response: Option<&ferrule_http_response>) -> ferrule_bytes {
    found(response.map(|it| it.0.reason()))
}

/// The value of the first header with this name, in any case. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_response_header(
    response: Option<&ferrule_http_response>,
    name: CText,
) -> ferrule_bytes {
    find_header(response.map(|it| it.0.headers()), name)
}

/// Calls `visit` for each header, in order. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_response_visit_headers(
    response: Option<&ferrule_http_response>,
    visit: ferrule_http_pair_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_pairs(required("response", response)?.0.headers().iter(), visit, user))
}

/// The gathered body; empty if bodies are streamed. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_response_body(response: Option<&ferrule_http_response>) -> ferrule_bytes {
    found(response.map(|it| &it.0.body()[..]))
}
