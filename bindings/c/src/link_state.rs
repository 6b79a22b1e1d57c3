//! Where a link or an MQTT client stands.

use ferrule::handlers::LinkState;

use crate::boundary::{ferrule_millis, millis};
use crate::close_reason::ferrule_close_reason;
use crate::error::ferrule_error;

/// One of FERRULE_LINK_*.
pub type ferrule_link_phase = i32;

/// The name lookup, the connect or a handler's handshake is under way.
pub const FERRULE_LINK_CONNECTING: ferrule_link_phase = 1;
/// The channel is open, and the login has begun. A link without a login skips this.
pub const FERRULE_LINK_LOGGING_IN: ferrule_link_phase = 2;
/// Writes and requests go through.
pub const FERRULE_LINK_READY: ferrule_link_phase = 3;
/// The attempt has failed, or the connection has ended.
pub const FERRULE_LINK_DOWN: ferrule_link_phase = 4;
/// The link was closed, or its engine stopped. This is the last state.
pub const FERRULE_LINK_CLOSED: ferrule_link_phase = 5;

/// Where a link stands.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_link_state {
    pub phase: ferrule_link_phase,
    /// For FERRULE_LINK_DOWN: why the channel closed.
    pub reason: ferrule_close_reason,
    /// For FERRULE_LINK_DOWN: the time from then until the next attempt.
    pub delay: ferrule_millis,
}

impl From<&LinkState> for ferrule_link_state {
    fn from(state: &LinkState) -> Self {
        let phase = match state {
            LinkState::Connecting => FERRULE_LINK_CONNECTING,
            LinkState::LoggingIn => FERRULE_LINK_LOGGING_IN,
            LinkState::Ready => FERRULE_LINK_READY,
            LinkState::Down { reason, delay } => {
                return Self { phase: FERRULE_LINK_DOWN, reason: Some(reason).into(), delay: millis(*delay) };
            }
            LinkState::Closed => FERRULE_LINK_CLOSED,
        };
        Self { phase, reason: None.into(), delay: 0 }
    }
}

/// The error behind the reason that the link is down.
pub(crate) fn error_behind(state: &LinkState) -> Option<ferrule_error> {
    let LinkState::Down { reason, .. } = state else { return None };
    reason.error().map(Into::into)
}
