//! Which loop a line belongs to.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

thread_local! {
    static TURNING: Cell<Option<LoopId>> = const { Cell::new(None) };
}

/// Tells a loop from those of other engines, which have the same indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LoopId {
    serial: u32,
    index: u32,
}

impl LoopId {
    pub(crate) fn new(index: usize) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self { serial: NEXT.fetch_add(1, Ordering::Relaxed), index: index as u32 }
    }

    pub(crate) fn index(self) -> usize {
        self.index as usize
    }

    /// The loop whose turn this thread is in.
    pub(crate) fn current() -> Option<Self> {
        TURNING.get()
    }

    #[inline]
    pub(crate) fn set_current(id: Option<Self>) {
        TURNING.set(id);
    }
}
