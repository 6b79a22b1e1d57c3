//! The publishes that wait or are in flight.

mod entry;
mod identifiers;
mod limits;

use std::collections::VecDeque;

use self::entry::Entry;
pub(super) use self::identifiers::LAST_AT_QOS_2;
use self::identifiers::{ExactIds, LAST_AT_QOS_1};
pub(super) use self::limits::Limits;
use super::ClientStats;
use super::batch::{BATCH, Batch};
use super::session::Later;
use super::suspicion::{Suspicion, VERDICT};
use crate::pipeline::SHARE_FROM;
use crate::protocol::mqtt::reason::{FAILURE, Reason};
use crate::protocol::mqtt::writing::{PUBREL, success};
use crate::protocol::mqtt::{Ack, Publish, QoS, Version};
use crate::{Completer, Error, ErrorKind};

/// How much memory of ended publishes is kept for new ones.
const MOST_SPARE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Outbound {
    waiting: VecDeque<Entry>,
    in_flight: VecDeque<Entry>,
    /// Where the search for the next PUBREC's publish starts, past those that only await their PUBCOMP.
    next_to_release: usize,
    /// Present while a connection is accepted.
    limits: Option<Limits>,
    next_serial: u64,
    exact_ids: ExactIds,
    spare: Vec<Vec<u8>>,
    spare_bytes: usize,
    pub(super) count: usize,
    pub(super) bytes: usize,
    totals: ClientStats,
}

impl Outbound {
    #[inline]
    pub(super) fn push(
        &mut self,
        message: &Publish<'_>,
        size: usize,
        version: Version,
        completer: Option<Completer<()>>,
    ) {
        let Publish { qos, retain, .. } = *message;
        (self.count, self.bytes) = (self.count + 1, self.bytes + size);
        // A run is refused as a whole, so it takes only what is known to be welcome.
        let is_welcome =
            |size, retain| self.limits.is_some_and(|it| it.objection(size, qos, retain).is_none());
        if qos == QoS::AtMostOnce
            && completer.is_none()
            && message.payload.len() < SHARE_FROM
            && let Some(run) = self.waiting.back_mut()
            && (run.qos, run.retain) == (qos, retain)
            && run.completer.is_none()
            && run.payload.is_none()
            && run.bytes.len() + size <= BATCH
            && is_welcome(size.max(run.largest), retain)
        {
            message.put(&mut run.bytes, version);
            return (run.count, run.largest) = (run.count + 1, run.largest.max(size));
        }
        let bytes = self.spare.pop().unwrap_or_default();
        self.spare_bytes -= bytes.capacity();
        self.waiting.push_back(Entry::new(message, size, version, bytes, completer));
    }

    /// Fills `batch` as far as the window allows, up to the first suspect.
    pub(super) fn take(&mut self, batch: &mut Batch, later: &mut Later) {
        while !batch.is_full() && !self.is_next_suspect() && self.take_one(batch, later) {}
    }

    #[inline]
    pub(super) fn is_next_suspect(&self) -> bool {
        self.waiting.front().is_some_and(|it| it.suspicion.is_suspect())
    }

    /// Returns false if the next has to wait.
    #[inline]
    pub(super) fn take_one(&mut self, batch: &mut Batch, later: &mut Later) -> bool {
        let Some(limits) = self.limits else { return false };
        let may_go = |it: &mut Entry| match it.qos {
            QoS::AtMostOnce => true,
            _ if self.in_flight.len() >= limits.window => false,
            qos => qos == QoS::AtLeastOnce || it.id != 0 || self.exact_ids.prepare(&mut batch.bytes),
        };
        let Some(mut entry) = self.waiting.pop_front_if(may_go) else { return false };
        if entry.is_released {
            batch.bytes.extend(success(PUBREL, entry.id));
        } else if let Some(objection) = limits.objection(entry.largest, entry.qos, entry.retain) {
            self.abandon_id(&entry);
            self.refuse(entry, &objection, later);
            return true;
        } else if entry.qos == QoS::AtMostOnce {
            entry.add_to(batch);
            self.totals.published += entry.count as u64;
            batch.completers.extend(self.remove(entry));
            return true;
        } else {
            if entry.id == 0 {
                let serial = self.next_serial;
                entry.set_id(
                    if entry.qos == QoS::AtLeastOnce { self.next_id() } else { self.exact_ids.take() },
                    serial,
                );
            }
            entry.add_to(batch);
        }
        self.in_flight.push_back(entry);
        true
    }

    /// For QoS 1. Whatever has an identifier is ahead of what has none, and so is in flight by now.
    fn next_id(&mut self) -> u16 {
        loop {
            let serial = self.next_serial;
            self.next_serial += 1;
            let id = (serial % u64::from(LAST_AT_QOS_1)) as u16 + 1;
            let has_wrapped =
                self.in_flight.front().is_some_and(|it| serial - it.serial >= LAST_AT_QOS_1.into());
            if !has_wrapped || self.in_flight.iter().all(|it| it.id != id) {
                return id;
            }
        }
    }

    fn abandon_id(&mut self, entry: &Entry) {
        if entry.qos == QoS::ExactlyOnce && entry.id != 0 {
            self.exact_ids.abandon(entry.id);
        }
    }

    fn remove(&mut self, entry: Entry) -> Option<Completer<()>> {
        (self.count, self.bytes) = (self.count - entry.count, self.bytes - entry.size());
        let Entry { mut bytes, completer, .. } = entry;
        // A large buffer that small messages inherit would escape the count of queued bytes.
        let is_snug = bytes.capacity() <= 512 || self.waiting.len() < 16 && bytes.capacity() <= 2 * BATCH;
        if is_snug && self.spare_bytes + bytes.capacity() <= MOST_SPARE_BYTES {
            bytes.clear();
            self.spare_bytes += bytes.capacity();
            self.spare.push(bytes);
        }
        completer
    }

    #[cold]
    fn refuse(&mut self, entry: Entry, why: &dyn std::fmt::Display, later: &mut Later) {
        self.totals.refused += entry.count as u64;
        let text = format!("the broker refused a publish to {:?}: {why}", entry.topic());
        later.fail(self.remove(entry), Error::new(ErrorKind::Protocol, text));
    }

    /// Takes a PUBACK, or for `ExactlyOnce` a PUBCOMP. One for an unknown identifier is a harmless repeat.
    #[inline]
    pub(super) fn acknowledge(&mut self, ack: &Ack<'_>, qos: QoS, later: &mut Later) {
        let is_it = |it: &Entry| (it.id, it.qos, it.is_released) == (ack.id, qos, qos == QoS::ExactlyOnce);
        let Some(entry) = self.in_flight.iter().position(is_it).and_then(|at| self.in_flight.remove(at))
        else {
            return self.exact_ids.confirm(ack.id);
        };
        self.next_to_release = self.next_to_release.saturating_sub(1);
        if qos == QoS::ExactlyOnce {
            self.exact_ids.free(ack.id);
        }
        // A PUBCOMP can only say that an earlier PUBREL has done the job.
        if ack.code >= FAILURE && !entry.is_released {
            return self.refuse(entry, &Reason(ack.code, ack.properties), later);
        }
        self.totals.published += 1;
        later.keep(self.remove(entry));
    }

    /// Takes a PUBREC, and returns whether to answer with PUBREL.
    pub(super) fn release(&mut self, ack: &Ack<'_>, later: &mut Later) -> bool {
        let (start, end) = (self.next_to_release.min(self.in_flight.len()), self.in_flight.len());
        let is_it =
            |at: &usize| (self.in_flight[*at].id, self.in_flight[*at].qos) == (ack.id, QoS::ExactlyOnce);
        match (start..end).chain(0..start).find(is_it) {
            Some(at) if ack.code < FAILURE => {
                self.next_to_release = at + 1;
                let entry = &mut self.in_flight[at];
                (entry.is_released, entry.suspicion) = (true, Suspicion::default());
            }
            Some(at) => {
                self.exact_ids.free(ack.id);
                let entry = self.in_flight.remove(at);
                entry.into_iter().for_each(|it| self.refuse(it, &Reason(ack.code, ack.properties), later));
            }
            // It is about to be repeated, and after a PUBREL the broker would take that for a new message.
            None if self.waiting.iter().take_while(|it| it.id != 0).any(|it| it.id == ack.id) => {
                return false;
            }
            None => {}
        }
        ack.code < FAILURE
    }

    pub(super) fn note_cut_off(&mut self, later: &mut Later) {
        for mut entry in std::mem::take(&mut self.in_flight) {
            if entry.is_released || !entry.suspicion.grow() {
                self.in_flight.push_back(entry);
                continue;
            }
            self.abandon_id(&entry);
            self.refuse(entry, &VERDICT, later);
            // Those that were cut off along with it get a fresh start.
            self.waiting.iter_mut().for_each(|it| it.suspicion = Suspicion::default());
        }
    }

    pub(super) fn disconnect(&mut self) {
        self.limits = None;
        self.exact_ids.disconnect();
        while let Some(mut entry) = self.in_flight.pop_back() {
            entry.mark_as_duplicate();
            self.waiting.push_front(entry);
        }
    }

    /// Without the session, a repeat at QoS 2 could be delivered twice. One at QoS 1 is allowed to be.
    pub(super) fn connect(&mut self, limits: Limits, session_present: bool, later: &mut Later) {
        self.limits = Some(limits);
        if session_present {
            return;
        }
        let sent = self.waiting.iter().take_while(|it| it.id != 0).count();
        for entry in self.waiting.drain(..sent).rev().collect::<Vec<_>>() {
            if entry.qos == QoS::AtLeastOnce {
                self.waiting.push_front(entry);
                continue;
            }
            self.abandon_id(&entry);
            self.totals.outcome_unknown += 1;
            let text = "the session ended before the broker had confirmed a publish at QoS 2";
            later.fail(self.remove(entry), Error::new(ErrorKind::OutcomeUnknown, text));
        }
        self.exact_ids.begin_session();
    }

    /// Ends every publish. The error says what was left.
    pub(super) fn give_up(&mut self, later: &mut Later) -> crate::Result<()> {
        self.disconnect();
        let unsent = Error::new(ErrorKind::NotSent, "the MQTT client closed before it had sent the publish");
        let unknown =
            Error::new(ErrorKind::OutcomeUnknown, "the MQTT client closed before the broker answered");
        let (mut unsent_count, mut unknown_count) = (0, 0);
        for entry in std::mem::take(&mut self.waiting) {
            let (count, error) =
                if entry.id == 0 { (&mut unsent_count, &unsent) } else { (&mut unknown_count, &unknown) };
            *count += entry.count as u64;
            self.remove(entry).into_iter().for_each(|it| later.fail(Some(it), error.clone()));
        }
        self.totals.not_sent += unsent_count;
        self.totals.outcome_unknown += unknown_count;
        (self.spare, self.spare_bytes) = (Vec::new(), 0);
        if unsent_count + unknown_count == 0 {
            return Ok(());
        }
        let kind = if unknown_count > 0 { ErrorKind::OutcomeUnknown } else { ErrorKind::NotSent };
        let text = format!("closed with {unsent_count} publishes unsent and {unknown_count} unacknowledged");
        Err(Error::new(kind, text))
    }

    #[inline]
    pub(super) fn held_bytes(&self) -> usize {
        self.bytes + (self.waiting.len() + self.in_flight.len()) * size_of::<Entry>()
    }

    pub(super) fn awaits_answer(&self) -> bool {
        !self.in_flight.is_empty() || self.exact_ids.awaits_answer()
    }

    pub(super) fn stats(&self) -> ClientStats {
        let in_flight = self.in_flight.len() as u64;
        ClientStats { queued: self.count as u64 - in_flight, in_flight, ..self.totals }
    }
}
