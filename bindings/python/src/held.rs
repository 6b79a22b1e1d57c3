//! Python objects that the engine holds.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use pyo3::prelude::*;

use crate::interpreter::attached;

/// How many releases may be in progress, one inside the other, before further ones wait their turn.
const DEEPEST_RELEASE: usize = 16;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Py<PyAny>>> = const { RefCell::new(Vec::new()) };
}

/// A reference that the engine holds. Unlike a plain `Py`, it is given up at once on any thread.
pub struct Held<T = PyAny>(ManuallyDrop<Py<T>>);

impl<T> From<Bound<'_, T>> for Held<T> {
    fn from(object: Bound<'_, T>) -> Self {
        Self(ManuallyDrop::new(object.unbind()))
    }
}

impl<T> std::ops::Deref for Held<T> {
    type Target = Py<T>;

    #[inline(always)]
    fn deref(&self) -> &Py<T> {
        &self.0
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        // If the interpreter is exiting, the reference is left to it.
        let _ = attached(|_| {
            // SAFETY: nothing uses the field after this.
            release(unsafe { ManuallyDrop::take(&mut self.0) }.into_any());
            Ok(())
        });
    }
}

/// Frees a chain of any length, such as promises kept with each other, on a stack of bounded depth.
fn release(object: Py<PyAny>) {
    if DEPTH.get() >= DEEPEST_RELEASE {
        let _ = POSTPONED.try_with(|postponed| postponed.borrow_mut().push(object));
        return;
    }
    DEPTH.set(DEPTH.get() + 1);
    drop(object);
    while let Ok(Some(next)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop()) {
        drop(next);
    }
    DEPTH.set(DEPTH.get() - 1);
}
