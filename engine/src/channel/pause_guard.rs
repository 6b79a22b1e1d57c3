//! Pauses that add up, for code that must neither undo the user's pause nor be undone by it.

use super::Channel;
use super::mail::Call;
use crate::{Context, Result};

/// While a guard lives, its channel delivers no messages.
#[derive(Debug)]
#[must_use = "the pause ends when its guard is dropped"]
pub struct PauseGuard {
    channel: Channel,
    is_for_queue: bool,
}

impl Channel {
    /// Stops delivering messages, starting with the very next one. Reading goes on once every guard has
    /// been dropped and any [`pause`](Self::pause) has been resumed.
    pub fn pause_guard(&self) -> Result<PauseGuard> {
        self.post(Call::GuardedPause(true))?;
        Ok(PauseGuard { channel: self.clone(), is_for_queue: false })
    }

    /// Like [`pause_guard`](Self::pause_guard), for a full queue whose size the channel knows, as it knows that
    /// of a [`MessageQueue`](super::MessageQueue). It gives way to [`read_ahead`](Self::read_ahead).
    pub(crate) fn queue_pause_guard(&self) -> Result<PauseGuard> {
        self.change_queue_pauses(|it| it.full_queues += 1)?;
        Ok(PauseGuard { channel: self.clone(), is_for_queue: true })
    }
}

impl Context<'_> {
    /// For a decoder that returns 0 because it is not ready: pauses the channel. The decoder gets the same
    /// input again once the guard has been dropped, whether or not more has come.
    pub fn pause_decoding(&mut self) -> Result<PauseGuard> {
        self.channel().pause_guard().inspect(|_| self.retry_input())
    }
}

impl Drop for PauseGuard {
    fn drop(&mut self) {
        let _ = match self.is_for_queue {
            true => self.channel.change_queue_pauses(|it| it.full_queues -= 1),
            false => self.channel.post(Call::GuardedPause(false)),
        };
    }
}
