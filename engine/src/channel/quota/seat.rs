//! One channel's place in a quota, as its loop keeps it.
//!
//! A visit may use what a rate has available. A channel that wants more reserves a slice of the rate's
//! future, and only one at a time, so the channels that wait take turns.

use std::time::{Duration, Instant};

use super::{Quota, State};
use crate::pipeline::CloseReason;

/// The slices of all who wait add up to this, unless that would make them smaller than the least.
const ROUND: Duration = Duration::from_millis(20);

/// By flow. For bytes, a smaller slice would not be worth its system call.
const SMALLEST_SLICE: Amounts = [1, 512, 512];

#[derive(Clone, Copy)]
pub(in crate::channel) enum Flow {
    Messages,
    Read,
    Write,
}

pub(in crate::channel) const FLOWS: [Flow; 3] = [Flow::Messages, Flow::Read, Flow::Write];

/// By flow.
pub(in crate::channel) type Amounts = [usize; 3];

pub(in crate::channel) struct Seat {
    pub(in crate::channel) quota: Quota,
    generation: u32,
    shares: [Share; 3],
    /// What the channel has on the quota's budget.
    held: usize,
}

#[derive(Clone, Copy, Default)]
struct Share {
    /// Reserved and not used yet.
    credit: usize,
    /// When that may be used, while the channel waits for it.
    ready_at: Option<Instant>,
    /// What the visit in progress may use.
    allowed: usize,
}

impl Seat {
    pub(in crate::channel) fn new(quota: Quota) -> Self {
        Self { quota, generation: 0, shares: Default::default(), held: 0 }
    }

    pub(in crate::channel) fn deadline(&self) -> Option<Instant> {
        self.shares.iter().filter_map(|share| share.ready_at).min()
    }

    /// What a visit may use.
    pub(in crate::channel) fn allowance(&mut self, now: Instant) -> Amounts {
        let mut state = self.quota.0.state.lock();
        if std::mem::replace(&mut self.generation, state.generation) != state.generation {
            self.shares = Default::default();
        }
        FLOWS.map(|flow| {
            let share = &mut self.shares[flow as usize];
            if share.ready_at.take_if(|at| *at <= now).is_some() {
                state.waiting[flow as usize] -= 1;
            }
            share.allowed = match state.rate(flow, now) {
                None => usize::MAX,
                Some(_) if share.ready_at.is_some() => 0,
                Some(rate) => share.credit + rate.available(now),
            };
            share.allowed
        })
    }

    /// After the visit: pays for what it has used, and gets in line for each flow that it wants more of.
    pub(in crate::channel) fn settle(&mut self, used: Amounts, wants_more: [bool; 3], now: Instant) {
        let mut state = self.quota.0.state.lock();
        for flow in FLOWS {
            state.totals[flow as usize] += used[flow as usize] as u64;
            // If the options have changed meanwhile, another visit is on its way.
            if self.generation == state.generation {
                let index = flow as usize;
                self.shares[index].settle(&mut state, flow, used[index], wants_more[index], now);
            }
        }
    }

    /// The channel holds `bytes` now. If that is too much for the quota, its largest holders go.
    pub(in crate::channel) fn account(&mut self, bytes: usize) {
        let budget = &self.quota.0.budget;
        budget.adjust(std::mem::replace(&mut self.held, bytes), bytes);
        if bytes > 0 && budget.is_exceeded() {
            budget.enforce(|| self.quota.channels().unwrap_or_default(), &CloseReason::OverQuota);
        }
    }
}

impl Share {
    fn settle(&mut self, state: &mut State, flow: Flow, used: usize, wants_more: bool, now: Instant) {
        let rivals = state.waiting[flow as usize];
        let Some(rate) = state.rate(flow, now).filter(|_| self.ready_at.is_none()) else { return };
        let from_credit = used.min(self.credit);
        self.credit -= from_credit;
        rate.spend(used - from_credit, now);
        if !wants_more {
            rate.refund(std::mem::take(&mut self.credit));
        } else if used >= self.allowed {
            // A slow rate must still move in steps of well under a second.
            let least = SMALLEST_SLICE[flow as usize].min(rate.within(ROUND * 5)).max(1);
            self.credit = (rate.within(ROUND) / (rivals + 1)).max(least);
            self.ready_at = Some(rate.spend(self.credit, now));
            state.waiting[flow as usize] += 1;
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Ok(mut state) = self.quota.lock() else { return };
        self.quota.0.budget.adjust(self.held, 0);
        if self.generation == state.generation {
            for (index, share) in self.shares.iter().enumerate() {
                state.waiting[index] -= usize::from(share.ready_at.is_some());
                state.rates[index].iter_mut().for_each(|rate| rate.refund(share.credit));
            }
        }
    }
}
