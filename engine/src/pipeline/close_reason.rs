//! Why a channel closed.

use std::fmt;

use crate::Error;

/// The first cause of a channel's end. A plain close that loses bytes reports that loss instead.
#[derive(Clone, Debug)]
pub enum CloseReason {
    /// `close` was called.
    Local,
    /// The peer ended its side.
    PeerClosed,
    /// The socket failed; most often the peer reset it.
    Io(Error),
    /// An error that no handler took, or a frame that could not be decoded.
    Error(Error),
    /// The peer took bytes too slowly.
    SlowConsumer,
    /// The engine was past its memory budget, and this channel was among the largest holders.
    MemoryBudget,
    /// No byte left for too long while closing.
    CloseTimeout,
    /// `abort` was called.
    Aborted,
    /// The engine stopped.
    EngineStopped,
    /// The connect failed or was cancelled, so the channel never opened.
    ConnectFailed(Error),
    /// A code of the user's own.
    User(u32),
    /// The peer was silent for too long, or missed its heartbeats.
    Idle,
    /// A newer connection took this one's key in a registry.
    Replaced,
    /// An admission rule or a quota turned the connection away.
    Refused,
    /// The channel was not authenticated in time.
    LoginTimeout,
    /// The channel's quota was past a limit, and this channel was among the largest holders.
    OverQuota,
    /// The channel or its listener was drained.
    Drained,
}

impl CloseReason {
    /// The reason's name, which is the same in every language.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::PeerClosed => "peer_closed",
            Self::Io(_) => "io",
            Self::Error(_) => "error",
            Self::SlowConsumer => "slow_consumer",
            Self::MemoryBudget => "memory_budget",
            Self::CloseTimeout => "close_timeout",
            Self::Aborted => "aborted",
            Self::EngineStopped => "engine_stopped",
            Self::ConnectFailed(_) => "connect_failed",
            Self::User(_) => "user",
            Self::Idle => "idle",
            Self::Replaced => "replaced",
            Self::Refused => "refused",
            Self::LoginTimeout => "login_timeout",
            Self::OverQuota => "over_quota",
            Self::Drained => "drained",
        }
    }

    /// The error behind the reason, if it has one.
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Io(error) | Self::Error(error) | Self::ConnectFailed(error) => Some(error),
            _ => None,
        }
    }

    pub(crate) fn without_cause(&self) -> Self {
        let mut reason = self.clone();
        if let Self::Io(error) | Self::Error(error) | Self::ConnectFailed(error) = &mut reason {
            *error = error.clone().without_cause();
        }
        reason
    }
}

impl fmt::Display for CloseReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.error()) {
            (Self::User(code), _) => write!(f, "user code {code}"),
            (_, Some(error)) => write!(f, "{}: {error}", self.name()),
            _ => f.write_str(self.name()),
        }
    }
}
