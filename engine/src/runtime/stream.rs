//! A connected socket as a channel's transport.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::time::Duration;

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use socket2::Socket;

use crate::channel::{Activity, Readiness, Transport};
use crate::sys::fork::{self, Process};
use crate::{FileRegion, sys};

/// Watches `socket` for good: with edge triggering, no interest ever has to change.
pub(super) fn register(registry: &Registry, socket: &Socket, slot: usize) -> io::Result<()> {
    let interests = Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY;
    registry.register(&mut SourceFd(&socket.as_raw_fd()), Token(slot), interests)
}

/// Closing alone would leave the socket watched for as long as a forked child holds a copy.
pub(super) fn deregister(registry: &Registry, socket: &Socket) {
    let _ = registry.deregister(&mut SourceFd(&socket.as_raw_fd()));
}

#[inline]
pub(super) fn readiness(event: &Event) -> Readiness {
    let mut ready = Readiness::empty();
    let is_irregular = event.is_read_closed() || event.is_priority() || event.is_error();
    ready.set(Readiness::READABLE, event.is_readable() || is_irregular);
    ready.set(Readiness::WRITABLE, event.is_writable() || event.is_write_closed());
    ready.set(Readiness::READ_TO_END, is_irregular);
    ready.set(Readiness::FAILED, event.is_error());
    ready
}

pub(super) struct Stream<'a> {
    /// Taken when the channel closes, so that the descriptor is gone before anyone hears of it.
    pub(super) socket: &'a mut Option<Socket>,
    pub(super) registry: &'a Registry,
    /// A callback may fork, and its child shares both the socket and the poller with the parent.
    pub(super) process: Process,
}

impl Stream<'_> {
    #[inline]
    fn socket(&self) -> io::Result<&Socket> {
        if !self.process.is_current() {
            return Err(inherited());
        }
        self.socket.as_ref().ok_or(io::ErrorKind::NotConnected.into())
    }
}

#[cold]
fn inherited() -> io::Error {
    io::Error::other(fork::inherited().to_string())
}

impl Transport for Stream<'_> {
    #[inline(always)]
    fn receive(&mut self, first: &mut [u8], second: &mut [u8]) -> io::Result<usize> {
        sys::socket::receive(self.socket()?, first, second)
    }

    #[inline(always)]
    fn send(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        sys::socket::send(self.socket()?, parts)
    }

    fn send_file(&mut self, file: &FileRegion, most: usize) -> io::Result<usize> {
        let (source, offset) = file.place();
        sys::file::send(self.socket()?, source, offset, file.len().min(most as u64) as usize)
    }

    fn activity(&mut self, is_behind: bool) -> Option<Activity> {
        let socket = self.socket().ok()?;
        let (info, ago) =
            (sys::socket::tcp_info(socket)?, |millis: u32| Duration::from_millis(millis.into()));
        // Sending alone may be retransmission, and acknowledging alone the answer to a window probe.
        let since_taken = (is_behind || sys::socket::unsent(socket) > 0)
            .then(|| ago(info.tcpi_last_data_sent.max(info.tcpi_last_ack_recv)));
        Some(Activity { since_received: ago(info.tcpi_last_data_recv), since_taken })
    }

    fn end_output(&mut self) -> io::Result<()> {
        self.socket()?.shutdown(Shutdown::Write)
    }

    fn unacknowledged(&mut self) -> usize {
        // A Unix socket puts what it takes straight into the peer's queue.
        let Ok(socket) = self.socket() else { return 0 };
        Some(sys::socket::unacknowledged(socket))
            .filter(|it| *it > 0 && !sys::socket::is_unix(socket))
            .unwrap_or(0)
    }

    fn take_error(&mut self) -> Option<io::Error> {
        self.socket().and_then(Socket::take_error).unwrap_or_else(Some)
    }

    fn close(&mut self, reset: bool) {
        let Some(socket) = self.socket.take_if(|_| self.process.is_current()) else { return };
        deregister(self.registry, &socket);
        if reset {
            sys::socket::reset(&socket);
        }
    }
}
