//! Lets responses leave in the order of their requests, whichever threads give them.
//!
//! Requests are numbered. The one whose turn it is writes straight to the channel; what later ones give is
//! parked, and whoever ends a turn writes what was parked for the next. Writes, and everything else that
//! can wake the loop or run a user's code, happen outside the lock.

mod holding;
mod writing;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::options::invalid;
use crate::protocol::http::body::Length;
use crate::protocol::http::draft::Draft;
use crate::protocol::http::framing::BodyWriter;
use crate::sync::{Mutex, MutexGuard};
use crate::sys::fork;
use crate::{Channel, CloseReason, Completer, Context, ContextHandle, Error, ErrorKind, Hold, Message};
use crate::{Counted, OwnedMessage, PauseGuard, Promise, Result};

pub(super) const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// A streamed response that ignores backpressure before its turn may park this much.
const MOST_PARKED: usize = 16 << 20;

pub(super) struct Turns {
    /// The server's place, from which everything is written.
    pub(super) place: ContextHandle,
    /// The number of the oldest request whose response has not been written in full.
    turn: AtomicU64,
    /// The number of the request after which the connection ends.
    last: AtomicU64,
    /// `state` is empty, so the loop may end a turn without the lock.
    is_plain: AtomicBool,
    /// A part of this turn's response has been written.
    is_midway: AtomicBool,
    /// The log has said that a request of this connection was dropped.
    pub(super) has_warned: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From the one whose turn it is on, as far as any has been needed.
    slots: VecDeque<Slot>,
    parked_bytes: usize,
    /// Some thread is writing, and will look for parked output when it is done.
    writing: Option<Writing>,
    /// Why nothing can be written any more.
    refusal: Option<Error>,
    /// Each lasts until the given turn.
    hold: Option<(u64, Hold)>,
    pause: Option<(u64, PauseGuard)>,
}

#[derive(Default)]
struct Slot {
    parked: Vec<Parked>,
    ending: Option<Ending>,
    body: Option<BodyWriter>,
    room: Option<(Promise<()>, Completer<()>)>,
}

/// The count comes first, so that it ends before the message's memory can be reused.
type Parked = (Counted, OwnedMessage);

/// What the writer has in hand.
#[derive(Clone, Copy)]
enum Writing {
    /// A response in a single write, which leaves no trace if it is refused.
    Whole,
    Part,
}

/// What follows a response.
pub(super) enum Ending {
    NextTurn,
    Close(CloseReason),
    Abort(CloseReason),
}

pub(super) type Via<'a, 'b> = Option<&'a mut Context<'b>>;

impl Turns {
    pub(super) fn new(place: ContextHandle) -> Self {
        Self {
            place,
            turn: 0.into(),
            last: u64::MAX.into(),
            is_plain: true.into(),
            is_midway: false.into(),
            has_warned: false.into(),
            state: Mutex::default(),
        }
    }

    pub(super) fn channel(&self) -> &Channel {
        self.place.channel()
    }

    #[inline]
    pub(super) fn turn(&self) -> u64 {
        self.turn.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn last(&self) -> u64 {
        self.last.load(Ordering::Relaxed)
    }

    /// Makes this request the last: its response says so if it can, and the channel then closes.
    pub(super) fn close_after(&self, number: u64) {
        self.last.fetch_min(number, Ordering::Relaxed);
    }

    /// Gives a whole response that is a single write.
    #[inline(always)]
    pub(super) fn respond(&self, number: u64, mut via: Via<'_, '_>, response: &[u8]) -> Result<()> {
        if self.turn() == number
            && self.is_plain.load(Ordering::Acquire)
            && number < self.last()
            && let Some(result) = via.as_mut().and_then(|cx| cx.write_from(&self.place, response))
        {
            return result.map(|()| self.turn.store(number + 1, Ordering::Release));
        }
        self.give(number, via, &[response.into()], Some(Ending::NextTurn))
    }

    /// Gives output, and with an `ending` the last of it.
    #[inline(never)]
    pub(super) fn give(
        &self,
        number: u64,
        via: Via<'_, '_>,
        parts: &[Message<'_>],
        ending: Option<Ending>,
    ) -> Result<()> {
        self.put(self.lock()?, number, via, parts, ending)
    }

    pub(super) fn start_body(
        &self,
        number: u64,
        via: Via<'_, '_>,
        head: &[u8],
        length: Length,
    ) -> Result<()> {
        let mut state = self.lock()?;
        self.slot(&mut state, number).body = Some(BodyWriter(length));
        self.put(state, number, via, &[head.into()], None)
    }

    pub(super) fn write_body(&self, number: u64, piece: &[Message<'_>]) -> Result<()> {
        let (mut draft, mut state) = (Draft::new(), self.lock()?);
        if number > self.turn() && state.parked_bytes > MOST_PARKED {
            let text = "16 MiB wait for earlier responses already; write only while the request is writable";
            return Err(Error::new(ErrorKind::Overloaded, text));
        }
        let parts = self.body(&mut state, number)?.frame(piece, draft.bytes())?;
        self.put(state, number, None, &parts, None)
    }

    /// Ends a streamed body. One that is cut short, or is not whole, ends the connection so that it shows.
    pub(super) fn end_body(&self, number: u64, cut_short: Option<Error>) -> Result<()> {
        let mut state = self.lock()?;
        let body = *self.body(&mut state, number)?;
        self.slot(&mut state, number).body = None;
        match cut_short.map_or_else(|| body.end(), Err) {
            Ok(parts) => self.put(state, number, None, &parts, Some(Ending::NextTurn)),
            Err(error) => {
                self.close_after(number);
                let ending = if body.0 == Length::UntilClose { Ending::Abort } else { Ending::Close };
                self.put(state, number, None, &[], Some(ending(CloseReason::Error(error.clone()))))?;
                Err(error)
            }
        }
    }

    /// Kept when it is this request's turn and the channel is writable.
    pub(super) fn writable(&self, number: u64) -> Result<Promise<()>> {
        let mut state = self.lock()?;
        if number <= self.turn() {
            drop(state);
            return self.channel().writable();
        }
        let room =
            self.slot(&mut state, number).room.get_or_insert_with(|| self.channel().promise()).0.clone();
        self.unlock(state);
        Ok(room)
    }

    pub(super) fn parked_bytes(&self) -> usize {
        self.lock().map_or(0, |state| state.parked_bytes)
    }

    /// Refuses all further output. If another response could follow what has been written, it returns the
    /// first request that is sure to have none.
    pub(super) fn shut(&self) -> Option<u64> {
        let mut state = self.lock_even_if_shut().ok()?;
        let (refusal, writing) = (self.refusal(), state.writing);
        // Only a writer knows whether the channel took its write, and the loop must not wait for it.
        let next = match writing {
            None => (!self.is_midway.load(Ordering::Relaxed)).then(|| self.turn()),
            Some(Writing::Whole) => Some(self.turn() + 1),
            Some(Writing::Part) => None,
        };
        let shut = State { refusal: Some(refusal.clone()), writing, ..State::default() };
        let ended = std::mem::replace(&mut *state, shut);
        self.unlock(state);
        for (_, completer) in ended.slots.into_iter().filter_map(|slot| slot.room) {
            completer.complete(Err(refusal.clone()));
        }
        next.filter(|next| *next <= self.last())
    }

    fn refusal(&self) -> Error {
        Error::new(ErrorKind::Closed, format!("{} takes no more HTTP responses", self.channel()))
    }

    fn lock(&self) -> Result<MutexGuard<'_, State>> {
        self.lock_even_if_shut().and_then(|state| state.refusal.clone().map_or(Ok(state), Err))
    }

    fn lock_even_if_shut(&self) -> Result<MutexGuard<'_, State>> {
        if self.channel().is_inherited() {
            return Err(fork::inherited());
        }
        Ok(self.state.lock())
    }

    fn unlock(&self, state: MutexGuard<'_, State>) {
        let has_guards = state.hold.is_some() || state.pause.is_some();
        let is_plain =
            state.slots.is_empty() && state.writing.is_none() && !has_guards && state.refusal.is_none();
        self.is_plain.store(is_plain, Ordering::Release);
    }

    fn slot<'a>(&self, state: &'a mut State, number: u64) -> &'a mut Slot {
        let index = (number - self.turn()) as usize;
        state.slots.resize_with(state.slots.len().max(index + 1), Slot::default);
        &mut state.slots[index]
    }

    fn body<'a>(&self, state: &'a mut State, number: u64) -> Result<&'a mut BodyWriter> {
        let slot = number.checked_sub(self.turn()).and_then(|index| state.slots.get_mut(index as usize));
        slot.and_then(|slot| slot.body.as_mut())
            .ok_or_else(|| invalid("this request's response has not been started, or has been finished"))
    }
}
