//! What other threads ask of a loop.

use std::sync::Arc;

use super::acceptor::{Accepted, Acceptor};
use super::connector::Connector;
use super::entries::Entry;
use super::stopped;
use super::{Listener, Reactor, Stop};
use crate::channel::{Drain, Readiness, Scheduled, Settings};
use crate::log::{self, Level};
use crate::pipeline::Job;
use crate::{Address, Channel, Result};

pub(super) type LoopTimer = Box<dyn FnMut() + Send>;

pub(super) enum Task {
    Run(Job),
    Timer(Scheduled<LoopTimer>),
    Listen(Box<Acceptor>),
    Unlisten(Listener),
    Adopt(Box<Accepted>),
    Connect(Box<Connector>),
    Resolved(usize, Channel, Result<Vec<Address>>),
    Drain(Arc<Settings>, Box<Drain>),
    Stop(Box<Stop>),
}

impl Reactor {
    pub(super) fn run_task(&mut self, task: Task) {
        if self.is_inherited() {
            return std::mem::forget(task);
        }
        let is_stopping = self.stop.as_ref().is_some_and(Stop::has_begun);
        match task {
            Task::Run(job) => log::run_logged("a task", job),
            Task::Timer(timer) => self.timers.push(timer),
            Task::Listen(acceptor) if is_stopping => acceptor.close(self.poll.registry()),
            Task::Listen(acceptor) => self.listen(acceptor),
            Task::Unlisten(_) if self.only_accepts => self.stop_now(),
            Task::Unlisten(listener) => self.unlisten(|it| *it == listener),
            Task::Adopt(accepted) if is_stopping => log::discard(accepted),
            Task::Adopt(accepted) => {
                if let Some((connection, socket)) =
                    accepted.open(self.poll.registry(), self.entries.vacant_key())
                {
                    self.insert(Entry::Open(connection, Some(socket)), Readiness::WRITABLE);
                }
            }
            Task::Connect(connector)
                if self.stop.as_ref().is_some_and(|it| it.has_drained(&connector.channel)) =>
            {
                connector.fail(stopped());
            }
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
            Task::Drain(listener, drain) => self.drain_those_of(&listener, &drain),
            Task::Stop(stop) => self.begin_stop(*stop),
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

    pub(super) fn unlisten(&mut self, matches: impl Fn(&Listener) -> bool) {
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
    }
}
