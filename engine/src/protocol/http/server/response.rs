//! Puts a response together and gives it to the connection.

use super::Request;
use super::request::Answer;
use super::turns::{Ending, Via};
use crate::options::invalid;
use crate::protocol::http::body::Length;
use crate::protocol::http::draft::{Draft, Has, Scratch};
use crate::protocol::http::framing::{Parts, is_joined, size_of_body};
use crate::protocol::http::status;
use crate::protocol::http::syntax::text_span;
use crate::{CloseReason, Context, Error, ErrorKind, Message, Payload, Pipeline, Result, catch_panic};

/// The response to a [`Request`], while it is put together.
///
/// Date, Content-Length or Transfer-Encoding, Connection and a missing Content-Type are added to it. A
/// mistake, such as CR or LF in a header, fails the call that would send it; nothing is sent then, and the
/// request can still be answered.
#[must_use = "nothing is sent before `send`, `start` or `switch_protocols`"]
pub struct Response<'a, 'b> {
    request: &'a Request,
    via: Via<'a, 'b>,
    draft: Draft,
    status: u16,
}

impl<'a, 'b> Response<'a, 'b> {
    #[inline(always)]
    pub(super) fn new(request: &'a Request, status: u16, reason: Option<&str>) -> Self {
        let mut draft = Draft::new();
        match (status, reason) {
            (200, None) => draft.push(b"HTTP/1.1 200 OK\r\n"),
            _ => add_status_line(&mut draft, status, reason.unwrap_or(status::reason(status))),
        }
        Self { request, via: None, draft, status }
    }

    /// Lets it be written from the running callback, which is quicker than the channel's queue.
    #[inline]
    pub fn via<'c>(self, cx: &'a mut Context<'c>) -> Response<'a, 'c> {
        self.via_any(Some(cx))
    }

    /// Like [`via`](Self::via), for code that may or may not be in a callback.
    #[inline]
    pub fn via_any<'c>(self, cx: Option<&'a mut Context<'c>>) -> Response<'a, 'c> {
        Response { request: self.request, via: cx, draft: self.draft, status: self.status }
    }

    /// Adds a header. `Connection: close` makes this the connection's last response.
    #[inline]
    pub fn header(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.add_header(name.as_ref(), value.as_ref());
        self
    }

    /// Like [`header`](Self::header), for use in a loop.
    #[inline]
    pub fn add_header(&mut self, name: &[u8], value: &[u8]) {
        self.draft.header(name, value);
    }

    /// Sends it with its whole body: bytes, text or a file. It leaves once all earlier responses have.
    /// The body is left out for `HEAD`, 204 and 304.
    #[inline]
    pub fn send(mut self, body: impl Payload) -> Result<()> {
        body.with_parts(|parts| self.send_parts(parts))
    }

    /// Sends the head. The body follows through [`Request::write`] or [`Request::send`], and ends with
    /// [`Request::finish`]. It is chunked unless it has a Content-Length.
    pub fn start(mut self) -> Result<()> {
        self.check_final()?;
        let (request, has_body) = (self.request, self.has_body());
        request.claim(if has_body { Answer::Streaming } else { Answer::Muted })?;
        let length = match self.draft.length {
            Some(length) if self.status != 204 => Length::Exactly(length),
            _ if request.line.is_http_1_0 || !self.may_have_body() => Length::UntilClose,
            _ => Length::Chunked,
        };
        if has_body && length == Length::UntilClose {
            request.turns().close_after(request.number);
        }
        if self.may_have_body() {
            self.draft.add_type_of(&[]);
        }
        self.end_head(length);
        match has_body {
            true => request.turns().start_body(request.number, self.via, self.draft.bytes(), length),
            false => request.turns().respond(request.number, self.via, self.draft.bytes()),
        }
    }

    /// Sends a 101 with an Upgrade header, in answer to an [upgrade](Request::is_upgrade). It then calls
    /// `edit` with the pipeline and the server's name there, to add the new protocol's handlers, and removes
    /// the server. The bytes that came after the request go on to those. If `edit` fails the channel closes.
    pub fn switch_protocols(mut self, edit: impl FnOnce(&Pipeline, &str) -> Result<()>) -> Result<()> {
        self.draft.check()?;
        let (request, turns) = (self.request, self.request.turns());
        if !request.is_upgrade() {
            return Err(invalid("this request does not ask to switch protocols"));
        }
        if self.status != 101 || !self.draft.has.contains(Has::UPGRADE) {
            return Err(invalid("switching protocols needs the status 101 and an Upgrade header"));
        }
        request.claim(Answer::Done)?;
        if !self.draft.has.contains(Has::CONNECTION_UPGRADE) {
            self.draft.push(b"Connection: Upgrade\r\n");
        }
        self.draft.push(b"\r\n");
        // It is this request's turn, which never ends: the server decodes nothing more before it leaves.
        let (pipeline, server) = (turns.channel().pipeline(), turns.place.id());
        let switched = turns.write(&mut self.via, &self.draft.bytes()[..].into()).and_then(|()| {
            let removed = || Error::new(ErrorKind::NotFound, "the HTTP server has been removed");
            catch_panic(|| edit(&pipeline, &pipeline.name_of(server).ok_or_else(removed)?))?;
            pipeline.name_of(server).map_or(Ok(()), |name| pipeline.remove(&name))
        });
        switched.inspect_err(|error| _ = turns.channel().close_with(CloseReason::Error(error.clone())))
    }

    fn send_parts(&mut self, body: &[Message<'_>]) -> Result<()> {
        self.check_final()?;
        let (request, size, has_body) = (self.request, size_of_body(body)?, self.has_body());
        let length = match self.draft.length {
            _ if has_body => self.draft.check_length(size).map(|()| Length::Exactly(size))?,
            Some(given) if self.status != 204 => Length::Exactly(given),
            _ if self.may_have_body() => Length::Exactly(size),
            _ => Length::UntilClose,
        };
        request.claim(Answer::Done)?;
        if size > 0 && self.may_have_body() {
            self.draft.add_type_of(body);
        }
        self.end_head(length);
        let (turns, via) = (request.turns(), self.via.take());
        if has_body && !is_joined(body, size) {
            let parts: Parts<'_> = [self.draft.bytes()[..].into()].iter().chain(body).copied().collect();
            return turns.give(request.number, via, &parts, Some(Ending::NextTurn));
        }
        if has_body {
            body.iter().for_each(|part| self.draft.push(part.bytes()));
        }
        turns.respond(request.number, via, self.draft.bytes())
    }

    #[inline(always)]
    fn check_final(&mut self) -> Result<()> {
        if !(200..=599).contains(&self.status) {
            return Err(invalid(format!("a response's status must be from 200 to 599, not {}", self.status)));
        }
        self.draft.check()
    }

    #[inline(always)]
    fn may_have_body(&self) -> bool {
        !matches!(self.status, 204 | 304)
    }

    #[inline(always)]
    fn has_body(&self) -> bool {
        self.may_have_body() && !self.request.is_head()
    }

    #[inline(always)]
    fn end_head(&mut self, length: Length) {
        let (request, draft) = (self.request, &mut *self.draft);
        draft.add_length(length);
        draft.add_date(self.via.as_ref().map(|cx| cx.now()));
        if draft.has.contains(Has::CLOSE) {
            request.turns().close_after(request.number);
        } else if request.number >= request.turns().last() {
            draft.push(b"Connection: close\r\n");
        } else if request.line.is_http_1_0 {
            draft.push(b"Connection: keep-alive\r\n");
        }
        draft.push(b"\r\n");
    }
}

#[inline(never)]
fn add_status_line(draft: &mut Scratch, status: u16, reason: &str) {
    if text_span(reason.as_bytes()) < reason.len() {
        draft.refuse("a status text must not hold CR, LF or other control characters");
    }
    for part in ["HTTP/1.1 ", itoa::Buffer::new().format(status), " ", reason, "\r\n"] {
        draft.push(part.as_bytes());
    }
}

/// A response of the server's own, which is the connection's last.
#[cold]
pub(super) fn closing_response(status: u16, text: &str, is_head: bool) -> Vec<u8> {
    let (mut draft, body) = (Draft::new(), format!("{text}\n"));
    add_status_line(&mut draft, status, status::reason(status));
    draft.add_type_of(&[text.into()]);
    draft.add_length(Length::Exactly(body.len() as u64));
    draft.add_date(None);
    draft.push(b"Connection: close\r\n\r\n");
    [&draft.bytes()[..], if is_head { &[][..] } else { body.as_bytes() }].concat()
}
