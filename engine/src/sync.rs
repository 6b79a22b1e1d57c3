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
