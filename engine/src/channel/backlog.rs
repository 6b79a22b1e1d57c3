//! The bytes that the kernel has refused, and the promises that wait for them to leave.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Budget;
use super::budget::Charge;
use crate::buffer::Buffer;
use crate::pipeline::{Completer, Message};

/// How many pieces go into one send; more would rarely fit the socket's buffer.
pub(super) const MOST_PIECES: usize = 64;

/// Small writes are packed into chunks, which grow with their number within these bounds.
const CHUNK_SIZES: Range<usize> = 64..64 * 1024;

/// Positions count the bytes written since the channel opened.
#[derive(Default)]
pub(super) struct Backlog {
    // The charge comes first, so that it ends before its block can be reused.
    segments: VecDeque<(Charge, Buffer)>,
    len: usize,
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
            return self.segments.push_back((budget.charge(&shared), shared));
        }
        self.copied += bytes.len();
        if let Some((_, last)) = self.segments.back_mut() {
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
            self.segments.push_back((budget.charge(&chunk), chunk));
        }
    }

    /// Exempts the current message if it has grown past `hard_limit` and no other is exempt.
    pub(super) fn note_oversized(&mut self, sent: u64, hard_limit: usize) {
        let message = self.message_start..sent + self.len as u64;
        let is_free = self.oversized.end <= sent || self.oversized.start == message.start;
        if is_free && message.end - message.start > hard_limit as u64 {
            self.oversized = message;
        }
    }

    /// How much of the exempt message is still here.
    pub(super) fn oversized(&self, sent: u64) -> usize {
        self.oversized.end.saturating_sub(self.oversized.start.max(sent)) as usize
    }

    pub(super) fn front(&self) -> SmallVec<[IoSlice<'_>; MOST_PIECES]> {
        self.segments.iter().take(MOST_PIECES).map(|(_, buffer)| IoSlice::new(buffer)).collect()
    }

    pub(super) fn consume(&mut self, mut count: usize) {
        self.len -= count;
        while let Some((_, first)) = self.segments.front_mut() {
            if count < first.len() {
                return first.consume(count);
            }
            count -= first.len();
            self.segments.pop_front();
        }
    }

    pub(super) fn clear(&mut self) {
        self.consume(self.len);
        self.oversized = 0..0;
    }
}
