//! Numbers that one thread can read while another counts.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A count that any thread may change.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn increment(&self) {
        self.0.fetch_add(1, Release);
    }

    pub(crate) fn decrement(&self) {
        self.0.fetch_sub(1, Release);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
}

/// A count with one writer at a time, which therefore costs no more than a plain field.
#[derive(Debug, Default)]
pub(crate) struct Total(AtomicU64);

impl Total {
    #[inline(always)]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A counter for each of a few names, for things that happen seldom.
#[derive(Debug)]
pub(crate) struct ByName(Box<[(&'static str, Counter)]>);

impl ByName {
    pub(crate) fn new(names: &[&'static str]) -> Self {
        Self(names.iter().map(|name| (*name, Counter::default())).collect())
    }

    pub(crate) fn increment(&self, name: &str) {
        let found = self.0.iter().find(|(it, _)| *it == name);
        debug_assert!(found.is_some(), "no counter is named {name}");
        found.inspect(|(_, counter)| counter.increment());
    }

    pub(crate) fn each(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.iter().map(|(name, counter)| (*name, counter.get()))
    }
}
