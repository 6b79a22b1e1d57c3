//! Plain counters that every layer updates.

use std::sync::atomic::{AtomicU64, Ordering};

/// An engine's figures at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Channels that are open now.
    pub open_channels: u64,
    /// Channels that have closed after being open.
    pub closed_channels: u64,
    /// Timers that are still to run.
    pub timers: u64,
    /// The memory that channels hold, in and out, as the memory budget counts it.
    pub buffered_bytes: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) open_channels: Counter,
    pub(crate) closed_channels: Counter,
    pub(crate) timers: Counter,
}

impl Counters {
    pub(crate) fn snapshot(&self, buffered_bytes: usize) -> Stats {
        Stats {
            open_channels: self.open_channels.get(),
            closed_channels: self.closed_channels.get(),
            timers: self.timers.get(),
            buffered_bytes: buffered_bytes as u64,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn increment(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn decrement(&self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
