//! Counts a message that a handler keeps against the engine's memory budget.

use super::Channel;
use super::budget::Charge;
use super::shared::{Locked, Phase, VISITED};
use crate::buffer::Buffer;
use crate::pipeline::{Context, OwnedMessage, Postponed, SHARE_FROM};

/// About what a queue spends on each entry.
const ENTRY_SIZE: usize = 256;

/// Until it is dropped, a message that waits counts as memory that its channel holds.
#[must_use = "the memory stops counting when this is dropped"]
pub struct Counted {
    channel: Channel,
    /// The block of its bytes, which counts once however many channels hold it.
    _block: Option<Charge>,
    in_block: usize,
    apart: usize,
}

impl Context<'_> {
    /// Counts `write` against the engine's memory budget. Drop the result before the write.
    pub fn count(&self, write: &Postponed) -> Counted {
        self.channel().count_kept(write.message().size(), write.buffer())
    }
}

impl Channel {
    /// Counts a message that waits to be written against the engine's memory budget, from any thread. Drop
    /// the result before the message.
    pub fn count(&self, message: &OwnedMessage) -> Counted {
        self.count_kept(message.as_message().size(), message.buffer())
    }

    fn count_kept(&self, size: usize, buffer: Option<&Buffer>) -> Counted {
        let mut counted = Counted { channel: self.clone(), _block: None, in_block: 0, apart: 0 };
        let Ok(mut locked) = self.lock() else { return counted };
        let budget = &self.settings().budget;
        counted._block = buffer.filter(|_| size >= SHARE_FROM).map(|shared| budget.charge(shared));
        counted.in_block = if counted._block.is_some() { size } else { 0 };
        counted.apart = ENTRY_SIZE + size - counted.in_block;
        locked.state.extras().kept += ENTRY_SIZE + size;
        budget.adjust(0, counted.apart);
        if budget.is_exceeded() || self.has_quota() {
            locked.have_books_checked();
        }
        counted
    }
}

impl Locked<'_> {
    /// Only the loop enforces the budget and the quotas, and it may be asleep.
    fn have_books_checked(self) {
        if VISITED.get() != self.channel.id() && self.state.phase < Phase::Aborting {
            self.notify_quietly();
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let Ok(mut locked) = self.channel.lock() else { return std::mem::forget(self._block.take()) };
        locked.state.extras().kept -= self.in_block + self.apart;
        self.channel.settings().budget.adjust(self.apart, 0);
        if self.channel.has_quota() {
            locked.have_books_checked();
        }
    }
}
