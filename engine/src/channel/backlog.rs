//! The bytes that the kernel has refused, and the promises that wait for them to leave.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Budget;
use super::budget::Charge;
use crate::buffer::Buffer;
use crate::pipeline::{Completer, FileRegion, Message};

/// How many pieces go into one send; more would rarely fit the socket's buffer.
pub(super) const MOST_PIECES: usize = 64;

/// Small writes are packed into chunks, which grow with their number within these bounds.
const CHUNK_SIZES: Range<usize> = 64..64 * 1024;

/// How much waits to be sent, and the parts of it that the hard limit leaves out.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub(super) bytes: usize,
    pub(super) oversized: usize,
    pub(super) file_bytes: usize,
}

enum Segment {
    // The charge comes first, so that it ends before its block can be reused.
    Bytes(#[expect(dead_code)] Charge, Buffer),
    File(FileRegion),
}

/// Positions count the bytes written since the channel opened.
#[derive(Default)]
pub(super) struct Backlog {
    segments: VecDeque<Segment>,
    len: usize,
    file_bytes: usize,
    /// How many bytes have been copied since the last that were kept by reference.
    copied: usize,
    pub(super) promises: VecDeque<(Range<u64>, Completer<()>)>,
    /// Where the message that is being written started.
    pub(super) message_start: u64,
    /// The one message that is larger than the hard limit and does not count towards it.
    oversized: Range<u64>,
}

impl Backlog {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Keeps a large owned message by reference, and copies any other.
    pub(super) fn push(&mut self, message: &Message<'_>, budget: &Arc<Budget>) {
        let mut bytes = message.bytes();
        self.len += bytes.len();
        if let Some(shared) = message.share() {
            self.copied = 0;
            return self.segments.push_back(Segment::Bytes(budget.charge(&shared), shared));
        }
        self.copied += bytes.len();
        if let Some(Segment::Bytes(_, last)) = self.segments.back_mut() {
            let (fits, rest) = bytes.split_at(bytes.len().min(last.spare_capacity()));
            if !fits.is_empty() {
                last.extend(fits);
            }
            bytes = rest;
        }
        if !bytes.is_empty() {
            let mut chunk = Buffer::internal(
                bytes.len().max(self.copied.min(self.len).clamp(CHUNK_SIZES.start, CHUNK_SIZES.end)),
            );
            chunk.extend(bytes);
            self.segments.push_back(Segment::Bytes(budget.charge(&chunk), chunk));
        }
    }

    pub(super) fn push_file(&mut self, file: FileRegion, sent: u64) {
        (self.len, self.file_bytes) = (self.len + file.len() as usize, self.file_bytes + file.len() as usize);
        (self.message_start, self.copied) = (sent + self.len as u64, 0);
        self.segments.push_back(Segment::File(file));
    }

    /// Exempts the current message if it has grown past `hard_limit` and no other is exempt.
    pub(super) fn note_oversized(&mut self, sent: u64, hard_limit: usize) {
        let message = self.message_start..sent + self.len as u64;
        let is_free = self.oversized.end <= sent || self.oversized.start == message.start;
        if is_free && message.end - message.start > hard_limit as u64 {
            self.oversized = message;
        }
    }

    pub(super) fn load(&self, sent: u64) -> Load {
        let oversized = self.oversized.end.saturating_sub(self.oversized.start.max(sent)) as usize;
        Load { bytes: self.len, oversized, file_bytes: self.file_bytes }
    }

    /// The bytes before the first file.
    pub(super) fn front(&self) -> SmallVec<[IoSlice<'_>; MOST_PIECES]> {
        let bytes = self.segments.iter().take(MOST_PIECES).map_while(|segment| match segment {
            Segment::Bytes(_, buffer) => Some(IoSlice::new(buffer)),
            Segment::File(_) => None,
        });
        bytes.collect()
    }

    pub(super) fn front_file(&self) -> Option<&FileRegion> {
        if let Segment::File(file) = self.segments.front()? { Some(file) } else { None }
    }

    pub(super) fn consume(&mut self, mut count: usize) {
        self.len -= count;
        while let Some(first) = self.segments.front_mut() {
            match first {
                Segment::Bytes(_, buffer) if count < buffer.len() => return buffer.consume(count),
                Segment::Bytes(_, buffer) => count -= buffer.len(),
                Segment::File(file) => {
                    let taken = count.min(file.len() as usize);
                    file.consume(taken);
                    (count, self.file_bytes) = (count - taken, self.file_bytes - taken);
                    if !file.is_empty() {
                        return;
                    }
                }
            }
            self.segments.pop_front();
        }
    }

    pub(super) fn clear(&mut self) {
        self.consume(self.len);
        self.oversized = 0..0;
    }
}
