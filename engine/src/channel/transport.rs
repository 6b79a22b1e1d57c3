//! The stream of bytes under a channel.

use std::io::{self, IoSlice};

use crate::Error;
use crate::pipeline::Message;

/// A socket, or the test channel's stand-in for one. No call blocks.
pub(crate) trait Transport {
    /// Fills `first`, and then `second`; 0 means that the peer has ended its side.
    fn receive(&mut self, first: &mut [u8], second: &mut [u8]) -> io::Result<usize>;

    fn send(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize>;

    /// Sends FIN.
    fn end_output(&mut self) -> io::Result<()>;

    /// How many of the bytes sent the peer has not acknowledged; a FIN counts as one.
    fn unacknowledged(&mut self) -> usize;

    fn take_error(&mut self) -> Option<io::Error>;

    /// Releases the stream; `reset` tells the peer that it is incomplete.
    fn close(&mut self, reset: bool);

    /// Offers a message that no handler took. Returns whether it was wanted.
    fn collect_message(&mut self, _message: &Message<'_>) -> bool {
        false
    }

    /// Offers an error that no handler took. Returns whether it was wanted.
    fn collect_error(&mut self, _error: &Error) -> bool {
        false
    }
}
