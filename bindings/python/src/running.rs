//! Which callback runs on this thread, so that its Python context can reach the engine's without a lock.

use std::cell::Cell;
use std::ptr;

use pyo3::ffi::PyObject;

use crate::spare_bytes::SpareBytes;

/// What every message needs, in one thread-local, since each look-up of one is a call in a shared library.
pub struct Thread {
    /// This thread's loop has attached, and stays so until its turn ends.
    pub holds_turn: Cell<bool>,
    /// Kept until the turn ends.
    pub spare_bytes: SpareBytes,
    /// The Python context of the innermost callback. Null while `live` is borrowed.
    owner: Cell<*mut PyObject>,
    /// That callback's `ferrule::Context`.
    live: Cell<*mut ()>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            holds_turn: Cell::new(false),
            spare_bytes: SpareBytes::new(),
            owner: Cell::new(ptr::null_mut()),
            live: Cell::new(ptr::null_mut()),
        }
    };
}

impl Thread {
    /// This thread's. Unlike `LocalKey::with`, it lets the caller's code be inlined.
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: the value has no destructor, so it lasts as long as its thread, and a reference to it
        // cannot leave that thread, since it is not `Sync`.
        unsafe { &*THREAD.with(ptr::from_ref) }
    }

    /// Makes `cx` reachable through the Python context `owner` while `callback` runs.
    #[inline(always)]
    pub fn lend<R>(
        &self,
        owner: *mut PyObject,
        cx: &mut ferrule::Context<'_>,
        callback: impl FnOnce() -> R,
    ) -> R {
        let _outer = self.replace(owner, ptr::from_mut(cx).cast());
        callback()
    }

    /// Gives `code` the engine's context if the innermost callback on this thread is `owner`'s.
    #[inline(always)]
    pub fn borrow<R>(
        &self,
        owner: *mut PyObject,
        code: impl FnOnce(&mut ferrule::Context<'_>) -> R,
    ) -> Option<R> {
        if self.owner.get() != owner {
            return None;
        }
        let lent = self.replace(ptr::null_mut(), self.live.get());
        // SAFETY: `lend` is further up this thread's stack, and leaves its context alone until it takes the
        // pointer back. With no owner set, Python code that runs meanwhile cannot borrow it again.
        Some(code(unsafe { &mut *lent.live.cast() }))
    }

    /// For a child forked inside a callback, whose context is the parent's.
    pub fn forget_callback(&self) {
        self.owner.set(ptr::null_mut());
    }

    #[inline(always)]
    fn replace(&self, owner: *mut PyObject, live: *mut ()) -> Restore<'_> {
        Restore { thread: self, owner: self.owner.replace(owner), live: self.live.replace(live) }
    }
}

struct Restore<'a> {
    thread: &'a Thread,
    owner: *mut PyObject,
    live: *mut (),
}

impl Drop for Restore<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.thread.owner.set(self.owner);
        self.thread.live.set(self.live);
    }
}
