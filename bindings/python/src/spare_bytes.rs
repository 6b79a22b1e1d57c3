//! Refills a `bytes` object that no handler kept, which saves making and freeing one for each message.
//! CPython's own iterators do the same with their result tuples.

use std::cell::Cell;
use std::ptr;

use pyo3::ffi::{self, PyBytesObject, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// Only where the object's layout is known, and a count of 1 proves that nobody else has it.
const IS_ENABLED: bool = cfg!(not(any(Py_GIL_DISABLED, Py_3_15)));

/// The most unused room in a refilled object, which a handler might go on to keep.
const MOST_SLACK: usize = 128;

pub struct SpareBytes {
    /// The only reference to the object, or null.
    object: Cell<*mut PyObject>,
    /// The size that the object was made with.
    capacity: Cell<usize>,
}

impl SpareBytes {
    pub const fn new() -> Self {
        Self { object: Cell::new(ptr::null_mut()), capacity: Cell::new(0) }
    }

    /// Shows `code` a `bytes` with the given content.
    #[inline(always)]
    pub fn with<'py, R>(
        &self,
        py: Python<'py>,
        content: &[u8],
        code: impl FnOnce(&Bound<'py, PyAny>) -> R,
    ) -> R {
        let capacity = self.capacity.get();
        let fits = capacity.wrapping_sub(content.len()) <= MOST_SLACK;
        let (bytes, capacity) = match self.take(py).filter(|_| fits) {
            Some(spare) => {
                // SAFETY: a spare is a `bytes` of that capacity, and this is the only reference to it.
                unsafe { refill(spare.as_ptr().cast(), 0, content) };
                (spare, capacity)
            }
            None => (PyBytes::new(py, content).into_any(), content.len()),
        };
        let result = code(&bytes);
        // SAFETY: the object is live.
        if IS_ENABLED && unsafe { ffi::Py_REFCNT(bytes.as_ptr()) } == 1 && self.object.get().is_null() {
            self.object.set(bytes.into_ptr());
            self.capacity.set(capacity);
        }
        result
    }

    /// Takes the spare object out; dropping it frees it.
    #[inline(always)]
    pub fn take<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        // SAFETY: the pointer is null, or an owned reference that is given up here.
        unsafe { Bound::from_owned_ptr_or_opt(py, self.object.replace(ptr::null_mut())) }
    }
}

/// Keeps the first `kept` bytes, and puts `rest` after them.
///
/// # Safety
/// Nobody else may refer to `bytes`, and it must have been made with room for both.
#[inline(always)]
#[allow(deprecated, reason = "the cached hash has to be reset")]
pub unsafe fn refill(bytes: *mut PyBytesObject, kept: usize, rest: &[u8]) {
    // SAFETY: by the caller's promise. Every `bytes` has room for a NUL after its content.
    unsafe {
        let start = (&raw mut (*bytes).ob_sval).cast::<u8>().add(kept);
        start.copy_from_nonoverlapping(rest.as_ptr(), rest.len());
        start.add(rest.len()).write(0);
        (*bytes).ob_base.ob_size = (kept + rest.len()) as ffi::Py_ssize_t;
        (*bytes).ob_shash = -1;
    }
}
