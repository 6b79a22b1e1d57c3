//! A request that a server has received.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use super::Response;
use super::response::closing_response;
use super::turns::{Ending, Turns};
use crate::buffer::Buffer;
use crate::log::Level;
use crate::options::invalid;
use crate::pipeline::blocking::ensure_may_block;
use crate::protocol::http::Headers;
use crate::protocol::http::start_line::{RequestLine, Target};
use crate::{Channel, CloseReason, Context, Error, ErrorKind, Message, Payload, Promise, Result};

/// How far a request's response has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    /// Nothing is owed: the response is whole, or the request has not been passed on.
    Done,
    Owed,
    Streaming,
    /// It was started, but has no body: it is whole, and what is written to it is dropped.
    Muted,
}

/// A request, which travels as an [`Object`](crate::Object). To answer after the callback, keep that.
///
/// Any thread may answer it, once. If the last reference goes before then, the peer gets a 500.
pub struct Request {
    pub(super) head: Vec<u8>,
    pub(super) line: RequestLine,
    pub(super) headers_at: usize,
    /// The path, unless the target is plain.
    pub(super) decoded_path: String,
    pub(super) body: Buffer,
    pub(super) is_upgrade: bool,
    pub(super) number: u64,
    /// `None` only while it waits to be used again.
    pub(super) turns: Option<Arc<Turns>>,
    answer: AtomicU8,
}

impl Request {
    /// The request that `message` is, if it is one.
    #[inline]
    pub fn of<'a>(message: &Message<'a>) -> Option<&'a Self> {
        message.object()?.get()
    }

    /// The method, such as `GET`. Case matters.
    #[inline]
    pub fn method(&self) -> &str {
        match &self.head[..self.line.method_end] {
            b"GET" => "GET",
            b"POST" => "POST",
            other => str::from_utf8(other).unwrap_or_default(),
        }
    }

    /// The percent-decoded path, with U+FFFD for what is not UTF-8. It has no NUL and no `..` segment,
    /// and starts with `/`, except in `OPTIONS *`.
    #[inline]
    pub fn path(&self) -> &str {
        if self.line.is_plain {
            str::from_utf8(self.target()).unwrap_or_default()
        } else {
            &self.decoded_path
        }
    }

    /// The bytes of [`path`](Self::path), which are quicker to get.
    #[inline]
    pub fn path_bytes(&self) -> &[u8] {
        if self.line.is_plain { self.target() } else { self.decoded_path.as_bytes() }
    }

    /// The path and the query as they were sent.
    #[inline]
    pub fn target(&self) -> &[u8] {
        &self.head[self.line.target()]
    }

    /// What follows the `?` in the target, as it was sent.
    pub fn query_string(&self) -> &[u8] {
        Target::split(self.target()).query
    }

    /// The query's decoded names and values, in order.
    pub fn query(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        form_urlencoded::parse(self.query_string())
    }

    /// The host and port that were asked for: those of a target that is a URL, or else the Host header.
    pub fn host(&self) -> Option<&[u8]> {
        Target::split(self.target()).authority.or_else(|| self.headers().get("host"))
    }

    /// The headers.
    pub fn headers(&self) -> Headers<'_> {
        Headers(&self.head[self.headers_at..])
    }

    /// The cookies' names and values, in order, without any quotes around a value.
    pub fn cookies(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.headers().get_all("cookie").flat_map(|all| all.split(|byte| *byte == b';')).filter_map(
            |cookie| {
                let (name, value) = cookie.split_at(cookie.iter().position(|byte| *byte == b'=')?);
                match value[1..].trim_ascii() {
                    [b'"', value @ .., b'"'] | value => Some((name.trim_ascii(), value)),
                }
            },
        )
    }

    /// The gathered body. It is empty if bodies are streamed.
    #[inline]
    pub fn body(&self) -> &Buffer {
        &self.body
    }

    /// Whether it asks to [switch protocols](Response::switch_protocols), and has no body. No byte after
    /// such a request is decoded until it has been answered.
    pub fn is_upgrade(&self) -> bool {
        self.is_upgrade
    }

    /// The channel that it came on.
    pub fn channel(&self) -> &Channel {
        self.turns().channel()
    }

    /// Whether a response has been sent or started.
    pub fn is_answered(&self) -> bool {
        !self.is(Answer::Owed)
    }

    /// Begins to put the response together.
    #[inline]
    pub fn response(&self, status: u16) -> Response<'_, 'static> {
        Response::new(self, status, None)
    }

    /// Like [`response`](Self::response), with a status text of your own.
    pub fn response_with_reason(&self, status: u16, reason: &str) -> Response<'_, 'static> {
        Response::new(self, status, Some(reason))
    }

    /// Adds bytes, text or a file to the body of a [started](Response::start) response. Never waits; a
    /// producer that can should [`send`](Self::send).
    pub fn write(&self, piece: impl Payload) -> Result<()> {
        if self.is(Answer::Muted) {
            // An endless producer has to hear when the peer has gone.
            return self.channel().backlog().map(drop);
        }
        piece.with_parts(|parts| self.turns().write_body(self.number, parts))
    }

    /// Waits until the request is [writable](Self::is_writable), and then writes. After a timeout nothing
    /// has been written.
    pub fn send(&self, piece: impl Payload, timeout: Duration) -> Result<()> {
        ensure_may_block("send")?;
        let mut started = None;
        while !self.is_writable() {
            let left = timeout.saturating_sub(started.get_or_insert_with(Instant::now).elapsed());
            self.writable()?.wait(left)?;
        }
        self.write(piece)
    }

    /// Whether all earlier responses have been written, and the channel is writable.
    pub fn is_writable(&self) -> bool {
        self.turns().turn() >= self.number && self.channel().is_writable()
    }

    /// A promise that is kept when the request is writable, and fails if it never will be.
    pub fn writable(&self) -> Result<Promise<()>> {
        self.turns().writable(self.number)
    }

    /// Ends the body of a started response. If that is shorter than its Content-Length, the call fails and
    /// the channel closes.
    pub fn finish(&self) -> Result<()> {
        if self.advance(Answer::Muted, Answer::Done) {
            return Ok(());
        }
        self.turns()
            .end_body(self.number, None)
            .inspect(|()| _ = self.advance(Answer::Streaming, Answer::Done))
    }

    pub(super) fn blank() -> Self {
        Self {
            head: Vec::new(),
            line: RequestLine::default(),
            headers_at: 0,
            decoded_path: String::new(),
            body: Buffer::new(),
            is_upgrade: false,
            number: 0,
            turns: None,
            answer: AtomicU8::new(Answer::Done as u8),
        }
    }

    #[inline(always)]
    pub(super) fn turns(&self) -> &Turns {
        self.turns.as_ref().expect("a request that has been passed on has its connection")
    }

    #[inline(always)]
    pub(super) fn is_head(&self) -> bool {
        self.line.method_end == 4 && self.head.starts_with(b"HEAD")
    }

    #[inline(always)]
    pub(super) fn owe_answer(&mut self) {
        *self.answer.get_mut() = Answer::Owed as u8;
    }

    /// Takes the right to answer.
    #[inline(always)]
    pub(super) fn claim(&self, answer: Answer) -> Result<()> {
        match self.advance(Answer::Owed, answer) {
            true => Ok(()),
            false => Err(invalid("this request has been answered already")),
        }
    }

    /// Answers in a handler's stead, and closes the channel after that.
    pub(super) fn answer_and_close(
        &self,
        cx: &mut Context<'_>,
        status: u16,
        text: &str,
        reason: CloseReason,
    ) -> Result<()> {
        self.claim(Answer::Done)?;
        let response = closing_response(status, text, self.is_head());
        self.turns().close_after(self.number);
        self.turns().give(self.number, Some(cx), &[response[..].into()], Some(Ending::Close(reason)))
    }

    pub(super) fn is_unanswered(&self) -> bool {
        self.is(Answer::Owed) || self.is(Answer::Streaming)
    }

    fn is(&self, answer: Answer) -> bool {
        self.answer.load(Ordering::Acquire) == answer as u8
    }

    #[inline(always)]
    fn advance(&self, from: Answer, to: Answer) -> bool {
        self.answer.compare_exchange(from as u8, to as u8, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    #[cold]
    fn abandon(&self) {
        let error = if self.is(Answer::Owed) {
            let _ = self.response(500).send("the request was not answered\n");
            Error::handler("an HTTP request was dropped unanswered, and got a 500")
        } else {
            let error = Error::handler("an HTTP request was dropped before its response was finished");
            match self.turns().end_body(self.number, Some(error)) {
                Err(error) if error.kind() == ErrorKind::Handler => error,
                _ => return,
            }
        };
        if !self.turns().has_warned.swap(true, Ordering::Relaxed) {
            self.channel().log(Level::Warning, None, format_args!("{error}"));
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if self.is_unanswered() && self.channel().is_open() {
            self.abandon();
        }
    }
}

/// Leaves out the query and the headers, which may hold tokens.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({} {:?})", self.method(), self.path())
    }
}
