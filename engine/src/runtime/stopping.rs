//! How a loop stops: it drains the channels that it has accepted, and then those that it has made, which
//! the work of the former may still need.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::entries::Entry;
use super::tasks::Task;
use super::{Common, EventLoop, Reactor};
use crate::channel::{Drain, Readiness, TimerQueue};
use crate::{Channel, CloseReason, log};

#[derive(Clone)]
pub(crate) struct Stop {
    /// Until then the loop serves as usual.
    begin_at: Instant,
    drain: Drain,
    /// Alive while an accepted channel has work, on any loop.
    accepted_work: Weak<dyn Any + Send + Sync>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Serving,
    DrainingAccepted,
    DrainingAll,
}

/// Gives each loop a turn when it is dropped.
struct WakeAll(Vec<EventLoop>);

impl Drop for WakeAll {
    fn drop(&mut self) {
        self.0.iter().for_each(|event_loop| _ = event_loop.execute(|| ()));
    }
}

impl Stop {
    /// Serves on for `delay`, and ends `timeout` from now.
    pub(crate) fn new(common: &Common, loops: &[EventLoop], delay: Duration, timeout: Duration) -> Self {
        let now = Instant::now();
        let mut drain = Drain::new(CloseReason::EngineStopped, now, timeout, common.ledger.clone());
        drain.while_working.push(Arc::new(WakeAll(loops.to_vec())));
        let accepted_work = Arc::downgrade(&drain.while_working[0]);
        Self { begin_at: now + delay, drain, accepted_work, stage: Stage::Serving }
    }

    pub(super) fn next_step(&self) -> Instant {
        match self.stage {
            Stage::Serving => self.begin_at,
            Stage::DrainingAccepted => self.drain.close_at,
            Stage::DrainingAll => self.drain.deadline,
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.stage != Stage::Serving
    }

    /// Whether it is too late for a channel of this kind.
    pub(super) fn has_drained(&self, channel: &Channel) -> bool {
        self.stage == Stage::DrainingAll || self.has_begun() && channel.settings().accepted
    }
}

impl EventLoop {
    pub(crate) fn stop(&self, stop: Stop) {
        let _ = self.post(Task::Stop(Box::new(stop)));
    }
}

impl Reactor {
    /// For a loop that only accepts, once its listener has closed.
    pub(super) fn stop_now(&mut self) {
        self.begin_stop(Stop::new(&self.common, &[], Duration::ZERO, Duration::ZERO));
    }

    /// A later order can only shorten the times.
    pub(super) fn begin_stop(&mut self, mut stop: Stop) {
        if let Some(earlier) = self.stop.take() {
            stop.begin_at = stop.begin_at.min(earlier.begin_at);
            stop.drain.merge(earlier.drain);
        }
        self.stop = Some(stop);
        self.take_stop_steps(Instant::now());
    }

    fn take_stop_steps(&mut self, now: Instant) {
        let Some(mut stop) = self.stop.take() else { return };
        if stop.stage == Stage::Serving && stop.begin_at <= now {
            if self.common.is_told_to_stop.load(Ordering::Acquire) {
                self.common.is_stopping.store(true, Ordering::Release);
            }
            self.unlisten(|_| true);
            self.drain_channels(&stop.drain, true);
            stop.drain.while_working.clear();
            stop.stage = Stage::DrainingAccepted;
        }
        let may_go_on = stop.accepted_work.strong_count() == 0 || stop.drain.close_at <= now;
        if stop.stage == Stage::DrainingAccepted && may_go_on {
            if self.common.is_told_to_stop.load(Ordering::Acquire) && !self.only_accepts {
                self.common.is_past_connecting.store(true, Ordering::Release);
            }
            self.drain_channels(&stop.drain, false);
            stop.stage = Stage::DrainingAll;
        }
        self.stop = Some(stop);
    }

    fn drain_channels(&self, drain: &Drain, accepted: bool) {
        for (_, channel) in self.channels().iter().filter(|(_, it)| it.settings().accepted == accepted) {
            let _ = channel.begin_drain(drain.clone());
        }
    }

    /// Aborts what is still open at the deadline, and ends the loop once nothing is.
    #[inline]
    pub(super) fn advance_stop(&mut self) {
        if self.stop.is_none() {
            return;
        }
        let now = self.workspace.clock.now;
        self.take_stop_steps(now);
        let Some(Stop { drain, stage: Stage::DrainingAll, .. }) = self.stop.clone() else { return };
        if drain.deadline <= now {
            self.channels().into_iter().for_each(|(slot, channel)| self.cut(slot, &channel, &drain));
        }
        if self.entries.is_empty() {
            self.handle.0.inbox.close().into_iter().for_each(|task| self.run_task(task));
            self.timers = TimerQueue::default();
            self.has_ended = true;
        }
    }

    fn cut(&mut self, slot: usize, channel: &Channel, drain: &Drain) {
        if let (Some(Entry::Connecting(_)), Ok(unsent @ 1..)) = (self.entries.get(slot), channel.backlog()) {
            log::warning!(channel, "still connecting when the engine stopped, with {unsent} bytes unsent");
            drain.record(channel, "unsent bytes", unsent);
        }
        // A drain that has only just been ordered still gets to close.
        self.visit(slot, Readiness::empty());
        let _ = channel.abort_with(CloseReason::EngineStopped);
        self.visit(slot, Readiness::empty());
    }

    pub(super) fn channels(&self) -> Vec<(usize, Channel)> {
        let channel_of = |(slot, entry): (usize, &Entry)| match entry {
            Entry::Open(connection, _) => Some((slot, connection.channel().clone())),
            Entry::Udp(udp) => Some((slot, udp.connection.channel().clone())),
            Entry::Connecting(connector) => Some((slot, connector.channel.clone())),
            Entry::Listening(_) => None,
        };
        self.entries.iter().filter_map(channel_of).collect()
    }
}
