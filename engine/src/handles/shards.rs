//! The layout of a handle, and the parts into which a table is split so that loops do not meet at one lock.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::sys::fork::{self, PerProcess, Process};
use crate::{Error, ErrorKind, Result};

// From the top, a handle has a generation of 32 bits, the process, the shard and the index in it.
pub(super) const INDEX_BITS: u32 = 23;
const PROCESS_SHIFT: u32 = 27;
const COUNT: usize = 1 << (PROCESS_SHIFT - INDEX_BITS);

/// The highest index. No value has the index 0.
pub(super) const LAST_INDEX: u32 = (1 << INDEX_BITS) - 1;
const PROCESS_MASK: u64 = (u32::MAX << PROCESS_SHIFT) as u64;

/// On cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Apart<S>(S);

pub(super) struct Shards<S> {
    noun: &'static str,
    all: PerProcess<[Apart<S>; COUNT]>,
}

impl<S: Default + Send + Sync + 'static> Shards<S> {
    pub(super) const fn new(noun: &'static str) -> Self {
        Self { noun, all: PerProcess::new() }
    }

    /// What `take` gives for the first shard that has room, starting with this thread's, and the bits that
    /// make a handle of a generation and an index there.
    ///
    /// # Panics
    /// If all are full, which takes 2^27 values.
    #[inline]
    pub(super) fn with_room<R>(&self, take: impl Fn(&'static S) -> Option<R>) -> (R, u64) {
        let (all, own) = (self.all.get(), own_shard());
        let taken = (own..own + COUNT).map(|it| it % COUNT).find_map(|it| Some((take(&all[it].0)?, it)));
        let (room, shard) = taken.unwrap_or_else(|| panic!("too many {} handles", self.noun));
        (room, process_bits() | (shard as u64) << INDEX_BITS)
    }

    /// The handle's shard, and its generation and index.
    #[inline]
    pub(super) fn find(&self, handle: u64) -> Result<(&'static S, u32, u32)> {
        let generation = (handle >> 32) as u32;
        // Live generations are odd, and slotmap would round an even one up to the next.
        if generation & 1 == 0 {
            return Err(self.stale());
        }
        if handle & PROCESS_MASK != process_bits() {
            return Err(if process_bits() == 0 { self.stale() } else { fork::inherited() });
        }
        let shard = &self.all.get()[(handle >> INDEX_BITS) as usize % COUNT].0;
        Ok((shard, generation, handle as u32 & LAST_INDEX))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'static S> {
        self.all.get().iter().map(|it| &it.0)
    }

    #[cold]
    pub(super) fn stale(&self) -> Error {
        Error::new(ErrorKind::InvalidHandle, format!("this {} handle was released or never valid", self.noun))
    }
}

fn process_bits() -> u64 {
    u64::from(Process::current().number() << PROCESS_SHIFT)
}

/// Threads take the shards in turn.
fn own_shard() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static OWN: Cell<Option<usize>> = const { Cell::new(None) });
    let own = OWN.get().unwrap_or_else(|| THREADS.fetch_add(1, Ordering::Relaxed) % COUNT);
    OWN.set(Some(own));
    own
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;

    #[test]
    fn a_full_shard_is_passed_over_and_the_handle_finds_the_one_that_had_room() {
        static SHARDS: Shards<u8> = Shards::new("number");
        for open in SHARDS.iter() {
            let (_, bits) = SHARDS.with_room(|it| std::ptr::eq(it, open).then_some(()));
            let (found, generation, index) = SHARDS.find(3 << 32 | bits | u64::from(LAST_INDEX)).unwrap();
            assert!(std::ptr::eq(found, open));
            assert_eq!((generation, index), (3, LAST_INDEX));
        }
    }
}
