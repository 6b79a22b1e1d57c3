//! Handles as plain numbers, for languages that cannot be trusted to hold a pointer.

mod locking;
mod shards;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use slotmap::{DefaultKey, Key, KeyData, SlotMap};

pub(crate) use self::locking::LockingTable;
use self::shards::{LAST_INDEX, Shards};
use crate::Result;

type Slots<T> = SlotMap<DefaultKey, T>;

/// A process-wide table of values by handle. A handle is never 0, and does not reach the next 2^31
/// values that take its slot. Values leave the table before they are dropped, so their destructors
/// run with no lock held.
pub struct HandleTable<T>(Shards<RwLock<Slots<T>>>);

impl<T: Send + Sync + 'static> HandleTable<T> {
    /// An empty table; `noun` names its values in errors.
    pub const fn new(noun: &'static str) -> Self {
        Self(Shards::new(noun))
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
        let has_room = |slots: &RwLockWriteGuard<'_, Slots<T>>| slots.len() < LAST_INDEX as usize;
        let (mut slots, bits) = self.0.with_room(|shard| Some(write(shard)).filter(has_room));
        let handle = |key: DefaultKey| key.data().as_ffi() | bits;
        handle(slots.insert_with_key(|key| make(handle(key))))
    }

    /// Runs `visit` on the value, under the table's lock.
    pub fn with<R>(&self, handle: u64, visit: impl FnOnce(&T) -> R) -> Result<R> {
        let (shard, key) = self.find(handle)?;
        read(shard).get(key).map(visit).ok_or_else(|| self.0.stale())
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
        let (shard, key) = self.find(handle)?;
        write(shard).remove(key).ok_or_else(|| self.0.stale())
    }

    /// What `pick` makes of each value, under the table's lock.
    pub fn collect<R>(&self, mut pick: impl FnMut(&T) -> Option<R>) -> Vec<R> {
        let mut picked = Vec::new();
        self.0.iter().for_each(|shard| picked.extend(read(shard).values().filter_map(&mut pick)));
        picked
    }

    fn find(&self, handle: u64) -> Result<(&'static RwLock<Slots<T>>, DefaultKey)> {
        let (shard, generation, index) = self.0.find(handle)?;
        Ok((shard, KeyData::from_ffi(u64::from(generation) << 32 | u64::from(index)).into()))
    }
}

fn read<T>(shard: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    shard.read().unwrap_or_else(PoisonError::into_inner)
}

fn write<T>(shard: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    shard.write().unwrap_or_else(PoisonError::into_inner)
}
