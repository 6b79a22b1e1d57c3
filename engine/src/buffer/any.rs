//! The one buffer type that the bindings expose.

use std::mem;
use std::ops::RangeBounds;

use super::leak::Tracking;
use super::{Buffer, Composite, IntFormat, ReadBytes, bounds};
use crate::Result;

/// A flat or composite buffer with every operation of both. [`push`](Self::push) makes it composite.
/// A write, or a call for contiguous bytes, joins it again, and keeps its indexes and its leak site.
/// `clone` makes a duplicate, and reads come from [`ReadBytes`].
#[derive(Clone, Debug)]
pub struct AnyBuffer(Shape);

#[derive(Clone, Debug)]
enum Shape {
    Flat(Buffer),
    Composite(Composite),
}

/// Evaluates an expression that reads the same for both shapes.
macro_rules! either {
    ($shape:expr, $it:ident => $body:expr) => {
        match $shape {
            Shape::Flat($it) => $body,
            Shape::Composite($it) => $body,
        }
    };
}

impl AnyBuffer {
    /// An empty buffer with room for at least `capacity` bytes, which never grows past `max_capacity`
    /// (see [`UNLIMITED`](super::UNLIMITED)).
    pub fn new(capacity: usize, max_capacity: usize) -> Result<Self> {
        Buffer::with_limits(capacity, max_capacity).map(Self::from)
    }

    /// A buffer that holds a copy of `bytes`.
    pub fn copy_from(bytes: &[u8]) -> Result<Self> {
        Buffer::try_copy_from(bytes).map(Self::from)
    }

    /// The number of readable bytes.
    pub fn len(&self) -> usize {
        either!(&self.0, it => it.len())
    }

    /// Whether there is nothing to read.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How far the write index can go before the buffer grows. A composite has no spare capacity.
    pub fn capacity(&self) -> usize {
        match &self.0 {
            Shape::Flat(flat) => flat.capacity(),
            Shape::Composite(composite) => composite.write_index(),
        }
    }

    /// How many bytes can be written without growing or copying.
    pub fn spare_capacity(&self) -> usize {
        self.as_flat().map_or(0, Buffer::spare_capacity)
    }

    /// How far the write index can ever go.
    pub fn max_capacity(&self) -> usize {
        either!(&self.0, it => it.max_capacity())
    }

    /// Sets the maximum capacity, which must cover the bytes already written.
    pub fn set_max_capacity(&mut self, max_capacity: usize) -> Result<()> {
        either!(&mut self.0, it => it.set_max_capacity(max_capacity))
    }

    /// Where the next read starts.
    pub fn read_index(&self) -> usize {
        either!(&self.0, it => it.read_index())
    }

    /// Where the next write starts.
    pub fn write_index(&self) -> usize {
        either!(&self.0, it => it.write_index())
    }

    /// Moves the read index, back to 0 or on as far as the write index.
    pub fn set_read_index(&mut self, index: usize) -> Result<()> {
        either!(&mut self.0, it => it.set_read_index(index))
    }

    /// Moves the write index, back as far as the read index or forward over zeroes.
    pub fn set_write_index(&mut self, index: usize) -> Result<()> {
        self.edit(|flat| flat.set_write_index(index))
    }

    /// Drops the bytes already read, so that the read index is 0.
    pub fn compact(&mut self) {
        either!(&mut self.0, it => it.compact());
    }

    /// Sets both indexes to 0.
    pub fn clear(&mut self) {
        self.skip(self.len()).expect("the readable bytes can be skipped");
        self.compact();
    }

    /// Makes the spare capacity at least `additional`.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.edit(|flat| flat.reserve(additional))
    }

    /// Appends a copy of `bytes`.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.edit(|flat| flat.write_bytes(bytes))
    }

    /// Appends an integer.
    pub fn write_int(&mut self, format: IntFormat, value: i128) -> Result<()> {
        self.edit(|flat| flat.write_int(format, value))
    }

    /// Overwrites bytes from `index` on, all below the write index.
    pub fn set_bytes(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        self.edit(|flat| flat.set_bytes(index, bytes))
    }

    /// Overwrites an integer at `index`.
    pub fn set_int(&mut self, index: usize, format: IntFormat, value: i128) -> Result<()> {
        self.edit(|flat| flat.set_int(index, format, value))
    }

    /// Appends the readable bytes of `other` by sharing them.
    pub fn push(&mut self, other: &Self) -> Result<()> {
        bounds::grown(self.write_index(), other.len(), self.max_capacity())?;
        match &mut self.0 {
            Shape::Composite(composite) => {
                other.parts().try_for_each(|part| composite.push(part.untracked_clone()))
            }
            Shape::Flat(flat) => {
                let composite = Composite::wrapping(flat)?;
                self.reshape(Shape::Composite(composite));
                self.push(other)
            }
        }
    }

    /// The flat buffers that hold the readable bytes, in order. None is empty.
    pub fn parts(&self) -> impl Iterator<Item = &Buffer> + Clone {
        let (flat, composite) = match &self.0 {
            Shape::Flat(flat) => (Some(flat).filter(|flat| !flat.is_empty()), None),
            Shape::Composite(composite) => (None, Some(composite.parts())),
        };
        flat.into_iter().chain(composite.into_iter().flatten())
    }

    /// The flat buffer, unless this is a composite.
    pub fn as_flat(&self) -> Option<&Buffer> {
        match &self.0 {
            Shape::Flat(flat) => Some(flat),
            Shape::Composite(_) => None,
        }
    }

    /// The flat buffer, after joining a composite. A clone of it keeps the bytes valid and unchanged
    /// whatever happens to this one, as a view that is handed out needs.
    pub fn contiguous(&mut self) -> Result<&Buffer> {
        self.edit(|_| Ok(()))?;
        Ok(self.as_flat().expect("an edit leaves the buffer flat"))
    }

    /// A view of `range` of the readable bytes, without copying.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.untracked_slice(range).map(Self::tracked)
    }

    /// Reads `count` bytes as a view, without copying.
    pub fn read_slice(&mut self, count: usize) -> Result<Self> {
        self.untracked_read_slice(count).map(Self::tracked)
    }

    /// The readable bytes in contiguous memory of their own.
    pub fn copy(&self) -> Result<Self> {
        self.untracked_copy().map(Self::tracked)
    }

    pub(super) fn untracked_clone(&self) -> Self {
        Self(match &self.0 {
            Shape::Flat(flat) => Shape::Flat(flat.untracked_clone()),
            Shape::Composite(composite) => Shape::Composite(composite.untracked_clone()),
        })
    }

    pub(super) fn untracked_slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = bounds::range(range, self.len())?;
        Ok(Self(match &self.0 {
            Shape::Flat(flat) => Shape::Flat(flat.view(range)),
            Shape::Composite(composite) => Shape::Composite(composite.view(range)),
        }))
    }

    pub(super) fn untracked_read_slice(&mut self, count: usize) -> Result<Self> {
        let slice = self.untracked_slice(..count)?;
        self.skip(count).map(|()| slice)
    }

    pub(super) fn untracked_copy(&self) -> Result<Self> {
        Buffer::gather(self.len(), self.parts().map(|part| &part[..])).map(|flat| Self(Shape::Flat(flat)))
    }

    pub(super) fn tracked(mut self) -> Self {
        *self.tracking() = Tracking::begin(self.capacity());
        self
    }

    /// Settles tracking now, so that no later write asks for a site under its caller's lock.
    fn decided(shape: Shape) -> Self {
        let mut buffer = Self(shape);
        let capacity = buffer.capacity();
        buffer.tracking().decide(capacity);
        buffer
    }

    fn tracking(&mut self) -> &mut Tracking {
        either!(&mut self.0, it => &mut it.tracking)
    }

    fn reshape(&mut self, shape: Shape) {
        let tracking = mem::replace(self.tracking(), Tracking::Internal);
        self.0 = shape;
        tracking.resize(self.capacity());
        *self.tracking() = tracking;
    }

    /// Runs `change` on the flat form. A composite stays one if that fails.
    fn edit(&mut self, change: impl FnOnce(&mut Buffer) -> Result<()>) -> Result<()> {
        match &mut self.0 {
            Shape::Flat(flat) => change(flat),
            Shape::Composite(composite) => {
                let mut flat = composite.flatten()?;
                change(&mut flat)?;
                self.reshape(Shape::Flat(flat));
                Ok(())
            }
        }
    }
}

impl ReadBytes for AnyBuffer {
    fn readable(&self) -> usize {
        self.len()
    }

    fn peek_into(&self, offset: usize, target: &mut [u8]) -> Result<()> {
        either!(&self.0, it => it.peek_into(offset, target))
    }

    fn skip(&mut self, count: usize) -> Result<()> {
        either!(&mut self.0, it => it.skip(count))
    }
}

impl From<Buffer> for AnyBuffer {
    fn from(flat: Buffer) -> Self {
        Self::decided(Shape::Flat(flat))
    }
}

impl From<Composite> for AnyBuffer {
    fn from(composite: Composite) -> Self {
        Self::decided(Shape::Composite(composite))
    }
}
