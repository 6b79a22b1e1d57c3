//! What the client has subscribed to, and the changes that the broker has not confirmed.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::batch::Batch;
use super::outbound::LAST_AT_QOS_2;
use super::session::Later;
use super::suspicion::{Suspicion, VERDICT};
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
    suspicion: Suspicion,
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
        Ok(Self::new(subscription.filter.into(), packet, true))
    }

    pub(super) fn unsubscribe(filter: &str, version: Version) -> Result<Self> {
        let (filters, properties) = (vec![filter], Properties::default());
        let packet = Packet::Unsubscribe { id: 1, filters, properties }.to_bytes(version)?;
        Ok(Self::new(filter.into(), packet, false))
    }

    fn new(filter: String, packet: Vec<u8>, is_subscribe: bool) -> Self {
        Self { filter, packet, is_subscribe, id: 0, suspicion: Suspicion::default(), completer: None }
    }

    fn refuse(self, why: &dyn std::fmt::Display, later: &mut Later) {
        let verb = if self.is_subscribe { "subscribe to" } else { "unsubscribe from" };
        let text = format!("the broker refused to {verb} {:?}: {why}", self.filter);
        later.fail(self.completer, Error::new(ErrorKind::Protocol, text));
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

    /// Fills `batch`, up to the first suspect.
    pub(super) fn take(&mut self, batch: &mut Batch) {
        while self.sent.len() < MOST_SENT
            && !batch.is_full()
            && !self.is_next_suspect()
            && self.take_one(batch)
        {}
    }

    pub(super) fn is_next_suspect(&self) -> bool {
        self.waiting.front().is_some_and(|it| it.suspicion.is_suspect())
    }

    /// Returns false if there is none.
    pub(super) fn take_one(&mut self, batch: &mut Batch) -> bool {
        let Some(mut change) = self.waiting.pop_front() else { return false };
        let is_free = |id: &u16| self.sent.iter().all(|it| it.id != *id);
        change.id = (LAST_AT_QOS_2 + 1..).find(is_free).unwrap_or_default();
        let id_at = 2 + change.packet[1..].iter().take_while(|it| **it >= 0x80).count();
        change.packet[id_at..][..2].copy_from_slice(&change.id.to_be_bytes());
        batch.bytes.extend_from_slice(&change.packet);
        self.sent.push_back(change);
        true
    }

    /// Takes a SUBACK or an UNSUBACK.
    pub(super) fn confirm(&mut self, id: u16, codes: &[u8], properties: Properties<'_>, later: &mut Later) {
        let Some(change) = self.sent.iter().position(|it| it.id == id).and_then(|at| self.sent.remove(at))
        else {
            return;
        };
        if let Some(&code @ FAILURE..) = codes.first() {
            return change.refuse(&Reason(code, properties), later);
        }
        match change.is_subscribe {
            true => self.confirmed.insert(change.filter, change.packet),
            false => self.confirmed.remove(&change.filter),
        };
        later.keep(change.completer);
    }

    pub(super) fn note_cut_off(&mut self, later: &mut Later) {
        for mut change in std::mem::take(&mut self.sent) {
            if !change.suspicion.grow() {
                self.sent.push_back(change);
                continue;
            }
            if change.completer.is_none() {
                self.confirmed.remove(&change.filter);
            }
            change.refuse(&VERDICT, later);
            self.waiting.iter_mut().for_each(|it| it.suspicion = Suspicion::default());
        }
    }

    pub(super) fn disconnect(&mut self) {
        self.sent.drain(..).rev().for_each(|change| self.waiting.push_front(change));
    }

    /// For a broker that has no session.
    pub(super) fn renew(&mut self) {
        let mut earlier = HashMap::new();
        while let Some(renewal) = self.waiting.pop_front_if(|it| it.completer.is_none()) {
            earlier.insert(renewal.filter, renewal.suspicion);
        }
        for (filter, packet) in &self.confirmed {
            let suspicion = earlier.get(filter).copied().unwrap_or_default();
            self.waiting
                .push_front(Change { suspicion, ..Change::new(filter.clone(), packet.clone(), true) });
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
