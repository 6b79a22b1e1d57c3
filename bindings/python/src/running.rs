//! Which callback runs on this thread, so that its Python context can reach the engine's without a lock.

use std::cell::{Cell, RefCell};
use std::ptr;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;

use crate::greenlets::{self, Greenlet};
use crate::spare_bytes::SpareBytes;

/// Whether this thread's loop has attached, and so stays until its turn ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Detached,
    Attached,
    /// It has, but a callback forked and this is the child.
    Inherited,
}

/// What every message needs, in one thread-local, since each look-up of one is a call in a shared library.
pub struct Thread {
    pub turn: Cell<Turn>,
    /// Kept until the turn ends.
    pub spare_bytes: SpareBytes,
    /// That of the innermost callback on the thread's own stack.
    loan: Cell<Loan>,
}

/// A running callback's `ferrule::Context`.
#[derive(Clone, Copy)]
struct Loan {
    /// The Python context that may borrow it. Null while it is borrowed.
    owner: *mut PyObject,
    live: *mut (),
}

const NO_LOAN: Loan = Loan { owner: ptr::null_mut(), live: ptr::null_mut() };

thread_local! {
    static THREAD: Thread = const {
        Thread { turn: Cell::new(Turn::Detached), spare_bytes: SpareBytes::new(), loan: Cell::new(NO_LOAN) }
    };
    /// Those of all callbacks on other greenlets, oldest first.
    static GREENLET_LOANS: RefCell<Vec<(Greenlet, Loan)>> = const { RefCell::new(Vec::new()) };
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
        owner: &Bound<'_, PyAny>,
        cx: &mut ferrule::Context<'_>,
        callback: impl FnOnce() -> R,
    ) -> R {
        self.lend_on(greenlets::current(owner.py()), owner, cx, callback)
    }

    /// Like [`lend`](Self::lend), for a caller that knows which greenlet is running.
    #[inline(always)]
    pub fn lend_on<R>(
        &self,
        greenlet: Option<Greenlet>,
        owner: &Bound<'_, PyAny>,
        cx: &mut ferrule::Context<'_>,
        callback: impl FnOnce() -> R,
    ) -> R {
        let _outer = self.replace(greenlet, Loan { owner: owner.as_ptr(), live: ptr::from_mut(cx).cast() });
        callback()
    }

    /// Gives `code` the engine's context if the innermost callback on this stack is `owner`'s.
    #[inline(always)]
    pub fn borrow<R>(
        &self,
        owner: &Bound<'_, PyAny>,
        code: impl FnOnce(&mut ferrule::Context<'_>) -> R,
    ) -> Option<R> {
        self.borrow_on(greenlets::current(owner.py()), owner, code)
    }

    /// Like [`borrow`](Self::borrow), for a caller that knows which greenlet is running.
    #[inline(always)]
    pub fn borrow_on<R>(
        &self,
        greenlet: Option<Greenlet>,
        owner: &Bound<'_, PyAny>,
        code: impl FnOnce(&mut ferrule::Context<'_>) -> R,
    ) -> Option<R> {
        let loan = greenlet.map_or_else(|| self.loan.get(), innermost_on);
        if loan.owner != owner.as_ptr() {
            return None;
        }
        let _borrowed = self.replace(greenlet, NO_LOAN);
        // SAFETY: `lend` is further up this very stack, and leaves its context alone until it takes the
        // pointer back. With no loan set, Python code that runs meanwhile cannot borrow it again.
        Some(code(unsafe { &mut *loan.live.cast() }))
    }

    /// Gives `code` the engine's context of the innermost callback on this stack, whoever's that is.
    #[inline(always)]
    pub fn borrow_any<R>(
        &self,
        py: Python<'_>,
        code: impl FnOnce(Option<&mut ferrule::Context<'_>>) -> R,
    ) -> R {
        let greenlet = greenlets::current(py);
        let loan = greenlet.map_or_else(|| self.loan.get(), innermost_on);
        let _borrowed = self.replace(greenlet, NO_LOAN);
        // SAFETY: as in `borrow_on`; without a loan the pointer is null.
        code(unsafe { loan.live.cast::<ferrule::Context<'_>>().as_mut() })
    }

    /// For a child forked inside a callback, whose context is the parent's.
    pub fn forget_callback(&self) {
        self.loan.set(NO_LOAN);
        GREENLET_LOANS.with_borrow_mut(|loans| loans.iter_mut().for_each(|(_, loan)| *loan = NO_LOAN));
        if self.turn.get() == Turn::Attached {
            self.turn.set(Turn::Inherited);
        }
    }

    #[inline(always)]
    fn replace(&self, greenlet: Option<Greenlet>, loan: Loan) -> Restore<'_> {
        let outer = self.loan.get();
        match greenlet {
            None => self.loan.set(loan),
            Some(greenlet) => push_on(greenlet, loan),
        }
        Restore { thread: self, greenlet, outer }
    }
}

struct Restore<'a> {
    thread: &'a Thread,
    greenlet: Option<Greenlet>,
    outer: Loan,
}

impl Drop for Restore<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.greenlet {
            None => self.thread.loan.set(self.outer),
            Some(greenlet) => pop_on(greenlet),
        }
    }
}

#[cold]
fn innermost_on(greenlet: Greenlet) -> Loan {
    GREENLET_LOANS.with_borrow(|loans| loans.iter().rfind(|it| it.0 == greenlet).map_or(NO_LOAN, |it| it.1))
}

#[cold]
fn push_on(greenlet: Greenlet, loan: Loan) {
    GREENLET_LOANS.with_borrow_mut(|loans| loans.push((greenlet, loan)));
}

#[cold]
fn pop_on(greenlet: Greenlet) {
    GREENLET_LOANS
        .with_borrow_mut(|loans| loans.iter().rposition(|it| it.0 == greenlet).map(|at| loans.remove(at)));
}
