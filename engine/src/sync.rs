//! Locks and atomics that the loom models can replace with their own.

#[cfg(all(test, feature = "loom"))]
use loom::sync as imp;
#[cfg(not(all(test, feature = "loom")))]
use std::sync as imp;
use std::sync::PoisonError;

pub(crate) use imp::{MutexGuard, atomic};

/// A mutex without poisoning: user code never runs under one, so no panic leaves half a change.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether this is the only reference, for a value that has no weak ones. If so, all that the earlier holders
/// did with it has been seen.
pub(crate) fn is_unshared<T: ?Sized>(value: &std::sync::Arc<T>) -> bool {
    let is_unshared = std::sync::Arc::strong_count(value) == 1;
    std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
    is_unshared
}
