//! The cache that all threads share, and the books on what the pool has taken from the system.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use slab::Slab;

use super::PoolStats;
use super::memory::{Class, Memory};
use super::shelves::Shelves;
use crate::sys::fork::PerProcess;
use crate::sys::memory::trim_heap;

/// Enough for a few dozen 1 MiB messages in flight.
const MAX_BYTES: usize = 32 << 20;
/// One larger block would push out everything else.
const LARGEST_CACHED: usize = 20 << 20;
/// Trimming the heap walks the host's free lists too, so it has to be worth it.
const WORTH_A_HEAP_TRIM: usize = 4 << 20;

static SHARED: PerProcess<Shared> = PerProcess::new();

/// What one thread's cache holds. Only that thread writes it, with plain stores.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Tally {
    pub(super) count: AtomicUsize,
    pub(super) bytes: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Shared {
    state: Mutex<State>,
    has_cached: AtomicBool,
}

#[derive(Default)]
struct State {
    shelves: Shelves,
    threads: Slab<Arc<Tally>>,
    allocated_count: usize,
    allocated_bytes: usize,
    allocations: u64,
    freed_to_heap: usize,
    sweeps: u64,
}

impl State {
    /// Takes memory off the books. The caller frees it once the lock is released.
    fn write_off(&mut self, freed: &[Memory]) {
        for memory in freed {
            self.allocated_count -= 1;
            self.allocated_bytes -= memory.size();
            if !memory.class.is_mapped() {
                self.freed_to_heap = self.freed_to_heap.saturating_add(memory.size());
            }
        }
    }
}

impl Shared {
    #[inline]
    pub(super) fn get() -> &'static Self {
        SHARED.get()
    }

    #[inline]
    pub(super) fn has_cached(&self) -> bool {
        self.has_cached.load(Relaxed)
    }

    /// Cached or else fresh memory. Up to `extra` more cached ones go to `stock`, to save trips here.
    pub(super) fn take(&self, class: Class, extra: usize, stock: impl FnMut(Memory)) -> Option<Memory> {
        let cached = self.change(|state| {
            let first = state.shelves.pop(class)?;
            (0..extra).map_while(|_| state.shelves.pop(class)).for_each(stock);
            Some(first)
        });
        cached.or_else(|| self.allocate(class))
    }

    fn allocate(&self, class: Class) -> Option<Memory> {
        let memory = Memory::allocate(class)?;
        let mut state = self.lock();
        state.allocated_count += 1;
        state.allocated_bytes += class.size();
        state.allocations += 1;
        Some(memory)
    }

    /// Caches memory. When full it evicts rather than refuses, or sizes that nobody asks for any more
    /// would keep out those in use.
    pub(super) fn give(&self, returned: impl IntoIterator<Item = Memory>) {
        let mut freed = Vec::new();
        self.change(|state| {
            for memory in returned {
                if memory.size() > LARGEST_CACHED {
                    freed.push(memory);
                    continue;
                }
                while state.shelves.bytes() + memory.size() > MAX_BYTES {
                    freed.extend(state.shelves.pop_from_fullest());
                }
                state.shelves.push(memory);
            }
            state.write_off(&freed);
        });
    }

    /// Frees `idle`, and what lay unused here since the last sweep. Returns the count of sweeps, to be
    /// passed as `seen` next time: a thread skips its sweep if another swept meanwhile, so that many
    /// loops do not shorten the time for which memory may rest.
    pub(super) fn sweep(&self, mut idle: Vec<Memory>, seen: Option<u64>) -> u64 {
        let (sweeps, burst_ended) = self.change(|state| {
            if seen.is_none_or(|seen| seen == state.sweeps) {
                idle.append(&mut state.shelves.sweep());
                state.sweeps += 1;
            }
            state.write_off(&idle);
            let quiet = state.shelves.bytes() < WORTH_A_HEAP_TRIM;
            let burst_ended = quiet && !idle.is_empty() && state.freed_to_heap >= WORTH_A_HEAP_TRIM;
            if burst_ended {
                state.freed_to_heap = 0;
            }
            (state.sweeps, burst_ended)
        });
        drop(idle);
        if burst_ended {
            trim_heap();
        }
        sweeps
    }

    /// Frees `unwanted` and everything cached here.
    pub(super) fn clear(&self, mut unwanted: Vec<Memory>) {
        self.change(|state| {
            unwanted.append(&mut state.shelves.drain());
            state.write_off(&unwanted);
            state.freed_to_heap = 0;
        });
        drop(unwanted);
        trim_heap();
    }

    pub(super) fn register(&self, tally: Arc<Tally>) -> usize {
        self.lock().threads.insert(tally)
    }

    pub(super) fn unregister(&self, key: usize) {
        self.lock().threads.remove(key);
    }

    pub(super) fn stats(&self) -> PoolStats {
        let state = self.lock();
        let (mut cached_count, mut cached_bytes) = (state.shelves.count(), state.shelves.bytes());
        for (_, tally) in &state.threads {
            cached_count += tally.count.load(Relaxed);
            cached_bytes += tally.bytes.load(Relaxed);
        }
        PoolStats {
            // Memory on its way between caches can be counted in both.
            live_buffers: state.allocated_count.saturating_sub(cached_count),
            live_bytes: state.allocated_bytes.saturating_sub(cached_bytes),
            cached_bytes,
            system_allocations: state.allocations,
        }
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.lock();
        let result = change(&mut state);
        // Every loop reads the flag on every turn, so it is written only when it flips.
        let has_cached = state.shelves.count() > 0;
        if has_cached != self.has_cached() {
            self.has_cached.store(has_cached, Relaxed);
        }
        result
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_loop_does_not_shorten_the_rest_of_cached_memory() {
        let shared = Shared::default();
        let first = shared.sweep(Vec::new(), None);
        let second = shared.sweep(Vec::new(), None);
        shared.give(shared.take(Class::fitting(1 << 20).unwrap(), 0, drop));

        let second = shared.sweep(Vec::new(), Some(second));
        shared.sweep(Vec::new(), Some(first));
        assert!(shared.has_cached());

        shared.sweep(Vec::new(), Some(second));
        assert!(!shared.has_cached());
        assert_eq!(shared.stats(), PoolStats { system_allocations: 1, ..PoolStats::default() });
    }
}
