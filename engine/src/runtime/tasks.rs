//! What other threads ask of a loop, and how it stops.

use std::time::Instant;

use super::acceptor::{Accepted, Acceptor};
use super::connector::Connector;
use super::event_loop::stopped;
use super::reactor::Entry;
use super::{Listener, Reactor};
use crate::channel::{Readiness, Scheduled, TimerQueue};
use crate::log::{self, Level};
use crate::pipeline::Job;
use crate::{Address, Channel, CloseReason, Result};

pub(super) type LoopTimer = Box<dyn FnMut() + Send>;

pub(super) enum Task {
    Run(Job),
    Timer(Scheduled<LoopTimer>),
    Listen(Box<Acceptor>),
    Unlisten(Listener),
    Adopt(Box<Accepted>),
    Connect(Box<Connector>),
    Resolved(usize, Channel, Result<Vec<Address>>),
    Stop(Instant),
}

impl Reactor {
    pub(super) fn run_task(&mut self, task: Task) {
        if self.is_inherited() {
            return std::mem::forget(task);
        }
        let is_stopping = self.stop_at.is_some();
        match task {
            Task::Run(job) => log::run_logged("a task", job),
            Task::Timer(timer) => self.timers.push(timer),
            Task::Listen(acceptor) if is_stopping => acceptor.close(self.poll.registry()),
            Task::Listen(acceptor) => self.listen(acceptor),
            Task::Unlisten(listener) => self.unlisten(|it| *it == listener),
            Task::Adopt(accepted) if is_stopping => log::discard(accepted),
            Task::Adopt(accepted) => {
                if let Some((connection, socket)) =
                    accepted.open(self.poll.registry(), self.entries.vacant_key())
                {
                    self.insert(Entry::Open(connection, Some(socket)), Readiness::WRITABLE);
                }
            }
            Task::Connect(connector) if is_stopping => connector.fail(stopped()),
            Task::Connect(mut connector) => {
                let slot = self.entries.vacant_key();
                connector.channel.attach(slot as u32);
                connector.resolve(&self.handle, slot);
                self.insert(Entry::Connecting(connector), Readiness::empty());
            }
            Task::Resolved(slot, channel, found) => {
                if let Some(Entry::Connecting(connector)) = self.entries.get_mut(slot)
                    && connector.channel == channel
                {
                    connector.set_resolved(found);
                    self.visit(slot, Readiness::empty());
                }
            }
            Task::Stop(deadline) => self.begin_stop(deadline),
        }
    }

    fn listen(&mut self, acceptor: Box<Acceptor>) {
        match acceptor.watch(self.poll.registry(), self.entries.vacant_key()) {
            Ok(()) => self.insert(Entry::Listening(acceptor), Readiness::empty()),
            Err(error) => {
                log::write(Level::Error, None, format_args!("cannot watch {:?}: {error}", acceptor.listener));
                acceptor.close(self.poll.registry());
            }
        }
    }

    fn unlisten(&mut self, matches: impl Fn(&Listener) -> bool) {
        let is_match =
            |entry: &Entry| matches!(entry, Entry::Listening(acceptor) if matches(&acceptor.listener));
        let slots: Vec<_> =
            self.entries.iter().filter(|(_, entry)| is_match(entry)).map(|(slot, _)| slot).collect();
        for slot in slots {
            if !self.is_inherited()
                && let Entry::Listening(acceptor) = self.remove(slot)
            {
                acceptor.close(self.poll.registry());
            }
        }
        if self.only_accepts {
            self.stop_at = Some(self.workspace.clock.now);
        }
    }

    fn begin_stop(&mut self, deadline: Instant) {
        self.stop_at = Some(self.stop_at.map_or(deadline, |earlier| earlier.min(deadline)));
        self.unlisten(|_| true);
        for (_, channel) in self.channels() {
            let _ = channel.close_with(CloseReason::EngineStopped);
        }
    }

    /// Aborts what is still open at the deadline, and ends the loop once nothing is.
    pub(super) fn advance_stop(&mut self) {
        let Some(deadline) = self.stop_at else { return };
        if deadline <= self.workspace.clock.now {
            self.unlisten(|_| true);
            for (slot, channel) in self.channels() {
                if let (Entry::Connecting(_), Ok(unsent @ 1..)) = (&self.entries[slot], channel.backlog()) {
                    log::warning!(
                        "{channel}: still connecting when the engine stopped, with {unsent} bytes unsent"
                    );
                }
                let _ = channel.abort_with(CloseReason::EngineStopped);
                self.visit(slot, Readiness::empty());
            }
        }
        if self.entries.is_empty() {
            self.handle.0.inbox.close().into_iter().for_each(|task| self.run_task(task));
            self.timers = TimerQueue::default();
            self.has_ended = true;
        }
    }

    fn channels(&self) -> Vec<(usize, Channel)> {
        let channel_of = |(slot, entry): (usize, &Entry)| match entry {
            Entry::Open(connection, _) => Some((slot, connection.channel().clone())),
            Entry::Udp(udp) => Some((slot, udp.connection.channel().clone())),
            Entry::Connecting(connector) => Some((slot, connector.channel.clone())),
            Entry::Listening(_) => None,
        };
        self.entries.iter().filter_map(channel_of).collect()
    }
}
