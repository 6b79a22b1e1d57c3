//! The groups that this node listens for.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::commands::Commands;
use super::envelope::Scheme;
use crate::{Completer, Group, Promise, Result};

#[derive(Default)]
pub(super) struct Subscriptions {
    by_name: HashMap<Arc<str>, Subscription>,
    /// Those that have lost their last member, oldest first. Each is here once, and may have members again.
    lingering: VecDeque<(Instant, Arc<str>)>,
    /// How many have members.
    occupied: usize,
}

#[derive(Default)]
pub(super) struct Subscription {
    /// While it has members.
    pub(super) group: Option<Group>,
    /// What Redis has said on this connection.
    pub(super) answer: Option<Result<()>>,
    pub(super) waiting: Option<(Promise<()>, Completer<()>)>,
    left_at: Option<Instant>,
    is_lingering: bool,
}

impl Subscriptions {
    pub(super) fn len(&self) -> usize {
        self.by_name.len()
    }

    pub(super) fn has_members(&self) -> bool {
        self.occupied > 0
    }

    pub(super) fn get(&mut self, name: &str) -> Option<&mut Subscription> {
        self.by_name.get_mut(name)
    }

    /// The group has members. Returns its name if Redis has to be asked.
    pub(super) fn occupy(&mut self, group: &Group) -> Option<Arc<str>> {
        let new = (!self.by_name.contains_key(group.name())).then(|| Arc::<str>::from(group.name()));
        self.by_name.extend(new.clone().map(|name| (name, Subscription::default())));
        let before = self.get(group.name())?.group.replace(group.clone());
        self.occupied += usize::from(before.is_none());
        new
    }

    /// The group has no members. Returns who was waiting for its subscription.
    pub(super) fn vacate(&mut self, name: &str, may_linger: bool) -> Option<Completer<()>> {
        let (name, now) = (self.by_name.get_key_value(name)?.0.clone(), Instant::now());
        let subscription = self.by_name.get_mut(&name)?;
        subscription.group.take()?;
        self.occupied -= 1;
        subscription.left_at = Some(now);
        let waiting = subscription.waiting.take();
        if !may_linger {
            self.by_name.remove(&name);
        } else if !std::mem::replace(&mut subscription.is_lingering, true) {
            self.lingering.push_back((now, name));
        }
        waiting.map(|(_, completer)| completer)
    }

    /// Ends those that have had no member for `linger`. Returns the time until the next may be due.
    pub(super) fn sweep(
        &mut self,
        linger: Duration,
        scheme: &Scheme,
        out: &mut Commands,
    ) -> Option<Duration> {
        self.lingering.front()?;
        let now = Instant::now();
        while let Some((_, name)) = self.lingering.pop_front_if(|(since, _)| *since + linger <= now) {
            let Some(subscription) = self.by_name.get_mut(&name) else { continue };
            let is_due = subscription.left_at.is_some_and(|it| it + linger <= now);
            if subscription.group.is_some() {
                subscription.is_lingering = false;
            } else if is_due && subscription.answer.is_some() {
                // Only after its answer, which could otherwise be taken for that of a later subscription.
                self.by_name.remove(&name);
                out.unsubscribe(scheme, &name);
            } else {
                self.lingering.push_back((now, name));
            }
        }
        if self.by_name.len() * 8 < self.by_name.capacity() {
            self.by_name.shrink_to_fit();
            self.lingering.shrink_to_fit();
        }
        self.lingering.front().map(|(since, _)| *since + linger - now)
    }

    /// The connection has ended, and Redis has forgotten them all.
    pub(super) fn reset(&mut self) {
        self.lingering.clear();
        self.by_name.retain(|_, subscription| {
            (subscription.answer, subscription.is_lingering) = (None, false);
            subscription.group.is_some()
        });
    }

    pub(super) fn ask_for_all(&self, scheme: &Scheme, out: &mut Commands) {
        self.by_name.keys().for_each(|name| out.subscribe(scheme, name));
    }

    pub(super) fn take_waiting(&mut self) -> impl Iterator<Item = Completer<()>> {
        self.by_name.values_mut().filter_map(|it| Some(it.waiting.take()?.1))
    }
}
