//! The limits of a worker pool, and of each channel that uses it.

use std::time::Duration;

use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, options};

options! {
    /// The options of a [`WorkerPool`](super::WorkerPool).
    pub struct WorkerPoolOptions {
        /// How many threads to run. Default 8.
        workers: usize = 8, in 1..=4096;
        /// How many messages and tasks may wait for a worker before the pool is full. Default 16,384.
        queue_limit: usize = 16_384, in 1..=LARGEST_SIZE;
    }
}

options! {
    /// The options of one [`Offload`](super::Offload) stage.
    pub struct OffloadOptions {
        /// How many messages the channel may queue even though the pool is full, so that the handlers in
        /// front of this one still get its heartbeats. Default 8.
        queue_ahead: usize = 8, in 0..=LARGEST_SIZE;
        /// Reading pauses when the channel has queued this many messages. Default 1,024.
        queue_limit: usize = 1024, in 1..=LARGEST_SIZE;
        /// Reading also pauses when they hold this many bytes. Default 1 MiB.
        queue_bytes: usize = 1 << 20, in 1..=LARGEST_SIZE;
        /// In parallel: how many messages may be running, or waiting to reply behind an earlier one.
        /// Default 16.
        window: usize = 16, in 1..=65_536;
        /// In parallel: how long a message may take from when it enters the window. Default 30 s.
        timeout: Option<Duration> = Some(Duration::from_secs(30)), in ANY_TIMEOUT;
    }
}
