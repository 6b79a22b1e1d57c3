//! Carries a handler's messages to a consumer that works outside the callback, such as a coroutine.

use std::collections::VecDeque;

use super::{ContextHandle, Hold, PauseGuard, Tab};
use crate::pipeline::Signals;
use crate::sync::Mutex;

/// Reading pauses once this many bytes wait, and goes on when half of them have been taken.
const PAUSE_AT: usize = 256 << 10;

/// What an item counts as at least, so that 1,024 small ones pause reading too.
const SMALLEST_COST: usize = PAUSE_AT / 1024;

/// An idle queue keeps room for this many items.
const IDLE_CAPACITY: usize = 4;

/// A queue from a handler to one consumer, on any thread.
///
/// It bounds itself by pausing the channel, and counts against the engine's memory budget.
/// From the first push until the consumer finds it empty it has
/// a [`Hold`], so the peer's half-close cancels no reply. Messages outlast the channel, unless the user
/// closed or aborted that: such a close delivers no more messages, here as elsewhere.
pub struct MessageQueue<T> {
    place: ContextHandle,
    label: Option<&'static str>,
    state: Mutex<State<T>>,
}

struct State<T> {
    entries: VecDeque<Entry<T>>,
    cost: usize,
    tab: Tab,
    /// The consumer has been woken, and has not found the queue empty since.
    is_busy: bool,
    hold: Option<Hold>,
    pause: Option<PauseGuard>,
}

struct Entry<T> {
    item: T,
    cost: u32,
    is_message: bool,
}

// Guards and items are dropped outside the lock: the former wake the loop, which may call the host.
impl<T> MessageQueue<T> {
    /// An empty queue for the handler at `place`. A drain does not wait for its consumer.
    pub fn new(place: ContextHandle) -> Self {
        let state = State {
            entries: VecDeque::new(),
            cost: 0,
            tab: Tab::default(),
            is_busy: false,
            hold: None,
            pause: None,
        };
        Self { place, label: None, state: Mutex::new(state) }
    }

    /// Like [`new`](Self::new), for a consumer that replies: its hold has a [label](super::Channel::hold_for).
    pub fn labelled(place: ContextHandle, label: &'static str) -> Self {
        let mut queue = Self::new(place);
        queue.label = Some(label);
        queue
    }

    /// Adds a message of `size` bytes. Returns true if the consumer was idle, and has to be woken.
    #[inline]
    #[must_use]
    pub fn push(&self, message: T, size: usize) -> bool {
        self.add(Entry {
            item: message,
            cost: size.clamp(SMALLEST_COST, u32::MAX as usize) as u32,
            is_message: true,
        })
    }

    /// Like [`push`](Self::push), for an event. No close and no edit takes it out again.
    #[must_use]
    pub fn push_event(&self, event: T) -> bool {
        self.add(Entry { item: event, cost: SMALLEST_COST as u32, is_message: false })
    }

    #[inline]
    fn add(&self, entry: Entry<T>) -> bool {
        let mut state = self.state.lock();
        state.cost += entry.cost as usize;
        state.entries.push_back(entry);
        self.charge(&mut state);
        let was_idle = !std::mem::replace(&mut state.is_busy, true);
        if was_idle {
            let channel = self.place.channel();
            state.hold = self.label.map_or_else(|| channel.hold(), |label| channel.hold_for(label)).ok();
        }
        if state.cost >= PAUSE_AT && state.pause.is_none() {
            drop(state);
            self.pause();
        }
        was_idle
    }

    #[cold]
    fn pause(&self) {
        let mut pause = self.place.channel().queue_pause_guard().ok();
        let mut state = self.state.lock();
        if state.cost > PAUSE_AT / 2 {
            std::mem::swap(&mut state.pause, &mut pause);
        }
    }

    /// The oldest item. Ask only when the one before is dealt with: `None` ends the hold, and the
    /// consumer counts as idle from then on.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        let is_ending = self.place.channel().0.signals.any(Signals::ENDED | Signals::URGENT);
        let skips_messages = is_ending && self.withholds_messages();
        let mut state = self.state.lock();
        let entry = if skips_messages {
            let first_event = state.entries.iter().position(|entry| !entry.is_message);
            first_event.and_then(|index| state.entries.remove(index))
        } else {
            state.entries.pop_front()
        };
        let Some(entry) = entry else {
            state.is_busy = false;
            state.entries.shrink_to(IDLE_CAPACITY);
            let guards = (state.hold.take(), state.pause.take());
            drop(state);
            drop(guards);
            return None;
        };
        state.cost -= entry.cost as usize;
        self.charge(&mut state);
        let pause = if state.cost <= PAUSE_AT / 2 { state.pause.take() } else { None };
        drop(state);
        drop(pause);
        Some(entry.item)
    }

    /// Whether the user has closed the channel, or has removed the handler, whose successor gets them.
    #[cold]
    fn withholds_messages(&self) -> bool {
        let Ok(locked) = self.place.channel().lock() else { return true };
        locked.state.is_closed_by_user || locked.check_place(self.place.id()).is_err()
    }

    /// Takes out the messages and leaves the events, for [`Handler::give_back`](crate::Handler::give_back).
    pub fn take_messages(&self) -> Vec<T> {
        let mut state = self.state.lock();
        let (messages, events): (VecDeque<_>, _) = state.entries.drain(..).partition(|it| it.is_message);
        (state.cost, state.entries) = (events.len() * SMALLEST_COST, events);
        let State { tab, cost, .. } = &mut *state;
        tab.settle(self.place.channel(), *cost);
        let pause = state.pause.take();
        drop(state);
        drop(pause);
        messages.into_iter().map(|entry| entry.item).collect()
    }

    /// Whether the consumer has work, for [`Handler::has_queued_messages`](crate::Handler::has_queued_messages).
    pub fn is_busy(&self) -> bool {
        self.state.lock().is_busy
    }

    /// Call this when the handler is dropped. The messages are then kept only while they leave half of the
    /// engine's memory budget to channels that are open.
    pub fn outlive_channel(&self) {
        let channel = self.place.channel();
        if !channel.is_inherited() {
            self.settle(|state| state.cost);
            channel.shed_if_short(|| self.take_messages().len());
        }
    }

    #[inline]
    fn charge(&self, state: &mut State<T>) {
        state.tab.follow(self.place.channel(), state.cost);
    }

    fn settle(&self, bytes: impl FnOnce(&State<T>) -> usize) {
        let mut state = self.state.lock();
        let bytes = bytes(&state);
        state.tab.settle(self.place.channel(), bytes);
    }
}

impl<T> Drop for MessageQueue<T> {
    fn drop(&mut self) {
        if !self.place.channel().is_inherited() {
            self.settle(|_| 0);
        }
    }
}
