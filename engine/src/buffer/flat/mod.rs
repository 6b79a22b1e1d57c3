//! The contiguous buffer: making one, its indexes, and its views.

#[cfg(all(test, feature = "loom"))]
mod loom_models;
#[cfg(all(test, not(feature = "loom")))]
mod tests;
mod write;

use std::ops::{Deref, Range, RangeBounds};
use std::ptr::NonNull;
use std::{fmt, slice};

use super::block::Block;
use super::leak::Tracking;
use super::{ReadBytes, UNLIMITED, bounds};
use crate::Result;

/// Contiguous bytes with a read and a write index. It dereferences to the readable bytes.
///
/// `clone` makes a duplicate, which shares the bytes and has indexes of its own. Peeks and integer
/// reads come from [`ReadBytes`].
pub struct Buffer {
    block: Option<Block>,
    /// Index 0. The `capacity` bytes from here lie in the block; with no block there are none.
    origin: NonNull<u8>,
    // read <= write <= capacity <= max_capacity
    read: usize,
    write: usize,
    capacity: usize,
    max_capacity: usize,
    pub(super) tracking: Tracking,
}

// SAFETY: `origin` points into the block, whose bytes are written only through `&mut` of its sole holder.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// An empty buffer, which allocates at its first write.
    #[inline]
    pub const fn new() -> Self {
        Self::empty(Tracking::Undecided)
    }

    /// An empty buffer with room for at least `capacity` bytes.
    ///
    /// # Panics
    /// If the memory cannot be had; [`try_with_capacity`](Self::try_with_capacity) returns an error.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self::internal(capacity).tracked()
    }

    /// An empty buffer with room for at least `capacity` bytes, or a `Capacity` error.
    pub fn try_with_capacity(capacity: usize) -> Result<Self> {
        Self::with_limits(capacity, UNLIMITED)
    }

    /// An empty buffer with room for at least `capacity` bytes, which never grows past `max_capacity`.
    pub fn with_limits(capacity: usize, max_capacity: usize) -> Result<Self> {
        bounds::grown(0, capacity, max_capacity)?;
        let mut buffer = Self::allocate(capacity)?;
        buffer.set_max_capacity(max_capacity)?;
        Ok(buffer.tracked())
    }

    /// A buffer that holds a copy of `bytes`.
    ///
    /// # Panics
    /// If the memory cannot be had; [`try_copy_from`](Self::try_copy_from) returns an error.
    #[inline]
    pub fn copy_from(bytes: &[u8]) -> Self {
        or_panic(Self::try_copy_from(bytes))
    }

    /// A buffer that holds a copy of `bytes`, or a `Capacity` error.
    #[inline]
    pub fn try_copy_from(bytes: &[u8]) -> Result<Self> {
        Self::gather(bytes.len(), [bytes]).map(Self::tracked)
    }

    /// The number of readable bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.write - self.read
    }

    /// Whether there is nothing to read.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.read == self.write
    }

    /// How far the write index can go before the buffer grows.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How far the write index can ever go; [`UNLIMITED`] by default.
    pub fn max_capacity(&self) -> usize {
        self.max_capacity
    }

    /// Sets the maximum capacity, which must cover the bytes already written.
    pub fn set_max_capacity(&mut self, max_capacity: usize) -> Result<()> {
        self.max_capacity = bounds::max_capacity(max_capacity, self.write)?;
        self.capacity = self.capacity.min(max_capacity);
        Ok(())
    }

    /// Where the next read starts.
    #[inline]
    pub fn read_index(&self) -> usize {
        self.read
    }

    /// Where the next write starts.
    #[inline]
    pub fn write_index(&self) -> usize {
        self.write
    }

    /// Moves the read index, back to 0 or on as far as the write index.
    pub fn set_read_index(&mut self, index: usize) -> Result<()> {
        bounds::index_order(index, self.write)?;
        self.read = index;
        Ok(())
    }

    /// Passes over `count` readable bytes.
    #[inline]
    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.read += bounds::span(0, count, self.len())?.end;
        Ok(())
    }

    /// Whether a write would have to copy the bytes first.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.block.as_ref().is_some_and(|block| !block.is_exclusive())
    }

    /// A view of `range` of the readable bytes, without copying.
    #[inline]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let mut slice = self.view(bounds::range(range, self.len())?);
        slice.tracking = self.tracking.derive(slice.capacity);
        Ok(slice)
    }

    /// Reads `count` bytes as a view, without copying.
    pub fn read_slice(&mut self, count: usize) -> Result<Self> {
        self.slice(..count).inspect(|_| self.read += count)
    }

    /// The readable bytes in memory of their own.
    pub fn copy(&self) -> Result<Self> {
        Self::try_copy_from(self)
    }

    /// Everything up to the write index.
    #[inline]
    pub(super) fn written(&self) -> &[u8] {
        // SAFETY: these bytes lie in the block, and nobody writes them while this holder is borrowed.
        unsafe { slice::from_raw_parts(self.origin.as_ptr(), self.write) }
    }
}

// The engine's own calls. Leak tracking sees none of their results until `tracked`.
impl Buffer {
    /// An untracked buffer. Its clones and slices are untracked too.
    #[inline]
    pub(crate) fn internal(capacity: usize) -> Self {
        or_panic(Self::allocate(capacity))
    }

    /// Hands a buffer to the user, with the caller as its site.
    #[inline]
    pub(crate) fn tracked(mut self) -> Self {
        self.tracking = Tracking::begin(self.capacity);
        self
    }

    /// An untracked duplicate, even of a user's buffer.
    #[inline]
    pub(crate) fn untracked_clone(&self) -> Self {
        Self { block: self.block.clone(), tracking: Tracking::Internal, ..*self }
    }

    /// An untracked view of `part`, if that lies inside the readable bytes.
    #[inline]
    pub(crate) fn share(&self, part: &[u8]) -> Option<Self> {
        let start = part.as_ptr().addr().checked_sub(self.as_ptr().addr())?;
        let end = start + part.len();
        (end <= self.len()).then(|| self.view(start..end))
    }

    /// Tells apart the allocations that are alive; 0 if there is none.
    #[inline]
    pub(crate) fn block_id(&self) -> usize {
        self.block.as_ref().map_or(0, Block::id)
    }

    /// The size of the allocation that this buffer keeps alive.
    #[inline]
    pub(crate) fn block_size(&self) -> usize {
        self.block.as_ref().map_or(0, Block::size)
    }

    /// Passes over `count` bytes, which must be readable.
    #[inline]
    pub(crate) fn consume(&mut self, count: usize) {
        assert!(count <= self.len(), "consumed more than is readable");
        self.read += count;
    }

    #[inline]
    const fn empty(tracking: Tracking) -> Self {
        let origin = NonNull::dangling();
        Self { block: None, origin, read: 0, write: 0, capacity: 0, max_capacity: UNLIMITED, tracking }
    }

    #[inline]
    fn allocate(capacity: usize) -> Result<Self> {
        Ok(if capacity == 0 { Self::empty(Tracking::Internal) } else { Self::over(Block::new(capacity)?) })
    }

    #[inline]
    fn over(block: Block) -> Self {
        let (origin, capacity) = (block.start(), block.size());
        let (max_capacity, tracking) = (UNLIMITED, Tracking::Internal);
        Self { block: Some(block), origin, read: 0, write: 0, capacity, max_capacity, tracking }
    }

    pub(super) fn adopt(bytes: bytes::Bytes) -> Self {
        let mut buffer = Self::over(Block::adopt(bytes));
        buffer.write = buffer.capacity;
        buffer
    }

    /// An untracked copy of `pieces`, which are `len` bytes in all.
    #[inline]
    pub(super) fn gather<'a>(len: usize, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let mut buffer = Self::allocate(len)?;
        pieces.into_iter().for_each(|piece| buffer.append(piece));
        Ok(buffer)
    }

    /// An untracked view of `range`, which must lie within the readable bytes.
    #[inline]
    pub(super) fn view(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        let mut view = Self::empty(Tracking::Internal);
        view.max_capacity = self.max_capacity;
        // An empty view has no reason to keep the block alive.
        if !range.is_empty() {
            view.block = self.block.clone();
            // SAFETY: the range was checked to lie below the write index.
            view.origin = unsafe { self.origin.add(self.read + range.start) };
            (view.write, view.capacity) = (range.len(), range.len());
        }
        view
    }
}

#[inline]
fn or_panic<T>(allocated: Result<T>) -> T {
    allocated.unwrap_or_else(|error| panic!("{error}"))
}

impl ReadBytes for Buffer {
    #[inline]
    fn readable(&self) -> usize {
        self.len()
    }

    #[inline]
    fn peek_into(&self, offset: usize, target: &mut [u8]) -> Result<()> {
        target.copy_from_slice(&self[bounds::span(offset, target.len(), self.len())?]);
        Ok(())
    }

    #[inline]
    fn skip(&mut self, count: usize) -> Result<()> {
        Buffer::skip(self, count)
    }
}

impl Clone for Buffer {
    #[inline]
    fn clone(&self) -> Self {
        Self { block: self.block.clone(), tracking: self.tracking.derive(self.capacity), ..*self }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.written()[self.read..]
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 64;
        let (shown, more) = if self.len() > SHOWN { (&self[..SHOWN], "...") } else { (&self[..], "") };
        write!(f, "Buffer({} bytes, \"{}\"{more})", self.len(), shown.escape_ascii())
    }
}
