//! A handler's context in a form that outlives the callback.

use std::time::Duration;

use ferrule::handles::HandleTable;
use ferrule::{ContextHandle, Result};

use crate::boundary::{CText, ferrule_millis, guard, produce, required};
use crate::channel::ferrule_channel;
use crate::ctx::ferrule_ctx;
use crate::error::from_user;
use crate::payload::ferrule_payload;
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

static CONTEXTS: HandleTable<ContextHandle> = HandleTable::new("context");

/// A handler's place in its pipeline, for later or for another thread. Its calls keep their order with
/// those on the channel, and fail once the handler has been removed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_kept_ctx {
    pub id: u64,
}

impl ferrule_kept_ctx {
    pub(crate) fn get(self) -> Result<ContextHandle> {
        CONTEXTS.get(self.id)
    }
}

/// A new handle to this place in the pipeline. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_retain(
    ctx: Option<&ferrule_ctx<'_, '_>>,
    kept: Option<&mut ferrule_kept_ctx>,
) -> ferrule_status {
    produce("kept", kept, || Ok(ferrule_kept_ctx { id: CONTEXTS.insert(required("ctx", ctx)?.cx.handle()) }))
}

/// Ends the handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_release(kept: ferrule_kept_ctx) -> ferrule_status {
    guard(|| CONTEXTS.remove(kept.id).map(drop))
}

/// The handler's channel. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_channel(
    kept: ferrule_kept_ctx,
    channel: Option<&mut ferrule_channel>,
) -> ferrule_status {
    produce("channel", channel, || Ok(kept.get()?.channel().into()))
}

/// Like ferrule_channel_write_payload(), starting with the handler before this one. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_write(
    kept: ferrule_kept_ctx,
    payload: ferrule_payload<'_>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| match promise {
        None => kept.get()?.write(payload.get()?),
        Some(out) => kept.get()?.write_with_promise(payload.get()?).map(|sent| *out = sent.into()),
    })
}

/// Like ferrule_channel_send(), starting with the handler before this one. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_send(
    kept: ferrule_kept_ctx,
    payload: ferrule_payload<'_>,
    timeout: ferrule_millis,
) -> ferrule_status {
    guard(|| kept.get()?.send(payload.get()?, Duration::from_millis(timeout)))
}

/// Like ferrule_channel_try_send(), starting with the handler before this one. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_try_send(
    kept: ferrule_kept_ctx,
    payload: ferrule_payload<'_>,
    sent: Option<&mut bool>,
) -> ferrule_status {
    produce("sent", sent, || kept.get()?.try_send(payload.get()?))
}

/// Hands the call's own copy or reference of a message to the next handler. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_pass(
    kept: ferrule_kept_ctx,
    payload: ferrule_payload<'_>,
) -> ferrule_status {
    guard(|| kept.get()?.pass(payload.get()?))
}

/// Like ferrule_ctx_fire(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_fire(
    kept: ferrule_kept_ctx,
    event: ferrule_payload<'_>,
) -> ferrule_status {
    guard(|| kept.get()?.fire(&event.object()?))
}

/// Like ferrule_ctx_report(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_report(
    kept: ferrule_kept_ctx,
    status: ferrule_status,
    message: CText,
) -> ferrule_status {
    guard(|| kept.get()?.report(from_user(status, message)?))
}

/// Treats an error with a copy of `message` as if one of this handler's callbacks had failed with it.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_raise(
    kept: ferrule_kept_ctx,
    status: ferrule_status,
    message: CText,
) -> ferrule_status {
    guard(|| kept.get()?.raise(from_user(status, message)?).map(drop))
}
