//! A handler's context during one callback.

use std::ffi::{c_char, c_void};

use ferrule::{CloseReason, Context, Error, ErrorKind, Message, Result};

use crate::boundary::{CText, bytes, guard, not_found, put_text, required};
use crate::channel::ferrule_channel;
use crate::close_reason::ferrule_close_reason;
use crate::error::{ferrule_error, from_user};
use crate::payload::ferrule_payload;
use crate::pipeline::ferrule_pipeline;
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

/// A handler's place in its pipeline. Only the callback that was given it may use it, on that thread,
/// until it returns. ferrule_ctx_retain() gives a form that can be kept.
pub struct ferrule_ctx<'a, 'b> {
    pub(crate) cx: &'a mut Context<'b>,
    failure: Option<Error>,
}

impl<'a, 'b> ferrule_ctx<'a, 'b> {
    /// Runs a C callback, and picks up its failure.
    #[inline(always)]
    pub(crate) fn lend<T>(cx: &'a mut Context<'b>, callback: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut ctx = Self { cx, failure: None };
        let value = callback(&mut ctx);
        ctx.failure.map_or(Ok(value), Err)
    }
}

#[inline(always)]
fn with(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    body: impl FnOnce(&mut Context<'_>) -> Result<()>,
) -> ferrule_status {
    guard(|| body(required("ctx", ctx)?.cx))
}

/// Writes the bytes as one message, starting with the handler before this one. They are copied or sent
/// before the call returns, and nobody needs to flush. It fails if the channel is closing or past its
/// hard_limit, which a handler need not check; an encoder's failure goes to on_error. Only in the callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_ctx_write(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    data: *const c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes `len` bytes that outlive the call.
    with(ctx, |cx| cx.write(unsafe { bytes("data", data, len) }?))
}

/// Like ferrule_ctx_write(), for a borrowed message of any kind. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_write_message(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    message: Option<&Message<'_>>,
) -> ferrule_status {
    with(ctx, |cx| cx.write(required("message", message)?))
}

/// Like ferrule_ctx_write(), for any payload; the call takes its own copy or reference. `promise`, unless
/// NULL, gets a new promise that is kept when the kernel has the bytes. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_write_payload(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    payload: ferrule_payload<'_>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    with(ctx, |cx| match promise {
        None if payload.is_marked() => payload.get_marked().and_then(|(mark, it)| cx.write_marked(mark, it)),
        None => cx.write(payload.get()?),
        Some(out) => cx.write_with_promise(payload.get()?).map(|sent| *out = sent.into()),
    })
}

/// Writes a borrowed payload at once, ahead of writes that other threads have queued: for a layer whose
/// output must keep the order in which it was made. In on_write, a write does the same. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_emit(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    payload: ferrule_payload<'_>,
) -> ferrule_status {
    with(ctx, |cx| payload.get().map(|it| cx.emit(it)))
}

/// Emits a header, `body` and a trailer as one message, without joining them first: an encoder's fastest
/// way. With a file as the body they are three. All are borrowed; give "" and 0 for one that is absent.
/// Only in the callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_ctx_emit_framed(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    header: *const c_void,
    header_len: usize,
    body: Option<&Message<'_>>,
    trailer: *const c_void,
    trailer_len: usize,
) -> ferrule_status {
    with(ctx, |cx| {
        // SAFETY: C passes that many bytes of each, which outlive the call.
        let (header, trailer) =
            unsafe { (bytes("header", header, header_len)?, bytes("trailer", trailer, trailer_len)?) };
        let body = required("body", body)?;
        if body.object().is_some() && body.file().is_none() {
            return Err(unframeable(body));
        }
        cx.emit_framed(header, body, trailer);
        Ok(())
    })
}

#[cold]
fn unframeable(body: &Message<'_>) -> Error {
    Error::new(ErrorKind::Unencodable, format!("{body:?} has no bytes to frame"))
}

/// Hands bytes to the next handler, once this callback has returned. A part of the callback's own input
/// goes on without a copy, and anything else is copied. Only in the callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_ctx_pass(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    data: *const c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes `len` bytes that outlive the call.
    with(ctx, |cx| unsafe { bytes("data", data, len) }.map(|it| cx.pass(it)))
}

/// Like ferrule_ctx_pass(), for a borrowed message of any kind. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_pass_message(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    message: Option<&Message<'_>>,
) -> ferrule_status {
    with(ctx, |cx| required("message", message).map(|it| cx.pass(it)))
}

/// Like ferrule_ctx_pass(), for any payload; the call takes its own copy or reference. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_pass_payload(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    payload: ferrule_payload<'_>,
) -> ferrule_status {
    with(ctx, |cx| payload.get().map(|it| cx.pass(it)))
}

/// Hands a user event to the next handler, in order with the messages passed on. It must be an object, and
/// the call takes its own reference. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_fire(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    event: ferrule_payload<'_>,
) -> ferrule_status {
    with(ctx, |cx| event.object().map(|it| cx.fire(&it)))
}

/// Tells the handlers after this one of an error that the channel survives, such as a skipped frame. If
/// none takes it, it is logged. `message` is copied. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_report(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    status: ferrule_status,
    message: CText,
) -> ferrule_status {
    with(ctx, |cx| from_user(status, message).map(|it| cx.report(it)))
}

fn fail(ctx: Option<&mut ferrule_ctx<'_, '_>>, error: impl FnOnce() -> Result<Error>) -> ferrule_status {
    guard(|| {
        let (ctx, error) = (required("ctx", ctx)?, error());
        // A mistake in how a failure is described must not turn it into a success.
        ctx.failure.get_or_insert(error.clone().unwrap_or_else(|mistake| mistake));
        error.map(drop)
    })
}

/// Makes this callback fail when it returns, even if the arguments are wrong; the first failure counts.
/// Nothing that it passed on is delivered, and the error goes to on_error, starting with this handler's.
/// `status` is one of FERRULE_ERROR_*, and `message` is copied. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_fail(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    status: ferrule_status,
    message: CText,
) -> ferrule_status {
    fail(ctx, || from_user(status, message))
}

/// Like ferrule_ctx_fail(), with a borrowed error: ferrule_last_error(), or the one that on_error was given,
/// which then goes to the next handler. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_pass_error(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    error: Option<&ferrule_error>,
) -> ferrule_status {
    fail(ctx, || Ok(required("error", error)?.error.clone()))
}

/// For a decoder: how many bytes at the start of the input it has seen before and left, so that a search can
/// go on from there. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_seen(ctx: Option<&ferrule_ctx<'_, '_>>) -> usize {
    ctx.map_or(0, |ctx| ctx.cx.seen())
}

/// For a decoder that returns 0: do not call it again until the input has `total` bytes.
/// Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_need(ctx: Option<&mut ferrule_ctx<'_, '_>>, total: usize) -> ferrule_status {
    guard(|| required("ctx", ctx).map(|ctx| ctx.cx.need(total)))
}

/// For a decoder: whether no more bytes follow. What it leaves now is reported as a truncated frame.
/// Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_is_last_input(ctx: Option<&ferrule_ctx<'_, '_>>) -> bool {
    ctx.is_some_and(|ctx| ctx.cx.is_last_input())
}

/// Like ferrule_channel_is_writable(), without the look-up. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_is_writable(ctx: Option<&ferrule_ctx<'_, '_>>) -> bool {
    ctx.is_some_and(|ctx| ctx.cx.channel().is_writable())
}

/// Like ferrule_channel_close(), and does nothing if the channel has closed. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_close(ctx: Option<&mut ferrule_ctx<'_, '_>>) -> ferrule_status {
    guard(|| required("ctx", ctx).map(|ctx| ctx.cx.close()))
}

/// Like ferrule_ctx_close(), with the reason FERRULE_CLOSE_USER and this code. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_close_with(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    user_code: u32,
) -> ferrule_status {
    guard(|| required("ctx", ctx).map(|ctx| ctx.cx.close_with(CloseReason::User(user_code))))
}

/// In on_closing: why the channel is closing; FERRULE_CLOSE_NONE for a half-close or NULL.
/// Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_closing_reason(ctx: Option<&ferrule_ctx<'_, '_>>) -> ferrule_close_reason {
    ctx.and_then(|ctx| ctx.cx.closing_reason()).as_ref().into()
}

/// For a protocol in which the peer says that it has finished: once what has been passed on is delivered, all
/// goes on as after the peer's FIN. The handler should discard whatever else it gets. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_end_input(ctx: Option<&mut ferrule_ctx<'_, '_>>) -> ferrule_status {
    guard(|| required("ctx", ctx).map(|ctx| ctx.cx.end_input()))
}

/// The handler's channel, which can be kept; its id is 0 for NULL. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_channel(ctx: Option<&ferrule_ctx<'_, '_>>) -> ferrule_channel {
    ctx.map_or(ferrule_channel { id: 0 }, |ctx| ctx.cx.channel().into())
}

/// The handler's pipeline, which can be kept. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_pipeline(ctx: Option<&ferrule_ctx<'_, '_>>) -> ferrule_pipeline {
    ferrule_pipeline { channel: ferrule_ctx_channel(ctx) }
}

/// Copies the handler's name into `text`, as ferrule_pipeline_dump() does its line; FERRULE_ERROR_NOT_FOUND
/// once it has been removed. Only in the callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_ctx_name(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    with(ctx, |cx| {
        let name = cx.pipeline().name_of(cx.id());
        let name = name.ok_or_else(|| not_found("this context has no handler in the pipeline"))?;
        // SAFETY: C passes an array of that capacity.
        unsafe { put_text(&name, text, capacity, needed) }
    })
}
