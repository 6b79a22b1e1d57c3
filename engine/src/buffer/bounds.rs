//! The range checks that all kinds of buffer share.

use std::ops::{Bound, Range, RangeBounds};

use crate::{Error, ErrorKind, Result};

/// The `count` bytes from `start` on, if they lie within `len`.
#[inline]
pub(super) fn span(start: usize, count: usize, len: usize) -> Result<Range<usize>> {
    match start.checked_add(count) {
        Some(end) if end <= len => Ok(start..end),
        _ => Err(too_short(start, count, len)),
    }
}

#[cold]
fn too_short(start: usize, count: usize, len: usize) -> Error {
    Error::new(ErrorKind::OutOfBounds, format!("cannot reach {count} bytes at {start}: the buffer has {len}"))
}

/// `range` with both ends spelled out, if it lies within `len`.
#[inline]
pub(super) fn range(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        return Ok(start..end);
    }
    Err(Error::new(ErrorKind::OutOfBounds, format!("{start}..{end} is not a range within {len} bytes")))
}

/// Checks that a read index does not pass a write index.
pub(super) fn index_order(read: usize, write: usize) -> Result<()> {
    if read <= write {
        return Ok(());
    }
    Err(Error::new(ErrorKind::OutOfBounds, format!("read index {read} would pass write index {write}")))
}

/// The write index after `additional` more bytes, if `max_capacity` allows it.
pub(super) fn grown(write: usize, additional: usize, max_capacity: usize) -> Result<usize> {
    write.checked_add(additional).filter(|&needed| needed <= max_capacity).ok_or_else(|| {
        let message = format!("{write} + {additional} bytes pass the maximum capacity of {max_capacity}");
        Error::new(ErrorKind::Capacity, message)
    })
}

/// A new maximum capacity, if it covers the bytes already written.
pub(super) fn max_capacity(limit: usize, write: usize) -> Result<usize> {
    grown(0, write, limit).map(|_| limit.min(super::UNLIMITED))
}
