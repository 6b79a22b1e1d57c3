//! Reads from a transport whose input is whole messages.

use super::Visit;
use super::link::Flags;
use crate::channel::Received;
use crate::pipeline::Item;

/// What a batch costs of the turn's budget at least, so that errors and empty datagrams are bounded too.
const SMALLEST_COST: usize = 4096;

impl Visit<'_> {
    #[inline(never)]
    pub(super) fn read_datagrams(&mut self) -> bool {
        // The replies to one batch gain nothing by waiting for those to the next.
        self.io.send_gathered(self.port);
        let received = match self.io.is(Flags::CLOSING) {
            true => Received::NOTHING,
            false => self.io.transport.receive_datagrams(&mut self.port.passed),
        };
        self.read_bytes_left = self.read_bytes_left.saturating_sub(received.bytes.max(SMALLEST_COST));
        self.port.counters.received_bytes.add(received.bytes as u64);
        for item in &self.port.passed {
            if let Item::Message(datagram) = item {
                self.chain.count_undecoded(self.port, datagram.as_message().size());
            }
        }
        if received.is_drained {
            self.io.link.flags -= Flags::READABLE | Flags::READ_TO_END;
        }
        // An ICMP error is no sign of life.
        if self.port.passed.iter().any(|item| matches!(item, Item::Message(_))) {
            self.io.link.last_read = self.io.clock.tick();
        }
        if !self.port.passed.is_empty() {
            self.io.link.flags |= Flags::OWES_READ_COMPLETE;
            self.io.link.flags -= Flags::HAS_FAILED_WRITES;
            let (chain, mut wire) = self.wired();
            chain.forward_queue(&mut wire, 0, None);
        }
        true
    }
}
