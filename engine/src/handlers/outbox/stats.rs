//! What an outbox holds, and what it has given up.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::Channel;

/// The figures of a channel's [`Outbox`](super::Outbox). They are also the user event with which it
/// reports that it has dropped or replaced messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutboxStats {
    /// The messages that wait now.
    pub queued_messages: u64,
    /// Their size, as `max_bytes` counts it.
    pub queued_bytes: u64,
    /// Droppable messages that have found no room, in all.
    pub dropped: u64,
    /// Messages that a later one with their key has replaced, in all.
    pub replaced: u64,
    /// Messages that were given up because the channel ended.
    pub abandoned: u64,
}

impl OutboxStats {
    /// The figures of `channel`, from any thread and after its close too. All are zero until a message
    /// has had to wait.
    pub fn of(channel: &Channel) -> Self {
        channel.extension::<Published>().map(|it| it.load()).unwrap_or_default()
    }
}

/// Only the channel's loop stores them.
#[derive(Default)]
pub(super) struct Published([AtomicU64; 5]);

impl Published {
    pub(super) fn load(&self) -> OutboxStats {
        let [queued_messages, queued_bytes, dropped, replaced, abandoned] =
            self.0.each_ref().map(|figure| figure.load(Ordering::Relaxed));
        OutboxStats { queued_messages, queued_bytes, dropped, replaced, abandoned }
    }

    pub(super) fn store(&self, stats: &OutboxStats) {
        let OutboxStats { queued_messages, queued_bytes, dropped, replaced, abandoned } = *stats;
        for (figure, value) in
            self.0.iter().zip([queued_messages, queued_bytes, dropped, replaced, abandoned])
        {
            figure.store(value, Ordering::Relaxed);
        }
    }
}
