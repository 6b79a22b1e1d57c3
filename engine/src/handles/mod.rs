//! Handles as plain numbers, for languages that cannot be trusted to hold a pointer.

mod locking;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use slotmap::{DefaultKey, Key, KeyData, SlotMap};

pub(crate) use self::locking::LockingTable;
use crate::sys::fork::{self, PerProcess, Process};
use crate::{Error, ErrorKind, Result};

// A handle is a slotmap key (generation above, index below) with the process in the index's top bits.
const INDEX_BITS: u32 = 27;
const PROCESS_MASK: u64 = (u32::MAX << INDEX_BITS) as u64;

type Slots<T> = SlotMap<DefaultKey, T>;

/// A process-wide table of values by handle. A handle is never 0, and never reaches a value
/// that took its slot later. Values leave the table before they are dropped, so their destructors
/// run with no lock held.
pub struct HandleTable<T> {
    noun: &'static str,
    slots: PerProcess<RwLock<Slots<T>>>,
}

impl<T: Send + Sync + 'static> HandleTable<T> {
    /// An empty table; `noun` names its values in errors.
    pub const fn new(noun: &'static str) -> Self {
        Self { noun, slots: PerProcess::new() }
    }

    /// Stores `value` and returns its handle.
    pub fn insert(&self, value: T) -> u64 {
        self.insert_with(|_| value)
    }

    /// Stores a value that knows its own handle. `make` runs under the table's lock.
    ///
    /// # Panics
    /// If the table already holds 2^27 values.
    pub fn insert_with(&self, make: impl FnOnce(u64) -> T) -> u64 {
        let handle = |key: DefaultKey| key.data().as_ffi() | process_bits();
        let mut slots = self.write();
        assert!(slots.len() < (1 << INDEX_BITS) - 1, "too many {} handles", self.noun);
        handle(slots.insert_with_key(|key| make(handle(key))))
    }

    /// Runs `visit` on the value, under the table's lock.
    pub fn with<R>(&self, handle: u64, visit: impl FnOnce(&T) -> R) -> Result<R> {
        self.read().get(self.key(handle)?).map(visit).ok_or_else(|| stale(self.noun))
    }

    /// A clone of the value.
    pub fn get(&self, handle: u64) -> Result<T>
    where
        T: Clone,
    {
        self.with(handle, T::clone)
    }

    /// Takes the value out, which ends the handle.
    pub fn remove(&self, handle: u64) -> Result<T> {
        self.write().remove(self.key(handle)?).ok_or_else(|| stale(self.noun))
    }

    /// What `pick` makes of each value, under the table's lock.
    pub fn collect<R>(&self, pick: impl FnMut(&T) -> Option<R>) -> Vec<R> {
        self.read().values().filter_map(pick).collect()
    }

    fn key(&self, handle: u64) -> Result<DefaultKey> {
        ensure_ours(self.noun, handle).map(|()| KeyData::from_ffi(handle & !PROCESS_MASK).into())
    }

    fn read(&self) -> RwLockReadGuard<'static, Slots<T>> {
        self.slots.get().read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'static, Slots<T>> {
        self.slots.get().write().unwrap_or_else(PoisonError::into_inner)
    }
}

#[inline]
fn ensure_ours(noun: &str, handle: u64) -> Result<()> {
    // Live generations are odd, and slotmap would round an even one up to the next.
    if handle >> 32 & 1 == 0 {
        return Err(stale(noun));
    }
    if handle & PROCESS_MASK != process_bits() {
        return Err(if process_bits() == 0 { stale(noun) } else { fork::inherited() });
    }
    Ok(())
}

#[cold]
fn stale(noun: &str) -> Error {
    Error::new(ErrorKind::InvalidHandle, format!("this {noun} handle was released or never valid"))
}

fn process_bits() -> u64 {
    u64::from(Process::current().number() << INDEX_BITS)
}
