//! All that a client keeps from one connection to the next. It is behind one lock.

use smallvec::SmallVec;

use super::ClientOptions;
use super::inbound::Inbound;
use super::outbound::Outbound;
use super::subscriptions::Subscriptions;
use super::suspicion::Trial;
use crate::protocol::mqtt::QoS;
use crate::{Channel, Completer, Error, EventLoop, LastingCharge, Promise, Result, Timer};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    #[default]
    Running,
    /// The engine is stopping: no more messages are delivered, but work in progress may still publish.
    Stopping,
    Closing,
    Closed,
}

type Ending = (Option<Completer<()>>, Result<()>);

/// What has to wait until the lock is free, because it may run the user's code.
#[derive(Default)]
pub(super) struct Later {
    pub(super) endings: SmallVec<[Ending; 1]>,
    /// The connection has to look at the session.
    pub(super) nudge: Option<Channel>,
}

impl Later {
    #[inline]
    pub(super) fn keep(&mut self, completer: Option<Completer<()>>) {
        if completer.is_some() {
            self.endings.push((completer, Ok(())));
        }
    }

    /// An error that has no promise is logged.
    pub(super) fn fail(&mut self, completer: Option<Completer<()>>, error: Error) {
        self.endings.push((completer, Err(error)));
    }
}

/// A promise that is made when somebody asks, and shared by all who wait for the same thing.
#[derive(Default)]
pub(super) struct Signal(Option<(Promise<()>, Completer<()>)>);

impl Signal {
    pub(super) fn promise(&mut self, event_loop: &EventLoop) -> Promise<()> {
        self.0.get_or_insert_with(|| event_loop.promise()).0.clone()
    }

    #[inline]
    pub(super) fn keep(&mut self, later: &mut Later) {
        later.keep(self.0.take().map(|it| it.1));
    }

    pub(super) fn fail(&mut self, error: &Error, later: &mut Later) {
        self.0.take().into_iter().for_each(|it| later.fail(Some(it.1), error.clone()));
    }
}

/// What to do with a message that has come.
pub(super) enum Admission {
    Take,
    Skip,
    /// With the number so far.
    Drop(u64),
    Wait,
}

#[derive(Default)]
pub(super) struct Session {
    pub(super) phase: Phase,
    pub(super) outbound: Outbound,
    pub(super) inbound: Inbound,
    pub(super) subscriptions: Subscriptions,
    pub(super) trial: Trial,
    /// For both queues.
    pub(super) charge: LastingCharge,
    /// That of the current attempt.
    pub(super) channel: Option<Channel>,
    pub(super) is_accepted: bool,
    /// The last CONNECT may have begun a new session unnoticed, which the next would find present.
    pub(super) is_in_doubt: bool,
    /// The connection is sure to look at the session again.
    pub(super) is_nudged: bool,
    pub(super) is_paused: bool,
    pub(super) ready: Signal,
    pub(super) room: Signal,
    pub(super) readable: Signal,
    /// For the deadline of a close.
    pub(super) timer: Option<Timer>,
}

impl Session {
    #[inline]
    pub(super) fn nudge(&mut self, later: &mut Later) {
        if self.is_accepted && !std::mem::replace(&mut self.is_nudged, true) {
            later.nudge = self.channel.clone();
        }
    }

    #[inline]
    pub(super) fn is_full(&self, options: &ClientOptions) -> bool {
        self.outbound.count >= options.max_queued
            || self.outbound.bytes >= options.max_queued_bytes
            || self.charge.is_spent(self.outbound.held_bytes())
    }

    #[inline]
    pub(super) fn account(&mut self) {
        self.charge.set(self.outbound.held_bytes() + self.inbound.inbox_bytes);
    }

    /// Waits for half of the room, so that a publisher is not woken for each message.
    pub(super) fn offer_room(&mut self, options: &ClientOptions, later: &mut Later) {
        if self.outbound.count <= options.max_queued / 2
            && self.outbound.bytes <= options.max_queued_bytes / 2
            && !self.is_full(options)
        {
            self.room.keep(later);
        }
    }

    pub(super) fn awaits_answer(&self) -> bool {
        self.outbound.awaits_answer() || self.subscriptions.awaits_answer() || self.trial == Trial::Pinged
    }

    /// The consumer may itself be waiting for an answer from the broker, which a pause would keep from it.
    /// So the second half of the inbox is for reading on to one. Past that QoS 0 gives way, and the rest is
    /// bounded by its number.
    pub(super) fn admit(&mut self, qos: QoS, options: &ClientOptions) -> Admission {
        if self.phase > Phase::Running {
            return Admission::Skip;
        }
        let (awaits_answer, inbound, most) =
            (self.awaits_answer(), &mut self.inbound, options.max_unacknowledged);
        let has_room = inbound.inbox_bytes < options.max_inbox_bytes.div_ceil(2)
            && !self.charge.is_spent(inbound.inbox_bytes);
        self.is_paused = match qos {
            QoS::AtMostOnce if awaits_answer && inbound.inbox_bytes >= options.max_inbox_bytes => {
                inbound.dropped += 1;
                return Admission::Drop(inbound.dropped);
            }
            QoS::AtMostOnce => !has_room && !awaits_answer,
            _ if inbound.unacknowledged() >= most => true,
            // The inbox may also hold those of the connection before.
            _ => !(has_room || awaits_answer && inbound.inbox_receipts < 2 * most),
        };
        if self.is_paused { Admission::Wait } else { Admission::Take }
    }

    /// After the consumer has taken or acknowledged something.
    pub(super) fn follow_consumer(&mut self, options: &ClientOptions, later: &mut Later) {
        let may_resume = self.is_paused
            && self.inbound.inbox_bytes <= options.max_inbox_bytes / 4
            && self.inbound.unacknowledged() < options.max_unacknowledged;
        if may_resume || !self.inbound.acks.is_empty() || self.phase == Phase::Stopping {
            self.nudge(later);
        }
    }

    pub(super) fn disconnect(&mut self) {
        self.is_in_doubt = !self.is_accepted;
        (self.is_accepted, self.is_nudged, self.is_paused) = (false, false, false);
        self.trial = Trial::None;
        self.outbound.disconnect();
        self.inbound.disconnect();
        self.subscriptions.disconnect();
    }

    /// Moves on to `phase`, and wakes those who wait for what will not come.
    pub(super) fn wind_down(&mut self, phase: Phase, closed: &Error, later: &mut Later) {
        self.phase = self.phase.max(phase);
        self.inbound.clear_inbox();
        self.readable.fail(closed, later);
        if phase >= Phase::Closing {
            self.room.fail(closed, later);
            self.ready.fail(closed, later);
        }
    }
}
