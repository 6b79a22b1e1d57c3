//! Where a loop gathers one channel's small writes for a single send.

use super::Message;

const CAPACITY: usize = 256 * 1024;

/// From this size on, a send of its own is cheaper than the copy that would save it.
const LARGEST_GATHERED: usize = 32 * 1024;

pub(crate) struct SendBuffer {
    bytes: Box<[u8]>,
    len: usize,
    /// One past the limit, or 0, so that not even an empty write slips by the host then.
    refused_from: usize,
}

impl Default for SendBuffer {
    fn default() -> Self {
        Self { bytes: vec![0; CAPACITY].into(), len: 0, refused_from: 0 }
    }
}

impl SendBuffer {
    /// Appends the three, or nothing if they are too large or there is no room.
    #[inline(always)]
    pub(super) fn try_append(&mut self, header: &[u8], body: &[u8], trailer: &[u8]) -> bool {
        let Some(room) = self.reserve(header.len() + body.len() + trailer.len()) else { return false };
        let (front, rest) = room.split_at_mut(header.len());
        let (middle, back) = rest.split_at_mut(body.len());
        front.copy_from_slice(header);
        back.copy_from_slice(trailer);
        // Last, so that nothing has to be kept in registers across the call.
        copy(middle, body);
        true
    }

    /// Like `try_append`, for any number of parts.
    pub(crate) fn try_append_all(&mut self, parts: &[Message<'_>]) -> bool {
        let Some(mut room) = self.reserve(parts.iter().map(|part| part.bytes().len()).sum()) else {
            return false;
        };
        for part in parts {
            let (here, rest) = room.split_at_mut(part.bytes().len());
            here.copy_from_slice(part.bytes());
            room = rest;
        }
        true
    }

    #[inline(always)]
    fn reserve(&mut self, size: usize) -> Option<&mut [u8]> {
        let end = self.len + size;
        if size >= LARGEST_GATHERED || end >= self.refused_from {
            return None;
        }
        let room = self.bytes.get_mut(self.len..end)?;
        self.len = end;
        Some(room)
    }

    /// Sets how many bytes may gather; 0 sends every write to the host.
    pub(crate) fn set_limit(&mut self, limit: usize) {
        self.refused_from = limit.min(CAPACITY) + usize::from(limit > 0);
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Empties the buffer and returns what it held.
    pub(crate) fn take(&mut self) -> &[u8] {
        &self.bytes[..std::mem::take(&mut self.len)]
    }
}

/// For a short message, two overlapping moves cost less than the call to `memcpy`.
#[inline(always)]
fn copy(to: &mut [u8], from: &[u8]) {
    if (8..=16).contains(&from.len()) {
        let last = from.len() - 8;
        to[..8].copy_from_slice(&from[..8]);
        to[last..].copy_from_slice(&from[last..]);
    } else {
        to.copy_from_slice(from);
    }
}
