//! A quota's limit on work in flight.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::Quota;
use crate::channel::Channel;
use crate::log;
use crate::pipeline::{Job, Signals};

/// One piece of work in flight, for each quota of a channel. It ends when it is dropped.
#[derive(Debug, Default)]
#[must_use = "the work ends when its permit is dropped"]
pub struct WorkPermit(Vec<Quota>);

pub(super) struct Waiter {
    channel: Channel,
    so_far: WorkPermit,
    /// The quotas that are still to be asked, the next one last.
    rest: Vec<Quota>,
    start: Box<dyn FnOnce(WorkPermit) + Send>,
}

impl Channel {
    /// Whether the channel has ever joined a quota.
    #[inline]
    pub fn has_quota(&self) -> bool {
        self.0.signals.any(Signals::HAS_QUOTA)
    }

    /// A permit for one piece of work, if the channel's quotas have room. If not, `later` gets it on the
    /// channel's loop, after those who asked before, or when it is removed from the quota.
    /// The limit still holds after the channel has closed.
    pub fn start_work(&self, later: impl FnOnce(WorkPermit) + Send + 'static) -> Option<WorkPermit> {
        let quotas = self.has_quota().then(|| Some(self.lock().ok()?.state.quotas())).flatten();
        let Some(mut rest) = quotas else { return Some(WorkPermit::default()) };
        // One order for all, or two channels could each wait for what the other has.
        rest.sort_unstable_by_key(|quota| std::sync::Arc::as_ptr(&quota.0));
        let waiter =
            Waiter { channel: self.clone(), so_far: WorkPermit::default(), rest, start: Box::new(later) };
        waiter.advance().map(|done| done.so_far)
    }
}

impl Waiter {
    /// Returns itself once it has the whole permit, and otherwise waits in a quota.
    fn advance(mut self) -> Option<Self> {
        while let Some(quota) = self.rest.pop() {
            let mut state = quota.0.state.lock();
            if !self.channel.state().quotas().contains(&quota) {
                continue;
            }
            if !state.waiters.is_empty() || state.options.work.is_some_and(|limit| state.work >= limit) {
                state.waiters.push_back(self);
                return None;
            }
            state.work += 1;
            self.so_far.0.push(quota.clone());
        }
        Some(self)
    }

    fn go_on(self) {
        let Some(Self { channel, so_far, start, .. }) = self.advance() else { return };
        let job = Box::new(move || start(so_far));
        channel.settings().home.execute(job).unwrap_or_else(start_without_loop);
    }
}

/// Work that ends at once lets the next start. So each waits for the one before to return, or a long
/// queue would overflow the stack.
fn start_without_loop(job: Job) {
    thread_local! {
        /// Present while this thread is starting such work.
        static NEXT: RefCell<Option<VecDeque<Job>>> = const { RefCell::new(None) };
    }
    let mut next = Some(job);
    let _ = NEXT.try_with(|queue| match &mut *queue.borrow_mut() {
        Some(queue) => queue.extend(next.take()),
        none => *none = Some(VecDeque::new()),
    });
    while let Some(job) = next {
        log::run_logged("waiting work", job);
        let take = |queue: &RefCell<Option<VecDeque<Job>>>| {
            let mut rest = queue.take()?;
            let job = rest.pop_front()?;
            queue.replace(Some(rest));
            Some(job)
        };
        next = NEXT.try_with(take).ok().flatten();
    }
}

impl Quota {
    pub(super) fn start_waiting_work(&self) {
        loop {
            let mut state = self.0.state.lock();
            let has_room = state.options.work.is_none_or(|limit| state.work < limit);
            let Some(mut waiter) = state.waiters.pop_front_if(|_| has_room) else { return };
            state.work += 1;
            drop(state);
            waiter.so_far.0.push(self.clone());
            waiter.go_on();
        }
    }

    /// `channel` has been removed, so its work no longer waits here.
    pub(super) fn excuse_waiting_work(&self, channel: &Channel) {
        let mut state = self.0.state.lock();
        if state.waiters.iter().any(|waiter| waiter.channel == *channel) {
            let (excused, others): (VecDeque<_>, _) =
                state.waiters.drain(..).partition(|it| it.channel == *channel);
            state.waiters = others;
            drop(state);
            excused.into_iter().for_each(Waiter::go_on);
        }
    }
}

impl Drop for WorkPermit {
    fn drop(&mut self) {
        for quota in &self.0 {
            if quota.lock().map(|mut state| state.work -= 1).is_ok() {
                quota.start_waiting_work();
            }
        }
    }
}
