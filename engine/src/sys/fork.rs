//! Tells a forked child's objects from those it inherited.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock};

use crate::{Error, ErrorKind, Result};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process that made an object, as the number of forks in its ancestry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        static WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // Not a `Once`, on which a child could wait forever. A race only counts each fork twice.
        if !WATCHING.load(Ordering::Acquire) {
            // SAFETY: the handler only touches an atomic, which is allowed between fork and exec.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
            WATCHING.store(true, Ordering::Release);
        }
        Self(FORKS.load(Ordering::Relaxed))
    }

    pub(crate) fn number(self) -> u32 {
        self.0
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }

    /// Comes before every lock: in a child, the thread that held it no longer exists.
    #[inline]
    pub(crate) fn check(self) -> Result<()> {
        if self.is_current() { Ok(()) } else { Err(inherited()) }
    }
}

#[cold]
pub(crate) fn inherited() -> Error {
    Error::new(ErrorKind::Forked, "this handle belongs to the parent process; make a new one after fork")
}

/// A global that a forked child starts afresh, leaving the parent's copy and its locks alone.
pub(crate) struct PerProcess<T> {
    current: AtomicPtr<(Process, T)>,
    shares: PhantomData<T>,
}

impl<T: Default + Send + Sync + 'static> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), shares: PhantomData }
    }

    #[inline]
    pub(crate) fn get(&self) -> &'static T {
        loop {
            let seen = self.current.load(Ordering::Acquire);
            // SAFETY: a published pointer comes from a box that is never freed or changed.
            match unsafe { seen.as_ref() } {
                Some((process, value)) if process.is_current() => return value,
                _ => self.replace(seen),
            }
        }
    }

    #[cold]
    fn replace(&self, seen: *mut (Process, T)) {
        let fresh = Box::into_raw(Box::new((Process::current(), T::default())));
        if self.current.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread won, so nobody else has seen `fresh`.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

/// A setting that a forked child keeps, and can change whatever other threads were doing with it.
pub(crate) struct Heritable<T> {
    /// A box or null. It changes in one step, so a child never finds it half written.
    value: AtomicPtr<T>,
    shares: PhantomData<RwLock<T>>,
}

/// Keeps the box of any `Heritable` from being freed while it is read.
static BOXES: PerProcess<RwLock<()>> = PerProcess::new();

impl<T> Heritable<T> {
    pub(crate) const fn new() -> Self {
        Self { value: AtomicPtr::new(ptr::null_mut()), shares: PhantomData }
    }

    pub(crate) fn get(&self) -> Option<T>
    where
        T: Clone,
    {
        let _reading = BOXES.get().read().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `replace` takes the box out only while nobody reads.
        unsafe { self.value.load(Ordering::Acquire).as_ref() }.cloned()
    }

    pub(crate) fn replace(&self, value: Option<T>) -> Option<T> {
        let new = value.map_or(ptr::null_mut(), |value| Box::into_raw(Box::new(value)));
        let _writing = BOXES.get().write().unwrap_or_else(PoisonError::into_inner);
        let old = self.value.swap(new, Ordering::AcqRel);
        // SAFETY: it came from a box, and no reader has it or can find it any more.
        (!old.is_null()).then(|| *unsafe { Box::from_raw(old) })
    }
}

impl<T> From<T> for Heritable<T> {
    fn from(value: T) -> Self {
        Self { value: AtomicPtr::new(Box::into_raw(Box::new(value))), shares: PhantomData }
    }
}

impl<T> Drop for Heritable<T> {
    fn drop(&mut self) {
        self.replace(None);
    }
}
