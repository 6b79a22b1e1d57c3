//! The loop's side of a listener: accepts, and deals the connections out.

use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use socket2::Socket;

use super::admission::{Admitted, Door};
use super::roll::Enrolment;
use super::tasks::Task;
use super::{Bound, EventLoop, Listener, socket_options, stream};
use crate::channel::{Connection, Outcome, Settings, Terms};
use crate::log::{self, Level};
use crate::sys::descriptor;
use crate::sys::socket::{self as sys, Lent};
use crate::{Address, Channel, CloseReason, Completer, Pipeline, Result};

/// With no descriptors left, no event says when there are some again.
const RETRY_AFTER: Duration = Duration::from_millis(50);
const WARN_EVERY: Duration = Duration::from_secs(10);

pub(super) type Setup = dyn Fn(&Pipeline) -> Result<()> + Send + Sync;

/// What a listener does with its connections.
pub(super) struct Service {
    pub(super) setup: Box<Setup>,
    pub(super) workers: Vec<(EventLoop, Arc<Settings>)>,
    pub(super) inherits_options: bool,
}

// The last reference can end on any loop, so the user's destructor is guarded here.
impl Drop for Service {
    fn drop(&mut self) {
        log::discard(std::mem::replace(&mut self.setup, Box::new(|_| Ok(()))));
    }
}

pub(super) struct Acceptor {
    /// First, so that it is dropped before the socket.
    enrolment: Enrolment,
    bound: Bound,
    pub(super) listener: Listener,
    service: Arc<Service>,
    door: Option<Box<Door>>,
    closed: Completer<()>,
    next_worker: usize,
    /// The last connection's local address, which the next most likely shares.
    local: Arc<Address>,
    descriptor_floor: RawFd,
    /// A connection for which there was no descriptor above the floor. It is first in line.
    unlifted: Option<(Socket, Address)>,
    /// When to visit again, although no event has come.
    pub(super) retry_at: Option<Instant>,
    warned_at: Option<Instant>,
}

impl Acceptor {
    pub(super) fn new(
        bound: Bound,
        listener: Listener,
        service: Service,
        door: Option<Box<Door>>,
        descriptor_floor: RawFd,
        closed: Completer<()>,
    ) -> Self {
        let (local, service) = (Arc::new(listener.address().clone()), Arc::new(service));
        let roll = &listener.home().0.common.listeners;
        Self {
            enrolment: roll.enrol(listener.address().clone(), listener.tally().clone(), &bound.socket),
            bound,
            listener,
            service,
            door,
            closed,
            next_worker: 0,
            local,
            descriptor_floor,
            unlifted: None,
            retry_at: None,
            warned_at: None,
        }
    }

    fn socket(&self) -> &Socket {
        &self.bound.socket
    }

    pub(super) fn watch(&self, registry: &Registry, slot: usize) -> io::Result<()> {
        stream::register(registry, self.socket(), slot)?;
        let lobby = self.door.as_ref().and_then(|door| door.descriptor());
        lobby.map_or(Ok(()), |it| registry.register(&mut SourceFd(&it), Token(slot), Interest::READABLE))
    }

    pub(super) fn accept(&mut self, budget: usize, now: Instant) -> Outcome {
        self.retry_at = None;
        let mut admitted = Vec::new();
        let has_more = self.door.as_mut().is_some_and(|door| door.tend(now, &mut admitted));
        admitted.into_iter().for_each(|it| self.deal(it));
        let outcome = self.accept_new(budget, now);
        let deadline = self.door.as_ref().and_then(|door| door.deadline());
        self.retry_at = self.retry_at.into_iter().chain(deadline).min();
        if has_more { Outcome::Unfinished } else { outcome }
    }

    fn accept_new(&mut self, budget: usize, now: Instant) -> Outcome {
        for _ in 0..budget {
            self.retry_at = self.door.as_ref().and_then(|door| door.shut_until(now));
            if self.retry_at.is_some() {
                return Outcome::Idle;
            }
            match self.next_connection() {
                Ok((socket, peer)) => match &mut self.door {
                    Some(door) => door.admit(socket, peer, now).into_iter().for_each(|it| self.deal(it)),
                    None => self.deal(Admitted { socket, peer, terms: None }),
                },
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Outcome::Idle,
                Err(error) if sys::concerns_one_connection(&error) => {}
                Err(error) => {
                    self.enrolment.counts.accept_errors.add(1);
                    if self.warned_at.is_none_or(|last| now - last >= WARN_EVERY) {
                        self.warned_at = Some(now);
                        log::warning!(
                            "cannot accept on {}: {error}; clients wait meanwhile",
                            self.listener.address()
                        );
                    }
                    self.retry_at = Some(now + RETRY_AFTER);
                    return Outcome::Idle;
                }
            }
        }
        Outcome::Unfinished
    }

    fn next_connection(&mut self) -> io::Result<(Socket, Address)> {
        let (mut socket, peer) = match self.unlifted.take() {
            Some(waiting) => waiting,
            None => sys::accept(self.socket()).map(|(socket, peer)| (socket, Address::from_system(&peer)))?,
        };
        if let Err(error) = descriptor::lift(&mut socket, self.descriptor_floor) {
            self.unlifted = Some((socket, peer));
            return Err(error);
        }
        Ok((socket, peer))
    }

    fn deal(&mut self, Admitted { socket, peer, terms }: Admitted) {
        if matches!(self.listener.address(), Address::Ip(bound) if bound.ip().is_unspecified())
            && let Ok(local) = socket.local_addr().map(|local| Address::from_system(&local))
            && local != *self.local
        {
            self.local = Arc::new(local);
        }
        self.enrolment.counts.accepted.add(1);
        let worker = self.next_worker;
        self.next_worker = (worker + 1) % self.service.workers.len();
        let (local, service) = (self.local.clone(), self.service.clone());
        let accepted = Accepted { socket, peer, terms, local, service, worker };
        // A loop that has ended drops the socket, which closes it.
        let _ = self.service.workers[worker].0.post(Task::Adopt(Box::new(accepted)));
    }

    pub(super) fn close(self, registry: &Registry) {
        stream::deregister(registry, self.socket());
        if let Some(door) = self.door {
            door.descriptor().inspect(|lobby| _ = registry.deregister(&mut SourceFd(lobby)));
            door.close();
        }
        drop(self.enrolment);
        self.bound.close();
        drop((self.unlifted, self.service));
        self.closed.complete(Ok(()));
    }
}

/// A connection on its way to the loop that will serve it.
pub(super) struct Accepted {
    socket: Socket,
    peer: Address,
    terms: Option<Box<Terms>>,
    local: Arc<Address>,
    service: Arc<Service>,
    worker: usize,
}

impl Accepted {
    /// Makes the channel and runs the user's set-up. A failure costs this connection only.
    pub(super) fn open(self, registry: &Registry, slot: usize) -> Option<(Connection, Socket)> {
        let Self { socket, peer, terms, local, service, worker } = self;
        let settings = &service.workers[worker].1;
        let is_unix = matches!(*local, Address::Unix(_));
        let channel = Channel::new(settings.clone(), peer);
        let prepare = || {
            if !service.inherits_options {
                socket_options::apply(&socket, &settings.options, !is_unix)?;
            }
            channel.set_connected(None, local, Some(Lent::new(&socket)));
            terms.map_or(Ok(()), |terms| channel.hold_to(*terms))?;
            channel.set_up(&service.setup)?;
            Result::Ok(stream::register(registry, &socket, slot)?)
        };
        if let Err(error) = prepare() {
            if !settings.process.is_current() {
                // The set-up has forked, and the connection is the parent's.
                return None;
            }
            channel.log(Level::Error, Some(&error), format_args!("the set-up failed: {error}"));
            channel.abandon(CloseReason::Error(error));
            sys::reset(&socket);
            return None;
        }
        channel.attach(slot as u32);
        Some((Connection::new(channel, None), socket))
    }
}
