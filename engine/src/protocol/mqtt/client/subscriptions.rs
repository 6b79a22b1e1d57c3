//! What the client has subscribed to, and the changes that the broker has not confirmed.

use std::collections::{BTreeMap, VecDeque};

use super::outbound::{BATCH, LAST_PUBLISH_ID};
use super::session::Later;
use crate::options::invalid;
use crate::protocol::mqtt::reason::{FAILURE, Reason};
use crate::protocol::mqtt::{Packet, Properties, Subscription, Version};
use crate::{Completer, Error, ErrorKind, Result};

const MOST_SENT: usize = 256;
const MOST_WAITING: usize = 1 << 16;

pub(super) struct Change {
    filter: String,
    /// A SUBSCRIBE or an UNSUBSCRIBE, whose identifier is set as it goes out.
    packet: Vec<u8>,
    is_subscribe: bool,
    id: u16,
    /// A subscription that is being made again has none.
    completer: Option<Completer<()>>,
}

impl Change {
    pub(super) fn subscribe(subscription: Subscription<'_>, version: Version) -> Result<Self> {
        // A broker ends the connection on it, and would do so at each repeat.
        if subscription.no_local && subscription.filter.starts_with("$share/") {
            return Err(invalid("a shared subscription cannot have no_local"));
        }
        let (subscriptions, properties) = (vec![subscription], Properties::default());
        let packet = Packet::Subscribe { id: 1, subscriptions, properties }.to_bytes(version)?;
        Ok(Self { filter: subscription.filter.into(), packet, is_subscribe: true, id: 0, completer: None })
    }

    pub(super) fn unsubscribe(filter: &str, version: Version) -> Result<Self> {
        let (filters, properties) = (vec![filter], Properties::default());
        let packet = Packet::Unsubscribe { id: 1, filters, properties }.to_bytes(version)?;
        Ok(Self { filter: filter.into(), packet, is_subscribe: false, id: 0, completer: None })
    }
}

#[derive(Default)]
pub(super) struct Subscriptions {
    /// Each filter with its SUBSCRIBE.
    confirmed: BTreeMap<String, Vec<u8>>,
    waiting: VecDeque<Change>,
    sent: VecDeque<Change>,
}

impl Subscriptions {
    pub(super) fn push(&mut self, change: Change, completer: Completer<()>) -> Result<()> {
        if self.waiting.len() >= MOST_WAITING {
            let text = format!("{MOST_WAITING} changes of subscriptions are waiting already");
            return Err(Error::new(ErrorKind::Overloaded, text));
        }
        self.waiting.push_back(Change { completer: Some(completer), ..change });
        Ok(())
    }

    pub(super) fn take(&mut self, out: &mut Vec<u8>) {
        while self.sent.len() < MOST_SENT
            && out.len() < BATCH
            && let Some(mut change) = self.waiting.pop_front()
        {
            let is_free = |id: &u16| self.sent.iter().all(|it| it.id != *id);
            change.id = (LAST_PUBLISH_ID + 1..).find(is_free).unwrap_or_default();
            let id_at = 2 + change.packet[1..].iter().take_while(|it| **it >= 0x80).count();
            change.packet[id_at..][..2].copy_from_slice(&change.id.to_be_bytes());
            out.extend_from_slice(&change.packet);
            self.sent.push_back(change);
        }
    }

    /// Takes a SUBACK or an UNSUBACK.
    pub(super) fn confirm(&mut self, id: u16, codes: &[u8], properties: Properties<'_>, later: &mut Later) {
        let Some(change) = self.sent.iter().position(|it| it.id == id).and_then(|at| self.sent.remove(at))
        else {
            return;
        };
        if let Some(&code @ FAILURE..) = codes.first() {
            let verb = if change.is_subscribe { "subscribe to" } else { "unsubscribe from" };
            let text =
                format!("the broker refused to {verb} {:?}: {}", change.filter, Reason(code, properties));
            return later.fail(change.completer, Error::new(ErrorKind::Protocol, text));
        }
        match change.is_subscribe {
            true => self.confirmed.insert(change.filter, change.packet),
            false => self.confirmed.remove(&change.filter),
        };
        later.keep(change.completer);
    }

    pub(super) fn disconnect(&mut self) {
        self.sent.drain(..).rev().for_each(|change| self.waiting.push_front(change));
    }

    /// For a broker that has no session.
    pub(super) fn renew(&mut self) {
        self.waiting.retain(|it| it.completer.is_some());
        for (filter, packet) in &self.confirmed {
            let (filter, packet) = (filter.clone(), packet.clone());
            self.waiting.push_front(Change { filter, packet, is_subscribe: true, id: 0, completer: None });
        }
    }

    pub(super) fn give_up(&mut self, later: &mut Later) {
        self.disconnect();
        for change in std::mem::take(self).waiting.into_iter().filter(|it| it.completer.is_some()) {
            let kind = if change.id == 0 { ErrorKind::NotSent } else { ErrorKind::OutcomeUnknown };
            later.fail(
                change.completer,
                Error::new(kind, "the MQTT client closed before the broker answered"),
            );
        }
    }

    pub(super) fn is_renewing(&self) -> bool {
        self.waiting.front().is_some_and(|it| it.completer.is_none())
    }

    pub(super) fn awaits_answer(&self) -> bool {
        !self.sent.is_empty()
    }
}
