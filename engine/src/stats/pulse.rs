//! What a loop is doing, for others to read while it is stuck.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

/// Only the loop stores these. They agree with each other once it has stood still for a moment.
#[derive(Debug, Default)]
pub(crate) struct Position {
    /// When the turn began, in nanoseconds since the loop's epoch, with the lowest bit set. 0 between turns.
    turn: AtomicU64,
    channel: AtomicU64,
    handler: AtomicU32,
}

impl Position {
    #[inline(always)]
    pub(crate) fn begin_turn(&self, since_epoch: Duration) {
        self.turn.store(since_epoch.as_nanos() as u64 | 1, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn end_turn(&self) {
        self.turn.store(0, Relaxed);
    }

    /// 0 stands for no channel.
    #[inline(always)]
    pub(crate) fn visit(&self, channel: u64) {
        self.channel.store(channel, Relaxed);
        self.call(0);
    }

    /// 0 stands for no handler.
    #[inline(always)]
    pub(crate) fn call(&self, handler: u32) {
        self.handler.store(handler, Relaxed);
    }

    pub(crate) fn turn_began(&self) -> Option<Duration> {
        Some(self.turn.load(Relaxed)).filter(|turn| *turn != 0).map(Duration::from_nanos)
    }

    pub(crate) fn channel_and_handler(&self) -> (u64, u32) {
        (self.channel.load(Relaxed), self.handler.load(Relaxed))
    }
}
