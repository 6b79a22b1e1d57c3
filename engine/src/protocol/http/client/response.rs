//! A response that a client has received.

use std::fmt;

use crate::Message;
use crate::buffer::Buffer;
use crate::protocol::http::Headers;
use crate::protocol::http::start_line::StatusLine;

/// A response that a [`Client`](super::Client) has received.
#[derive(Clone)]
pub struct ClientResponse {
    pub(super) head: Box<[u8]>,
    pub(super) line: StatusLine,
    pub(super) headers_at: usize,
    pub(super) body: Buffer,
}

impl ClientResponse {
    /// The response that `message` is, if it is one.
    pub fn of<'a>(message: &Message<'a>) -> Option<&'a Self> {
        message.object()?.get()
    }

    /// The status, such as 200.
    pub fn status(&self) -> u16 {
        self.line.status
    }

    /// The status text, which may be empty.
    pub fn reason(&self) -> &[u8] {
        &self.head[self.line.reason.clone()]
    }

    /// The headers.
    pub fn headers(&self) -> Headers<'_> {
        Headers(&self.head[self.headers_at..])
    }

    /// The gathered body. It is empty if bodies are streamed.
    pub fn body(&self) -> &Buffer {
        &self.body
    }
}

/// Leaves out the headers, which may hold tokens.
impl fmt::Debug for ClientResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ClientResponse({}, {} bytes)", self.status(), self.body.len())
    }
}
