//! Counts memory that a handler holds for its channel against the engine's budget.

use super::Channel;

/// The budget is charged in steps, which spares small amounts a lock and an atomic operation.
const STEP: usize = 16 << 10;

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
