//! Pauses that add up, for code that must neither undo the user's pause nor be undone by it.

use super::Channel;
use super::mail::Call;
use crate::Result;

/// While a guard lives, its channel delivers no messages.
#[derive(Debug)]
#[must_use = "the pause ends when its guard is dropped"]
pub struct PauseGuard(Channel);

impl Channel {
    /// Stops delivering messages, starting with the very next one. Reading goes on once every guard has
    /// been dropped and any [`pause`](Self::pause) has been resumed.
    pub fn pause_guard(&self) -> Result<PauseGuard> {
        self.post(Call::GuardedPause(true)).map(|()| PauseGuard(self.clone()))
    }
}

impl Drop for PauseGuard {
    fn drop(&mut self) {
        let _ = self.0.post(Call::GuardedPause(false));
    }
}
