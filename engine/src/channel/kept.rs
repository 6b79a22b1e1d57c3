//! Counts a message that a handler keeps against the engine's memory budget.

use super::Channel;
use super::budget::Charge;
use crate::pipeline::{Context, Postponed};

/// About what a queue spends on each entry.
const ENTRY_SIZE: usize = 256;

/// Until it is dropped, a postponed write counts as memory that its channel holds.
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
        let (channel, size, buffer) = (self.channel().clone(), write.message().size(), write.buffer());
        let in_block = if buffer.is_some() { size } else { 0 };
        let apart = ENTRY_SIZE + size - in_block;
        let budget = &channel.settings().budget;
        channel.state().extras().kept += in_block + apart;
        budget.adjust(0, apart);
        Counted { _block: buffer.map(|buffer| budget.charge(buffer)), channel, in_block, apart }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let Ok(mut locked) = self.channel.lock() else { return std::mem::forget(self._block.take()) };
        locked.state.extras().kept -= self.in_block + self.apart;
        self.channel.settings().budget.adjust(self.apart, 0);
    }
}
