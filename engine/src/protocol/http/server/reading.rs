//! Turns the server's input into requests.

use std::cell::Cell;
use std::sync::Arc;

use super::turns::{CONTINUE, Turns};
use super::{CUT_SHORT, Reading, Server};
use crate::buffer::Buffer;
use crate::protocol::http::body::{BodyReader, Length, TOO_LONG};
use crate::protocol::http::head::{self, Head, Says};
use crate::protocol::http::start_line::{RequestLine, Target};
use crate::protocol::http::syntax::stray_line;
use crate::protocol::http::{BodyEnd, Fault, Headers, Request};
use crate::{Context, Object, OwnedMessage};

/// Reading pauses while outstanding requests, or responses that wait for their turn, hold this much.
const MOST_OUTSTANDING_BYTES: usize = 1 << 20;

const LARGEST_KEPT_HEAD: usize = 16 << 10;

thread_local! {
    /// A request that nobody kept, for whichever connection of this loop reads next.
    static SPARE: Cell<Option<Object>> = const { Cell::new(None) };
}

impl Server {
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
    pub(super) fn read_head(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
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
        if let Some(size) = stray_line(input).filter(|size| *size > 0 || !cx.is_last_input()) {
            return Ok(size);
        }
        let Some(head) = head::parse(input, cx.seen(), self.options.max_head, RequestLine::parse)? else {
            return self.wait_for_head(cx);
        };
        let (says, is_http_1_0) = (head.facts.says, head.start.is_http_1_0);
        let headers = Headers(&input[head.headers_at..head.size]);
        headers.check_count()?;
        let length = self.check(&head, input)?;
        let has_body = length != Length::Exactly(0);
        let is_upgrade = says.contains(Says::UPGRADE | Says::CONNECTION_UPGRADE)
            && !is_http_1_0
            && !has_body
            && !is_routine_offer(headers);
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
            match self.request.as_mut().and_then(|it| it.refill::<Request>(bytes.len())) {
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
        // It comes back through `take_back`, which spares two atomic operations.
        if let Some(request) = self.request.take() {
            cx.pass_owned(OwnedMessage::Object(request));
        }
    }

    #[inline(never)]
    pub(super) fn read_body(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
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
                    let request =
                        self.request.as_mut().and_then(|it| it.refill::<Request>(it.size() + body.len()));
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
}

/// Java's and Apache's clients add these to everyday requests, whose handlers may be waiting for a `BodyEnd`.
#[inline(never)]
fn is_routine_offer(headers: Headers<'_>) -> bool {
    let is_tls = |protocol: &[u8]| protocol.get(..4).is_some_and(|name| name.eq_ignore_ascii_case(b"tls/"));
    headers.elements("upgrade").all(|protocol| protocol.eq_ignore_ascii_case(b"h2c") || is_tls(protocol))
}

#[inline(never)]
fn spare_request() -> Object {
    SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(|| Object::new(Request::blank()))
}

pub(super) fn keep_as_spare(mut object: Object) {
    let Some(request) = object.get_mut::<Request>() else { return };
    if request.head.capacity() + request.decoded_path.capacity() <= LARGEST_KEPT_HEAD
        && !request.is_unanswered()
    {
        (request.turns, request.body) = (None, Buffer::new());
        let _ = SPARE.try_with(|spare| spare.set(Some(object)));
    }
}
