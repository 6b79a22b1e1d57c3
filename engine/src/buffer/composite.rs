//! Several buffers read as one.

use std::collections::VecDeque;
use std::ops::{Range, RangeBounds};
use std::{fmt, mem};

use super::leak::Tracking;
use super::{Buffer, ReadBytes, UNLIMITED, bounds};
use crate::Result;

/// Several buffers read as one, without copying. Reads come from [`ReadBytes`] and cross the borders
/// between parts. `clone` makes a duplicate, and leak tracking counts the whole as one reference.
pub struct Composite {
    /// None has a write index of 0. Those already read stay until `compact`, so reads can be undone.
    parts: VecDeque<Buffer>,
    /// The first part with something to read.
    current: usize,
    read: usize,
    write: usize,
    max_capacity: usize,
    pub(super) tracking: Tracking,
}

impl Composite {
    /// A composite with no parts.
    pub const fn new() -> Self {
        Self::empty(Tracking::Undecided, UNLIMITED)
    }

    /// Appends the readable bytes of `part`, as far as the maximum capacity allows.
    pub fn push(&mut self, part: Buffer) -> Result<()> {
        bounds::grown(self.write, part.len(), self.max_capacity)?;
        self.attach(part);
        self.tracking.decide(self.write);
        self.tracking.resize(self.write);
        Ok(())
    }

    /// The parts that have something to read, in order.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = &Buffer> + Clone {
        self.parts.range(self.current..)
    }

    /// The number of readable bytes.
    pub fn len(&self) -> usize {
        self.write - self.read
    }

    /// Whether there is nothing to read.
    pub fn is_empty(&self) -> bool {
        self.read == self.write
    }

    /// Where the next read starts.
    pub fn read_index(&self) -> usize {
        self.read
    }

    /// Where the next part starts.
    pub fn write_index(&self) -> usize {
        self.write
    }

    /// How far the write index can ever go; [`UNLIMITED`] by default.
    pub fn max_capacity(&self) -> usize {
        self.max_capacity
    }

    /// Sets the maximum capacity, which must cover the parts already there.
    pub fn set_max_capacity(&mut self, max_capacity: usize) -> Result<()> {
        self.max_capacity = bounds::max_capacity(max_capacity, self.write)?;
        Ok(())
    }

    /// Moves the read index, back to 0 or on as far as the write index.
    pub fn set_read_index(&mut self, index: usize) -> Result<()> {
        bounds::index_order(index, self.write)?;
        while self.read > index {
            if self.parts.get(self.current).is_none_or(|part| part.read_index() == 0) {
                self.current -= 1;
            }
            let part = &mut self.parts[self.current];
            self.read -= part.read_index();
            part.set_read_index(0)?;
        }
        self.skip(index - self.read)
    }

    /// Drops the bytes already read, so that the read index is 0, and releases finished parts.
    pub fn compact(&mut self) {
        self.parts.drain(..mem::take(&mut self.current));
        if let Some(first) = self.parts.front_mut() {
            first.forget_read();
        }
        self.write -= mem::take(&mut self.read);
        self.tracking.resize(self.write);
    }

    /// A view of `range` of the readable bytes, without copying.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let mut slice = self.view(bounds::range(range, self.len())?);
        slice.tracking = self.tracking.derive(slice.write);
        Ok(slice)
    }

    /// Reads `count` bytes as a view, without copying.
    pub fn read_slice(&mut self, count: usize) -> Result<Self> {
        let slice = self.slice(..count)?;
        self.skip(count).map(|()| slice)
    }

    /// The readable bytes in contiguous memory of their own.
    pub fn copy(&self) -> Result<Buffer> {
        Buffer::gather(self.len(), self.parts().map(|part| &part[..])).map(Buffer::tracked)
    }

    /// The readable bytes as a flat buffer, which copies only if they lie in several parts.
    pub fn join(&self) -> Result<Buffer> {
        match self.parts.get(self.current) {
            Some(only) if self.parts().len() == 1 => Ok(only.view(0..only.len()).tracked()),
            _ => self.copy(),
        }
    }

    const fn empty(tracking: Tracking, max_capacity: usize) -> Self {
        Self { parts: VecDeque::new(), current: 0, read: 0, write: 0, max_capacity, tracking }
    }

    fn attach(&mut self, mut part: Buffer) {
        if !part.is_empty() {
            part.forget_read();
            part.tracking = Tracking::Internal;
            self.write += part.len();
            self.parts.push_back(part);
        }
    }

    /// The parts that `range` of the readable bytes touches, each with its share of the range.
    fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = (&Buffer, Range<usize>)> {
        let mut passed = 0;
        let reached = self.parts().map_while(move |part| {
            let start = passed;
            passed += part.len();
            let within = |at: usize| at.saturating_sub(start).min(part.len());
            (start < range.end).then(|| (part, within(range.start)..within(range.end)))
        });
        reached.filter(|(_, share)| !share.is_empty())
    }

    /// An untracked view of `range`, which must lie within the readable bytes.
    pub(super) fn view(&self, range: Range<usize>) -> Self {
        let mut view = Self::empty(Tracking::Internal, self.max_capacity);
        self.pieces(range).for_each(|(part, share)| view.attach(part.view(share)));
        view
    }

    pub(super) fn untracked_clone(&self) -> Self {
        Self { parts: self.parts.clone(), tracking: Tracking::Internal, ..*self }
    }

    /// An untracked composite with the bytes, indexes and limit of `flat`.
    pub(super) fn wrapping(flat: &Buffer) -> Result<Self> {
        let mut whole = flat.untracked_clone();
        whole.set_read_index(0)?;
        let mut composite = Self::empty(Tracking::Internal, flat.max_capacity());
        composite.attach(whole);
        composite.skip(flat.read_index()).map(|()| composite)
    }

    /// An untracked flat buffer with the same bytes, indexes and limit.
    pub(super) fn flatten(&self) -> Result<Buffer> {
        let mut flat = match self.parts.front() {
            Some(only) if self.parts.len() == 1 => only.untracked_clone(),
            _ => Buffer::gather(self.write, self.parts.iter().map(Buffer::written))?,
        };
        flat.set_read_index(self.read)?;
        flat.set_max_capacity(self.max_capacity).map(|()| flat)
    }
}

impl ReadBytes for Composite {
    fn readable(&self) -> usize {
        self.len()
    }

    fn peek_into(&self, offset: usize, target: &mut [u8]) -> Result<()> {
        let mut filled = 0;
        for (part, share) in self.pieces(bounds::span(offset, target.len(), self.len())?) {
            let piece = &part[share];
            target[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        }
        Ok(())
    }

    fn skip(&mut self, mut count: usize) -> Result<()> {
        self.read += bounds::span(0, count, self.len())?.end;
        while count > 0 {
            let part = &mut self.parts[self.current];
            let step = count.min(part.len());
            part.consume(step);
            count -= step;
            self.current += usize::from(part.is_empty());
        }
        Ok(())
    }
}

impl Default for Composite {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for Composite {
    fn clone(&self) -> Self {
        Self { tracking: self.tracking.derive(self.write), ..self.untracked_clone() }
    }
}

impl fmt::Debug for Composite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Composite")?;
        f.debug_list().entries(self.parts()).finish()
    }
}
