//! Limits that a set of channels shares.

mod directory;
mod options;
mod seat;
mod work;

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use self::directory::Quotas;
pub use self::options::{QuotaOptions, QuotaUsage};
pub(super) use self::seat::{Amounts, FLOWS, Flow, Seat};
use self::work::Waiter;
pub use self::work::WorkPermit;
use super::mail::Call;
use super::membership::Membership;
use super::shared::Phase;
use super::{Budget, Channel, Rate};
use crate::options::Options;
use crate::pipeline::Signals;
use crate::sync::{Mutex, MutexGuard};
use crate::sys::fork::Process;
use crate::{Error, ErrorKind, Result};

/// Limits for the channels of one tenant, or for a single one. Clones are cheap, and any thread may use them.
///
/// Channels that want more than a rate allows get equal parts of it, whichever loops they are on. A channel
/// may be in several quotas, keeps to all of them, and leaves them when it closes.
#[derive(Clone)]
pub struct Quota(Arc<Shared>);

struct Shared {
    name: Box<str>,
    process: Process,
    budget: Arc<Budget>,
    /// Taken before any channel's lock.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    options: QuotaOptions,
    members: HashSet<Channel>,
    /// Counts the changes of the options, each of which voids what has been reserved.
    generation: u32,
    /// By flow. Made at the first use, on that channel's clock.
    rates: [Option<Rate>; 3],
    /// By flow: the channels that have reserved a part of the future.
    waiting: [usize; 3],
    totals: [u64; 3],
    refused: u64,
    work: usize,
    waiters: VecDeque<Waiter>,
}

impl Quota {
    /// A quota that no name leads to. See [`Engine::set_quota`](crate::Engine::set_quota).
    pub fn new(options: QuotaOptions) -> Result<Self> {
        let quota = Self::named("");
        quota.set_options(options).map(|()| quota)
    }

    fn named(name: &str) -> Self {
        let (budget, state) = (Budget::new(usize::MAX), Mutex::default());
        Self(Arc::new(Shared { name: name.into(), process: Process::current(), budget, state }))
    }

    /// The name that leads to the quota, or an empty one.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The limits in force.
    pub fn options(&self) -> Result<QuotaOptions> {
        Ok(self.lock()?.options.clone())
    }

    /// Replaces the limits, at once and for every channel.
    pub fn set_options(&self, options: QuotaOptions) -> Result<()> {
        options.validate()?;
        let mut state = self.lock()?;
        self.0.budget.set_limit(options.buffered_bytes.unwrap_or(usize::MAX));
        (state.options, state.rates, state.waiting) = (options, Default::default(), [0; 3]);
        state.generation = state.generation.wrapping_add(1);
        drop(state);
        self.start_waiting_work();
        self.channels()?.iter().filter_map(|channel| channel.lock().ok()).for_each(|locked| locked.notify());
        Ok(())
    }

    /// Holds `channel` to these limits, from its next message or write on. Fails as overloaded if the
    /// quota has all the connections that it may have. Adding a member again changes nothing.
    pub fn add(&self, channel: &Channel) -> Result<()> {
        let mut state = self.lock()?;
        let mut locked = channel.lock_before(Phase::Closing)?;
        if state.members.contains(channel) {
            return Ok(());
        }
        if let Some(limit) = state.options.connections.filter(|limit| state.members.len() >= *limit) {
            state.refused += 1;
            return Err(Error::new(
                ErrorKind::Overloaded,
                format!("{self:?} has all its {limit} connections"),
            ));
        }
        state.members.insert(channel.clone());
        locked.state.extras().memberships.add(Membership::Quota(self.clone()));
        channel.0.signals.set(Signals::HAS_QUOTA, true);
        drop(state);
        locked.post(Call::QuotasChanged);
        Ok(())
    }

    /// Frees `channel` from these limits. Returns whether it was a member.
    pub fn remove(&self, channel: &Channel) -> Result<bool> {
        let mut state = self.lock()?;
        if channel.lock()?.state.take_membership(&Membership::Quota(self.clone())).is_none() {
            return Ok(false);
        }
        let was_member = state.members.remove(channel);
        drop(state);
        let _ = channel.post(Call::QuotasChanged);
        self.excuse_waiting_work(channel);
        Ok(was_member)
    }

    /// For a channel that has closed.
    pub(super) fn vacate(&self, channel: &Channel) {
        let mut state = self.0.state.lock();
        state.members.remove(channel);
        if state.members.len() * 8 < state.members.capacity() {
            state.members.shrink_to_fit();
        }
    }

    /// The members, in no particular order.
    pub fn channels(&self) -> Result<Vec<Channel>> {
        Ok(self.lock()?.members.iter().cloned().collect())
    }

    /// What is in use.
    pub fn usage(&self) -> Result<QuotaUsage> {
        let state = self.lock()?;
        let [messages, read_bytes, written_bytes] = state.totals;
        Ok(QuotaUsage {
            connections: state.members.len() as u64,
            buffered_bytes: self.0.budget.used() as u64,
            work: state.work as u64,
            refused: state.refused,
            messages,
            read_bytes,
            written_bytes,
        })
    }

    fn lock(&self) -> Result<MutexGuard<'_, State>> {
        self.0.process.check().map(|()| self.0.state.lock())
    }
}

impl State {
    fn rate(&mut self, flow: Flow, now: Instant) -> Option<&mut Rate> {
        let options = &self.options;
        let limits =
            [options.messages_per_second, options.read_bytes_per_second, options.write_bytes_per_second];
        let per_second = limits[flow as usize]?;
        Some(self.rates[flow as usize].get_or_insert_with(|| Rate::new(per_second, options.burst, now)))
    }
}

impl PartialEq for Quota {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::hash::Hash for Quota {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Quota({:?})", self.name())
    }
}
