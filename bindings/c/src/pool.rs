//! The buffer pool's figures.

use ferrule::buffer::{PoolStats, pool_stats, trim_pool};

use crate::boundary::guard;
use crate::growing::fill_struct;
use crate::status::ferrule_status;

/// The pool's figures for the whole process. They are exact while no other thread uses buffers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_pool_stats {
    pub size: usize,
    /// Allocations in use. Slices and duplicates that share one count once.
    pub live_buffers: usize,
    /// The size of the allocations in use.
    pub live_bytes: usize,
    /// Memory that is kept for reuse.
    pub cached_bytes: usize,
    /// How often nothing cached fitted, and memory came from the system.
    pub system_allocations: u64,
}

/// Fills `stats`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pool_get_stats(
    stats: *mut ferrule_pool_stats,
    size: usize,
) -> ferrule_status {
    let read = || {
        let PoolStats { live_buffers, live_bytes, cached_bytes, system_allocations, .. } = pool_stats();
        Ok(ferrule_pool_stats { size, live_buffers, live_bytes, cached_bytes, system_allocations })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("stats", stats, size, read) }
}

/// Gives the shared cache and this thread's back to the system. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pool_trim() -> ferrule_status {
    guard(|| {
        trim_pool();
        Ok(())
    })
}
