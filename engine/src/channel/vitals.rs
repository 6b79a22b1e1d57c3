//! What a channel shows of itself to other threads, which need not wait for its loop to read it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::clock::Clock;
use super::shared::{Phase, Shared};
use super::{Budget, Channel};
use crate::Result;
use crate::pipeline::{CloseReason, HandlerId, Signals};
use crate::stats::{Lives, input_error};
use crate::sync::Mutex;

/// Held input is counted in units of this many bytes, so that it fits in 32 bits.
pub(super) const INBOUND_UNIT: usize = 16;

/// The unit of a channel's time of birth, which then lasts for 13 years.
const AGE_UNIT: Duration = Duration::from_millis(100);

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct Conditions: u8 {
        const OPENED = 1;
        const PAUSED_BY_USER = 1 << 1;
        const PAUSED_BY_HANDLER = 1 << 2;
        const PAUSED_BY_BACKLOG = 1 << 3;
        const PAUSED_BY_DRAIN = 1 << 4;
        const PAUSED_BY_QUOTA = 1 << 5;
    }
}

impl Conditions {
    pub(crate) const PAUSES: [(Self, &str); 5] = [
        (Self::PAUSED_BY_USER, "user"),
        (Self::PAUSED_BY_HANDLER, "handler"),
        (Self::PAUSED_BY_BACKLOG, "backlog"),
        (Self::PAUSED_BY_DRAIN, "drain"),
        (Self::PAUSED_BY_QUOTA, "quota"),
    ];
}

/// One channel's figures at one moment.
pub(crate) struct Vitals {
    /// One of connecting, open, half_closed and closing.
    pub(crate) state: &'static str,
    pub(crate) conditions: Conditions,
    pub(crate) age: Duration,
    pub(crate) holds: u32,
    pub(crate) backlog: usize,
    /// Undecoded bytes and undelivered messages.
    pub(crate) input: usize,
    pub(crate) queued: usize,
    pub(crate) kept: usize,
    pub(crate) unwritable_for: Option<Duration>,
    pub(crate) unfinished_frame_for: Option<Duration>,
}

#[derive(Default)]
struct MessageCounts(Mutex<Vec<(HandlerId, u64)>>);

impl Shared {
    #[inline(always)]
    pub(super) fn inbound_bytes(&self) -> usize {
        self.inbound_units.load(Relaxed) as usize * INBOUND_UNIT
    }

    #[inline(always)]
    pub(super) fn conditions(&self) -> Conditions {
        Conditions::from_bits_retain(self.conditions.load(Relaxed))
    }

    /// Only the loop calls this.
    #[inline(always)]
    pub(super) fn set_conditions(&self, conditions: Conditions) {
        self.conditions.store(conditions.bits(), Relaxed);
    }

    fn lives(&self) -> &Lives {
        let counters = &self.settings.counters;
        if self.settings.accepted { &counters.accepted } else { &counters.connected }
    }

    pub(super) fn count_opening(&self) {
        self.set_conditions(Conditions::OPENED);
        self.lives().opened.increment();
    }

    pub(super) fn count_end(&self, reason: &CloseReason) {
        if !self.conditions().contains(Conditions::OPENED) {
            return self.lives().failed.increment();
        }
        if let CloseReason::Error(error) = reason
            && let Some(kind) = input_error(error.kind())
        {
            self.settings.counters.decode_errors.increment(kind);
        }
        self.lives().closed.increment(reason.name());
    }
}

pub(super) fn in_age_units(time: Duration) -> u32 {
    (time.as_millis() / AGE_UNIT.as_millis()) as u32
}

impl Channel {
    /// From now on, counts the inbound messages that each handler gets, for [`inspect`](Self::inspect).
    /// A decoder's messages are pieces of its input. Only this channel pays for the counting.
    pub fn count_messages(&self) -> Result<()> {
        let mut locked = self.lock_before(Phase::Closed)?;
        if !self.0.signals.any(Signals::COUNTING) {
            locked.state.extras().extensions.push(Arc::new(MessageCounts::default()));
            self.0.signals.set(Signals::COUNTING, true);
        }
        Ok(())
    }

    #[cold]
    pub(super) fn count_delivered(&self, handler: HandlerId, count: usize) {
        let Some(counts) = self.extension::<MessageCounts>() else { return };
        let mut counts = counts.0.lock();
        match counts.iter().position(|(it, _)| *it == handler) {
            Some(index) => counts[index].1 += count as u64,
            None => {
                let layout = self.layout();
                counts.retain(|(it, _)| layout.name_of(*it).is_some());
                counts.push((handler, count as u64));
            }
        }
    }

    /// Each handler's name, with its count of messages if they are counted.
    pub(crate) fn handlers(&self) -> Vec<(String, Option<u64>)> {
        let counts = self.extension::<MessageCounts>().map(|counts| counts.0.lock().clone());
        let count_of = |id| Some(counts.as_ref()?.iter().find(|it| it.0 == id).map_or(0, |it| it.1));
        self.layout().0.iter().map(|(id, name)| (name.to_string(), count_of(*id))).collect()
    }

    /// Fails once the channel has closed.
    pub(crate) fn vitals(&self, now: Instant) -> Result<Vitals> {
        let state = self.lock_before(Phase::Closed)?.state;
        let (shared, conditions) = (&*self.0, self.0.conditions());
        let uptime = now.saturating_duration_since(shared.settings.counters.epoch);
        let (queued, kept) = state.extras.as_ref().map_or((0, 0), |it| (it.queued, it.kept));
        let unwritable_for = Clock::time_since(shared.unwritable_since.load(Relaxed), uptime);
        Ok(Vitals {
            state: match state.phase {
                Phase::Live if !conditions.contains(Conditions::OPENED) => "connecting",
                Phase::Live if state.input_ended => "half_closed",
                Phase::Live => "open",
                _ => "closing",
            },
            conditions,
            age: AGE_UNIT * in_age_units(uptime).saturating_sub(state.born),
            holds: state.holds,
            backlog: state.backlog(),
            input: shared.inbound_bytes(),
            queued,
            kept,
            // The clock starts when the loop learns of it.
            unwritable_for: shared
                .signals
                .any(Signals::UNWRITABLE)
                .then(|| unwritable_for.unwrap_or_default()),
            unfinished_frame_for: Clock::time_since(shared.frame_since.load(Relaxed), uptime),
        })
    }

    /// The channels of the engine that has this budget.
    pub(crate) fn all_within(budget: &Arc<Budget>) -> Vec<Self> {
        let is_within = |channel: &Self| Arc::ptr_eq(&channel.0.settings.budget, budget);
        super::shared::CHANNELS.collect(|channel| is_within(channel).then(|| channel.clone()))
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::super::Connection;
    use super::*;
    use crate::pipeline::Stage;

    #[test]
    fn an_idle_connection_has_not_grown() {
        assert_eq!([size_of::<Shared>(), size_of::<Connection>(), size_of::<Stage>()], [136, 72, 32]);
    }
}
