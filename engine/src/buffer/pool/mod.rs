//! Recycles memory: a small cache for each thread, a shared one behind it, then the system.
//!
//! Memory belongs to no thread, so any thread may give back what another took. A forked child starts
//! with an empty pool, and leaves what it inherited out of its figures.

mod local;
mod memory;
mod shared;
mod shelves;

use std::cell::Cell;

use local::Local;
use memory::Class;
pub(super) use memory::{ALIGN, Memory, PREFIX};
use shared::Shared;
use shelves::Shelves;

/// The pool's figures for the whole process. They are exact while no other thread takes or releases
/// buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Allocations in use. Slices and duplicates that share one count once.
    pub live_buffers: usize,
    /// The size of the allocations in use.
    pub live_bytes: usize,
    /// Memory that is kept for reuse: at most 32 MiB, plus 512 KiB for each thread.
    pub cached_bytes: usize,
    /// How often the caches had nothing that fitted, and memory came from the system.
    pub system_allocations: u64,
}

/// The pool's current figures.
pub fn pool_stats() -> PoolStats {
    Shared::get().stats()
}

/// Gives the shared cache and the calling thread's back to the system now. Another thread's cache
/// goes when that thread exits or, on an event loop, falls idle.
pub fn trim_pool() {
    Shared::get().clear(remove_local(Shelves::drain));
}

/// Frees what was not used since the previous call, and says whether anything is still cached.
pub(crate) fn trim_idle() -> bool {
    thread_local! {
        static SWEEPS_SEEN: Cell<Option<u64>> = const { Cell::new(None) };
    }
    SWEEPS_SEEN.set(Some(Shared::get().sweep(remove_local(Shelves::sweep), SWEEPS_SEEN.get())));
    has_cached()
}

/// Whether this thread's cache or the shared one holds anything. Costs a few loads.
#[inline]
pub(crate) fn has_cached() -> bool {
    Local::with(|local| local.is_some_and(|local| local.has_cached())) || Shared::get().has_cached()
}

fn remove_local(select: fn(&mut Shelves) -> Vec<Memory>) -> Vec<Memory> {
    Local::with(|local| local.map(|local| local.remove(select))).unwrap_or_default()
}

/// At least `size` bytes, which may hold an earlier user's data.
#[inline]
pub(super) fn take(size: usize) -> Option<Memory> {
    let class = Class::fitting(size)?;
    let memory = Local::with(|local| local.map(|local| local.take(class))).unwrap_or_else(|| {
        Local::open();
        Shared::get().take(class, 0, drop)
    });
    memory.inspect(|it| it.set_cached(false))
}

/// Never opens a cache: a C thread's last destructors run too late to have one closed again.
#[inline]
pub(super) fn give(memory: Memory) {
    if memory.process.is_current() {
        memory.set_cached(true);
        Local::with(|local| match local {
            Some(local) => local.give(memory),
            None => Shared::get().give([memory]),
        });
    }
}
