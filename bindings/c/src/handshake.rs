//! A handler that has to agree something with the peer first.

use std::time::Duration;

use crate::boundary::{CText, ferrule_millis, guard, required};
use crate::ctx::ferrule_ctx;
use crate::kept_ctx::ferrule_kept_ctx;
use crate::status::ferrule_status;

/// Starts an exchange with the peer, such as a login, that the later handlers wait for. Until it ends, or the
/// handler is removed, they hear no open event, a connect's promise is not kept, and their writes wait; this
/// handler writes with ferrule_ctx_emit(). The channel closes after `timeout`, or if the peer ends its side,
/// with an error that names `what`, which is copied. A second call sets a new deadline. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_begin_handshake(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    what: CText,
    timeout: ferrule_millis,
) -> ferrule_status {
    guard(|| {
        let (ctx, what) = (required("ctx", ctx)?, what.get("what")?.to_owned());
        ctx.cx.begin_handshake(what, Duration::from_millis(timeout));
        Ok(())
    })
}

/// Ends this handler's handshake. What it passes on from here comes after the open event, and what it has
/// emitted goes ahead of the writes that have waited. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_end_handshake(ctx: Option<&ferrule_ctx<'_, '_>>) -> ferrule_status {
    guard(|| required("ctx", ctx).map(|ctx| ctx.cx.end_handshake()))
}

/// Like ferrule_ctx_end_handshake(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_kept_ctx_end_handshake(kept: ferrule_kept_ctx) -> ferrule_status {
    guard(|| kept.get()?.end_handshake())
}
