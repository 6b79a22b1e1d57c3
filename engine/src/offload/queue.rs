//! What waits for an offloaded handler, in order. Small messages lie end to end, and need no allocation.

use std::collections::VecDeque;

use super::calling::{Event, Reply};
use crate::pipeline::SHARE_FROM;
use crate::{Message, MessageKind, OwnedMessage};

/// What an entry counts as beyond its bytes, so that empty messages and objects are bounded too.
const OVERHEAD: usize = 64;

pub(super) enum Entry {
    /// A message that is the next bytes of the queue's own.
    Inline(u32, MessageKind),
    /// Any other message, with its key if it has one.
    Kept(Box<(OwnedMessage, Option<u64>)>),
    /// What the reject handler made of a message.
    Rejected(Box<Reply>),
    Event(Box<Event>),
}

impl Entry {
    pub(super) fn is_message(&self) -> bool {
        matches!(self, Self::Inline(..) | Self::Kept(_))
    }

    fn cost(&self) -> usize {
        OVERHEAD
            + match self {
                Self::Inline(len, _) => *len as usize,
                Self::Kept(kept) => kept.0.as_message().retained_size(),
                Self::Rejected(reply) => reply.size(),
                Self::Event(_) => 0,
            }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    entries: VecDeque<Entry>,
    bytes: Vec<u8>,
    /// How many of the bytes have been taken.
    taken: usize,
    pub(super) messages: usize,
    pub(super) cost: usize,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn front(&self) -> Option<&Entry> {
        self.entries.front()
    }

    #[inline]
    pub(super) fn push_message(&mut self, message: &Message<'_>) {
        let bytes = message.bytes();
        if message.object().is_some() || bytes.len() >= SHARE_FROM {
            return self.push(Entry::Kept(Box::new((message.keep(), None))));
        }
        self.bytes.extend_from_slice(bytes);
        self.push(Entry::Inline(bytes.len() as u32, message.kind()));
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry) {
        self.messages += usize::from(entry.is_message());
        self.cost += entry.cost();
        self.entries.push_back(entry);
    }

    pub(super) fn append(&mut self, mut newer: Self) {
        if self.entries.is_empty() {
            *self = newer;
            return;
        }
        if self.taken > self.bytes.len() / 2 {
            self.bytes.drain(..std::mem::take(&mut self.taken));
        }
        self.bytes.extend_from_slice(&newer.bytes);
        self.entries.append(&mut newer.entries);
        (self.messages, self.cost) = (self.messages + newer.messages, self.cost + newer.cost);
    }

    /// The oldest entry, with the bytes of an inline one.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<(Entry, &[u8])> {
        let entry = self.entries.pop_front()?;
        self.messages -= usize::from(entry.is_message());
        self.cost -= entry.cost();
        let start = self.taken;
        if let Entry::Inline(len, _) = entry {
            self.taken += len as usize;
        }
        Some((entry, &self.bytes[start..self.taken]))
    }

    /// Takes out the messages, and leaves the rest.
    pub(super) fn take_messages(&mut self) -> Vec<OwnedMessage> {
        let (mut all, mut messages) = (std::mem::take(self), Vec::new());
        while let Some((entry, bytes)) = all.pop() {
            match entry {
                Entry::Inline(_, kind) => messages.push(Message::from(bytes).view(bytes, kind).keep()),
                Entry::Kept(kept) => messages.push(kept.0),
                other => self.push(other),
            }
        }
        messages
    }
}
