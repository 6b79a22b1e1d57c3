//! The queue through which other threads reach a loop. They wake it only if it sleeps.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use crate::sync::{Mutex, MutexGuard};

/// A queue that has grown past this in a burst gives the memory back.
const LARGEST_IDLE_QUEUE: usize = 1024;

pub(super) trait Wake {
    /// Ends the loop's current sleep, or its next one.
    fn wake(&self);

    /// Like `wake`, for a channel's mail, which is posted under no other lock.
    fn wake_for_mail(&self) {
        self.wake();
    }
}

pub(super) struct Inbox<T, W>(Mutex<State<T, W>>);

struct State<T, W> {
    tasks: VecDeque<T>,
    /// One task at a time is timed: its place in the queue, and when it came.
    sample: Option<(usize, Instant)>,
    /// Connections that have mail. Apart from the tasks, so that a flood of those cannot delay writes.
    notified: Vec<u32>,
    is_asleep: bool,
    /// Gone once the loop has ended.
    waker: Option<Arc<W>>,
}

impl<T, W: Wake> Inbox<T, W> {
    /// A loop that has not turned yet counts as asleep.
    pub(super) fn new(waker: W) -> Self {
        let waker = Some(Arc::new(waker));
        Self(Mutex::new(State {
            tasks: VecDeque::new(),
            sample: None,
            notified: Vec::new(),
            is_asleep: true,
            waker,
        }))
    }

    /// Queues `task`, or hands it back if the loop has ended.
    pub(super) fn push(&self, task: T) -> Result<(), T> {
        self.push_with(task, |task| task)
    }

    /// Like `push`, wrapping `value` only once it is sure to be taken.
    pub(super) fn push_with<V>(&self, value: V, wrap: impl FnOnce(V) -> T) -> Result<(), V> {
        self.push_within(usize::MAX, value, wrap)
    }

    /// Like `push_with`, and also hands `value` back if `most` tasks are waiting.
    pub(super) fn push_within<V>(&self, most: usize, value: V, wrap: impl FnOnce(V) -> T) -> Result<(), V> {
        let mut state = self.0.lock();
        if state.waker.is_none() || state.tasks.len() >= most {
            return Err(value);
        }
        state.sample = state.sample.or_else(|| Some((state.tasks.len(), Instant::now())));
        state.tasks.push_back(wrap(value));
        Self::wake(state, W::wake);
        Ok(())
    }

    pub(super) fn notify(&self, slot: u32) {
        let mut state = self.0.lock();
        if state.waker.is_some() && state.notified.last() != Some(&slot) {
            state.notified.push(slot);
            Self::wake(state, W::wake_for_mail);
        }
    }

    pub(super) fn notify_all(&self, slots: &[u32]) {
        let mut state = self.0.lock();
        if state.waker.is_some() {
            state.notified.extend(slots);
            Self::wake(state, W::wake_for_mail);
        }
    }

    fn wake(mut state: MutexGuard<'_, State<T, W>>, wake: impl FnOnce(&W)) {
        if std::mem::take(&mut state.is_asleep) {
            let waker = state.waker.clone();
            drop(state);
            waker.inspect(|waker| wake(waker));
        }
    }

    /// Returns whether the loop may sleep; whatever comes after that wakes it.
    pub(super) fn try_sleep(&self) -> bool {
        let mut state = self.0.lock();
        state.is_asleep = state.tasks.is_empty() && state.notified.is_empty();
        state.is_asleep
    }

    /// For a loop that its host polls: counts it as asleep, and wakes it at once if it has work.
    pub(super) fn hand_to_host(&self, has_work: bool) {
        let mut state = self.0.lock();
        state.is_asleep = true;
        if has_work || !state.tasks.is_empty() || !state.notified.is_empty() {
            Self::wake(state, W::wake);
        }
    }

    pub(super) fn set_awake(&self) {
        self.0.lock().is_asleep = false;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.0.lock().waker.is_none()
    }

    pub(super) fn queued_tasks(&self) -> usize {
        self.0.lock().tasks.len()
    }

    /// Returns when the timed task came, if it is among those taken.
    pub(super) fn take_tasks(&self, limit: usize, into: &mut Vec<T>) -> Option<Instant> {
        let State { tasks, sample, .. } = &mut *self.0.lock();
        if tasks.is_empty() {
            return None;
        }
        into.extend(tasks.drain(..limit.min(tasks.len())));
        if tasks.is_empty() {
            tasks.shrink_to(LARGEST_IDLE_QUEUE);
        }
        let (place, came) = sample.take()?;
        *sample = place.checked_sub(limit).map(|place| (place, came));
        sample.is_none().then_some(came)
    }

    /// `into` must be empty.
    pub(super) fn take_notified(&self, into: &mut Vec<u32>) {
        std::mem::swap(&mut self.0.lock().notified, into);
    }

    /// Refuses all further tasks, and returns those that are left.
    pub(super) fn close(&self) -> VecDeque<T> {
        let mut state = self.0.lock();
        (state.waker, state.notified) = (None, Vec::new());
        std::mem::take(&mut state.tasks)
    }
}
