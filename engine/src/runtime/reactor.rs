//! One loop's turn: poll, then sockets, timers, tasks and mail, each within its budget.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token, Waker};
use slab::Slab;

use super::ebb::Ebb;
use super::entries::Entry;
use super::stream;
use super::tasks::{LoopTimer, Task};
use super::udp::Rooms;
use super::{Common, EventLoop, Stop};
use crate::channel::{Readiness, TimerQueue, Workspace};
use crate::log::{self, Level, LoopId};
use crate::pipeline::blocking::InLoop;
use crate::{Error, Result, buffer, sys};

const WAKER: Token = Token(usize::MAX);
const EVENTS_PER_POLL: usize = 1024;

/// How often mail that answers mail, from channel to channel, is followed within one turn.
const MAIL_ROUNDS: usize = 4;

const TRIM_EVERY: Duration = Duration::from_secs(1);

/// A slot may be visited for no reason, after it has changed hands. Every entry puts up with that.
pub(crate) struct Reactor {
    pub(super) handle: EventLoop,
    pub(super) common: Arc<Common>,
    pub(super) poll: Poll,
    pub(super) entries: Slab<Entry>,
    pub(super) workspace: Workspace,
    pub(super) rooms: Rooms,
    /// Each entry's deadline, with its slot.
    pub(super) deadlines: BTreeSet<(Instant, usize)>,
    pub(super) timers: TimerQueue<LoopTimer>,
    /// Slots whose work a budget cut off. No event will announce it again.
    pub(super) unfinished: Vec<usize>,
    pub(super) enforce_budget_past: usize,
    trim_at: Option<Instant>,
    ebb: Ebb,
    summarize_at: Option<Instant>,
    pub(super) stop: Option<Stop>,
    /// A loop that only accepts ends with its listener.
    pub(super) only_accepts: bool,
    pub(super) has_ended: bool,
    scratch: Option<Box<Scratch>>,
}

/// Lists that each turn fills and empties.
struct Scratch {
    events: Events,
    tasks: Vec<Task>,
    notified: Vec<u32>,
    resumed: Vec<usize>,
}

impl Reactor {
    pub(crate) fn new(index: usize, common: &Arc<Common>, only_accepts: bool) -> Result<Self> {
        let failure = |error| Error::io("make an event loop", &error);
        let poll = Poll::new().map_err(failure)?;
        let waker = Waker::new(poll.registry(), WAKER).map_err(failure)?;
        let events = Events::with_capacity(EVENTS_PER_POLL);
        let handle = EventLoop::new(index, common.clone(), waker);
        let workspace = Workspace::new(common.limits.channel, handle.counters().clone());
        Ok(Self {
            handle,
            common: common.clone(),
            poll,
            entries: Slab::new(),
            workspace,
            rooms: Rooms::default(),
            deadlines: BTreeSet::new(),
            timers: TimerQueue::default(),
            unfinished: Vec::new(),
            enforce_budget_past: 0,
            trim_at: None,
            ebb: Ebb::default(),
            summarize_at: None,
            stop: None,
            only_accepts,
            has_ended: false,
            scratch: Some(Box::new(Scratch {
                events,
                tasks: Vec::new(),
                notified: Vec::new(),
                resumed: Vec::new(),
            })),
        })
    }

    pub(crate) fn handle(&self) -> &EventLoop {
        &self.handle
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.poll.as_raw_fd()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// How long the loop may sleep before a timer is due.
    pub(crate) fn next_timeout(&self) -> Option<Duration> {
        let deadlines = [
            self.deadlines.first().map(|it| it.0),
            self.timers.deadline(),
            self.trim_at,
            self.summarize_at,
            self.stop.as_ref().map(Stop::next_step),
        ];
        deadlines.into_iter().flatten().min().map(|next| next.saturating_duration_since(Instant::now()))
    }

    /// Between turns a host's loop sleeps in our place, so from here on new work must wake that.
    pub(crate) fn hand_to_host(&self) {
        self.handle.0.inbox.hand_to_host(!self.unfinished.is_empty());
    }

    /// Waits for work, for at most `longest_wait`, and does it.
    ///
    /// Fails in a child that a callback has forked, which must then neither use the reactor nor drop it.
    pub(crate) fn turn(&mut self, longest_wait: Option<Duration>) -> Result<()> {
        let Some(mut scratch) = self.scratch.take() else { return Ok(()) };
        self.wait(&mut scratch.events, longest_wait);
        self.finish_turn(scratch)
    }

    /// A turn without the poll.
    pub(crate) fn run_pending(&mut self) -> Result<()> {
        let Some(mut scratch) = self.scratch.take() else { return Ok(()) };
        scratch.events.clear();
        self.handle.0.inbox.set_awake();
        self.finish_turn(scratch)
    }

    fn finish_turn(&mut self, mut scratch: Box<Scratch>) -> Result<()> {
        let in_loop = InLoop::enter(&*self.handle.0);
        self.handle.claim_this_thread();
        self.workspace.begin_turn();
        self.work(&mut scratch);
        self.workspace.end_turn();
        self.scratch = (!self.has_ended).then_some(scratch);
        log::run_logged("a hook", || self.common.hooks.turn_ended());
        LoopId::set_current(None);
        drop(in_loop);
        self.common.process.check()
    }

    /// Turns until the loop has ended, or in a forked child until the callback that forked has returned.
    pub(crate) fn run_to_end(mut self) {
        while !self.has_ended {
            if self.turn(None).is_err() {
                return std::mem::forget(self);
            }
        }
    }

    /// Whether a callback has forked and this is the child, which leaves the rest of the turn undone.
    #[inline]
    pub(super) fn is_inherited(&self) -> bool {
        !self.common.process.is_current()
    }

    fn work(&mut self, scratch: &mut Scratch) {
        std::mem::swap(&mut scratch.resumed, &mut self.unfinished);
        scratch.resumed.sort_unstable();
        scratch.resumed.dedup();
        for event in &scratch.events {
            let slot = event.token().0;
            // One visit a turn is a channel's share.
            if let Ok(index) = scratch.resumed.binary_search(&slot) {
                scratch.resumed.remove(index);
            }
            self.visit(slot, stream::readiness(event));
        }
        scratch.resumed.drain(..).for_each(|slot| self.visit(slot, Readiness::empty()));
        self.workspace.is_late_in_turn = true;
        self.run_timers();
        if self.is_inherited() {
            return;
        }
        if let Some(came) = self.handle.0.inbox.take_tasks(self.common.limits.tasks, &mut scratch.tasks) {
            self.handle.counters().task_delays.record(came.elapsed().as_nanos() as u64);
        }
        scratch.tasks.drain(..).for_each(|task| self.run_task(task));
        self.deliver_mail(&mut scratch.notified);
        if self.is_inherited() {
            return;
        }
        self.common.budget.enforce_past(0);
        self.enforce_budget_past = 0;
        self.trim_memory();
        self.summarize_log();
        self.advance_stop();
    }

    fn wait(&mut self, events: &mut Events, longest_wait: Option<Duration>) {
        let inbox = &self.handle.0.inbox;
        let may_sleep = self.unfinished.is_empty() && inbox.try_sleep();
        let timeout = if may_sleep {
            self.next_timeout().into_iter().chain(longest_wait).min()
        } else {
            Some(Duration::ZERO)
        };
        if let Err(error) = self.poll.poll(events, timeout)
            && error.kind() != io::ErrorKind::Interrupted
        {
            // Only a host that closed our descriptor gets here, and no later poll would work either.
            log::write(
                Level::Error,
                None,
                format_args!("loop {} cannot poll, and stops: {error}", self.handle.index()),
            );
            self.handle.stop(Stop::new(&self.common, &[], Duration::ZERO, Duration::ZERO));
        }
        inbox.set_awake();
    }

    fn run_timers(&mut self) {
        let now = self.workspace.clock.now;
        let due: smallvec::SmallVec<[usize; 16]> = self
            .deadlines
            .iter()
            .take_while(|it| it.0 <= now)
            .take(self.common.limits.tasks)
            .map(|it| it.1)
            .collect();
        due.into_iter().for_each(|slot| self.visit(slot, Readiness::empty()));
        for _ in 0..self.common.limits.tasks {
            if self.is_inherited() {
                break;
            }
            let Some(timer) = self.timers.pop_due(now) else { break };
            let run = |callback: &mut LoopTimer| {
                log::run_logged("a timer", callback);
                true
            };
            if let Some(again) = timer.fire(now, run) {
                self.timers.push(again);
            }
        }
    }

    fn deliver_mail(&mut self, notified: &mut Vec<u32>) {
        for _ in 0..MAIL_ROUNDS {
            if self.is_inherited() {
                break;
            }
            self.handle.0.inbox.take_notified(notified);
            if notified.is_empty() {
                break;
            }
            notified.drain(..).for_each(|slot| self.visit(slot as usize, Readiness::empty()));
        }
    }

    fn trim_memory(&mut self) {
        let (now, has_ebbed) = (self.workspace.clock.now, self.ebb.has_fallen_to(self.entries.len()));
        match self.trim_at {
            None => self.trim_at = (has_ebbed || buffer::has_cached()).then(|| now + TRIM_EVERY),
            Some(at) if at <= now => {
                self.trim_at = buffer::trim_idle().then(|| now + TRIM_EVERY);
                if has_ebbed {
                    self.entries.shrink_to_fit();
                    self.ebb.note_trim(self.entries.len());
                    sys::memory::trim_heap();
                }
            }
            Some(_) => {}
        }
    }

    fn summarize_log(&mut self) {
        if !log::has_suppressed() {
            self.summarize_at = None;
        } else if self.summarize_at.is_none_or(|at| at <= self.workspace.clock.now) {
            log::summarize();
            self.summarize_at = Some(Instant::now() + log::SUMMARY_DELAY);
        }
    }
}
