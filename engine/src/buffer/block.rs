//! A counted reference to bytes.

use std::ptr::NonNull;

use bytes::Bytes;

use super::pool::{self, Memory};
use crate::sync::atomic::{AtomicUsize, Ordering, fence};
use crate::{Error, ErrorKind, Result};

struct Header {
    references: AtomicUsize,
    storage: Storage,
}

enum Storage {
    /// The header lies in this memory's prefix.
    Pooled(Memory),
    /// The header is boxed, and the bytes are never written.
    Adopted(Bytes),
}

const _: () = assert!(size_of::<Header>() <= pool::PREFIX && align_of::<Header>() <= pool::ALIGN);

/// One reference to `size()` initialised bytes, which may be written only while it is exclusive.
pub(super) struct Block(NonNull<Header>);

// SAFETY: the count is atomic, and the rest of the header does not change while references exist.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    /// At least `size` bytes from the pool.
    #[inline]
    pub(super) fn new(size: usize) -> Result<Self> {
        let memory = pool::take(size).ok_or_else(|| out_of_memory(size))?;
        let header = memory.prefix().cast::<Header>();
        // SAFETY: the prefix is unused, and large and aligned enough by the assertion above.
        unsafe { header.write(Header { references: AtomicUsize::new(1), storage: Storage::Pooled(memory) }) };
        Ok(Self(header))
    }

    pub(super) fn adopt(bytes: Bytes) -> Self {
        let header = Header { references: AtomicUsize::new(1), storage: Storage::Adopted(bytes) };
        Self(NonNull::from(Box::leak(Box::new(header))))
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: this reference keeps the header alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn id(&self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(super) fn start(&self) -> NonNull<u8> {
        match &self.header().storage {
            Storage::Pooled(memory) => memory.bytes(),
            Storage::Adopted(bytes) => NonNull::from(&bytes[..]).cast(),
        }
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        match &self.header().storage {
            Storage::Pooled(memory) => memory.size(),
            Storage::Adopted(bytes) => bytes.len(),
        }
    }

    /// Whether nobody else can see the bytes.
    #[inline]
    pub(super) fn is_exclusive(&self) -> bool {
        self.is_last() && matches!(self.header().storage, Storage::Pooled(_))
    }

    #[inline]
    fn is_last(&self) -> bool {
        // Acquire: the reads of those who let go come before our writes.
        self.header().references.load(Ordering::Acquire) == 1
    }
}

#[cold]
fn out_of_memory(size: usize) -> Error {
    Error::new(ErrorKind::Capacity, format!("cannot allocate a buffer of {size} bytes"))
}

impl Clone for Block {
    #[inline]
    fn clone(&self) -> Self {
        // Only forgotten references can get this far, and a wrapped count would free bytes in use.
        if self.header().references.fetch_add(1, Ordering::Relaxed) > isize::MAX as usize {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        // Nobody can clone the last reference while it is dropped, so a load settles the common case.
        if !self.is_last() {
            if self.header().references.fetch_sub(1, Ordering::Release) != 1 {
                return;
            }
            fence(Ordering::Acquire);
        }
        if matches!(self.header().storage, Storage::Adopted(_)) {
            // SAFETY: this was the last reference, and `adopt` boxed the header.
            return drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
        // SAFETY: this was the last reference, so the header is moved out only once.
        if let Storage::Pooled(memory) = unsafe { self.0.read() }.storage {
            pool::give(memory);
        }
    }
}
