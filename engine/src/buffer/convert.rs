//! Buffers among the standard traits and those of the `bytes` crate.

use std::io::IoSlice;

use bytes::buf::UninitSlice;
use bytes::{Buf, BufMut, Bytes};

use super::{Buffer, Composite, ReadBytes};

impl Default for Buffer {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl AsRef<[u8]> for Buffer {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// Compares the readable bytes.
impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        self[..] == other[..]
    }
}

impl Eq for Buffer {}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        Self::copy_from(bytes)
    }
}

/// Shares the bytes, which stay outside the pool's figures. The first write copies them.
impl From<Bytes> for Buffer {
    fn from(bytes: Bytes) -> Self {
        Self::adopt(bytes).tracked()
    }
}

/// Shares the readable bytes.
impl From<Buffer> for Bytes {
    fn from(buffer: Buffer) -> Self {
        Self::from_owner(buffer)
    }
}

impl Buf for Buffer {
    #[inline]
    fn remaining(&self) -> usize {
        self.len()
    }

    #[inline]
    fn chunk(&self) -> &[u8] {
        self
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.consume(count);
    }

    fn copy_to_bytes(&mut self, count: usize) -> Bytes {
        self.read_slice(count).unwrap_or_else(|error| panic!("{error}")).into()
    }
}

// SAFETY: `chunk_mut` is the memory that `advance_mut` makes readable, and is empty only at the maximum.
unsafe impl BufMut for Buffer {
    #[inline]
    fn remaining_mut(&self) -> usize {
        self.max_capacity() - self.write_index()
    }

    #[inline]
    unsafe fn advance_mut(&mut self, count: usize) {
        self.commit(count);
    }

    #[inline]
    fn chunk_mut(&mut self) -> &mut UninitSlice {
        self.reserve(self.remaining_mut().min(1)).unwrap_or_else(|error| panic!("{error}"));
        // Write-only, so an earlier user's data cannot be read through it.
        UninitSlice::new(self.spare_mut())
    }

    #[inline]
    fn put_slice(&mut self, bytes: &[u8]) {
        self.write_bytes(bytes).unwrap_or_else(|error| panic!("{error}"));
    }
}

impl Buf for Composite {
    fn remaining(&self) -> usize {
        self.len()
    }

    fn chunk(&self) -> &[u8] {
        self.parts().next().map_or(&[], |part| part)
    }

    fn chunks_vectored<'a>(&'a self, slots: &mut [IoSlice<'a>]) -> usize {
        slots.iter_mut().zip(self.parts()).map(|(slot, part)| *slot = IoSlice::new(part)).count()
    }

    fn advance(&mut self, count: usize) {
        self.skip(count).unwrap_or_else(|error| panic!("{error}"));
    }
}
