//! Calls on a channel that wait for its loop, in the order in which they were made.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::budget::Charge;
use super::group::Span;
use super::{Budget, Drain, Scheduled};
use crate::pipeline::{
    CloseReason, Completer, Context, Edit, Handler, HandlerId, Item, Message, MessageKind, OwnedMessage,
};
use crate::{Error, Result};

/// What a queued call costs at least, so that empty writes and objects are bounded too.
pub(super) const SMALLEST_COST: usize = 64;

/// What a queued file costs, so that a producer waits before it has opened very many.
const FILE_COST: usize = 1024;

/// Small writes are charged to the engine's budget in steps, which spares most an atomic operation.
const CHARGE_STEP: usize = 4096;

/// A timer's callback, with the place where it runs.
pub(super) type TimerTask = (HandlerId, Box<TimerCallback>);
pub(super) type TimerCallback = dyn FnMut(Option<&mut dyn Handler>, &mut Context<'_>) -> Result<()> + Send;

pub(super) enum Call {
    Write(Write),
    Broadcast(Span),
    /// Something for the handlers after the given one.
    Pass(HandlerId, Item),
    Edit(Box<Edit>),
    Timer(Scheduled<TimerTask>),
    Pause(bool),
    /// A pause guard has been made, or dropped.
    GuardedPause(bool),
    /// A handler's own failure, with a promise of whether an error callback took it.
    Raise(Box<(HandlerId, Error, Completer<bool>)>),
    EndHandshake(HandlerId),
    GiveUpHandshake(HandlerId),
    OpenBehind(HandlerId),
    QuotasChanged,
    Drain(Box<Drain>),
    Flush,
    EndOutput,
    Close(CloseReason),
    Abort(CloseReason),
}

pub(super) struct Write {
    pub(super) from: HandlerId,
    pub(super) body: Body,
    pub(super) promise: Option<Completer<()>>,
    /// It waited for room, so the hard limit spares it however much its encoding grows.
    pub(super) waited: bool,
}

pub(super) enum Body {
    /// The next bytes of [`Mail::bytes`].
    Inline(usize, MessageKind),
    Parts(Box<[(Option<Charge>, OwnedMessage)]>),
}

impl Call {
    /// What this call adds to the backlog.
    pub(super) fn cost(&self) -> usize {
        let size = |message: &OwnedMessage| match message.as_message() {
            message if message.file().is_some() => FILE_COST,
            message => message.size(),
        };
        SMALLEST_COST.max(match self {
            Self::Write(Write { body: Body::Inline(len, _), .. }) => *len,
            Self::Write(Write { body: Body::Parts(parts), .. }) => {
                parts.iter().map(|(_, part)| size(part)).sum()
            }
            _ => return 0,
        })
    }

    /// Counts the buffers of a large write against the engine's budget.
    pub(super) fn charge(&mut self, budget: &Arc<Budget>) {
        let Self::Write(Write { body: Body::Parts(parts), .. }) = self else { return };
        for (charge, part) in parts {
            if let Some(buffer) = part.buffer() {
                *charge = Some(budget.charge(buffer));
            }
        }
    }

    /// Whether it has to take effect before the next inbound message.
    pub(super) fn is_urgent(&self) -> bool {
        matches!(
            self,
            Self::Edit(_)
                | Self::Pause(_)
                | Self::GuardedPause(true)
                | Self::EndHandshake(_)
                | Self::GiveUpHandshake(_)
                | Self::QuotasChanged
                | Self::Drain(_)
                | Self::OpenBehind(_)
                | Self::Close(_)
                | Self::Abort(_)
        )
    }
}

#[derive(Default)]
pub(super) struct Mail {
    calls: VecDeque<Call>,
    /// The bytes of small writes, end to end.
    pub(super) bytes: Vec<u8>,
    /// How many of them the loop has written.
    bytes_done: usize,
    pub(super) cost: usize,
    /// The size of a write that is larger than the hard limit, and so does not count towards it.
    pub(super) oversized: usize,
    /// How many calls at the front belong to the set-up, and so come before the open event.
    pub(super) setup_calls: usize,
    /// The size of the messages that are passed on, which are no part of the backlog.
    passed_bytes: usize,
    pub(super) charged: usize,
    /// The loop has not been told of it, which the next call or `announce_mail` makes up for.
    pub(super) is_unannounced: bool,
}

thread_local! {
    /// Emptied mail, for the calls that callbacks on this loop make next.
    #[allow(clippy::vec_box)]
    static SPARE: RefCell<Vec<Box<Mail>>> = const { RefCell::new(Vec::new()) };
}

impl Mail {
    const SPARES: usize = 16;
    const LARGEST_SPARE: usize = 128 << 10;

    pub(super) fn new() -> Box<Self> {
        SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default()
    }

    pub(super) fn push(&mut self, call: Call, budget: &Budget) {
        self.cut_span();
        self.cost += call.cost();
        if let Call::Pass(_, Item::Message(message)) = &call {
            self.passed_bytes += message.as_message().retained_size();
        }
        self.calls.push_back(call);
        let size = self.bytes.len() + self.passed_bytes + self.calls.len() * size_of::<Call>();
        if size >= self.charged + CHARGE_STEP {
            budget.adjust(self.charged, size);
            self.charged = size;
        }
    }

    /// Keeps later broadcasts from going ahead of whatever comes next.
    #[inline]
    pub(super) fn cut_span(&mut self) {
        if let Some(Call::Broadcast(span)) = self.calls.back_mut() {
            span.cut();
        }
    }

    /// Returns what is left of a span to the front.
    pub(super) fn put_back(&mut self, span: Span) {
        self.calls.push_front(Call::Broadcast(span));
    }

    /// Marks the calls up to the last edit as the set-up's.
    pub(super) fn end_setup(&mut self) {
        self.setup_calls =
            self.calls.iter().rposition(|call| matches!(call, Call::Edit(_))).map_or(0, |last| last + 1);
    }

    pub(super) fn peek(&self) -> Option<&Call> {
        self.calls.front()
    }

    pub(super) fn pop(&mut self) -> Option<Call> {
        let call = self.calls.pop_front()?;
        let cost = call.cost();
        self.cost -= cost;
        self.setup_calls = self.setup_calls.saturating_sub(1);
        if cost == self.oversized {
            self.oversized = 0;
        }
        Some(call)
    }

    /// Takes the next call if it is a small write with no promise, and gives the cost that is left.
    #[inline]
    pub(super) fn pop_plain_write(&mut self) -> Option<(HandlerId, Message<'_>, usize)> {
        let &Call::Write(Write { from, body: Body::Inline(len, kind), promise: None, .. }) = self.peek()?
        else {
            return None;
        };
        // It owns nothing.
        std::mem::forget(self.calls.pop_front());
        self.cost -= len.max(SMALLEST_COST);
        let cost = self.cost;
        Some((from, self.take_bytes(len, kind), cost))
    }

    /// The bytes of the next small write.
    #[inline]
    pub(super) fn take_bytes(&mut self, len: usize, kind: MessageKind) -> Message<'_> {
        self.bytes_done += len;
        let bytes = &self.bytes[self.bytes_done - len..self.bytes_done];
        Message::from(bytes).view(bytes, kind)
    }

    /// Gives back the charge and the memory of mail whose calls have all been taken.
    pub(super) fn recycle(mut self: Box<Self>, budget: &Budget) {
        if self.charged > 0 {
            budget.adjust(std::mem::take(&mut self.charged), 0);
        }
        if self.bytes.capacity().max(self.calls.capacity() * size_of::<Call>()) <= Self::LARGEST_SPARE {
            self.bytes.clear();
            (self.bytes_done, self.passed_bytes, self.is_unannounced) = (0, 0, false);
            let _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < Self::SPARES {
                    spare.push(self);
                }
            });
        }
    }
}
