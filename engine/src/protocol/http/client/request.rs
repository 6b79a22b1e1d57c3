//! Puts a client's request together.

use std::sync::Arc;

use super::ClientResponse;
use crate::protocol::http::body::Length;
use crate::protocol::http::draft::{Draft, Has};
use crate::protocol::http::framing::{is_joined, size_of_body};
use crate::protocol::http::syntax::{TARGET, is_all, is_token};
use crate::sync::Mutex;
use crate::{Channel, Completer, Error, ErrorKind, Message, Object, OwnedMessage, Payload, Promise, Result};

/// A request for a [`Client`](super::Client) to send, while it is put together.
///
/// Host, Content-Length or Transfer-Encoding, and a missing Content-Type are added to it. A mistake, such
/// as CR or LF in a header, fails the call that would send it.
#[must_use = "nothing is sent before `send` or `start`"]
pub struct ClientRequest {
    draft: Draft,
    first_line: usize,
    expects_body: bool,
}

/// A request on its way to the client.
pub(super) struct Call {
    /// The head and a small body. The client adds a missing Host header at `host_at`.
    pub(super) bytes: Vec<u8>,
    pub(super) host_at: Option<usize>,
    pub(super) large_body: Vec<OwnedMessage>,
    /// For a body that is written afterwards.
    pub(super) streamed: Option<Length>,
    pub(super) has: Has,
    /// Until the client takes it. There is none if the response is to be passed on as a message.
    pub(super) completer: Mutex<Option<Completer<Arc<ClientResponse>>>>,
}

impl ClientRequest {
    /// `target` is the path with any query, percent-encoded.
    pub fn new(method: &str, target: &str) -> Self {
        let mut draft = Draft::new();
        if !is_token(method.as_bytes()) || method == "CONNECT" {
            draft.refuse("a method must be a word such as GET, and not CONNECT");
        } else if target.is_empty() || !is_all(TARGET, target.as_bytes()) {
            draft.refuse(
                "a target must be a path such as /, with spaces and control characters percent-encoded",
            );
        }
        [method, " ", target, " HTTP/1.1\r\n"].iter().for_each(|part| draft.push(part.as_bytes()));
        Self {
            first_line: draft.bytes().len(),
            draft,
            expects_body: matches!(method, "POST" | "PUT" | "PATCH"),
        }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.add_header(name.as_ref(), value.as_ref());
        self
    }

    /// Like [`header`](Self::header), for use in a loop.
    pub fn add_header(&mut self, name: &[u8], value: &[u8]) {
        self.draft.header(name, value);
    }

    /// Sends it with its whole body: bytes, text or a file. Any thread may.
    ///
    /// The promise fails as [`NotSent`](ErrorKind::NotSent) or [`Overloaded`](ErrorKind::Overloaded) if the
    /// server cannot have seen the request; after any other failure it may have acted on it.
    pub fn send(self, channel: &Channel, body: impl Payload) -> Result<Promise<Arc<ClientResponse>>> {
        body.with_parts(|parts| self.with_body(parts))?.write_to(channel)
    }

    /// Like [`send`](Self::send), for a body that is then written to the channel in pieces, and ended by
    /// writing a [`BodyEnd`](crate::protocol::http::BodyEnd). It is chunked unless it has a Content-Length.
    pub fn start(mut self, channel: &Channel) -> Result<Promise<Arc<ClientResponse>>> {
        let length = self.draft.length.map_or(Length::Chunked, Length::Exactly);
        self.draft.add_type_of(&[]);
        self.draft.add_length(length);
        self.draft.push(b"\r\n");
        self.into_call(Vec::new(), Some(length))?.write_to(channel)
    }

    /// It as a message, for a handler after the client to write. The response then comes as a message.
    pub fn to_message(self, body: impl Payload) -> Result<Object> {
        body.with_parts(|parts| self.with_body(parts)).map(Call::into_object)
    }

    fn with_body(mut self, body: &[Message<'_>]) -> Result<Call> {
        let size = size_of_body(body)?;
        self.draft.check_length(size)?;
        if size > 0 {
            self.draft.add_type_of(body);
        }
        if size > 0 || self.expects_body || self.draft.length.is_some() {
            self.draft.add_length(Length::Exactly(size));
        }
        self.draft.push(b"\r\n");
        if !is_joined(body, size) {
            return self.into_call(body.iter().map(Message::retain).collect(), None);
        }
        body.iter().for_each(|part| self.draft.push(part.bytes()));
        self.into_call(Vec::new(), None)
    }

    fn into_call(mut self, large_body: Vec<OwnedMessage>, streamed: Option<Length>) -> Result<Call> {
        self.draft.check()?;
        let (bytes, has) = (self.draft.bytes().clone(), self.draft.has);
        let host_at = (!has.contains(Has::HOST)).then_some(self.first_line);
        Ok(Call { bytes, host_at, large_body, streamed, has, completer: Mutex::default() })
    }
}

impl Call {
    fn into_object(self) -> Object {
        let size = self.large_body.iter().map(|part| part.as_message().bytes().len()).sum::<usize>();
        let size = size + self.bytes.len();
        Object::sized(self, size)
    }

    fn write_to(mut self, channel: &Channel) -> Result<Promise<Arc<ClientResponse>>> {
        let (promise, completer) = channel.promise();
        self.completer = Mutex::new(Some(completer));
        match channel.write(self.into_object()) {
            // Dropping the call has failed the promise.
            Err(error) if error.kind() == ErrorKind::Closed => Ok(promise),
            written => written.map(|()| promise),
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let completer = self.completer.lock().take();
        if let Some(completer) = completer {
            let text = "the HTTP request was not sent: its channel has closed, or has no HTTP client";
            completer.complete(Err(Error::new(ErrorKind::NotSent, text)));
        }
    }
}
