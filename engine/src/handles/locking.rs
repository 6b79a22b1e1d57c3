//! A table of handles in which each value has a lock of its own.

use std::sync::OnceLock;

use super::shards::{INDEX_BITS, LAST_INDEX, Shards};
use crate::Result;
use crate::sync::{Mutex, MutexGuard};

/// Like [`HandleTable`](super::HandleTable), for values that change often. Slots never move, so using a value
/// takes only its own lock, and threads that use different ones do not meet.
pub(crate) struct LockingTable<T>(Shards<Slots<T>>);

type Chunk<T> = OnceLock<Box<[Mutex<Slot<T>>]>>;

struct Slots<T> {
    /// Chunk `n` has the indexes from 2^n up to the next power. No slot has the index 0.
    chunks: [Chunk<T>; INDEX_BITS as usize],
    vacancies: Mutex<Vacancies>,
}

struct Slot<T> {
    /// Odd while the slot has a value.
    generation: u32,
    /// Boxed, so that the slots that a burst leaves behind are small.
    value: Option<Box<T>>,
}

#[derive(Default)]
struct Vacancies {
    indexes: Vec<u32>,
    highest_used: u32,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { chunks: Default::default(), vacancies: Mutex::new(Vacancies::default()) }
    }
}

impl<T: Send + 'static> LockingTable<T> {
    pub(crate) const fn new(noun: &'static str) -> Self {
        Self(Shards::new(noun))
    }

    /// # Panics
    /// If the table already holds 2^27 values.
    pub(crate) fn insert(&self, value: T) -> u64 {
        let value = Some(Box::new(value));
        let ((slots, index), bits) = self.0.with_room(|slots| Some((slots, slots.take_vacancy()?)));
        let (chunk, offset) = place_of(index);
        let empty_slots =
            || (0..1 << chunk).map(|_| Mutex::new(Slot { generation: 0, value: None })).collect();
        let mut slot = slots.chunks[chunk].get_or_init(empty_slots)[offset].lock();
        *slot = Slot { generation: slot.generation + 1, value };
        u64::from(slot.generation) << 32 | bits | u64::from(index)
    }

    /// Runs `visit` under the value's lock, so it must not use this table.
    #[inline]
    pub(crate) fn with<R>(&self, handle: u64, visit: impl FnOnce(&mut T) -> R) -> Result<R> {
        let (slots, generation, index) = self.0.find(handle)?;
        let mut slot = slots.lock(generation, index).ok_or_else(|| self.0.stale())?;
        slot.value.as_deref_mut().map(visit).ok_or_else(|| self.0.stale())
    }

    /// Takes the value out once no thread is visiting it, which ends the handle.
    pub(crate) fn remove(&self, handle: u64) -> Result<Box<T>> {
        let (slots, generation, index) = self.0.find(handle)?;
        let mut slot = slots.lock(generation, index).ok_or_else(|| self.0.stale())?;
        slot.generation = slot.generation.wrapping_add(1);
        let (value, is_worn_out) = (slot.value.take(), slot.generation == 0);
        drop(slot);
        if !is_worn_out {
            slots.vacancies.lock().indexes.push(index);
        }
        value.ok_or_else(|| self.0.stale())
    }
}

impl<T> Slots<T> {
    fn take_vacancy(&self) -> Option<u32> {
        let mut vacancies = self.vacancies.lock();
        vacancies.indexes.pop().or_else(|| {
            vacancies.highest_used = Some(vacancies.highest_used + 1).filter(|it| *it <= LAST_INDEX)?;
            Some(vacancies.highest_used)
        })
    }

    #[inline]
    fn lock(&self, generation: u32, index: u32) -> Option<MutexGuard<'_, Slot<T>>> {
        let (chunk, offset) = (index != 0).then(|| place_of(index))?;
        Some(self.chunks[chunk].get()?[offset].lock()).filter(|slot| slot.generation == generation)
    }
}

/// The chunk that has the index, and where.
fn place_of(index: u32) -> (usize, usize) {
    let chunk = index.ilog2();
    (chunk as usize, (index - (1 << chunk)) as usize)
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;

    #[test]
    fn only_the_handles_that_were_given_out_reach_a_value() {
        static TABLE: LockingTable<usize> = LockingTable::new("number");
        let handles: Vec<u64> = (0..100).map(|number| TABLE.insert(number)).collect();
        assert_eq!(*TABLE.remove(handles[7]).unwrap(), 7);
        let successor = TABLE.insert(7);
        assert_eq!(successor as u32, handles[7] as u32);
        let shard = u64::from(successor as u32 & !LAST_INDEX);

        for generation in 0..5 {
            for index in (0..300).chain([LAST_INDEX.into(), 1 << INDEX_BITS | 1]) {
                let handle = generation << 32 | shard ^ index;
                let given = handles.iter().position(|it| *it == handle).filter(|it| *it != 7);
                let expected = if handle == successor { Some(7) } else { given };
                assert_eq!(TABLE.with(handle, |number| *number).ok(), expected);
                assert_eq!(TABLE.remove(handle).ok().map(|it| *it), expected);
            }
        }
    }

    #[test]
    fn a_slot_is_retired_before_its_generations_repeat() {
        static TABLE: LockingTable<usize> = LockingTable::new("number");
        let first = TABLE.insert(1);
        let (slots, generation, index) = TABLE.0.find(first).unwrap();
        slots.lock(generation, index).unwrap().generation = u32::MAX;
        TABLE.remove(first | u64::from(u32::MAX) << 32).unwrap();
        TABLE.insert(2);
        assert!(TABLE.with(first, |_| ()).is_err());
    }
}
