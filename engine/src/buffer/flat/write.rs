//! Writing to a flat buffer: growth, copying before a write into shared bytes, and compaction.

use std::slice;

use super::{Buffer, or_panic};
use crate::Result;
use crate::buffer::block::Block;
use crate::buffer::{IntFormat, UNLIMITED, bounds};

/// Compaction moves this many bytes without asking whether that pays.
const CHEAP_TO_MOVE: usize = 4096;

impl Buffer {
    /// How many bytes can be written without growing or copying: none while the bytes are shared.
    #[inline]
    pub fn spare_capacity(&self) -> usize {
        if self.is_shared() { 0 } else { self.capacity - self.write }
    }

    /// Makes the spare capacity at least `additional`. The indexes stay as they are.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        if additional <= self.spare_capacity() { Ok(()) } else { self.grow(additional) }
    }

    /// Appends `bytes`, growing as far as the maximum capacity allows.
    #[inline]
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.reserve(bytes.len())?;
        self.append(bytes);
        Ok(())
    }

    /// Lends `fill` room for `most` bytes, and appends as many of them as it returns. This saves a copy
    /// where bytes are computed. The room may hold an earlier user's data, so count only what was written.
    #[inline]
    pub fn write_with(&mut self, most: usize, fill: impl FnOnce(&mut [u8]) -> usize) -> Result<usize> {
        self.reserve(most)?;
        let count = bounds::span(0, fill(&mut self.spare_mut()[..most]), most)?.end;
        self.write += count;
        Ok(count)
    }

    /// Appends an integer. A value that does not fit `format` is an `InvalidArgument` error.
    #[inline]
    pub fn write_int(&mut self, format: IntFormat, value: i128) -> Result<()> {
        self.write_bytes(format.encode(value, &mut [0; 8])?)
    }

    /// Overwrites bytes from `index` on, all below the write index. The indexes stay as they are.
    pub fn set_bytes(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        let range = bounds::span(index, bytes.len(), self.write)?;
        if !range.is_empty() {
            if self.is_shared() {
                self.grow(0)?;
            }
            self.exclusive_bytes()[range].copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Overwrites an integer at `index`, such as a length that was not known when it was written.
    pub fn set_int(&mut self, index: usize, format: IntFormat, value: i128) -> Result<()> {
        self.set_bytes(index, format.encode(value, &mut [0; 8])?)
    }

    /// Moves the write index, back as far as the read index or forward over zeroes.
    pub fn set_write_index(&mut self, index: usize) -> Result<()> {
        bounds::index_order(self.read, index)?;
        if let Some(added) = index.checked_sub(self.write) {
            self.reserve(added)?;
            // The spare bytes may hold what an earlier user of the memory wrote.
            self.spare_mut()[..added].fill(0);
        }
        self.write = index;
        Ok(())
    }

    /// Sets both indexes to 0.
    pub fn clear(&mut self) {
        self.read = self.write;
        self.compact();
    }

    /// Drops the bytes already read, so that the read index is 0. Shared bytes are not copied, and a
    /// long remainder moves only once the room gained is worth it, so this is cheap after every read.
    pub fn compact(&mut self) {
        self.forget_read();
        if !self.is_shared() && self.write <= self.room_ahead().max(CHEAP_TO_MOVE) {
            self.slide_to_start();
        }
    }

    /// Appends `bytes` whatever the maximum capacity. If it has to move, it drops what was read.
    #[inline]
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        if bytes.len() > self.spare_capacity() {
            self.make_room_for(bytes.len(), self.len() * 2);
        }
        self.append(bytes);
    }

    /// Like [`extend`](Self::extend) for bytes still to come, and grows to little more than is asked.
    #[inline]
    pub(crate) fn make_room(&mut self, additional: usize) {
        if additional > self.spare_capacity() {
            self.make_room_for(additional, 0);
        }
    }

    /// The spare capacity. It may hold an earlier user's data, so commit only what was written.
    #[inline]
    pub(crate) fn spare_mut(&mut self) -> &mut [u8] {
        let write = self.write;
        self.exclusive_bytes().get_mut(write..).unwrap_or_default()
    }

    /// Makes the first `count` bytes of [`spare_mut`](Self::spare_mut) readable.
    #[inline]
    pub(crate) fn commit(&mut self, count: usize) {
        assert!(count <= self.spare_capacity(), "committed more than the spare capacity");
        self.write += count;
    }

    /// Appends bytes for which there is spare capacity.
    #[inline]
    pub(super) fn append(&mut self, bytes: &[u8]) {
        self.spare_mut()[..bytes.len()].copy_from_slice(bytes);
        self.write += bytes.len();
    }

    /// Makes the read index the new index 0, without touching any byte.
    pub(in crate::buffer) fn forget_read(&mut self) {
        // SAFETY: the read index lies within the capacity.
        self.origin = unsafe { self.origin.add(self.read) };
        self.write -= self.read;
        self.capacity -= self.read;
        self.read = 0;
    }

    /// The whole capacity, or nothing while the bytes are shared.
    #[inline]
    fn exclusive_bytes(&mut self) -> &mut [u8] {
        if self.is_shared() {
            return &mut [];
        }
        // SAFETY: the capacity lies in an initialised block that nobody else holds, or is empty.
        unsafe { slice::from_raw_parts_mut(self.origin.as_ptr(), self.capacity) }
    }

    #[cold]
    fn grow(&mut self, additional: usize) -> Result<()> {
        let needed = bounds::grown(self.write, additional, self.max_capacity)?;
        let wanted = if needed <= self.capacity { self.capacity } else { needed.max(self.capacity * 2) };
        self.rearrange(needed, wanted.min(self.max_capacity))?;
        self.tracking.decide(self.capacity);
        Ok(())
    }

    #[cold]
    fn make_room_for(&mut self, additional: usize, wanted: usize) {
        self.forget_read();
        let needed = or_panic(bounds::grown(self.write, additional, UNLIMITED));
        self.max_capacity = self.max_capacity.max(needed);
        or_panic(self.rearrange(needed, wanted.clamp(needed, self.max_capacity)));
    }

    /// Gets an exclusive capacity of at least `needed`; of `wanted` if that takes a new block.
    fn rearrange(&mut self, needed: usize, wanted: usize) -> Result<()> {
        let size = if self.is_shared() { 0 } else { self.block_size() };
        let ahead = self.room_ahead();
        if needed <= size.saturating_sub(ahead) {
            self.capacity = (size - ahead).min(self.max_capacity);
        } else if wanted <= size || (needed <= size && self.write <= ahead) {
            // Sliding for less room than it moves would make a run of small writes quadratic.
            self.slide_to_start();
        } else {
            self.move_to(Block::new(wanted).or_else(|_| Block::new(needed))?);
        }
        self.tracking.resize(self.capacity);
        Ok(())
    }

    /// The bytes of the block that lie before index 0.
    fn room_ahead(&self) -> usize {
        self.block.as_ref().map_or(0, |block| self.origin.addr().get() - block.start().addr().get())
    }

    fn slide_to_start(&mut self) {
        let Some(block) = self.block.as_ref().filter(|block| block.is_exclusive()) else { return };
        if self.origin != block.start() {
            // SAFETY: both ranges lie in the block, which nobody else holds; `copy_to` allows overlap.
            unsafe { self.origin.copy_to(block.start(), self.write) };
        }
        self.origin = block.start();
        self.capacity = block.size().min(self.max_capacity);
    }

    fn move_to(&mut self, block: Block) {
        let mut moved = Self::over(block);
        moved.append(self.written());
        self.origin = moved.origin;
        self.capacity = moved.capacity.min(self.max_capacity);
        self.block = moved.block;
    }
}
