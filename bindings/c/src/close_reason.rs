//! Why a channel closed.

use std::ffi::{c_char, c_int};

use ferrule::CloseReason;

use crate::status::{FERRULE_OK, ferrule_status, status_of};

/// One of FERRULE_CLOSE_*.
pub type ferrule_close_kind = i32;

/// The channel has not closed.
pub const FERRULE_CLOSE_NONE: ferrule_close_kind = 0;
/// A close was asked for on this side.
pub const FERRULE_CLOSE_LOCAL: ferrule_close_kind = 1;
/// The peer ended its side.
pub const FERRULE_CLOSE_PEER_CLOSED: ferrule_close_kind = 2;
/// The socket failed; most often the peer reset it.
pub const FERRULE_CLOSE_IO: ferrule_close_kind = 3;
/// An error that no handler took, or a frame that could not be decoded.
pub const FERRULE_CLOSE_ERROR: ferrule_close_kind = 4;
/// The peer took bytes too slowly.
pub const FERRULE_CLOSE_SLOW_CONSUMER: ferrule_close_kind = 5;
/// The engine was past its memory_budget, and this channel was among the largest holders.
pub const FERRULE_CLOSE_MEMORY_BUDGET: ferrule_close_kind = 6;
/// No byte left for too long while closing.
pub const FERRULE_CLOSE_CLOSE_TIMEOUT: ferrule_close_kind = 7;
/// ferrule_channel_abort() was called.
pub const FERRULE_CLOSE_ABORTED: ferrule_close_kind = 8;
/// The engine stopped.
pub const FERRULE_CLOSE_ENGINE_STOPPED: ferrule_close_kind = 9;
/// The connect failed or was cancelled, so the channel never opened.
pub const FERRULE_CLOSE_CONNECT_FAILED: ferrule_close_kind = 10;
/// A code of the user's own.
pub const FERRULE_CLOSE_USER: ferrule_close_kind = 11;
/// The peer was silent for too long, or missed its heartbeats.
pub const FERRULE_CLOSE_IDLE: ferrule_close_kind = 12;
/// A newer connection took this one's key in a registry.
pub const FERRULE_CLOSE_REPLACED: ferrule_close_kind = 13;
/// An admission rule or a quota turned the connection away.
pub const FERRULE_CLOSE_REFUSED: ferrule_close_kind = 14;
/// The channel was not authenticated in time.
pub const FERRULE_CLOSE_LOGIN_TIMEOUT: ferrule_close_kind = 15;
/// The channel's quota was past a limit, and this channel was among the largest holders.
pub const FERRULE_CLOSE_OVER_QUOTA: ferrule_close_kind = 16;
/// The channel or its listener was drained.
pub const FERRULE_CLOSE_DRAINED: ferrule_close_kind = 17;

/// The first cause of a channel's end.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_close_reason {
    pub kind: ferrule_close_kind,
    /// For FERRULE_CLOSE_USER, the user's code.
    pub user_code: u32,
    /// The status of the error behind the close, or FERRULE_OK.
    pub status: ferrule_status,
    /// That error's errno, or 0.
    pub system_errno: c_int,
}

impl From<Option<&CloseReason>> for ferrule_close_reason {
    fn from(reason: Option<&CloseReason>) -> Self {
        let error = reason.and_then(CloseReason::error);
        Self {
            kind: reason.map_or(FERRULE_CLOSE_NONE, kind_of),
            user_code: if let Some(CloseReason::User(code)) = reason { *code } else { 0 },
            status: error.map_or(FERRULE_OK, |it| status_of(it.kind())),
            system_errno: error.and_then(|it| it.errno()).unwrap_or(0),
        }
    }
}

fn kind_of(reason: &CloseReason) -> ferrule_close_kind {
    match reason {
        CloseReason::Local => FERRULE_CLOSE_LOCAL,
        CloseReason::PeerClosed => FERRULE_CLOSE_PEER_CLOSED,
        CloseReason::Io(_) => FERRULE_CLOSE_IO,
        CloseReason::Error(_) => FERRULE_CLOSE_ERROR,
        CloseReason::SlowConsumer => FERRULE_CLOSE_SLOW_CONSUMER,
        CloseReason::MemoryBudget => FERRULE_CLOSE_MEMORY_BUDGET,
        CloseReason::CloseTimeout => FERRULE_CLOSE_CLOSE_TIMEOUT,
        CloseReason::Aborted => FERRULE_CLOSE_ABORTED,
        CloseReason::EngineStopped => FERRULE_CLOSE_ENGINE_STOPPED,
        CloseReason::ConnectFailed(_) => FERRULE_CLOSE_CONNECT_FAILED,
        CloseReason::User(_) => FERRULE_CLOSE_USER,
        CloseReason::Idle => FERRULE_CLOSE_IDLE,
        CloseReason::Replaced => FERRULE_CLOSE_REPLACED,
        CloseReason::Refused => FERRULE_CLOSE_REFUSED,
        CloseReason::LoginTimeout => FERRULE_CLOSE_LOGIN_TIMEOUT,
        CloseReason::OverQuota => FERRULE_CLOSE_OVER_QUOTA,
        CloseReason::Drained => FERRULE_CLOSE_DRAINED,
    }
}

/// The kind's name, such as "peer_closed", or "unknown". The string is static. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_close_kind_name(kind: ferrule_close_kind) -> *const c_char {
    match kind {
        FERRULE_CLOSE_NONE => c"none",
        FERRULE_CLOSE_LOCAL => c"local",
        FERRULE_CLOSE_PEER_CLOSED => c"peer_closed",
        FERRULE_CLOSE_IO => c"io",
        FERRULE_CLOSE_ERROR => c"error",
        FERRULE_CLOSE_SLOW_CONSUMER => c"slow_consumer",
        FERRULE_CLOSE_MEMORY_BUDGET => c"memory_budget",
        FERRULE_CLOSE_CLOSE_TIMEOUT => c"close_timeout",
        FERRULE_CLOSE_ABORTED => c"aborted",
        FERRULE_CLOSE_ENGINE_STOPPED => c"engine_stopped",
        FERRULE_CLOSE_CONNECT_FAILED => c"connect_failed",
        FERRULE_CLOSE_USER => c"user",
        FERRULE_CLOSE_IDLE => c"idle",
        FERRULE_CLOSE_REPLACED => c"replaced",
        FERRULE_CLOSE_REFUSED => c"refused",
        FERRULE_CLOSE_LOGIN_TIMEOUT => c"login_timeout",
        FERRULE_CLOSE_OVER_QUOTA => c"over_quota",
        FERRULE_CLOSE_DRAINED => c"drained",
        _ => c"unknown",
    }
    .as_ptr()
}
