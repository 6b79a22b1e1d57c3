//! The loop's side of a connect: resolves the name and tries each address in turn.

use std::collections::VecDeque;
use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::Registry;
use socket2::Socket;

use super::entries::Entry;
use super::tasks::Task;
use super::udp::{self, UdpConnection, UdpOptions};
use super::{EventLoop, socket_options, stream};
use crate::channel::Connection;
use crate::sys::descriptor;
use crate::sys::socket::{self as sys, Lent};
use crate::{Address, Channel, CloseReason, Completer, Error, ErrorKind, Result};

/// A Unix listener with a full queue refuses at once, and gives no event when it has room again.
const RETRY_FULL_QUEUE_AFTER: Duration = Duration::from_millis(10);

pub(super) struct Connector {
    pub(super) channel: Channel,
    opening: Completer<Channel>,
    target: Address,
    /// `None` until the name has been resolved.
    untried: Option<Result<VecDeque<Address>>>,
    /// A socket of the host's, which stands in for the first attempt.
    adopted: Option<Socket>,
    udp: Option<UdpOptions>,
    attempt: Option<(Address, Socket)>,
    failures: Vec<(Address, io::Error)>,
    /// When to give up the attempt, or to retry.
    next_step: Instant,
    deadline: Instant,
}

pub(super) enum Progress {
    Waiting,
    Connected(Socket),
    Failed(Error),
}

impl Connector {
    pub(super) fn new(
        channel: Channel,
        opening: Completer<Channel>,
        target: Address,
        adopted: Option<Socket>,
        udp: Option<UdpOptions>,
        deadline: Instant,
    ) -> Self {
        let untried = (!matches!(target, Address::Name(..))).then(|| Ok([target.clone()].into()));
        Self {
            channel,
            opening,
            target,
            untried,
            adopted,
            udp,
            attempt: None,
            failures: Vec::new(),
            next_step: deadline,
            deadline,
        }
    }

    pub(super) fn next_step(&self) -> Instant {
        self.next_step
    }

    /// Starts the lookup, if the target is a name; the result comes back to `slot` as a task.
    pub(super) fn resolve(&mut self, home: &EventLoop, slot: usize) {
        let Address::Name(host, port) = self.target.clone() else { return };
        let (resolver, home, channel) = (&home.0.common.resolver, home.clone(), self.channel.clone());
        let started = resolver.run(Box::new(move || {
            if !channel.is_given_up() {
                let found = home.0.common.resolver.resolve(&host, port);
                let _ = home.post(Task::Resolved(slot, channel, found));
            }
        }));
        self.untried = started.err().map(Err);
    }

    pub(super) fn set_resolved(&mut self, mut found: Result<Vec<Address>>) {
        if let (Ok(addresses), Some(_)) = (&mut found, &self.udp) {
            udp::prefer_ipv4(addresses);
        }
        self.untried = Some(found.map(VecDeque::from));
    }

    pub(super) fn advance(
        &mut self,
        registry: &Registry,
        slot: usize,
        floor: RawFd,
        now: Instant,
    ) -> Progress {
        if self.channel.is_given_up() {
            self.drop_attempt(registry);
            let text = format!("the connect to {} was given up", self.target);
            return Progress::Failed(Error::new(ErrorKind::Cancelled, text));
        }
        loop {
            match self.attempt.as_ref().map(|(_, socket)| self.check(socket, now)) {
                Some(Ok(true)) => {
                    return self.attempt.take().map_or(Progress::Waiting, |it| Progress::Connected(it.1));
                }
                Some(Ok(false)) => return Progress::Waiting,
                Some(Err(error)) => {
                    let failed = self.drop_attempt(registry);
                    self.failures.extend(failed.map(|address| (address, error)));
                }
                None => {}
            }
            if now >= self.deadline {
                let (target, timeout) = (&self.target, self.channel.settings().options.connect_timeout);
                let text = format!("cannot connect to {target} within the connect_timeout of {timeout:?}");
                return Progress::Failed(Error::new(ErrorKind::TimedOut, text));
            }
            let untried = match &mut self.untried {
                None => return Progress::Waiting,
                Some(Err(error)) => return Progress::Failed(error.clone()),
                Some(Ok(untried)) => untried,
            };
            let Some(address) = untried.pop_front() else { return Progress::Failed(self.summarise()) };
            // An address that never answers must leave time for the others.
            self.next_step = now + (self.deadline - now) / (untried.len() as u32 + 1);
            let socket = match (self.adopted.take(), &self.udp) {
                (Some(socket), _) => Ok(socket),
                (None, Some(options)) => udp::connect(&address, options, floor),
                (None, None) => dial(&address, &self.channel, floor),
            };
            match socket.and_then(|socket| stream::register(registry, &socket, slot).map(|()| socket)) {
                Ok(socket) => self.attempt = Some((address, socket)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    untried.push_front(address);
                    self.next_step = self.deadline.min(now + RETRY_FULL_QUEUE_AFTER);
                    return Progress::Waiting;
                }
                Err(error) => self.failures.push((address, error)),
            }
        }
    }

    /// Whether the attempt has succeeded; if so, the channel learns its addresses.
    fn check(&self, socket: &Socket, now: Instant) -> io::Result<bool> {
        if self.udp.is_some() && self.channel.settings().accepted {
            // A bound socket has no peer.
            self.channel.set_connected(None, Arc::new(self.target.clone()), Some(Lent::new(socket)));
            return Ok(true);
        }
        let Ok(peer) = socket.peer_addr() else {
            return match socket.take_error()? {
                Some(error) => Err(error),
                None if now >= self.next_step => Err(sys::timed_out()),
                None => Ok(false),
            };
        };
        let (peer, local) = (Address::from_system(&peer), Address::from_system(&socket.local_addr()?));
        // With nobody listening on a local port, the kernel may pick that very port for our side.
        if peer == local && peer.port().is_some() {
            return Err(sys::refused());
        }
        self.channel.set_connected(Some(peer), Arc::new(local), Some(Lent::new(socket)));
        Ok(true)
    }

    fn drop_attempt(&mut self, registry: &Registry) -> Option<Address> {
        let (address, socket) = self.attempt.take()?;
        stream::deregister(registry, &socket);
        Some(address)
    }

    /// Names every address, with the errno of a refusal if there was one: it says the most.
    fn summarise(&self) -> Error {
        let is_refusal =
            |(_, error): &&(Address, io::Error)| error.kind() == io::ErrorKind::ConnectionRefused;
        let (_, main) = self.failures.iter().find(is_refusal).unwrap_or(&self.failures[0]);
        let error = Error::io(format_args!("connect to {}", self.target), main);
        if !matches!(self.target, Address::Name(..)) {
            return error;
        }
        let each: Vec<_> =
            self.failures.iter().map(|(address, error)| format!("{address}: {error}")).collect();
        error.with_message(format!("cannot connect to {}: {}", self.target, each.join("; ")))
    }

    /// Gives the socket back if the connect was cancelled at the last moment.
    pub(super) fn into_entry(self, socket: Socket) -> Result<Entry, Socket> {
        if !self.opening.commit() {
            self.fail(Error::new(ErrorKind::Cancelled, "cancelled"));
            return Err(socket);
        }
        let connection = Connection::new(self.channel, Some(self.opening));
        Ok(match &self.udp {
            Some(options) => Entry::Udp(Box::new(UdpConnection::new(connection, socket, options))),
            None => Entry::Open(connection, Some(socket)),
        })
    }

    pub(super) fn fail(self, error: Error) {
        self.channel.abandon(CloseReason::ConnectFailed(error.clone()));
        self.opening.complete(Err(error));
    }
}

fn dial(address: &Address, channel: &Channel, floor: RawFd) -> io::Result<Socket> {
    let address = address.to_system()?;
    let mut socket = sys::open(&address)?;
    descriptor::lift(&mut socket, floor)?;
    socket_options::apply(&socket, &channel.settings().options, !address.is_unix())?;
    match socket.connect(&address) {
        Err(error) if !sys::is_in_progress(&error) => Err(error),
        _ => Ok(socket),
    }
}
