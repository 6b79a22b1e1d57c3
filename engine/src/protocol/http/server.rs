//! The handler that turns a stream into requests.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::body::{BodyReader, Length, TOO_LONG};
use super::head::{self, Head, Says};
use super::response::closing_response;
use super::start_line::{RequestLine, Target};
use super::turns::{CONTINUE, Ending, Turns};
use super::{BodyEnd, Fault, Request, ServerOptions};
use crate::buffer::Buffer;
use crate::options::Options;
use crate::{CloseReason, Context, Error, Handler, Interests, Message, Object, OwnedMessage, Result};

/// Reading pauses while outstanding requests, or responses that wait for their turn, hold this much.
const MOST_OUTSTANDING_BYTES: usize = 1 << 20;

/// What a head may have under a listener's `login_max_frame`, which is meant for bodies.
const HEAD_BEFORE_LOGIN: usize = 16 << 10;

const LARGEST_KEPT_HEAD: usize = 16 << 10;
const CUT_SHORT: Fault = Fault::malformed("the input ended inside the body");
const FAILED: &str = "the request could not be answered";

thread_local! {
    /// A request that nobody kept, for whichever connection of this loop reads next.
    static SPARE: Cell<Option<Object>> = const { Cell::new(None) };
}

/// The server's side of HTTP/1.1. It passes on each [`Request`], and itself answers those that are
/// malformed or past a limit. A clone shares the options, and starts afresh.
pub struct Server {
    options: Arc<ServerOptions>,
    /// Made for the first request.
    turns: Option<Arc<Turns>>,
    /// How many requests have been passed on, which is the number of the next.
    passed: u64,
    /// What they have held since none was last outstanding.
    outstanding_bytes: usize,
    /// The latest request, kept until its body and the read have ended so that the next can use its memory.
    request: Option<Object>,
    reading: Reading,
}

enum Reading {
    /// The next head has not begun.
    Idle,
    /// The connection is new, or a part of a head has come.
    Head {
        since: Instant,
        has_begun: bool,
    },
    /// `Server::request` waits for its body.
    Gathered(BodyReader),
    Streamed(BodyReader),
    /// An upgrade has been passed on.
    Upgrade,
    /// The last request has come, and the rest is discarded.
    Nothing,
}

impl Server {
    /// Checks the options.
    pub fn new(options: ServerOptions) -> Result<Self> {
        options.validate()?;
        Ok(Self::with(Arc::new(options)))
    }

    fn with(options: Arc<ServerOptions>) -> Self {
        Self { options, turns: None, passed: 0, outstanding_bytes: 0, request: None, reading: Reading::Idle }
    }

    #[inline(always)]
    fn turns(&mut self, cx: &Context<'_>) -> &Arc<Turns> {
        self.turns.get_or_insert_with(|| Arc::new(Turns::new(cx.handle())))
    }

    #[inline(always)]
    fn is_owing(&self) -> bool {
        self.turns.as_ref().is_some_and(|turns| turns.turn() < self.passed)
    }

    /// Lets go of a request that its callback did not answer: only its keepers can do that now.
    #[inline(always)]
    fn settle(&mut self) {
        if let Some(turns) = &self.turns
            && turns.turn() < self.passed
            && self.request.is_some()
            && !self.reading.is_body()
        {
            turns.hold_until(self.passed);
            self.request = None;
        }
    }

    /// The turn that the next request has to wait for, if too much is outstanding.
    #[inline(never)]
    fn turn_to_wait_for(&self, turns: &Turns) -> Option<u64> {
        let most = self.options.max_outstanding as u64;
        if matches!(self.reading, Reading::Upgrade)
            || self.outstanding_bytes.max(turns.parked_bytes()) > MOST_OUTSTANDING_BYTES
        {
            return Some(self.passed);
        }
        (self.passed - turns.turn() >= most).then(|| self.passed - most / 2)
    }

    #[cold]
    fn wait_for(&mut self, cx: &mut Context<'_>, turn: u64) -> usize {
        if let Ok(pause) = cx.pause_decoding() {
            self.turns(cx).pause_until(turn, pause);
        }
        0
    }

    #[inline(always)]
    fn read_head(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
        let mut is_owing = false;
        if let Some(turns) = &self.turns {
            if turns.last() < self.passed {
                self.reading = Reading::Nothing;
                return Ok(input.len());
            }
            is_owing = turns.turn() < self.passed;
            if !is_owing {
                self.outstanding_bytes = 0;
            } else if let Some(turn) = self.turn_to_wait_for(turns) {
                return Ok(self.wait_for(cx, turn));
            }
        }
        if let [b'\r' | b'\n', ..] = input {
            // Some clients send an empty line after a body.
            return Ok(input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count());
        }
        let Some(head) = head::parse(input, cx.seen(), self.options.max_head, RequestLine::parse)? else {
            return self.wait_for_head(cx);
        };
        let (says, is_http_1_0) = (head.facts.says, head.start.is_http_1_0);
        let length = self.check(&head, input)?;
        let has_body = length != Length::Exactly(0);
        let is_upgrade = says.contains(Says::UPGRADE | Says::CONNECTION_UPGRADE) && !is_http_1_0 && !has_body;
        if is_upgrade && is_owing {
            return Ok(self.wait_for(cx, self.passed));
        }
        let is_gathered = has_body && !self.options.stream_bodies;
        self.fill_request(cx, &head, &input[..head.size], is_upgrade, !is_gathered)?;

        let number = self.passed;
        if head.facts.is_last(is_http_1_0) {
            self.turns(cx).close_after(number);
        }
        if has_body {
            cx.wake_after(self.options.body_timeout);
            if says.contains(Says::EXPECT_CONTINUE) && !is_http_1_0 {
                let _ = self.turns(cx).give(number, Some(cx), &[CONTINUE.into()], None);
            }
        }
        self.outstanding_bytes += head.size;
        self.reading = match has_body {
            true if is_gathered => Reading::Gathered(BodyReader::new(length)),
            true => Reading::Streamed(BodyReader::new(length)),
            false if is_upgrade => Reading::Upgrade,
            false => Reading::Idle,
        };
        if !is_gathered {
            self.pass_request(cx);
        }
        if self.options.stream_bodies && !has_body && !is_upgrade {
            cx.pass(BodyEnd::object());
        }
        Ok(head.size)
    }

    #[inline(never)]
    fn wait_for_head(&mut self, cx: &mut Context<'_>) -> Result<usize, Fault> {
        if cx.is_last_input() {
            return Err(Fault::malformed("the input ended inside the head"));
        }
        let since = if let Reading::Head { since, .. } = self.reading { since } else { cx.now() };
        self.reading = Reading::Head { since, has_begun: true };
        cx.wake_after(self.options.head_timeout);
        Ok(0)
    }

    /// Returns how the request's body is framed.
    #[inline(always)]
    fn check(&self, head: &Head<RequestLine>, input: &[u8]) -> Result<Length, Fault> {
        let (says, is_http_1_0) = (head.facts.says, head.start.is_http_1_0);
        let length = head.facts.length(is_http_1_0)?.unwrap_or(Length::Exactly(0));
        if says.contains(Says::BAD_HOST) || !says.contains(Says::HOST) && !is_http_1_0 {
            Err(Fault::malformed("there is not exactly one valid Host header"))
        } else if says.contains(Says::EXPECT_OTHER) {
            Err(Fault::new(417, "100-continue is the only expectation supported"))
        } else if length.is_over(self.options.max_body) && !self.options.stream_bodies {
            Err(TOO_LONG)
        } else if input.starts_with(b"CONNECT ") {
            Err(Fault::new(501, "CONNECT is not supported"))
        } else {
            Ok(length)
        }
    }

    /// Leaves the next request in `self.request`, in the memory of an earlier one if nobody kept that.
    #[inline(always)]
    fn fill_request(
        &mut self,
        cx: &Context<'_>,
        head: &Head<RequestLine>,
        bytes: &[u8],
        is_upgrade: bool,
        is_whole: bool,
    ) -> Result<(), Fault> {
        let turns = self.turns.get_or_insert_with(|| Arc::new(Turns::new(cx.handle())));
        let request = loop {
            match self.request.as_mut().and_then(Object::get_mut::<Request>) {
                Some(request) => break request,
                None => self.request = Some(spare_request()),
            }
        };
        if !head.start.is_plain {
            request.decoded_path.clear();
            let method = &bytes[..head.start.method_end];
            Target::split(&bytes[head.start.target()]).decode_path(method, &mut request.decoded_path)?;
        }
        bytes.clone_into(&mut request.head);
        (request.line, request.headers_at) = (head.start, head.headers_at);
        (request.number, request.is_upgrade) = (self.passed, is_upgrade);
        request.turns.get_or_insert_with(|| turns.clone());
        if !request.body.is_empty() {
            request.body = Buffer::new();
        }
        if is_whole {
            request.owe_answer();
        }
        Ok(())
    }

    #[inline(always)]
    fn pass_request(&mut self, cx: &mut Context<'_>) {
        self.passed += 1;
        if let Some(request) = &self.request {
            cx.pass_owned(OwnedMessage::Object(request.clone()));
        }
    }

    #[inline(never)]
    fn read_body(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
        let used = match &mut self.reading {
            Reading::Streamed(body) => {
                let used = body.stream(cx, input)?;
                if body.is_done() {
                    self.reading = Reading::Idle;
                }
                used
            }
            Reading::Gathered(body) => match body.gather(cx, input, self.options.max_body)? {
                Some((body, used)) => {
                    let request = self.request.as_mut().and_then(Object::get_mut::<Request>);
                    let request = request.expect("nobody else has a request that is being gathered");
                    (self.outstanding_bytes, request.body) = (self.outstanding_bytes + body.len(), body);
                    request.owe_answer();
                    self.reading = Reading::Idle;
                    self.pass_request(cx);
                    used
                }
                None => 0,
            },
            _ => input.len(),
        };
        if used == 0 && cx.is_last_input() { Err(CUT_SHORT) } else { Ok(used) }
    }

    /// Answers what is being read with an error, after the earlier responses, and then closes.
    #[cold]
    fn refuse(&mut self, cx: &mut Context<'_>, fault: Fault, input: &[u8]) {
        let (reason, number) = (CloseReason::Error(fault.to_error("request")), self.passed);
        let was = std::mem::replace(&mut self.reading, Reading::Nothing);
        let latest = self.request.take();
        if let (Reading::Streamed(_), Some(request)) = (was, latest.as_ref().and_then(Object::get::<Request>))
        {
            if request.answer_and_close(cx, fault.status, fault.text, reason.clone()).is_err() {
                let _ = cx.channel().close_with(reason);
            }
            return;
        }
        let response = closing_response(fault.status, fault.text, input.starts_with(b"HEAD "));
        let _ = self.turns(cx).give(number, Some(cx), &[response[..].into()], Some(Ending::Close(reason)));
    }

    /// How long the peer has left, for whatever it is that the server waits for.
    fn time_left(&mut self, cx: &mut Context<'_>) -> Option<Duration> {
        let (idle, options) = (cx.idle_times(), &self.options);
        let turn = self.turns.as_ref().map_or(0, |turns| turns.turn());
        // No clock runs while the peer waits for us.
        let is_ours = idle.read.is_zero() || turn + u64::from(self.reading.is_streamed()) < self.passed;
        let (allowed, spent) = match &mut self.reading {
            Reading::Nothing => return None,
            Reading::Head { since, .. } => {
                *since = if is_ours { cx.now() } else { *since };
                (options.head_timeout, cx.now() - *since)
            }
            Reading::Gathered(_) | Reading::Streamed(_) => (options.body_timeout, idle.read.min(idle.write)),
            Reading::Idle | Reading::Upgrade => (options.idle_timeout, idle.write),
        };
        Some(if is_ours { allowed } else { allowed.saturating_sub(spent) })
    }
}

impl Reading {
    fn is_streamed(&self) -> bool {
        matches!(self, Self::Streamed(_))
    }

    #[inline(always)]
    fn is_body(&self) -> bool {
        matches!(self, Self::Gathered(_) | Self::Streamed(_))
    }
}

#[inline(never)]
fn spare_request() -> Object {
    SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(|| Object::new(Request::blank()))
}

fn keep_as_spare(mut object: Object) {
    let Some(request) = object.get_mut::<Request>() else { return };
    if request.head.capacity() + request.decoded_path.capacity() <= LARGEST_KEPT_HEAD {
        (request.turns, request.body) = (None, Buffer::new());
        let _ = SPARE.try_with(|spare| spare.set(Some(object)));
    }
}

impl Default for Server {
    fn default() -> Self {
        Self::with(Arc::default())
    }
}

impl Clone for Server {
    fn clone(&self) -> Self {
        Self::with(self.options.clone())
    }
}

impl Handler for Server {
    fn name(&self) -> Cow<'static, str> {
        "http".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::READ_COMPLETE | Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.reading = Reading::Head { since: cx.now(), has_begun: false };
        cx.wake_after(self.options.head_timeout.min(self.options.idle_timeout));
        Ok(())
    }

    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // A handshake in front of this handler has had a deadline of its own.
        self.on_added(cx)
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        self.settle();
        let used = match self.reading {
            Reading::Idle | Reading::Head { .. } | Reading::Upgrade => self.read_head(cx, input),
            _ => self.read_body(cx, input),
        };
        Ok(used.unwrap_or_else(|fault| {
            self.refuse(cx, fault, input);
            input.len()
        }))
    }

    fn login_allowance(&self) -> Option<usize> {
        (!self.reading.is_body()).then_some(HEAD_BEFORE_LOGIN)
    }

    fn on_read_complete(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.settle();
        if let Some(request) = self.request.take_if(|_| !self.reading.is_body()) {
            keep_as_spare(request);
        }
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match (self.time_left(cx), &self.reading) {
            (None, _) => {}
            // The wait for the next request may begin at any time.
            (Some(left), _) if !left.is_zero() => cx.wake_after(left.min(self.options.idle_timeout)),
            (_, Reading::Idle | Reading::Upgrade | Reading::Head { has_begun: false, .. }) => {
                let _ = cx.channel().close_with(CloseReason::Idle);
            }
            (_, Reading::Head { .. }) => self.refuse(cx, Fault::new(408, "the head took too long"), &[]),
            _ => self.refuse(cx, Fault::new(408, "the body stalled"), &[]),
        }
        Ok(())
    }

    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.settle();
        if self.reading.is_body() {
            self.refuse(cx, CUT_SHORT, &[]);
        }
        Ok(())
    }

    fn answer_failure(&mut self, cx: &mut Context<'_>, message: &Message<'_>, error: &Error) -> bool {
        let reason = CloseReason::Error(error.clone());
        // With no earlier response to wait for, `on_closing` answers.
        let request = Request::of(message).filter(|request| request.turns().turn() < request.number);
        request.is_some_and(|request| request.answer_and_close(cx, 500, FAILED, reason).is_ok())
    }

    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.settle();
        let end = self.passed + u64::from(matches!(self.reading, Reading::Gathered(_)));
        // An upgrade's response must not say that the connection ends.
        if self.turns.as_ref().map_or(0, |it| it.turn()) < end && !matches!(self.reading, Reading::Upgrade) {
            self.turns(cx).close_after(end - 1);
            if self.reading.is_body() {
                self.turns(cx).read_until(end);
            }
        }
        Ok(())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.turns.as_ref().is_some_and(|turns| turns.shut()) && self.is_owing() {
            let status = if cx.channel().is_draining() { 503 } else { 500 };
            cx.emit(closing_response(status, FAILED, false));
        }
        Ok(())
    }

    fn on_removed(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.turns.as_ref().map(|turns| turns.shut());
        Ok(())
    }
}
