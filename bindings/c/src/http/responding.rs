//! Answers an HTTP request.

use std::ffi::c_void;
use std::time::Duration;

use ferrule::Result;
use ferrule::protocol::http::Response;

use super::request::ferrule_http_request;
use super::{ferrule_http_headers, read_headers};
use crate::boundary::{CText, ferrule_millis, guard, invalid, produce, required};
use crate::ctx::ferrule_ctx;
use crate::payload::ferrule_payload;
use crate::pipeline::{ferrule_setup_fn, set_up};
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

/// # Safety
/// As for [`read_headers`].
#[inline(always)]
unsafe fn begin<'a, 'b>(
    ctx: Option<&'a mut ferrule_ctx<'_, 'b>>,
    request: Option<&'a ferrule_http_request>,
    status: i32,
    reason: CText,
    headers: ferrule_http_headers,
) -> Result<Response<'a, 'b>> {
    let request = &required("request", request)?.0;
    let status = status.try_into().map_err(|_| invalid(format_args!("{status} is not an HTTP status")))?;
    let mut response = match reason.optional("reason")? {
        None => request.response(status),
        Some(reason) => request.response_with_reason(status, reason),
    };
    // SAFETY: the caller's promise.
    unsafe { read_headers(headers, |name, value| response.add_header(name, value)) }?;
    Ok(response.via_any(ctx.map(|ctx| &mut *ctx.cx)))
}

/// Answers a request with a whole body: bytes, text or a file. The response leaves once all earlier ones
/// have. `ctx` is the running callback's, or NULL on any thread. `reason` is NULL for the usual status text.
/// Everything is copied or shared. After FERRULE_ERROR_INVALID_ARGUMENT, as for CR or LF in a header,
/// nothing has been sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_respond(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    request: Option<&ferrule_http_request>,
    status: i32,
    reason: CText,
    headers: ferrule_http_headers,
    body: ferrule_payload<'_>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes a list that ends in NULL.
        let response = unsafe { begin(ctx, request, status, reason, headers) }?;
        match body.plain() {
            Some(body) => response.send(body),
            None => response.send(body.get()?),
        }
    })
}

/// Like ferrule_http_respond(), for a body that follows in pieces and ends with ferrule_http_finish(). It is
/// chunked unless `headers` has a Content-Length. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_start(
    request: Option<&ferrule_http_request>,
    status: i32,
    reason: CText,
    headers: ferrule_http_headers,
) -> ferrule_status {
    // SAFETY: C passes a list that ends in NULL.
    guard(|| unsafe { begin(None, request, status, reason, headers) }?.start())
}

/// Adds a copy of, or a reference to, bytes, text or a file to a started response. It never waits. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_write(
    request: Option<&ferrule_http_request>,
    piece: ferrule_payload<'_>,
) -> ferrule_status {
    guard(|| required("request", request)?.0.write(piece.get()?))
}

/// Waits until the request is writable, and then does as ferrule_http_write(). After a timeout nothing has
/// been written. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_send(
    request: Option<&ferrule_http_request>,
    piece: ferrule_payload<'_>,
    timeout: ferrule_millis,
) -> ferrule_status {
    guard(|| required("request", request)?.0.send(piece.get()?, Duration::from_millis(timeout)))
}

/// Whether the request has a response, whole or started. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_is_answered(request: Option<&ferrule_http_request>) -> bool {
    request.is_some_and(|it| it.0.is_answered())
}

/// Whether all earlier responses have been written, and the channel is writable. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_is_writable(request: Option<&ferrule_http_request>) -> bool {
    request.is_some_and(|it| it.0.is_writable())
}

/// A new promise that is kept when the request is writable, and fails if it never will be. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_writable(
    request: Option<&ferrule_http_request>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || required("request", request)?.0.writable().map(Into::into))
}

/// Ends a started response. If it is shorter than its Content-Length, this fails and the channel closes.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_http_finish(request: Option<&ferrule_http_request>) -> ferrule_status {
    guard(|| required("request", request)?.0.finish())
}

/// Answers an upgrade with a 101 and `headers`, which must have Upgrade. Before it returns it calls `setup`
/// to add the new protocol's handlers, and removes the HTTP server. The bytes after the request go on to
/// those handlers. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_http_switch_protocols(
    request: Option<&ferrule_http_request>,
    headers: ferrule_http_headers,
    setup: ferrule_setup_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| {
        let setup = required("setup", setup)?;
        // SAFETY: C passes a list that ends in NULL.
        let response = unsafe { begin(None, request, 101, CText::NULL, headers) }?;
        response.switch_protocols(|pipeline, _| set_up(setup, pipeline, user))
    })
}
