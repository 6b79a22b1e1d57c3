//! The handler that sends requests and matches responses to them.

mod request;
mod response;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use self::request::Call;
pub use self::request::ClientRequest;
pub use self::response::ClientResponse;
use super::body::{BodyReader, Length, TOO_LONG};
use super::draft::{Draft, Has};
use super::framing::BodyWriter;
use super::start_line::StatusLine;
use super::syntax::{HOST, is_all, stray_line};
use super::{BodyEnd, ClientOptions, Fault, Headers, head};
use crate::buffer::Buffer;
use crate::options::{Options, invalid};
use crate::{
    CloseReason, Completer, Context, Error, ErrorKind, Handler, Hold, Interests, Message, Object, Result,
};

/// The client's side of HTTP/1.1. It sends each [`ClientRequest`] at once, without
/// waiting for earlier responses. After a 101 it leaves the pipeline. A clone starts afresh.
pub struct Client {
    settings: Arc<(String, ClientOptions)>,
    /// Oldest first.
    waiting: VecDeque<Sent>,
    /// The response whose body is being read.
    reading: Option<Box<(ClientResponse, BodyReader)>>,
    writing: Option<BodyWriter>,
    /// One side has said that the connection ends.
    is_spent: bool,
    /// During a drain, while any call waits.
    hold: Option<Box<Hold>>,
}

/// A [`Call`] whose response has not ended. Its bytes are not kept.
struct Sent {
    completer: Option<Completer<Arc<ClientResponse>>>,
    is_head: bool,
    is_upgrade: bool,
}

impl Client {
    /// `host` is for the Host header: a name, with a port unless that is the default.
    pub fn new(host: &str, options: ClientOptions) -> Result<Self> {
        options.validate()?;
        if host.is_empty() || !is_all(HOST, host.as_bytes()) {
            return Err(invalid("host must be a name or an address in ASCII, with an optional port"));
        }
        Ok(Self::with(Arc::new((format!("Host: {host}\r\n"), options))))
    }

    fn with(settings: Arc<(String, ClientOptions)>) -> Self {
        Self { settings, waiting: VecDeque::new(), reading: None, writing: None, is_spent: false, hold: None }
    }

    fn options(&self) -> &ClientOptions {
        &self.settings.1
    }

    fn admit(&self) -> Result<()> {
        let (kind, text) = if self.is_spent {
            (ErrorKind::NotSent, "its connection is ending")
        } else if self.writing.is_some() {
            (ErrorKind::NotSent, "the body of an earlier one has not been ended")
        } else if self.waiting.back().is_some_and(|last| last.is_upgrade) {
            (ErrorKind::NotSent, "an earlier one may yet switch protocols")
        } else if self.waiting.len() >= self.options().max_outstanding {
            (ErrorKind::Overloaded, "max_outstanding requests wait for their responses")
        } else {
            return Ok(());
        };
        Err(Error::new(kind, format!("the HTTP request was not sent: {text}")))
    }

    fn send(&mut self, cx: &mut Context<'_>, call: &Call) -> Result<()> {
        let completer = call.completer.lock().take();
        if let Err(error) = self.admit() {
            let Some(completer) = completer else { return Err(error) };
            completer.complete(Err(error.clone()));
            // The pieces that follow would be taken for another request's.
            return if call.streamed.is_some() { Err(error) } else { Ok(()) };
        }
        match call.host_at.map(|at| call.bytes.split_at(at)) {
            Some((line, rest)) => cx.emit_framed(line, &self.settings.0[..].into(), rest),
            None => cx.emit(&call.bytes),
        }
        call.large_body.iter().for_each(|part| cx.emit(part));
        let (is_head, is_upgrade) = (call.bytes.starts_with(b"HEAD "), call.has.contains(Has::UPGRADE));
        self.waiting.push_back(Sent { completer, is_head, is_upgrade });
        (self.writing, self.is_spent) = (call.streamed.map(BodyWriter), call.has.contains(Has::CLOSE));
        self.options().response_timeout.inspect(|timeout| cx.wake_after(*timeout));
        Ok(())
    }

    fn read_head(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
        if let Some(size) = stray_line(input) {
            return Ok(size);
        }
        let Some(call) = self.waiting.front() else {
            // Some servers say why they close an idle connection.
            let fault = Fault::malformed("no request waits for it");
            let _ = cx.channel().close_with(CloseReason::Error(fault.to_error("response")));
            return Ok(input.len());
        };
        let Some(head) = head::parse(input, cx.seen(), self.options().max_head, StatusLine::parse)? else {
            return Ok(0);
        };
        Headers(&input[head.headers_at..head.size]).check_count()?;
        let StatusLine { status, is_http_1_0, .. } = head.start;
        let length = match status {
            101 if !call.is_upgrade => {
                return Err(Fault::malformed("no upgrade was asked for"));
            }
            100 | 102..=199 => return Ok(head.size),
            101 | 204 | 304 => Length::Exactly(0),
            _ if call.is_head => Length::Exactly(0),
            _ => head.facts.length(is_http_1_0)?.unwrap_or(Length::UntilClose),
        };
        let is_streamed = self.options().stream_bodies && status != 101;
        if !is_streamed && length.is_over(self.options().max_body) {
            return Err(TOO_LONG);
        }
        self.is_spent |= head.facts.is_last(is_http_1_0) || length == Length::UntilClose;
        if status == 101
            && let Some(name) = cx.pipeline().name_of(cx.id())
        {
            let _ = cx.pipeline().remove(&name);
        }
        let (line, headers_at) = (head.start, head.headers_at);
        let response =
            ClientResponse { head: input[..head.size].into(), line, headers_at, body: Buffer::new() };
        let body = BodyReader::new(length);
        if is_streamed || body.is_done() {
            self.deliver(cx, response.clone());
        }
        if !body.is_done() {
            self.reading = Some(Box::new((response, body)));
            return Ok(head.size);
        }
        if is_streamed {
            cx.pass(BodyEnd::object());
        }
        self.end_response();
        Ok(head.size)
    }

    fn read(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
        let Some((response, body)) = self.reading.as_deref_mut() else { return self.read_head(cx, input) };
        let ClientOptions { stream_bodies, max_body, .. } = self.settings.1;
        if stream_bodies {
            let used = body.stream(cx, input)?;
            if body.is_done() {
                self.end_response();
            }
            return Ok(used);
        }
        if cx.is_last_input() && body.ends_with_input() && !is_real_end(cx) {
            self.fail(&unanswered("the server closed the connection without TLS's close_notify"));
            return Ok(input.len());
        }
        let Some((body, used)) = body.gather(cx, input, max_body)? else { return Ok(0) };
        let response = ClientResponse { body, ..response.clone() };
        self.deliver(cx, response);
        self.end_response();
        Ok(used)
    }

    fn deliver(&self, cx: &mut Context<'_>, response: ClientResponse) {
        match self.waiting.front().and_then(|call| call.completer.as_ref()) {
            Some(completer) => _ = completer.complete(Ok(response.into())),
            None => {
                let size = response.head.len() + response.body.len();
                cx.pass(Object::sized(response, size));
            }
        }
    }

    fn end_response(&mut self) {
        self.reading = None;
        self.waiting.pop_front();
        self.hold.take_if(|_| self.waiting.is_empty());
        self.waiting.shrink_to(self.waiting.len() * 4);
    }

    /// Fails the oldest request with `error`, and the others for its sake.
    #[cold]
    fn fail(&mut self, error: &Error) {
        let lost = || Error::new(ErrorKind::OutcomeUnknown, format!("an earlier request failed: {error}"));
        (self.reading, self.is_spent, self.hold) = (None, true, None);
        for (index, call) in std::mem::take(&mut self.waiting).iter().enumerate() {
            if let Some(completer) = &call.completer {
                let is_own = index == 0 || error.kind() == ErrorKind::OutcomeUnknown;
                completer.complete(Err(if is_own { error.clone() } else { lost() }));
            }
        }
    }
}

/// Over TLS only close_notify proves that the server, and nobody in between, ended the input.
#[cfg_attr(not(feature = "tls"), allow(unused_variables))]
fn is_real_end(cx: &Context<'_>) -> bool {
    #[cfg(feature = "tls")]
    if let Some(tls) = crate::protocol::tls::TlsInfo::of(cx.channel()) {
        return tls.peer_closed_cleanly();
    }
    true
}

fn unanswered(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::OutcomeUnknown, format!("the HTTP response did not come in full: {why}"))
}

impl Clone for Client {
    fn clone(&self) -> Self {
        Self::with(self.settings.clone())
    }
}

impl Handler for Client {
    fn name(&self) -> Cow<'static, str> {
        "http_client".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::WRITE | Interests::FILES | Interests::LIFECYCLE
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if let Some(call) = message.object().and_then(Object::get) {
            return self.send(cx, call);
        }
        let Some(body) = &mut self.writing else {
            let text = format!("{message:?} was written to an HTTP client that has no request started");
            return Err(Error::new(ErrorKind::Unencodable, text));
        };
        let (mut draft, is_end) = (Draft::new(), BodyEnd::is(message));
        let parts = if is_end { body.end()? } else { body.frame(&[*message], draft.bytes())? };
        parts.iter().for_each(|part| cx.emit(part));
        self.writing.take_if(|_| is_end);
        Ok(())
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        self.read(cx, input).map_err(|fault| fault.to_error("response")).inspect_err(|error| self.fail(error))
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(timeout) = self.options().response_timeout.filter(|_| !self.waiting.is_empty()) else {
            return Ok(());
        };
        let idle = cx.idle_times();
        match timeout.saturating_sub(idle.read.min(idle.write)) {
            left if !left.is_zero() => cx.wake_after(left),
            _ => {
                let error =
                    Error::new(ErrorKind::TimedOut, format!("the HTTP server was silent for {timeout:?}"));
                self.fail(&error);
                let _ = cx.channel().abort_with(CloseReason::Error(error));
            }
        }
        Ok(())
    }

    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let is_streamed = self.options().stream_bodies;
        if let Some(reading) = self.reading.take_if(|reading| reading.1.ends_with_input() && is_real_end(cx))
        {
            if is_streamed {
                cx.pass(BodyEnd::object())
            } else {
                self.deliver(cx, reading.0)
            }
            self.end_response();
        }
        let (error, is_cut_short) = (unanswered("the server closed the connection"), self.reading.is_some());
        self.fail(&error);
        if is_cut_short && is_streamed { Err(error) } else { Ok(()) }
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.is_spent = true;
        if !self.waiting.is_empty() {
            self.hold = Some(Box::new(cx.channel().hold_for_input("HTTP response")?));
        }
        Ok(())
    }

    fn on_closed(&mut self, _: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        self.fail(&unanswered(format_args!("the channel closed as {reason}")));
        Ok(())
    }

    fn on_removed(&mut self, _: &mut Context<'_>) -> Result<()> {
        if !self.waiting.is_empty() {
            self.fail(&unanswered("the client has left the pipeline"));
        }
        Ok(())
    }
}
