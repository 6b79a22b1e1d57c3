//! A UDP socket as a channel's transport.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::Instant;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use socket2::Socket;

use super::UdpOptions;
use super::receiving::{Receiver, Rooms};
use super::records::RecordWriter;
use super::reports::Reports;
use super::sending::Sender;
use crate::channel::{Connection, Outcome, Readiness, Received, Transport, Workspace};
use crate::pipeline::Item;
use crate::runtime::stream;
use crate::sys::fork;
use crate::{Channel, Error, Result, log};

/// The loop's side of a UDP channel.
pub(in crate::runtime) struct UdpConnection {
    pub(in crate::runtime) connection: Connection,
    state: State,
    /// The kernel says "writable" after every datagram, so that is watched only while the socket is full.
    watches_writability: bool,
}

struct State {
    channel: Channel,
    /// Taken when the channel closes, so that the port is free before anyone hears of it.
    socket: Option<Socket>,
    receiver: Receiver,
    sender: Sender,
    reports: Reports,
}

impl UdpConnection {
    /// `socket` is registered already, as every connect's is.
    pub(in crate::runtime) fn new(mut connection: Connection, socket: Socket, options: &UdpOptions) -> Self {
        let channel = connection.channel().clone();
        let is_connected = !channel.settings().is_bound();
        connection.set_head(Box::new(RecordWriter { is_connected }));
        let (sender, receiver) = (Sender::new(options, &socket), Receiver::new(options, is_connected));
        let state = State { channel, socket: Some(socket), receiver, sender, reports: Reports::default() };
        Self { connection, state, watches_writability: true }
    }

    pub(in crate::runtime) fn visit(
        &mut self,
        (registry, slot): (&Registry, usize),
        rooms: &mut Rooms,
        workspace: &mut Workspace,
        mut ready: Readiness,
    ) -> Outcome {
        let state = &mut self.state;
        // An error concerns one datagram, and not the socket.
        state.receiver.has_errors |= ready.contains(Readiness::FAILED);
        ready &= Readiness::READABLE | Readiness::WRITABLE;
        if std::mem::take(&mut state.reports.has_news) {
            ready |= Readiness::READABLE;
        }
        let refused_before = state.sender.refused.len();
        let mut transport = Datagrams { state, rooms, registry, now: workspace.clock.now };
        let outcome = self.connection.visit(&mut transport, workspace, ready);
        // A visit ends the promises of all that was sent before it.
        if refused_before > 0 {
            self.state.sender.refused.drain(..refused_before);
        }
        if self.watches_writability != self.state.sender.is_blocked {
            self.toggle_writability(registry, slot);
        }
        match outcome {
            Outcome::Idle if self.state.reports.has_news => return Outcome::Unfinished,
            // It may have been the loop's last UDP channel.
            Outcome::Closed => *rooms = Rooms::default(),
            _ => {}
        }
        outcome
    }

    #[cold]
    fn toggle_writability(&mut self, registry: &Registry, slot: usize) {
        let Ok(socket) = self.state.socket() else { return };
        let interests = if self.watches_writability {
            Interest::READABLE
        } else {
            Interest::READABLE | Interest::WRITABLE
        };
        match registry.reregister(&mut SourceFd(&socket.as_raw_fd()), Token(slot), interests) {
            Ok(()) => self.watches_writability ^= true,
            Err(error) => log::warning!(self.state.channel, "cannot watch the socket: {error}"),
        }
    }

    pub(in crate::runtime) fn close_socket(&mut self, registry: &Registry) {
        self.state.close_socket(registry);
    }
}

impl State {
    /// A callback may fork, and its child shares both the socket and the poller with the parent.
    #[inline]
    fn socket(&self) -> io::Result<&Socket> {
        usable(&self.socket, &self.channel)
    }

    fn close_socket(&mut self, registry: &Registry) {
        if let Some(socket) = self.socket.take_if(|_| !self.channel.is_inherited()) {
            stream::deregister(registry, &socket);
        }
    }
}

#[inline]
fn usable<'a>(socket: &'a Option<Socket>, channel: &Channel) -> io::Result<&'a Socket> {
    if channel.is_inherited() {
        return Err(io::Error::other(fork::inherited().to_string()));
    }
    socket.as_ref().ok_or(io::ErrorKind::NotConnected.into())
}

/// The transport, for the length of a visit.
struct Datagrams<'a> {
    state: &'a mut State,
    rooms: &'a mut Rooms,
    registry: &'a Registry,
    now: Instant,
}

impl Transport for Datagrams<'_> {
    fn receive(&mut self, _: &mut [u8], _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn receive_datagrams(&mut self, items: &mut VecDeque<Item>) -> Received {
        let State { channel, socket, receiver, reports, .. } = self.state;
        usable(socket, channel)
            .map_or(Received::NOTHING, |it| receiver.receive(it, self.rooms, reports, items))
    }

    fn send(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let State { channel, socket, sender, reports, .. } = self.state;
        let result = sender.send(usable(socket, channel)?, parts, reports);
        channel.settings().counters.sent_bytes.add(std::mem::take(&mut sender.sent) as u64);
        result
    }

    fn outcome(&self, bytes: &Range<u64>) -> Result<()> {
        self.state.sender.outcome(bytes)
    }

    fn end_output(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn unacknowledged(&mut self) -> usize {
        0
    }

    fn take_error(&mut self) -> Option<io::Error> {
        None
    }

    fn close(&mut self, _reset: bool) {
        self.state.close_socket(self.registry);
        self.state.reports.finish(&self.state.channel, self.now);
    }

    fn collect_error(&mut self, error: &Error) -> bool {
        !self.state.reports.may_log(&self.state.channel, error, self.now)
    }
}
