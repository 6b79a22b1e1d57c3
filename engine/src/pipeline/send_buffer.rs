//! Where a loop gathers one channel's small writes for a single send.

use super::Message;

const CAPACITY: usize = 256 * 1024;

/// From this size on, a send of its own is cheaper than the copy that would save it.
const LARGEST_GATHERED: usize = 32 * 1024;

pub(crate) struct SendBuffer {
    bytes: Box<[u8]>,
    len: usize,
    limit: usize,
}

impl Default for SendBuffer {
    fn default() -> Self {
        Self { bytes: vec![0; CAPACITY].into(), len: 0, limit: 0 }
    }
}

impl SendBuffer {
    /// Appends all of `parts`, or nothing if they are too large or there is no room.
    #[inline(always)]
    pub(super) fn try_append(&mut self, parts: &[Message<'_>]) -> bool {
        let size: usize = parts.iter().map(|part| part.bytes().len()).sum();
        let end = self.len + size;
        if size >= LARGEST_GATHERED || end > self.limit {
            return false;
        }
        let mut room = &mut self.bytes[self.len..end];
        self.len = end;
        for part in parts {
            let (here, rest) = room.split_at_mut(part.bytes().len());
            here.copy_from_slice(part.bytes());
            room = rest;
        }
        true
    }

    /// Sets how many bytes may gather; 0 sends every write to the host.
    pub(crate) fn set_limit(&mut self, limit: usize) {
        self.limit = limit.min(CAPACITY);
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Empties the buffer and returns what it held.
    pub(crate) fn take(&mut self) -> &[u8] {
        &self.bytes[..std::mem::take(&mut self.len)]
    }
}
