//! The requests that wait for room in the window.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Ticket;
use crate::{Channel, Counted, Message, OwnedMessage};

#[derive(Default)]
pub(super) struct Waiting {
    by_turn: BTreeMap<u64, Unsent>,
    arrivals: u64,
    pub(super) bytes: usize,
}

pub(super) struct Unsent {
    pub(super) ticket: Arc<Ticket>,
    // This comes first, so that it ends before the message's memory can be reused.
    _counted: Counted,
    pub(super) message: OwnedMessage,
}

impl Waiting {
    pub(super) fn len(&self) -> usize {
        self.by_turn.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_turn.is_empty()
    }

    pub(super) fn push(&mut self, channel: &Channel, ticket: Arc<Ticket>, message: &Message<'_>) {
        (self.arrivals, self.bytes) = (self.arrivals + 1, self.bytes + message.size());
        let (turn, message) = (*ticket.turn.get_or_init(|| self.arrivals), OwnedMessage::join(&[*message]));
        self.by_turn.insert(turn, Unsent { ticket, _counted: channel.count(&message), message });
    }

    pub(super) fn pop(&mut self) -> Option<Unsent> {
        self.take(*self.by_turn.first_key_value()?.0)
    }

    pub(super) fn remove(&mut self, ticket: &Ticket) -> Option<Unsent> {
        self.take(*ticket.turn.get()?)
    }

    fn take(&mut self, turn: u64) -> Option<Unsent> {
        self.by_turn.remove(&turn).inspect(|it| self.bytes -= it.message.as_message().size())
    }
}
