//! The publishes that wait or are in flight.

use std::collections::VecDeque;

use super::session::Later;
use super::{ClientOptions, ClientStats};
use crate::protocol::mqtt::reason::{FAILURE, Reason};
use crate::protocol::mqtt::writing::{PUBREL, success};
use crate::protocol::mqtt::{Ack, Properties, PropertyId, Publish, QoS, Version};
use crate::{Completer, Error, ErrorKind};

/// Publishes use the identifiers up to this, and subscriptions those above.
pub(super) const LAST_PUBLISH_ID: u16 = 0xF000;

/// About how many bytes are handed to the connection at a time.
pub(super) const BATCH: usize = 32 << 10;

/// How much memory of ended publishes is kept for new ones.
const MOST_SPARE_BYTES: usize = 256 << 10;

/// What a broker has said that it takes.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    window: usize,
    max_packet: usize,
    max_qos: u32,
    has_retain: bool,
}

impl Limits {
    pub(super) fn new(options: &ClientOptions, stated: Properties<'_>) -> Self {
        let number = |id| stated.number(id).filter(|it| *it > 0).map_or(usize::MAX, |it| it as usize);
        Self {
            window: options.window().min(number(PropertyId::RECEIVE_MAXIMUM)),
            max_packet: number(PropertyId::MAXIMUM_PACKET_SIZE),
            max_qos: stated.number(PropertyId::MAXIMUM_QOS).unwrap_or(2),
            has_retain: stated.number(PropertyId::RETAIN_AVAILABLE) != Some(0),
        }
    }

    /// Why the broker would end the connection on this packet, each time that it came.
    #[inline]
    fn objection(&self, size: usize, qos: QoS, retain: bool) -> Option<String> {
        if size > self.max_packet {
            Some(format!("it takes packets of up to {} bytes, not {size}", self.max_packet))
        } else if qos as u32 > self.max_qos {
            Some(format!("its highest QoS is {}", self.max_qos))
        } else {
            (retain && !self.has_retain).then(|| "it retains no messages".into())
        }
    }
}

/// One publish, or a run of them at QoS 0 that have no promises.
struct Entry {
    bytes: Vec<u8>,
    count: usize,
    largest: usize,
    qos: QoS,
    retain: bool,
    id_at: usize,
    /// 0 until it is first sent.
    id: u16,
    /// Counts the identifiers, without wrapping.
    serial: u64,
    /// At QoS 2: the broker has it, and PUBREL has taken its place.
    is_released: bool,
    completer: Option<Completer<()>>,
}

#[derive(Default)]
pub(super) struct Outbound {
    waiting: VecDeque<Entry>,
    in_flight: VecDeque<Entry>,
    /// Present while a connection is accepted.
    limits: Option<Limits>,
    next_serial: u64,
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
            && let Some(run) = self.waiting.back_mut()
            && (run.qos, run.retain) == (qos, retain)
            && run.completer.is_none()
            && run.bytes.len() + size <= BATCH
            && is_welcome(size.max(run.largest), retain)
        {
            message.put(&mut run.bytes, version);
            return (run.count, run.largest) = (run.count + 1, run.largest.max(size));
        }
        let mut bytes = self.spare.pop().unwrap_or_default();
        self.spare_bytes -= bytes.capacity();
        bytes.reserve(size);
        let id_at = Publish { duplicate: false, ..*message }.put(&mut bytes, version);
        let (id, serial, is_released) = (0, 0, false);
        let entry =
            Entry { bytes, count: 1, largest: size, qos, retain, id_at, id, serial, is_released, completer };
        self.waiting.push_back(entry);
    }

    /// Moves to `out` what the window allows, up to a batch. `unwritten` gets the promises at QoS 0.
    pub(super) fn take(&mut self, out: &mut Vec<u8>, unwritten: &mut Vec<Completer<()>>, later: &mut Later) {
        let Some(limits) = self.limits else { return };
        while out.len() < BATCH
            && let has_room = self.in_flight.len() < limits.window
            && let Some(mut entry) = self.waiting.pop_front_if(|it| has_room || it.qos == QoS::AtMostOnce)
        {
            if entry.is_released {
                out.extend(success(PUBREL, entry.id));
            } else if let Some(objection) = limits.objection(entry.largest, entry.qos, entry.retain) {
                self.refuse(entry, &objection, later);
                continue;
            } else if entry.qos == QoS::AtMostOnce {
                out.extend_from_slice(&entry.bytes);
                self.totals.published += entry.count as u64;
                unwritten.extend(self.remove(entry));
                continue;
            } else {
                if entry.id == 0 {
                    (entry.id, entry.serial) = self.next_id();
                    entry.bytes[entry.id_at..][..2].copy_from_slice(&entry.id.to_be_bytes());
                }
                out.extend_from_slice(&entry.bytes);
            }
            self.in_flight.push_back(entry);
        }
    }

    /// Whatever has an identifier is ahead of what has none, and so is in flight by now.
    fn next_id(&mut self) -> (u16, u64) {
        loop {
            let serial = self.next_serial;
            self.next_serial += 1;
            let id = (serial % u64::from(LAST_PUBLISH_ID)) as u16 + 1;
            let has_wrapped =
                self.in_flight.front().is_some_and(|it| serial - it.serial >= LAST_PUBLISH_ID.into());
            if !has_wrapped || self.in_flight.iter().all(|it| it.id != id) {
                return (id, serial);
            }
        }
    }

    fn remove(&mut self, Entry { mut bytes, count, completer, .. }: Entry) -> Option<Completer<()>> {
        (self.count, self.bytes) = (self.count - count, self.bytes - bytes.len());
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
        let error = Error::new(ErrorKind::Protocol, format!("the broker refused a publish: {why}"));
        later.fail(self.remove(entry), error);
    }

    /// Takes a PUBACK, or for `ExactlyOnce` a PUBCOMP. One for an unknown identifier is a harmless repeat.
    #[inline]
    pub(super) fn acknowledge(&mut self, ack: &Ack<'_>, qos: QoS, later: &mut Later) {
        let is_it = |it: &Entry| (it.id, it.qos, it.is_released) == (ack.id, qos, qos == QoS::ExactlyOnce);
        let Some(entry) = self.in_flight.iter().position(is_it).and_then(|at| self.in_flight.remove(at))
        else {
            return;
        };
        // A PUBCOMP can only say that an earlier PUBREL has done the job.
        if ack.code >= FAILURE && !entry.is_released {
            return self.refuse(entry, &Reason(ack.code, ack.properties), later);
        }
        self.totals.published += 1;
        later.keep(self.remove(entry));
    }

    /// Takes a PUBREC, and returns whether to answer with PUBREL.
    pub(super) fn release(&mut self, ack: &Ack<'_>, later: &mut Later) -> bool {
        match self.in_flight.iter().position(|it| (it.id, it.qos) == (ack.id, QoS::ExactlyOnce)) {
            Some(at) if ack.code < FAILURE => self.in_flight[at].is_released = true,
            Some(at) => {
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

    pub(super) fn disconnect(&mut self) {
        self.limits = None;
        while let Some(mut entry) = self.in_flight.pop_back() {
            entry.bytes[0] |= 0x08;
            self.waiting.push_front(entry);
        }
    }

    /// Without the session, a repeat at QoS 2 could be delivered twice. One at QoS 1 is allowed to be.
    pub(super) fn connect(&mut self, limits: Limits, session_present: bool, later: &mut Later) {
        self.limits = Some(limits);
        let sent = if session_present { 0 } else { self.waiting.iter().take_while(|it| it.id != 0).count() };
        for entry in self.waiting.drain(..sent).rev().collect::<Vec<_>>() {
            if entry.qos == QoS::AtLeastOnce {
                self.waiting.push_front(entry);
                continue;
            }
            self.totals.outcome_unknown += 1;
            let text = "the session ended before the broker had confirmed a publish at QoS 2";
            later.fail(self.remove(entry), Error::new(ErrorKind::OutcomeUnknown, text));
        }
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

    pub(super) fn awaits_answer(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub(super) fn stats(&self) -> ClientStats {
        let in_flight = self.in_flight.len() as u64;
        ClientStats { queued: self.count as u64 - in_flight, in_flight, ..self.totals }
    }
}
