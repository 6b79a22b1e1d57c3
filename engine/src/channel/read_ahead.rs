//! Lets a channel read on past its full queues, for a message that their consumer may be waiting for.

use super::Channel;
use super::mail::Call;
use super::shared::{Locked, Phase};
use crate::Result;

/// While this lives, a full [`MessageQueue`](super::MessageQueue) or offloaded handler pauses reading only at a
/// larger size.
#[derive(Debug)]
#[must_use = "reading ahead ends when this is dropped"]
pub struct ReadAhead(Channel);

/// To the loop, all of them together are one pause guard, which comes and goes.
#[derive(Default)]
pub(super) struct QueuePauses {
    pub(super) full_queues: u32,
    readers: u32,
    limit: usize,
    is_in_force: bool,
}

impl Channel {
    /// Goes on reading while the channel's full queues hold less than `bytes`. Of several such limits at
    /// once, the last one counts. Every other pause holds as ever.
    pub fn read_ahead(&self, bytes: usize) -> Result<ReadAhead> {
        self.change_queue_pauses(|it| (it.readers, it.limit) = (it.readers + 1, bytes))?;
        Ok(ReadAhead(self.clone()))
    }

    pub(super) fn change_queue_pauses(&self, change: impl FnOnce(&mut QueuePauses)) -> Result<()> {
        let mut locked = self.lock_before(Phase::Closed)?;
        change(&mut locked.state.extras().queue_pauses);
        locked.review_queue_pauses();
        Ok(())
    }
}

impl Locked<'_> {
    pub(super) fn review_queue_pauses(mut self) {
        let is_live = self.state.phase < Phase::Closed;
        let extras = self.state.extras();
        let pauses = &mut extras.queue_pauses;
        let is_due = pauses.full_queues > 0 && (pauses.readers == 0 || extras.queued >= pauses.limit);
        if is_live && std::mem::replace(&mut pauses.is_in_force, is_due) != is_due {
            self.post(Call::GuardedPause(is_due));
        }
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        let _ = self.0.change_queue_pauses(|it| it.readers -= 1);
    }
}
