//! The handler that turns a stream into requests.

mod reading;
mod request;
mod response;
mod turns;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::reading::keep_as_spare;
pub use self::request::Request;
pub use self::response::Response;
use self::response::closing_response;
use self::turns::{Ending, Turns};
use super::body::BodyReader;
use super::{Fault, ServerOptions};
use crate::options::Options;
use crate::{CloseReason, Context, Error, Handler, Interests, Message, Object, Result};

/// What a head may have under a listener's `login_max_frame`, which is meant for bodies.
const HEAD_BEFORE_LOGIN: usize = 16 << 10;

const CUT_SHORT: Fault = Fault::malformed("the input ended inside the body");
const FAILED: &str = "the request could not be answered";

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

    fn take_back(&mut self, object: Object) {
        // A timer at the tail can pass on an object too.
        let turns = object.get::<Request>().and_then(|request| request.turns.as_ref());
        if self.request.is_none()
            && turns.zip(self.turns.as_ref()).is_some_and(|(its, ours)| Arc::ptr_eq(its, ours))
        {
            self.request = Some(object);
        }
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
        if self.turns.as_ref().and_then(|turns| turns.shut()).is_some_and(|next| next < self.passed) {
            let status = if cx.channel().is_draining() { 503 } else { 500 };
            cx.emit(closing_response(status, FAILED, false));
        }
        Ok(())
    }

    fn on_removed(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.turns.iter().for_each(|turns| _ = turns.shut());
        Ok(())
    }
}
