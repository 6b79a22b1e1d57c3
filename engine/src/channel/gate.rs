//! Writes that wait in front of a handler: for its handshake, or behind a file that it gets in chunks.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Budget;
use super::budget::Charge;
use super::mail::SMALLEST_COST;
use crate::pipeline::{Completer, FileRegion, HandlerId, OwnedMessage};
use crate::{Error, log};

pub(super) struct Gate {
    pub(super) at: HandlerId,
    pub(super) state: State,
    queue: VecDeque<Held>,
    /// What the messages in the queue amount to, and apart from that the files.
    pub(super) bytes: usize,
    pub(super) file_bytes: usize,
    /// The size of one message that is larger than the hard limit, and does not count towards it.
    pub(super) oversized: usize,
    /// Where in the stream the promised write began that is being let through.
    pub(super) write_start: u64,
}

pub(super) enum State {
    /// What waits goes on as the backlog allows.
    Draining,
    /// The write in progress is the gate's own.
    Releasing,
    Handshake(Handshake),
    /// The handshake will never end, so nothing gets through any more.
    Failed(Error),
}

pub(super) struct Handshake {
    pub(super) what: Cow<'static, str>,
    pub(super) timeout: Duration,
    pub(super) deadline: Instant,
    pub(super) is_goodbye: bool,
}

pub(super) enum Held {
    /// The pieces of a promised write follow.
    Start,
    // The charge comes first, so that it ends before its block can be reused.
    Message(#[expect(dead_code)] Option<Charge>, OwnedMessage),
    File(FileRegion),
    Promise(Completer<()>),
}

impl Gate {
    pub(super) fn new(at: HandlerId) -> Self {
        let queue = VecDeque::new();
        Self { at, state: State::Draining, queue, bytes: 0, file_bytes: 0, oversized: 0, write_start: 0 }
    }

    pub(super) fn handshake(&self) -> Option<&Handshake> {
        if let State::Handshake(handshake) = &self.state { Some(handshake) } else { None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn has_file_in_front(&self) -> bool {
        matches!(self.queue.front(), Some(Held::File(_)))
    }

    pub(super) fn push_message(&mut self, message: OwnedMessage, budget: &Arc<Budget>, hard_limit: usize) {
        let held = match (&message, message.as_message().file()) {
            (_, Some(file)) => Held::File(file.clone()),
            (OwnedMessage::Object(_), None) => Held::Message(None, message),
            (OwnedMessage::Binary(bytes) | OwnedMessage::Text(bytes), None) => {
                Held::Message(Some(budget.charge(bytes)), message)
            }
        };
        if self.oversized == 0 && held.size().0 > hard_limit {
            self.oversized = held.size().0;
        }
        self.push(held);
    }

    pub(super) fn push(&mut self, held: Held) {
        let (bytes, file_bytes) = held.size();
        (self.bytes, self.file_bytes) = (self.bytes + bytes, self.file_bytes + file_bytes);
        self.queue.push_back(held);
    }

    /// Returns the rest of a file to the front.
    pub(super) fn put_back(&mut self, file: FileRegion) {
        self.file_bytes += file.len() as usize;
        self.queue.push_front(Held::File(file));
    }

    pub(super) fn pop(&mut self) -> Option<Held> {
        let held = self.queue.pop_front()?;
        let (bytes, file_bytes) = held.size();
        (self.bytes, self.file_bytes) = (self.bytes - bytes, self.file_bytes - file_bytes);
        if bytes == self.oversized {
            self.oversized = 0;
        }
        Some(held)
    }

    /// Drops what waits, and fails its promises. `sent` is how much of the stream the kernel has.
    pub(super) fn discard(&mut self, error: &Error, sent: u64) {
        let mut is_partly_sent = self.write_start < sent;
        while let Some(held) = self.pop() {
            match held {
                Held::Start => is_partly_sent = false,
                Held::Promise(promise) => {
                    promise.complete(Err(error.clone().with_partly_sent(is_partly_sent)));
                }
                _ => log::discard(held),
            }
        }
    }
}

impl Held {
    /// Its bytes in memory, and in a file.
    fn size(&self) -> (usize, usize) {
        match self {
            Self::Message(_, message) => (message.as_message().size().max(SMALLEST_COST), 0),
            Self::File(file) => (0, file.len() as usize),
            Self::Start | Self::Promise(_) => (0, 0),
        }
    }
}
