//! A long frame that comes in small pieces. Its `bytes` is made with room to spare and extended in place,
//! since a new one for each piece would cost quadratic time.

use std::ptr;

use ferrule::{Channel, MemoryCharge};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::held::Held;
use crate::spare_bytes::refill;

/// Only where the object's layout is known.
const IS_ENABLED: bool = cfg!(not(Py_3_15));

/// Copying less than this costs about as much as the call that gets it.
const LONG_FROM: usize = 16 << 10;

/// A frame that grows by this share of its size can be copied: those copies add up to a few times the frame.
const GROWTH: usize = 4;

pub struct GrowingFrame {
    bytes: Held<PyBytes>,
    /// The size that the object was made with.
    capacity: usize,
    charge: MemoryCharge,
}

impl GrowingFrame {
    /// `frame` as `bytes`. `kept` is left by the call that showed its first `seen` bytes, and is for the
    /// next.
    #[inline]
    pub fn show<'py>(
        py: Python<'py>,
        kept: &mut Option<Box<Self>>,
        channel: &Channel,
        frame: &[u8],
        seen: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let earlier = kept.take();
        if !IS_ENABLED || seen < LONG_FROM || !(seen..seen + seen / GROWTH).contains(&frame.len()) {
            return Ok(PyBytes::new(py, frame));
        }
        let (growing, start) = match earlier.filter(|it| it.can_extend(py, seen, frame.len())) {
            Some(earlier) => (earlier, seen),
            None => (Self::with_capacity(py, channel, frame.len() + frame.len() / GROWTH)?, 0),
        };
        // SAFETY: the object is new, or `can_extend` has found it unshared and large enough.
        unsafe { refill(growing.bytes.as_ptr().cast(), start, &frame[start..]) };
        Ok(kept.insert(growing).bytes.bind(py).clone())
    }

    /// The content is undefined until it is filled.
    fn with_capacity(py: Python<'_>, channel: &Channel, capacity: usize) -> PyResult<Box<Self>> {
        // SAFETY: the call returns a new `bytes`, or null with an exception set.
        let bytes = unsafe {
            let made = ffi::PyBytes_FromStringAndSize(ptr::null(), capacity as ffi::Py_ssize_t);
            Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked()
        };
        let mut growing = Box::new(Self { bytes: bytes.into(), capacity, charge: MemoryCharge::default() });
        growing.charge.set(channel, capacity);
        Ok(growing)
    }

    fn can_extend(&self, py: Python<'_>, from: usize, to: usize) -> bool {
        let bytes = self.bytes.bind(py);
        bytes.as_bytes().len() == from && to <= self.capacity && is_unshared(bytes)
    }
}

fn is_unshared(bytes: &Bound<'_, PyBytes>) -> bool {
    #[cfg(Py_3_14)]
    // SAFETY: the object is live, and the thread is attached.
    return unsafe { ffi::PyUnstable_Object_IsUniquelyReferenced(bytes.as_ptr()) } == 1;
    #[cfg(not(Py_3_14))]
    // SAFETY: the object is live, and under the GIL its count is exact.
    return cfg!(not(Py_GIL_DISABLED)) && unsafe { ffi::Py_REFCNT(bytes.as_ptr()) } == 1;
}
