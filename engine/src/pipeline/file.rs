//! A part of a file, as something to write.

use std::fs::File;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::{Message, Payload};
use crate::buffer::Buffer;
use crate::options::invalid;
use crate::{Error, ErrorKind, Object, Result, sys};

/// A range of an open file. Writing it sends those bytes, in order with other writes and with no copy
/// in memory. Clones share the descriptor, and none of them uses or moves the file's position.
///
/// It travels as an object. A handler that encodes gets its bytes instead, as messages of up to 64 KiB,
/// unless it declares [`Interests::FILES`](super::Interests::FILES).
#[derive(Clone, Debug)]
pub struct FileRegion {
    source: Arc<Source>,
    offset: u64,
    len: u64,
}

#[derive(Debug)]
struct Source {
    file: File,
    /// What errors call it.
    name: String,
}

impl FileRegion {
    /// The whole of a regular file, at the size that it has now.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::whole(sys::file::open(path.as_ref()), format!("the file {:?}", path.as_ref()))
    }

    /// `len` bytes from `offset` on, or with `None` all that the file has there now.
    /// It takes a copy of the descriptor, so the caller may close its own.
    pub fn from_descriptor(descriptor: RawFd, offset: u64, len: Option<u64>) -> Result<Self> {
        let name = format!("the file of descriptor {descriptor}");
        Self::whole(sys::file::duplicate(descriptor), name)?.part(offset, len)
    }

    fn whole(opened: io::Result<File>, name: String) -> Result<Self> {
        let (details, file) = opened
            .and_then(|file| Ok((file.metadata()?, file)))
            .map_err(|error| Error::io(format_args!("read {name}"), &error))?;
        if !details.is_file() {
            return Err(invalid(format!("{name} is not a regular file")));
        }
        Ok(Self { source: Arc::new(Source { file, name }), offset: 0, len: details.len() })
    }

    /// The number of bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A range of this region.
    pub fn slice(&self, range: impl RangeBounds<u64>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => Some(last.saturating_add(1)),
            Bound::Excluded(end) => Some(*end),
            Bound::Unbounded => None,
        };
        self.part(start, end.map(|end| end.checked_sub(start).unwrap_or(u64::MAX)))
    }

    /// `len` bytes of this region from `offset` on, or with `None` the rest.
    pub fn part(&self, offset: u64, len: Option<u64>) -> Result<Self> {
        let rest = self.len.checked_sub(offset).filter(|rest| len.is_none_or(|len| len <= *rest));
        let Some(rest) = rest else {
            let (name, size, len) = (&self.source.name, self.len, len.unwrap_or(0));
            let text = format!("{len} bytes at {offset} lie outside the {size} bytes of {name}");
            return Err(Error::new(ErrorKind::OutOfBounds, text));
        };
        Ok(Self { source: self.source.clone(), offset: self.offset + offset, len: len.unwrap_or(rest) })
    }

    pub(crate) fn place(&self) -> (&File, u64) {
        (&self.source.file, self.offset)
    }

    pub(crate) fn consume(&mut self, count: usize) {
        (self.offset, self.len) = (self.offset + count as u64, self.len - count as u64);
    }

    /// Reads the first bytes, `most` at most.
    pub(crate) fn read_front(&self, most: usize) -> Result<Buffer> {
        let len = self.len.min(most as u64) as usize;
        let mut bytes = Buffer::internal(len);
        let read = self.source.file.read_exact_at(&mut bytes.spare_mut()[..len], self.offset);
        read.map_err(|error| self.failure(&error))?;
        bytes.commit(len);
        Ok(bytes)
    }

    pub(crate) fn failure(&self, error: &io::Error) -> Error {
        let name = &self.source.name;
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                Error::new(ErrorKind::Io, format!("{name} has shrunk while it was being sent"))
            }
            _ => Error::io(format_args!("read {name}"), error),
        }
    }
}

impl Payload for FileRegion {
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        Object::new(self.clone()).with_parts(take)
    }
}

impl<'a> Message<'a> {
    /// The file, if the message is one.
    #[inline]
    pub fn file(&self) -> Option<&'a FileRegion> {
        self.object()?.get()
    }
}
