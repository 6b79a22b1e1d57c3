//! The ids of requests that ended without their reply, which may still come.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use super::{RequestId, RequestsOptions};

#[derive(Default)]
pub(super) struct LateIds {
    owed: HashMap<RequestId, Owed>,
    /// Each request's id with the time to forget it, oldest first.
    order: VecDeque<(RequestId, Instant)>,
}

#[derive(Default)]
struct Owed {
    /// How often the id is in `order`. Replies settle the oldest of these first.
    listed: usize,
    unanswered: usize,
}

impl LateIds {
    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub(super) fn add(&mut self, id: RequestId, now: Instant, options: &RequestsOptions) {
        let owed = self.owed.entry(id.clone()).or_default();
        (owed.listed, owed.unanswered) = (owed.listed + 1, owed.unanswered + 1);
        self.order.push_back((id, now + options.late_timeout));
        if self.order.len() > options.max_late {
            self.forget_oldest();
        }
    }

    pub(super) fn contains(&mut self, id: &RequestId, now: Instant) -> bool {
        self.forget_until(now);
        !self.is_empty() && self.owed.get(id).is_some_and(|owed| owed.unanswered > 0)
    }

    /// A reply has come. Returns whether it was owed.
    pub(super) fn settle(&mut self, id: &RequestId, now: Instant) -> bool {
        self.forget_until(now);
        self.owed.get_mut(id).filter(|owed| owed.unanswered > 0).map(|owed| owed.unanswered -= 1).is_some()
    }

    fn forget_until(&mut self, now: Instant) {
        while self.order.front().is_some_and(|(_, until)| *until <= now) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let Some((id, _)) = self.order.pop_front() else { return };
        match self.owed.get_mut(&id) {
            Some(owed) if owed.listed > 1 => {
                owed.listed -= 1;
                owed.unanswered = owed.unanswered.min(owed.listed);
            }
            _ if self.order.is_empty() => *self = Self::default(),
            _ => _ = self.owed.remove(&id),
        }
    }
}
