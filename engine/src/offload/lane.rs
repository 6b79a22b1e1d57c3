//! One channel's way through a pool: its queue, the limits on that, and what happens next.
//!
//! One thread at a time *drives* a lane. Whoever changes its state while nobody does becomes the driver,
//! and passes that role on to a worker or to a promise's callback whenever the lane has to wait for one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::OffloadOptions;
use super::calling::Reply;
use super::parallel::{Dispatch, MakeHandler, Window};
use super::pool::Pool;
use super::queue::{Entry, Queue};
use crate::channel::{Fate, Tab};
use crate::log::{self, Level};
use crate::sync::{Mutex, MutexGuard};
use crate::{
    CloseReason, ContextHandle, Error, ErrorKind, Handler, Hold, OwnedMessage, PauseGuard, WorkPermit,
};

pub(super) struct Lane {
    pub(super) pool: Arc<Pool>,
    pub(super) place: ContextHandle,
    pub(super) options: OffloadOptions,
    /// Present if messages run in parallel.
    pub(super) make_handler: Option<MakeHandler>,
    /// A full pool rejects messages, and does not pause the channel.
    pub(super) rejects: bool,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) queue: Queue,
    pub(super) window: Window,
    /// Absent while a worker has it.
    pub(super) handler: Option<Box<dyn Handler>>,
    /// The handler's own failure, on its way to the handlers after it.
    pub(super) raising: Option<Error>,
    is_driven: bool,
    /// Nobody took a failure, so no more messages run.
    pub(super) has_failed: bool,
    /// The stage has left its pipeline.
    pub(super) is_detached: bool,
    hold: Option<Hold>,
    /// The quotas' leave for the next message to start, and whether it has been asked for.
    pub(super) permit: Option<WorkPermit>,
    awaits_permit: bool,
    awaits_peer: bool,
    /// With the number of entries at which it ends.
    pause: Option<(PauseGuard, usize)>,
    tab: Tab,
    /// The lane's part of [`Pool::parked`].
    parked: usize,
}

/// What a stage may gather before it has to hand over.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub(super) entries: usize,
    pub(super) cost: usize,
    /// The pool is full, and the channel has queued all that it may ahead.
    pub(super) is_saturated: bool,
}

enum Step {
    Release(Box<Reply>),
    Dispatch(Dispatch),
    Discard(Vec<OwnedMessage>),
    AskQuotas,
    AwaitWorker,
    AwaitPeer,
    Rest(Option<Hold>),
}

impl State {
    fn entries(&self) -> usize {
        self.queue.len() + self.window.len()
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_driven || self.entries() > 0
    }

    /// Ends the pause if the queue has shrunk enough. The guard is for dropping outside the lock.
    #[inline]
    pub(super) fn relieve(&mut self) -> Option<(PauseGuard, usize)> {
        let entries = self.entries();
        self.pause.take_if(|(_, resume_at)| entries <= *resume_at)
    }
}

impl Lane {
    pub(super) fn room(&self, state: &State) -> Room {
        let OffloadOptions { queue_ahead, queue_limit, queue_bytes, .. } = self.options;
        let shared = self.pool.room().max(queue_ahead.saturating_sub(state.entries()));
        Room {
            entries: queue_limit.saturating_sub(state.entries()).min(shared),
            cost: queue_bytes.saturating_sub(state.queue.cost + state.window.cost),
            is_saturated: shared == 0,
        }
    }

    /// On the loop: queues what the stage has gathered, and pauses the channel if no more fits.
    pub(super) fn accept(self: &Arc<Self>, batch: Queue) {
        self.pool.queued.fetch_add(batch.messages, Relaxed);
        let (channel, mut state) = (self.place.channel(), self.state.lock());
        state.queue.append(batch);
        if state.hold.is_none() {
            state.hold = channel.hold_for("offloaded work").ok();
        }
        let (room, entries) = (self.room(&state), state.entries());
        let is_full =
            entries >= self.options.queue_limit || room.cost == 0 || room.is_saturated && !self.rejects;
        if is_full && state.pause.is_none() {
            // It waits for its own queue only, so it needs no word from the rest of the pool.
            state.pause = channel.queue_pause_guard().ok().map(|guard| (guard, entries / 2));
        }
        self.charge(&mut state);
        self.kick(state);
    }

    /// Brings the channel's books and the pool's up to date.
    pub(super) fn charge(&self, state: &mut State) {
        let (channel, cost) = (self.place.channel(), state.queue.cost + state.window.cost);
        match state.is_detached {
            // Nothing else counts for a closed channel, and there can be any number of those.
            true => state.tab.settle(channel, cost),
            false => state.tab.follow(channel, cost),
        }
        self.park(state, if state.awaits_permit || state.awaits_peer { state.queue.messages } else { 0 });
    }

    fn park(&self, state: &mut State, count: usize) {
        if count != state.parked {
            self.pool
                .parked
                .fetch_add(count.wrapping_sub(std::mem::replace(&mut state.parked, count)), Relaxed);
        }
    }

    pub(super) fn take_messages(&self, state: &mut State) -> Vec<OwnedMessage> {
        self.park(state, 0);
        self.pool.queued.fetch_sub(state.queue.messages, Relaxed);
        state.queue.take_messages()
    }

    /// What becomes of the messages that have not begun.
    #[inline]
    pub(super) fn fate(&self, state: &State) -> Fate {
        match self.place.fate_of_messages() {
            _ if state.has_failed || self.pool.is_cut.load(Relaxed) => Fate::Dropped,
            Fate::GivenBack if state.is_detached => Fate::Dropped,
            fate => fate,
        }
    }

    /// Follows a change of `state`.
    pub(super) fn kick(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if !std::mem::replace(&mut state.is_driven, true) {
            drop(state);
            self.drive();
        }
    }

    /// For the driver: does all that needs no worker.
    pub(super) fn drive(self: &Arc<Self>) {
        while self.pool.process.is_current() {
            let mut state = self.state.lock();
            let step = self.next_step(&mut state);
            state.awaits_peer = matches!(step, Step::AwaitPeer);
            let pause = state.relieve();
            let unused = state.permit.take_if(|_| matches!(step, Step::Rest(_) | Step::AwaitPeer));
            self.charge(&mut state);
            drop(state);
            drop((pause, unused));
            match step {
                Step::Release(mut reply) => {
                    reply.release(&self.place);
                    if let Some(error) = reply.failure {
                        return self.raise(error);
                    }
                }
                Step::Dispatch(dispatch) => self.dispatch(dispatch),
                Step::Discard(messages) => {
                    messages.into_iter().for_each(log::discard);
                    self.close_if_cut();
                }
                Step::AskQuotas => {
                    let lane = self.clone();
                    let permit = self.place.channel().start_work(move |permit| lane.grant(permit));
                    permit.into_iter().for_each(|permit| self.grant(permit));
                }
                Step::AwaitWorker => {
                    let lane = self.clone();
                    return self.pool.push(
                        Some(self.place.channel()),
                        None,
                        Box::new(move |worker| lane.take_turn(worker)),
                    );
                }
                Step::AwaitPeer => {
                    let (lane, room) = (self.clone(), self.place.channel().writable());
                    if room.and_then(|room| room.on_done(move |_| lane.drive())).is_ok() {
                        return;
                    }
                }
                Step::Rest(hold) => return drop(hold),
            }
        }
    }

    fn next_step(&self, state: &mut State) -> Step {
        loop {
            if let Some(reply) = state.window.pop_finished() {
                return Step::Release(reply);
            }
            match state.queue.front() {
                Some(Entry::Rejected(_)) => {
                    if let Some((Entry::Rejected(reply), _)) = state.queue.pop() {
                        state.window.push_finished(reply);
                    }
                    continue;
                }
                Some(Entry::Event(event)) if state.window.is_clear(event.is_last()) => {
                    return Step::AwaitWorker;
                }
                Some(Entry::Inline(..) | Entry::Kept(_)) => match self.fate(state) {
                    Fate::Dropped => return Step::Discard(self.take_messages(state)),
                    // A permit that came during a wait for the peer would stay here for as long.
                    _ if state.awaits_permit => {}
                    Fate::Delayed if state.window.len() == 0 => return Step::AwaitPeer,
                    Fate::Delivered if state.window.len() >= self.options.window => {}
                    Fate::Delivered if state.permit.is_none() && self.place.channel().has_quota() => {
                        state.awaits_permit = true;
                        return Step::AskQuotas;
                    }
                    Fate::Delivered if self.make_handler.is_none() => return Step::AwaitWorker,
                    Fate::Delivered => return Step::Dispatch(self.admit(state)),
                    _ => {}
                },
                _ => {}
            }
            state.is_driven = false;
            if state.is_busy() {
                return Step::Rest(None);
            }
            // An idle connection holds no buffer.
            state.queue = Queue::default();
            state.window.shrink();
            return Step::Rest(state.hold.take());
        }
    }

    fn grant(self: &Arc<Self>, permit: WorkPermit) {
        let mut state = self.state.lock();
        (state.permit, state.awaits_permit) = (Some(permit), false);
        self.kick(state);
    }

    /// The channel of another engine would go on with a gap in its replies.
    pub(super) fn close_if_cut(&self) {
        if self.pool.is_cut.load(Relaxed) {
            let _ = self.place.channel().close_with(CloseReason::EngineStopped);
        }
    }

    /// Offers a failure to the handlers after this one. Nothing more happens until they have answered.
    fn raise(self: &Arc<Self>, error: Error) {
        self.state.lock().raising = Some(error.clone());
        let (lane, verdict) = (self.clone(), self.place.raise(error));
        let go_on = move |is_taken: crate::Result<bool>| {
            let mut state = lane.state.lock();
            let error = state.raising.take();
            // A write that lost the race with a close is nobody's fault.
            let is_harmless = error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Closed);
            state.has_failed |= !is_taken.clone().unwrap_or(is_harmless);
            drop(state);
            if let (Err(_), Some(error)) = (is_taken, error) {
                let level = if is_harmless { Level::Debug } else { Level::Error };
                lane.place.channel().log(level, Some(&error), format_args!("{error}"));
            }
            lane.drive();
        };
        match verdict {
            Ok(verdict) => drop(verdict.on_done(go_on)),
            Err(too_late) => go_on(Err(too_late)),
        }
    }
}
