//! What goes to the connection in one write.

use smallvec::SmallVec;

use crate::buffer::Buffer;
use crate::{Completer, Message, Payload};

/// About how many bytes are copied together for a write.
pub(super) const BATCH: usize = 32 << 10;

/// About how many more go with them by reference.
const MOST_SHARED: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Batch {
    pub(super) bytes: Vec<u8>,
    /// Large payloads, each with its place in `bytes`.
    shared: Vec<(usize, Buffer)>,
    shared_bytes: usize,
    /// The promises at QoS 0, which end with the write.
    pub(super) completers: Vec<Completer<()>>,
}

impl Batch {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.bytes.len() >= BATCH || self.shared_bytes >= MOST_SHARED
    }

    pub(super) fn share(&mut self, payload: &Buffer) {
        self.shared_bytes += payload.len();
        self.shared.push((self.bytes.len(), payload.untracked_clone()));
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(4 * BATCH);
        self.shared.clear();
        self.shared_bytes = 0;
    }
}

impl Payload for Batch {
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        let (mut parts, mut start) = (SmallVec::<[Message<'_>; 4]>::new(), 0);
        for (end, payload) in &self.shared {
            parts.extend([self.bytes[start..*end].into(), payload.into()]);
            start = *end;
        }
        if start < self.bytes.len() {
            parts.push(self.bytes[start..].into());
        }
        take(&parts)
    }
}
