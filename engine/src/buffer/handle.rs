//! Buffers as checked numbers, for C.

use std::ops::RangeBounds;

use super::AnyBuffer;
use crate::Result;
use crate::handles::LockingTable;

static BUFFERS: LockingTable<AnyBuffer> = LockingTable::new("buffer");

/// One reference to a buffer, usable from any thread and released once. After that, every call with
/// it gives an `InvalidHandle` error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct BufferHandle(u64);

impl BufferHandle {
    /// A handle that owns `buffer`.
    pub fn new(buffer: impl Into<AnyBuffer>) -> Self {
        Self(BUFFERS.insert(buffer.into()))
    }

    /// The handle with this number. Any number is safe: it is checked at each use.
    pub const fn from_raw(raw: u64) -> Self {
        Self(raw)
    }

    /// The handle's number, which is never 0 for one that was valid.
    pub const fn to_raw(self) -> u64 {
        self.0
    }

    /// Runs `operation` on the buffer under this handle's own lock, so it must not use a handle or
    /// run user code. New references come from the calls below, which record their site outside the lock.
    pub fn with<R>(self, operation: impl FnOnce(&mut AnyBuffer) -> Result<R>) -> Result<R> {
        BUFFERS.with(self.0, operation)?
    }

    /// An untracked duplicate, to use with no lock held for the length of a call, as a write does.
    pub fn snapshot(self) -> Result<AnyBuffer> {
        self.with(|buffer| Ok(buffer.untracked_clone()))
    }

    /// A new handle to a duplicate: the same bytes, with indexes of its own.
    pub fn retain(self) -> Result<Self> {
        self.snapshot().map(Self::tracked)
    }

    /// Ends the handle, after any operation that another thread has begun with it.
    pub fn release(self) -> Result<()> {
        BUFFERS.remove(self.0).map(drop)
    }

    /// A new handle to a view of `range` of the readable bytes.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.with(|buffer| buffer.untracked_slice(range)).map(Self::tracked)
    }

    /// Reads `count` bytes as a new handle to a view.
    pub fn read_slice(self, count: usize) -> Result<Self> {
        self.with(|buffer| buffer.untracked_read_slice(count)).map(Self::tracked)
    }

    /// A new handle to a copy of the readable bytes.
    pub fn copy(self) -> Result<Self> {
        self.with(|buffer| buffer.untracked_copy()).map(Self::tracked)
    }

    /// Appends the readable bytes of `other`, which may be this handle, by sharing them.
    pub fn push(self, other: Self) -> Result<()> {
        // One lock at a time, so that two threads pushing to each other's handles cannot deadlock.
        let other = other.snapshot()?;
        self.with(|buffer| buffer.push(&other))
    }

    fn tracked(buffer: AnyBuffer) -> Self {
        Self::new(buffer.tracked())
    }
}
