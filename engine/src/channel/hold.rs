//! Keeps a channel open, after the peer's half-close, for a reply that is still being worked out.

use super::Channel;
use super::shared::{Locked, Phase};
use crate::Result;
use crate::pipeline::{CloseReason, Signals};

/// While a hold lives, the peer's half-close does not close the channel. Nothing else waits for it.
#[derive(Debug)]
#[must_use = "a hold ends when it is dropped"]
pub struct Hold(Channel);

impl Channel {
    /// Takes a hold. Write the reply before dropping it.
    pub fn hold(&self) -> Result<Hold> {
        self.lock_before(Phase::Closed)?.state.holds += 1;
        Ok(Hold(self.clone()))
    }

    /// The peer has ended its side: from now on the loop hears of each hold that ends.
    pub(super) fn watch_holds(&self) {
        self.state().input_ended = true;
    }

    /// After the peer's half-close: closes, unless a reply may still come. Only the loop decides this,
    /// so that whatever was queued under a hold runs first. Returns whether it closed.
    pub(super) fn close_unless_held(&self) -> bool {
        let state = self.state();
        let may_write_on = self.0.settings.options.allow_half_open && !self.0.signals.any(Signals::ENDED);
        let closes = state.holds == 0 && state.mail.is_none() && !may_write_on;
        if closes {
            Locked { channel: self, state }.end(Phase::Closing, CloseReason::PeerClosed);
        }
        closes
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Ok(mut locked) = self.0.lock() else { return };
        locked.state.holds -= 1;
        if locked.state.input_ended {
            locked.notify();
        }
    }
}
