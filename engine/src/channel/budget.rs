//! A bound on the memory that channels hold: an engine's, or a quota's.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Channel;
use super::shared::{Locked, Phase};
use crate::buffer::Buffer;
use crate::pipeline::CloseReason;
use crate::sync::Mutex;

pub(crate) struct Budget {
    limit: AtomicUsize,
    used: AtomicUsize,
    /// The part of that which closing a channel would not free.
    pub(super) lasting: AtomicUsize,
    /// How many queues hold each block, so that a shared payload counts once.
    holders: Mutex<HashMap<usize, usize>>,
    enforcing: Mutex<()>,
}

/// Memory counted against a budget until this is dropped.
pub(super) struct Charge {
    budget: Arc<Budget>,
    block: usize,
    bytes: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit: AtomicUsize::new(limit),
            used: AtomicUsize::new(0),
            lasting: AtomicUsize::new(0),
            holders: Mutex::default(),
            enforcing: Mutex::default(),
        })
    }

    #[inline]
    pub(crate) fn limit(&self) -> usize {
        self.limit.load(Ordering::Relaxed)
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Ordering::Relaxed);
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn is_exceeded(&self) -> bool {
        self.used() > self.limit()
    }

    pub(crate) fn is_half_used(&self) -> bool {
        self.used() > self.limit() / 2
    }

    /// One holder's private memory has changed size.
    pub(super) fn adjust(&self, before: usize, after: usize) {
        self.used.fetch_add(after.wrapping_sub(before), Ordering::Relaxed);
    }

    /// Counts the block behind `buffer`, which the caller keeps for as long as the charge.
    pub(super) fn charge(self: &Arc<Self>, buffer: &Buffer) -> Charge {
        let (block, bytes) = (buffer.block_id(), buffer.block_size());
        let mut holders = self.holders.lock();
        let count = holders.entry(block).or_default();
        *count += 1;
        if *count == 1 {
            self.adjust(0, bytes);
        }
        Charge { budget: self.clone(), block, bytes }
    }

    /// Enforces the budget if its use is past `threshold`. The search takes long and its victims go
    /// only later, so it returns a higher threshold for the rest of the caller's turn.
    #[inline]
    pub(crate) fn enforce_past(self: &Arc<Self>, threshold: usize) -> usize {
        let used = self.used();
        if used <= threshold.max(self.limit()) {
            return threshold;
        }
        self.enforce(|| Channel::all_within(self), &CloseReason::MemoryBudget);
        used + self.limit() / 8
    }

    /// Aborts the largest holders. Goes an eighth below the limit, so that the search is rare.
    #[cold]
    pub(super) fn enforce(&self, channels: impl FnOnce() -> Vec<Channel>, reason: &CloseReason) {
        // Waking a loop may call the host, so it comes after the lock.
        let aborted = self.abort_largest(channels, reason);
        aborted.iter().filter_map(|channel| channel.lock().ok()).for_each(Locked::notify);
    }

    fn abort_largest(&self, channels: impl FnOnce() -> Vec<Channel>, reason: &CloseReason) -> Vec<Channel> {
        let _alone = self.enforcing.lock();
        let limit = self.limit();
        let (before, mut leaving, mut holders) = (self.used(), 0, Vec::new());
        for channel in channels() {
            match channel.held_bytes() {
                (held, true) => leaving += held,
                (0, _) => {}
                (held, _) => holders.push((held, channel)),
            }
        }
        // Memory that came or went during the search may belong to a channel that it did not see.
        let used = before.min(self.used());
        // Channels count bytes, and the budget counts the larger blocks that those are in.
        let seen = leaving + holders.iter().map(|(held, _)| held).sum::<usize>();
        let in_bytes =
            |memory: usize| (memory as u128 * seen.min(used) as u128 / used.max(1) as u128) as usize;
        if leaving >= in_bytes(used.saturating_sub(limit)) && leaving > 0 || used <= limit {
            return Vec::new();
        }
        let mut excess = in_bytes(used - (limit - limit / 8)).saturating_sub(leaving).max(1);
        holders.sort_unstable_by_key(|(held, _)| *held);
        let mut aborted = Vec::new();
        while let Some((held, channel)) = holders.pop().filter(|_| excess > 0) {
            if let Ok(mut locked) = channel.lock_before(Phase::Aborting) {
                locked.queue_end(Phase::Aborting, reason.clone());
            }
            excess = excess.saturating_sub(held);
            aborted.push(channel);
        }
        aborted
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut holders = self.budget.holders.lock();
        let Entry::Occupied(mut count) = holders.entry(self.block) else { return };
        *count.get_mut() -= 1;
        if *count.get() == 0 {
            count.remove();
            self.budget.adjust(self.bytes, 0);
        }
        if holders.is_empty() {
            holders.shrink_to(64);
        }
    }
}
