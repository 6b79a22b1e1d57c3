//! Counts memory that a handler holds for its channel against the engine's budget.

use super::Channel;
use super::shared::Phase;
use crate::log;

/// The budget is charged in steps, which spares small amounts a lock and an atomic operation.
pub(super) const STEP: usize = 16 << 10;

/// Whether a charge has to follow what is held: that has moved by a step, or is all gone.
#[inline]
pub(super) fn is_out_of_step(charged: usize, held: usize) -> bool {
    held.abs_diff(charged) >= STEP || held == 0 && charged > 0
}

/// Memory that a handler holds for a channel, such as a message that it is putting together. It counts
/// as the channel's against the engine's memory budget, until this is dropped.
#[derive(Debug, Default)]
pub struct MemoryCharge(Option<(Channel, usize)>);

impl MemoryCharge {
    /// Says how many bytes are held now. A charge stays with the first channel that it was used for.
    #[inline]
    pub fn set(&mut self, channel: &Channel, bytes: usize) {
        let bytes = bytes - bytes % STEP;
        if bytes > 0 || self.0.is_some() {
            let (channel, charged) = self.0.get_or_insert_with(|| (channel.clone(), 0));
            channel.account_queued(std::mem::replace(charged, bytes), bytes);
        }
    }
}

impl Drop for MemoryCharge {
    #[inline]
    fn drop(&mut self) {
        if let Some((channel, charged)) = &self.0 {
            channel.account_queued(*charged, 0);
        }
    }
}

/// What a queue that knows its channel has on that channel's books.
#[derive(Default)]
pub(crate) struct Tab(usize);

impl Tab {
    /// The queue holds `bytes` now. The books follow in steps, and to the byte when it is empty.
    #[inline]
    pub(crate) fn follow(&mut self, channel: &Channel, bytes: usize) {
        if is_out_of_step(self.0, bytes) {
            self.settle(channel, bytes);
        }
    }

    /// Like `follow`, always to the byte.
    #[cold]
    pub(crate) fn settle(&mut self, channel: &Channel, bytes: usize) {
        channel.account_queued(std::mem::replace(&mut self.0, bytes), bytes);
    }
}

impl Channel {
    /// One of the channel's message queues has changed size.
    pub(crate) fn account_queued(&self, before: usize, after: usize) {
        if let Some(mut locked) = (before != after).then(|| self.lock().ok()).flatten() {
            let queued = &mut locked.state.extras().queued;
            *queued = *queued + after - before;
            self.0.settings.budget.adjust(before, after);
            // Only growth, which happens on the loop: the caller holds a lock, and must wake nobody.
            if after > before {
                locked.review_queue_pauses();
            } else if self.has_quota() && locked.state.phase < Phase::Closed {
                // The loop keeps the books of the channel's quotas.
                locked.notify_quietly();
            }
        }
    }

    /// The memory that the channel holds, and whether it is about to give it up.
    pub(super) fn held_bytes(&self) -> (usize, bool) {
        let state = self.state();
        let in_mail = state.mail.as_ref().map_or(0, |mail| mail.cost.max(mail.charged));
        let (queued, in_files) =
            state.extras.as_ref().map_or((0, 0), |it| (it.queued + it.kept, it.file_bytes));
        let held = state.draining - in_files + queued + in_mail + self.0.inbound_bytes();
        (held, state.phase >= Phase::Aborting)
    }

    /// For a queue that outlives its channel. Nothing can be closed to free its messages any more, so
    /// `take_messages` drops them, and returns how many, unless they leave half of the budget to the living.
    pub(crate) fn shed_if_short(&self, take_messages: impl FnOnce() -> usize) {
        if self.settings().budget.is_half_used()
            && let dropped @ 1.. = take_messages()
        {
            log::warning!(
                self,
                "closed with {dropped} messages unhandled, which the memory_budget cannot keep"
            );
        }
    }
}
