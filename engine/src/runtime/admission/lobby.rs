//! Sockets that wait without a channel: for a proxy's header, or for a refused client to leave.
//!
//! They have a poller of their own, which the loop watches as a part of their listener.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use socket2::Socket;

const EVENTS_PER_LOOK: usize = 64;

pub(super) struct Lobby {
    poll: Poll,
    events: Events,
    arrivals: usize,
}

/// Sockets that may all stay equally long, so that the oldest is the first to be late.
pub(super) struct Line<T>(BTreeMap<usize, Guest<T>>);

pub(super) struct Guest<T> {
    pub(super) socket: Socket,
    pub(super) deadline: Instant,
    pub(super) state: T,
}

impl Lobby {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { poll: Poll::new()?, events: Events::with_capacity(EVENTS_PER_LOOK), arrivals: 0 })
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.poll.as_raw_fd()
    }

    /// The numbers of some guests that have input, and whether there may be more.
    pub(super) fn look(&mut self) -> (Vec<usize>, bool) {
        let has_failed = self.poll.poll(&mut self.events, Some(Duration::ZERO)).is_err();
        let ready: Vec<_> = self.events.iter().map(|event| event.token().0).collect();
        let has_more = has_failed || ready.len() == EVENTS_PER_LOOK;
        (ready, has_more)
    }

    /// A socket that cannot be watched is closed.
    pub(super) fn add<T>(&mut self, line: &mut Line<T>, guest: Guest<T>) {
        self.arrivals += 1;
        let source = &mut SourceFd(&guest.socket.as_raw_fd());
        if self.poll.registry().register(source, Token(self.arrivals), Interest::READABLE).is_ok() {
            line.0.insert(self.arrivals, guest);
        }
    }

    /// For a guest with input left: no new event would announce that.
    pub(super) fn look_again(&self, number: usize, socket: &Socket) {
        let source = &mut SourceFd(&socket.as_raw_fd());
        let _ = self.poll.registry().reregister(source, Token(number), Interest::READABLE);
    }

    pub(super) fn remove<T>(&self, line: &mut Line<T>, number: usize) -> Option<Guest<T>> {
        let guest = line.0.remove(&number)?;
        crate::runtime::stream::deregister(self.poll.registry(), &guest.socket);
        Some(guest)
    }

    /// Takes out the oldest guest, if it `must_go`.
    pub(super) fn remove_oldest<T>(
        &self,
        line: &mut Line<T>,
        must_go: impl FnOnce(&Guest<T>) -> bool,
    ) -> Option<Guest<T>> {
        let (&number, _) = line.0.first_key_value().filter(|(_, oldest)| must_go(oldest))?;
        self.remove(line, number)
    }
}

impl<T> Line<T> {
    pub(super) fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn get(&mut self, number: usize) -> Option<&mut Guest<T>> {
        self.0.get_mut(&number)
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.0.first_key_value().map(|(_, oldest)| oldest.deadline)
    }
}
