//! What a quota limits, and how much of it is in use.

use std::time::Duration;

use crate::options::{LARGEST_SIZE, options};

options! {
    /// The limits of a [`Quota`](super::Quota), for all its channels together. None is set by default.
    pub struct QuotaOptions {
        /// How many channels may be in it. Lowering it closes none.
        connections: Option<usize> = None, in 0..=LARGEST_SIZE;
        /// The memory that they may hold, in and out. Past it the largest holders are closed.
        buffered_bytes: Option<usize> = None, in 1..=LARGEST_SIZE;
        /// How many pieces of offloaded work may be in flight. The rest waits its turn.
        work: Option<usize> = None, in 1..=LARGEST_SIZE;
        /// The messages that leave the last decoder of each pipeline. Past it reading pauses.
        messages_per_second: Option<usize> = None, in 1..=1_000_000_000;
        /// The bytes that are read from the sockets.
        read_bytes_per_second: Option<usize> = None, in 1..=LARGEST_SIZE;
        /// The bytes that are sent. The rest waits as backlog.
        write_bytes_per_second: Option<usize> = None, in 1..=LARGEST_SIZE;
        /// For how long an unused rate is saved up. Default 100 ms.
        burst: Duration = Duration::from_millis(100), in Duration::from_millis(1)..=Duration::from_secs(3600);
    }
}

/// A quota's figures at one moment. The totals count from its making.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuotaUsage {
    /// Channels that are in it now.
    pub connections: u64,
    /// The memory that they hold.
    pub buffered_bytes: u64,
    /// Work that is in flight.
    pub work: u64,
    /// The total of channels that were refused.
    pub refused: u64,
    /// The total of messages.
    pub messages: u64,
    /// The total of bytes read.
    pub read_bytes: u64,
    /// The total of bytes sent.
    pub written_bytes: u64,
}
