//! Messages that run side by side, and the window that puts their replies back in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::calling::{Caller, Reply, Route};
use super::lane::{Lane, State};
use super::queue::Entry;
use super::turns::Line;
use super::worker::Worker;
use crate::channel::Fate;
use crate::pipeline::Away;
use crate::{Context, Error, ErrorKind, Handler, OwnedMessage, Result, WorkPermit, catch_panic, log};

pub(super) type MakeHandler = Arc<dyn Fn() -> Result<Box<dyn Handler>> + Send + Sync>;

/// The messages that have left the queue, and whose replies have not been released.
#[derive(Default)]
pub(super) struct Window {
    slots: VecDeque<Slot>,
    /// The number of the first slot.
    first: u64,
    /// The messages that are on a worker, even if they have timed out.
    running: usize,
    pub(super) cost: usize,
    has_timer: bool,
}

struct Slot {
    stage: Stage,
    cost: usize,
}

enum Stage {
    /// The message stays here until it starts, so that a timeout frees it.
    Waiting(OwnedMessage, Option<Instant>),
    Running(Option<Instant>),
    /// The error callback is being asked.
    TimedOut,
    Finished(Box<Reply>),
}

/// A slot that needs a worker.
pub(super) struct Dispatch {
    number: u64,
    key: Option<u64>,
    timer: Option<Duration>,
    permit: Option<WorkPermit>,
}

impl Stage {
    fn deadline(&self) -> Option<Instant> {
        if let Self::Waiting(_, deadline) | Self::Running(deadline) = self { *deadline } else { None }
    }
}

impl Window {
    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether an event may run.
    pub(super) fn is_clear(&self, of_stragglers_too: bool) -> bool {
        self.slots.is_empty() && (self.running == 0 || !of_stragglers_too)
    }

    pub(super) fn shrink(&mut self) {
        self.slots.shrink_to_fit();
    }

    fn push(&mut self, stage: Stage, cost: usize) -> u64 {
        self.cost += cost;
        self.slots.push_back(Slot { stage, cost });
        self.first + self.slots.len() as u64 - 1
    }

    pub(super) fn push_finished(&mut self, reply: Box<Reply>) {
        let cost = reply.size();
        self.push(Stage::Finished(reply), cost);
    }

    pub(super) fn pop_finished(&mut self) -> Option<Box<Reply>> {
        let slot = self.slots.pop_front_if(|slot| matches!(slot.stage, Stage::Finished(_)))?;
        (self.first, self.cost) = (self.first + 1, self.cost - slot.cost);
        if let Stage::Finished(reply) = slot.stage { Some(reply) } else { None }
    }

    fn slot(&mut self, number: u64) -> Option<&mut Slot> {
        self.slots.get_mut(number.checked_sub(self.first)? as usize)
    }

    fn finish(&mut self, number: u64, reply: Box<Reply>) {
        let cost = reply.size();
        let slot = self.slot(number).expect("only a finished slot leaves the window");
        let before = std::mem::replace(slot, Slot { stage: Stage::Finished(reply), cost });
        self.cost = self.cost - before.cost + cost;
    }

    /// The message, unless it has timed out.
    fn start(&mut self, number: u64) -> Option<OwnedMessage> {
        let stage = &mut self.slot(number).filter(|slot| matches!(slot.stage, Stage::Waiting(..)))?.stage;
        let running = Stage::Running(stage.deadline());
        let Stage::Waiting(message, _) = std::mem::replace(stage, running) else { return None };
        self.running += 1;
        Some(message)
    }
}

impl Lane {
    fn now(&self) -> Instant {
        self.place.channel().settings().home.now()
    }

    /// Moves the message at the front of the queue into the window.
    pub(super) fn admit(&self, state: &mut State) -> Dispatch {
        let Some((Entry::Kept(kept), _)) = state.queue.pop() else {
            unreachable!("a parallel stage keeps each message by itself")
        };
        let ((message, key), timeout) = (*kept, self.options.timeout);
        let cost = message.as_message().retained_size();
        let number = state.window.push(Stage::Waiting(message, timeout.map(|it| self.now() + it)), cost);
        Dispatch {
            number,
            key,
            permit: state.permit.take(),
            timer: timeout.filter(|_| !std::mem::replace(&mut state.window.has_timer, true)),
        }
    }

    pub(super) fn dispatch(self: &Arc<Self>, Dispatch { number, key, timer, permit }: Dispatch) {
        timer.into_iter().for_each(|delay| self.start_timer(delay));
        let (lane, line) = (self.clone(), key.map_or(Line::Channel(self.place.channel().id()), Line::Key));
        self.pool.push(
            Some(self.place.channel()),
            Some(line),
            Box::new(move |worker| {
                lane.run_message(number, worker);
                drop(permit);
            }),
        );
    }

    fn run_message(self: &Arc<Self>, number: u64, worker: Option<&mut Worker>) {
        let mut state = self.state.lock();
        let Some(message) = state.window.start(number) else { return };
        let is_wanted = self.fate(&state) != Fate::Dropped;
        drop(state);
        self.pool.queued.fetch_sub(1, Relaxed);
        let reply = match worker.filter(|_| is_wanted) {
            Some(worker) => {
                self.call_new(&mut worker.away, |it, cx| it.on_message(cx, &message.as_message()))
            }
            None => {
                self.close_if_cut();
                Box::default()
            }
        };
        if !self.pool.process.is_current() {
            return std::mem::forget((message, reply));
        }
        log::discard(message);
        let (mut state, mut late) = (self.state.lock(), None);
        state.window.running -= 1;
        match state.window.slot(number) {
            Some(Slot { stage: Stage::Running(_), .. }) => state.window.finish(number, reply),
            _ => late = Some(reply),
        }
        self.kick(state);
        if let Some(error) = late.as_ref().and_then(|reply| reply.failure.as_ref()) {
            let text = format_args!("a message that had timed out failed: {error}");
            self.place.channel().log(log::Level::Error, Some(error), text);
        }
        log::discard(late);
    }

    /// Runs `callback` on a handler of its own, and holds back what it does.
    fn call_new(
        &self,
        away: &mut Away,
        callback: impl FnOnce(&mut dyn Handler, &mut Context<'_>) -> Result<()>,
    ) -> Box<Reply> {
        let make = self.make_handler.as_ref().expect("only a parallel lane has messages in its window");
        let mut caller = Caller::new(&self.place, Route::Held);
        match catch_panic(|| make()) {
            Ok(mut handler) => {
                caller.call(away, &mut *handler, callback);
                log::discard(handler);
            }
            Err(error) => caller.reply.failure = Some(error),
        }
        Box::new(caller.reply)
    }

    /// One timer serves all the slots, since their deadlines come in order.
    fn start_timer(self: &Arc<Self>, delay: Duration) {
        let lane = Arc::downgrade(self);
        // A closed channel has nobody to tell.
        let _ = self.place.channel().schedule(delay, move |_| {
            lane.upgrade().inspect(Self::expire);
            Ok(())
        });
    }

    /// On the loop, since every worker may be stuck.
    fn expire(self: &Arc<Self>) {
        let (now, mut state) = (self.now(), self.state.lock());
        let Window { slots, first, has_timer, .. } = &mut state.window;
        let expired: Vec<_> = (*first..)
            .zip(slots.iter_mut())
            .filter(|(_, slot)| slot.stage.deadline().is_some_and(|deadline| deadline <= now))
            .map(|(number, slot)| (number, std::mem::replace(&mut slot.stage, Stage::TimedOut)))
            .collect();
        let next = slots.iter().find_map(|slot| slot.stage.deadline());
        *has_timer = next.is_some();
        drop(state);
        next.into_iter().for_each(|deadline| self.start_timer(deadline - now));

        let timeout = self.options.timeout.unwrap_or_default();
        for (number, stage) in expired {
            self.pool.timed_out.fetch_add(1, Relaxed);
            let has_begun = matches!(stage, Stage::Running(_));
            self.pool.queued.fetch_sub(usize::from(!has_begun), Relaxed);
            log::discard(stage);
            let what = if has_begun { "was still running" } else { "had found no worker" };
            let text = format!("an offloaded message {what} at its timeout of {timeout:?}");
            let reply =
                Away::lend(|away| self.call_new(away, |_, _| Err(Error::new(ErrorKind::TimedOut, text))));
            if !self.pool.process.is_current() {
                return;
            }
            let mut state = self.state.lock();
            state.window.finish(number, reply);
            self.kick(state);
        }
    }
}
