//! Each thread's own cache, which needs no lock and no atomic read-modify-write.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::{Class, Memory};
use super::shared::{Shared, Tally};
use super::shelves::Shelves;
use crate::sys::fork::Process;

// Small, because nothing trims the cache of a thread that sleeps outside an event loop.
const MAX_BYTES: usize = 512 << 10;
const MAX_COUNT: usize = 256;
/// For anything larger, a lock costs nothing next to filling the bytes.
const LARGEST_CACHED: usize = MAX_BYTES / 2;
// What one trip to the shared cache brings back.
const REFILL_BYTES: usize = 32 << 10;
const REFILL_COUNT: usize = 16;

thread_local! {
    // Without a destructor, so that it can be reached at any point of a thread's exit.
    static CACHE: ManuallyDrop<RefCell<Option<Local>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    static CLOSE_AT_EXIT: CloseAtExit = const { CloseAtExit };
}

struct CloseAtExit;

impl Drop for CloseAtExit {
    fn drop(&mut self) {
        drop(CACHE.with(|cache| cache.take()));
    }
}

pub(super) struct Local {
    shelves: Shelves,
    tally: Arc<Tally>,
    registration: usize,
    process: Process,
}

impl Local {
    /// Runs `visit` with this thread's cache, if it has one.
    #[inline]
    pub(super) fn with<R>(visit: impl FnOnce(Option<&mut Self>) -> R) -> R {
        CACHE.with(|cache| visit(cache.borrow_mut().as_mut().filter(|local| local.process.is_current())))
    }

    /// Gives this thread a cache, in place of one inherited through `fork`, unless it is exiting.
    #[cold]
    pub(super) fn open() {
        if CLOSE_AT_EXIT.try_with(|_| ()).is_ok() {
            let tally = Arc::<Tally>::default();
            let registration = Shared::get().register(tally.clone());
            let local =
                Self { shelves: Shelves::default(), tally, registration, process: Process::current() };
            drop(CACHE.with(|cache| cache.replace(Some(local))));
        }
    }

    #[inline]
    pub(super) fn has_cached(&self) -> bool {
        self.shelves.count() > 0
    }

    #[inline]
    pub(super) fn take(&mut self, class: Class) -> Option<Memory> {
        let memory = self.shelves.pop(class).or_else(|| self.refill(class));
        self.publish();
        memory
    }

    #[cold]
    fn refill(&mut self, class: Class) -> Option<Memory> {
        let bytes = REFILL_BYTES.min(MAX_BYTES - self.shelves.bytes());
        let count = REFILL_COUNT.min(MAX_COUNT - self.shelves.count());
        Shared::get().take(class, count.min(bytes / class.size()), |extra| self.shelves.push(extra))
    }

    #[inline]
    pub(super) fn give(&mut self, memory: Memory) {
        if memory.size() > LARGEST_CACHED {
            return Shared::get().give([memory]);
        }
        if self.shelves.count() == MAX_COUNT || self.shelves.bytes() + memory.size() > MAX_BYTES {
            self.spill();
        }
        self.shelves.push(memory);
        self.publish();
    }

    #[cold]
    fn spill(&mut self) {
        Shared::get().give(self.remove(Shelves::drain));
    }

    /// Takes out the memory that `select` picks.
    pub(super) fn remove(&mut self, select: fn(&mut Shelves) -> Vec<Memory>) -> Vec<Memory> {
        let removed = select(&mut self.shelves);
        self.publish();
        removed
    }

    #[inline]
    fn publish(&self) {
        self.tally.count.store(self.shelves.count(), Relaxed);
        self.tally.bytes.store(self.shelves.bytes(), Relaxed);
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        // An inherited cache is on the parent's books, and its memory is simply freed.
        if self.process.is_current() {
            self.spill();
            Shared::get().unregister(self.registration);
        }
    }
}
