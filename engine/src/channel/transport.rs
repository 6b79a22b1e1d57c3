//! The stream of bytes under a channel.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::time::Duration;

use crate::pipeline::{FileRegion, Item, Message};
use crate::{Error, Result};

/// What the kernel knows of a connection's traffic.
#[derive(Clone, Copy)]
pub(crate) struct Activity {
    pub(crate) since_received: Duration,
    /// For a peer that is behind: since it last took bytes.
    pub(crate) since_taken: Option<Duration>,
}

/// A socket, or the test channel's stand-in for one. No call blocks.
pub(crate) trait Transport {
    /// Fills `first`, and then `second`; 0 means that the peer has ended its side.
    fn receive(&mut self, first: &mut [u8], second: &mut [u8]) -> io::Result<usize>;

    fn send(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize>;

    /// Sends the first bytes of `file`, `most` at most; 0 means that the file has ended.
    fn send_file(&mut self, file: &FileRegion, most: usize) -> io::Result<usize> {
        let Ok(bytes) = file.read_front(most.min(64 << 10)) else { return Ok(0) };
        self.send(&[IoSlice::new(&bytes)])
    }

    /// Whether there is something to receive, given that the poller has said so.
    fn has_input(&mut self) -> bool {
        true
    }

    /// `is_behind` says that there is a backlog.
    fn activity(&mut self, _is_behind: bool) -> Option<Activity> {
        None
    }

    /// Sends FIN.
    fn end_output(&mut self) -> io::Result<()>;

    /// How many of the bytes sent the peer has not acknowledged; a FIN counts as one.
    fn unacknowledged(&mut self) -> usize;

    fn take_error(&mut self) -> Option<io::Error>;

    /// Releases the stream; `reset` tells the peer that it is incomplete.
    fn close(&mut self, reset: bool);

    /// In place of `receive`, for a channel of datagrams: adds the next few, and the errors among them.
    fn receive_datagrams(&mut self, _items: &mut VecDeque<Item>) -> Received {
        Received::NOTHING
    }

    /// Whether these bytes, which `send` has taken, have left. A datagram can be refused on its own.
    fn outcome(&self, _bytes: &Range<u64>) -> Result<()> {
        Ok(())
    }

    /// Offers a message that no handler took. Returns whether it was wanted.
    fn collect_message(&mut self, _message: &Message<'_>) -> bool {
        false
    }

    /// Offers an error that no handler took. Returns whether it was wanted.
    fn collect_error(&mut self, _error: &Error) -> bool {
        false
    }
}

/// What came of receiving datagrams.
pub(crate) struct Received {
    pub(crate) bytes: usize,
    pub(crate) is_drained: bool,
}

impl Received {
    pub(crate) const NOTHING: Self = Self { bytes: 0, is_drained: true };
}
