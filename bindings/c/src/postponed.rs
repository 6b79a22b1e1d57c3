//! Writes that a handler holds back.

use std::sync::Arc;

use ferrule::handles::HandleTable;
use ferrule::{Message, PostponedHandle};

use crate::boundary::{CText, guard, offer, produce, required};
use crate::ctx::ferrule_ctx;
use crate::error::from_user;
use crate::status::ferrule_status;

static WRITES: HandleTable<Arc<PostponedHandle>> = HandleTable::new("postponed write");

/// A write that a handler has kept for later, with its promise. It counts against the memory_budget, but is
/// no part of the backlog, so the handler has to bound what it keeps. If it still waits when the handler has
/// left the pipeline, it fails as FERRULE_ERROR_NOT_SENT.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_postponed {
    pub id: u64,
}

/// In on_write: keeps a copy of or a reference to `message` under a new handle, and takes over the promise of
/// the write that it belongs to. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_postpone(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    message: Option<&Message<'_>>,
    write: Option<&mut ferrule_postponed>,
) -> ferrule_status {
    produce("write", write, || {
        let kept = PostponedHandle::new(required("ctx", ctx)?.cx, required("message", message)?);
        Ok(ferrule_postponed { id: WRITES.insert(Arc::new(kept)) })
    })
}

/// Emits a write that this handler has postponed, once. The handle still needs its release.
/// Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_ctx_resume_write(
    ctx: Option<&mut ferrule_ctx<'_, '_>>,
    write: ferrule_postponed,
) -> ferrule_status {
    guard(|| required("ctx", ctx).and_then(|ctx| WRITES.get(write.id)?.resume(ctx.cx)))
}

/// Gives the write up, and fails its promise with one of FERRULE_ERROR_* and a copy of `message`. `failed`,
/// unless NULL, becomes false if it had ended already. The handle still needs its release. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_postponed_fail(
    write: ferrule_postponed,
    status: ferrule_status,
    message: CText,
    failed: Option<&mut bool>,
) -> ferrule_status {
    guard(|| {
        let was_waiting = WRITES.get(write.id)?.fail(from_user(status, message)?)?;
        offer(failed, || was_waiting);
        Ok(())
    })
}

/// Ends the handle. A write that still waits fails as FERRULE_ERROR_NOT_SENT. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_postponed_release(write: ferrule_postponed) -> ferrule_status {
    guard(|| WRITES.remove(write.id).map(drop))
}
