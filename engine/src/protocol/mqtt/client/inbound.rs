//! The messages that have come: those that wait for `receive`, and those that await their acknowledgement.

use std::collections::{HashMap, VecDeque};
use std::thread::ThreadId;

use crate::protocol::mqtt::writing::{PUBACK, PUBREC, success};
use crate::protocol::mqtt::{Publish, QoS, Version};

/// What a message in the inbox counts as, beyond its packet.
const OVERHEAD: usize = 64;

/// Stands for one received message in [`Client::ack`](super::Client::ack). It is 0 at QoS 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Receipt(pub u64);

impl Receipt {
    /// The low bits are the packet identifier, and the rest count the messages.
    fn id(self) -> u16 {
        self.0 as u16
    }
}

/// A message from [`Client::receive`](super::Client::receive).
#[derive(Clone, Debug)]
pub struct Received {
    pub(super) frame: Box<[u8]>,
    pub(super) version: Version,
    pub(super) receipt: Receipt,
}

impl Received {
    /// Its topic, payload and the rest.
    pub fn message(&self) -> Publish<'_> {
        Publish::parse(&self.frame, self.version).expect("it was checked as it came")
    }

    /// What acknowledges it.
    pub fn receipt(&self) -> Receipt {
        self.receipt
    }
}

#[derive(Clone, Copy)]
struct Owed {
    receipt: Receipt,
    qos: QoS,
    is_done: bool,
}

#[derive(Default)]
pub(super) struct Inbound {
    /// In the order in which they came on this connection, which the acknowledgements have to keep.
    owed: VecDeque<Owed>,
    /// Messages at QoS 2 until their PUBREL, across connections: the broker's repeats are not delivered.
    unreleased: HashMap<u16, Owed>,
    count: u64,
    /// Acknowledgements that are ready to go out.
    pub(super) acks: Vec<u8>,
    inbox: VecDeque<Received>,
    pub(super) inbox_bytes: usize,
    /// How many of its messages are at QoS 1 or 2.
    pub(super) inbox_receipts: usize,
    /// The latest message that the user has been given.
    pub(super) handed_out: Receipt,
    /// What the next `receive` acknowledges, with the thread that a blocking one gave it to.
    pub(super) taken: Option<(Receipt, Option<ThreadId>)>,
    pub(super) dropped: u64,
}

impl Inbound {
    /// Notes a message at QoS 1 or 2. Returns `None` for a repeat that must not be delivered.
    pub(super) fn register(&mut self, message: &Publish<'_>) -> Option<Receipt> {
        self.count += 1;
        let receipt = Receipt(self.count << 16 | u64::from(message.id));
        let mut owed = Owed { receipt, qos: message.qos, is_done: false };
        if message.qos == QoS::ExactlyOnce {
            owed = *self.unreleased.entry(message.id).or_insert(owed);
        }
        self.owed.push_back(owed);
        self.advance();
        (owed.receipt == receipt).then_some(receipt)
    }

    /// Returns false if the broker will not hear of it, and so may send the message again.
    pub(super) fn acknowledge(&mut self, receipt: Receipt) -> bool {
        let kept = self.unreleased.get_mut(&receipt.id()).filter(|it| it.receipt == receipt);
        let is_it = |it: &Owed| it.receipt == receipt && !it.is_done;
        // Each message has a place by its count, except that a repeat at QoS 2 has its first one's receipt.
        let later_ones = self.count.wrapping_sub(receipt.0 >> 16) as usize;
        let place = self.owed.len().checked_sub(later_ones.saturating_add(1));
        let place = place
            .filter(|at| is_it(&self.owed[*at]))
            .or_else(|| kept.as_ref().and_then(|_| self.owed.iter().position(is_it)));
        let owed = place.map(|at| &mut self.owed[at]);
        let was_owed =
            kept.into_iter().chain(owed).filter(|it| !it.is_done).map(|it| it.is_done = true).count() > 0;
        self.advance();
        was_owed
    }

    fn advance(&mut self) {
        let is_done = |it: &mut Owed| {
            it.is_done
                || self
                    .unreleased
                    .get(&it.receipt.id())
                    .is_some_and(|kept| kept.receipt == it.receipt && kept.is_done)
        };
        while let Some(Owed { receipt, qos, .. }) = self.owed.pop_front_if(is_done) {
            self.acks.extend(success(if qos == QoS::AtLeastOnce { PUBACK } else { PUBREC }, receipt.id()));
        }
    }

    /// The user has failed on a message, so a repeat is welcome. Returns whether this connection brought it.
    pub(super) fn forget(&mut self, receipt: Receipt) -> bool {
        self.taken.take_if(|it| it.0 == receipt);
        if self.unreleased.get(&receipt.id()).is_some_and(|it| it.receipt == receipt && !it.is_done) {
            self.unreleased.remove(&receipt.id());
        }
        self.owed.iter().any(|it| it.receipt == receipt && !it.is_done)
    }

    pub(super) fn release(&mut self, id: u16) {
        self.unreleased.remove(&id);
    }

    pub(super) fn disconnect(&mut self) {
        self.owed.clear();
        self.acks.clear();
    }

    pub(super) fn lose_session(&mut self) {
        self.unreleased.clear();
    }

    pub(super) fn unacknowledged(&self) -> usize {
        self.owed.len()
    }

    /// How many messages the user has been given, and has yet to acknowledge.
    pub(super) fn in_hand(&self) -> usize {
        self.owed.iter().filter(|it| !it.is_done && it.receipt <= self.handed_out).count()
    }

    pub(super) fn push(&mut self, received: Received) {
        self.inbox_bytes += received.frame.len() + OVERHEAD;
        self.inbox_receipts += usize::from(received.receipt.0 != 0);
        self.inbox.push_back(received);
    }

    pub(super) fn pop(&mut self) -> Option<Received> {
        let Some(received) = self.inbox.pop_front() else {
            self.inbox.shrink_to(1024);
            return None;
        };
        self.inbox_bytes -= received.frame.len() + OVERHEAD;
        self.inbox_receipts -= usize::from(received.receipt.0 != 0);
        self.handed_out = self.handed_out.max(received.receipt);
        Some(received)
    }

    pub(super) fn clear_inbox(&mut self) {
        (self.inbox, self.inbox_bytes, self.inbox_receipts) = (VecDeque::new(), 0, 0);
    }
}
