//! What a loop's slots hold, and one visit to each kind.

use std::time::Instant;

use socket2::Socket;

use super::Reactor;
use super::acceptor::Acceptor;
use super::connector::{Connector, Progress};
use super::stream::{self, Stream};
use super::udp::UdpConnection;
use crate::channel::{Connection, Outcome, Readiness, Transport, Workspace};
use crate::log::{self, Level};
use crate::{Channel, CloseReason, Error, Result, catch_panic};

pub(super) enum Entry {
    Open(Connection, Option<Socket>),
    Udp(Box<UdpConnection>),
    Connecting(Box<Connector>),
    Listening(Box<Acceptor>),
}

impl Entry {
    #[inline]
    pub(super) fn deadline(&self, workspace: &Workspace) -> Option<Instant> {
        match self {
            Self::Open(connection, _) => connection.deadline(&workspace.clock),
            Self::Udp(udp) => udp.connection.deadline(&workspace.clock),
            Self::Connecting(connector) => Some(connector.next_step()),
            Self::Listening(acceptor) => acceptor.retry_at,
        }
    }
}

impl Reactor {
    /// Adds an entry and gives it its first visit.
    pub(super) fn insert(&mut self, entry: Entry, ready: Readiness) {
        let deadline = entry.deadline(&self.workspace);
        let slot = self.entries.insert(entry);
        self.move_deadline(slot, None, deadline);
        self.visit(slot, ready);
    }

    pub(super) fn remove(&mut self, slot: usize) -> Entry {
        let entry = self.entries.remove(slot);
        self.move_deadline(slot, entry.deadline(&self.workspace), None);
        entry
    }

    #[inline(always)]
    fn move_deadline(&mut self, slot: usize, before: Option<Instant>, after: Option<Instant>) {
        if before != after {
            before.map(|deadline| self.deadlines.remove(&(deadline, slot)));
            after.map(|deadline| self.deadlines.insert((deadline, slot)));
        }
    }

    pub(super) fn visit(&mut self, slot: usize, ready: Readiness) {
        let process = self.common.process;
        let Some(entry) = self.entries.get_mut(slot).filter(|_| process.is_current()) else { return };
        let (before, registry, now) =
            (entry.deadline(&self.workspace), self.poll.registry(), self.workspace.clock.now);
        let mut progress = Progress::Waiting;
        let outcome = match entry {
            Entry::Open(connection, socket) => {
                let mut stream = Stream { socket, registry, process };
                catch_panic(|| Ok(connection.visit(&mut stream, &mut self.workspace, ready))).unwrap_or_else(
                    |error| {
                        abandon(connection.channel(), error);
                        stream.close(true);
                        self.workspace.reset();
                        Outcome::Closed
                    },
                )
            }
            Entry::Udp(udp) => {
                let visit = || Ok(udp.visit((registry, slot), &mut self.rooms, &mut self.workspace, ready));
                catch_panic(visit).unwrap_or_else(|error| {
                    abandon(udp.connection.channel(), error);
                    udp.close_socket(registry);
                    self.workspace.reset();
                    Outcome::Closed
                })
            }
            Entry::Listening(acceptor) => acceptor.accept(self.common.limits.accepts, now),
            Entry::Connecting(connector) => {
                progress = connector.advance(registry, slot, self.common.descriptor_floor, now);
                Outcome::Idle
            }
        };
        if !process.is_current() {
            return;
        }
        let after = entry.deadline(&self.workspace);
        self.move_deadline(slot, before, after);
        match (outcome, progress) {
            (Outcome::Idle, Progress::Waiting) => {}
            (Outcome::Idle, Progress::Connected(socket)) => self.finish_connect(slot, Ok(socket)),
            (Outcome::Idle, Progress::Failed(error)) => self.finish_connect(slot, Err(error)),
            (Outcome::Unfinished, _) => self.unfinished.push(slot),
            (Outcome::Closed, _) => log::discard(self.remove(slot)),
        }
        self.enforce_budget_past = self.common.budget.enforce_past(self.enforce_budget_past);
    }

    fn finish_connect(&mut self, slot: usize, result: Result<Socket>) {
        let Entry::Connecting(connector) = self.remove(slot) else { return };
        match result {
            Err(error) => connector.fail(error),
            Ok(socket) => match connector.into_entry(socket) {
                // The slab hands out the slot that was freed last, which the socket is registered with.
                Ok(entry) => self.insert(entry, Readiness::all()),
                Err(_) if self.is_inherited() => {}
                Err(socket) => stream::deregister(self.poll.registry(), &socket),
            },
        }
    }
}

/// For a fault of the engine's own, which should still cost no other connection anything.
#[cold]
fn abandon(channel: &Channel, error: Error) {
    channel.log(Level::Error, Some(&error), format_args!("{error}"));
    channel.abandon(CloseReason::Error(error));
}
