//! One place in a pipeline: a handler, and what waits in front of it.

use std::collections::VecDeque;
use std::time::Instant;

use super::{Handler, HandlerId, Interests, OwnedMessage};
use crate::buffer::Buffer;
use crate::{Error, Object};

pub(crate) struct Stage {
    pub(super) handler: Box<dyn Handler>,
    pub(super) waiting: Option<Box<Waiting>>,
    pub(super) id: HandlerId,
    /// What the handler gets for now, out of what it has `declared`.
    pub(super) interests: Interests,
    pub(super) declared: Interests,
    pub(super) marks: Marks,
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(super) struct Marks: u8 {
        /// Stays set after removal until messages flow, so that a decoder added next finds this one's bytes.
        const DECODER = 1;
        /// A removed stage keeps its place until nothing queued refers to it.
        const REMOVED = 1 << 1;
        const HEARD_INPUT_CLOSED = 1 << 2;
        const HEARD_CLOSING = 1 << 3;
        /// It has not heard `open`, because of an earlier handler's handshake.
        const DORMANT = 1 << 4;
        /// Its messages are the ones that count as received.
        const LAST_DECODER = 1 << 5;
        const HEARD_DRAINING = 1 << 6;
    }
}

impl Stage {
    pub(crate) fn new(id: HandlerId, interests: Interests, handler: Box<dyn Handler>) -> Self {
        let marks = if interests.contains(Interests::DECODE) { Marks::DECODER } else { Marks::empty() };
        Self { handler, waiting: None, id, interests, declared: interests, marks }
    }

    pub(super) fn is_decoder(&self) -> bool {
        self.marks.contains(Marks::DECODER)
    }

    pub(super) fn is_removed(&self) -> bool {
        self.marks.contains(Marks::REMOVED)
    }

    /// A dormant handler gets only writes.
    pub(super) fn set_dormant(&mut self, is_dormant: bool) {
        self.marks.set(Marks::DORMANT, is_dormant);
        self.interests =
            if is_dormant { self.declared & (Interests::WRITE | Interests::FILES) } else { self.declared };
    }

    #[inline(always)]
    pub(super) fn wants(&self, any_of: Interests) -> bool {
        self.interests.intersects(any_of)
    }
}

/// Something on its way to the tail.
pub(crate) enum Item {
    Message(OwnedMessage),
    Event(Object),
    /// An event from a timer or from the channel's handle. It has no place among the messages, and does
    /// not wait for those that a pause holds back: it may be the cue to resume.
    Alert(Object),
    /// `closes` says what happens if no handler takes it.
    Error {
        error: Error,
        closes: bool,
    },
}

/// What has reached a stage but not its handler. Undecoded bytes are older than the items.
#[derive(Default)]
pub(super) struct Waiting {
    pub(super) undecoded: Buffer,
    pub(super) progress: Progress,
    /// When the channel first saw that the undecoded bytes are no whole frame, if it looks.
    pub(super) unfinished_since: Option<Instant>,
    pub(super) items: VecDeque<Item>,
    /// The memory that the items hold.
    item_bytes: usize,
}

/// How far a decoder has come with an unfinished frame. The pipeline keeps this, and not the decoder,
/// so that it can be reset when the bytes move to another.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// How many of the bytes the decoder has seen before.
    pub(super) seen: usize,
    /// How many there must be before another look is of any use.
    pub(super) need: usize,
}

impl Waiting {
    pub(super) fn is_empty(&self) -> bool {
        self.undecoded.is_empty() && self.items.is_empty()
    }

    pub(super) fn can_decode(&self) -> bool {
        self.undecoded.len() >= self.progress.need.max(1)
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.undecoded.block_size() + self.item_bytes
    }

    pub(super) fn push(&mut self, item: Item) {
        self.item_bytes += item.size();
        if let Item::Alert(_) = item {
            self.items.insert(self.items.partition_point(|it| matches!(it, Item::Alert(_))), item);
        } else {
            self.items.push_back(item);
        }
    }

    pub(super) fn pop(&mut self) -> Option<Item> {
        self.items.pop_front().inspect(|item| self.item_bytes -= item.size())
    }

    /// Moves everything in `newer` behind what is here, as plain items.
    pub(super) fn absorb(&mut self, mut newer: Waiting) {
        if !newer.undecoded.is_empty() {
            self.push(Item::Message(OwnedMessage::Binary(std::mem::take(&mut newer.undecoded))));
        }
        newer.items.into_iter().for_each(|item| self.push(item));
    }
}

impl Item {
    fn size(&self) -> usize {
        let payload =
            if let Self::Message(message) = self { message.as_message().retained_size() } else { 0 };
        size_of::<Self>() + payload
    }
}
