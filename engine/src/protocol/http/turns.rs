//! Lets responses leave in the order of their requests, whichever threads give them.
//!
//! Requests are numbered. The one whose turn it is writes straight to the channel; what later ones give is
//! parked, and whoever ends a turn writes what was parked for the next. Writes, and everything else that
//! can wake the loop or run a user's code, happen outside the lock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::body::Length;
use super::draft::Draft;
use super::framing::BodyWriter;
use crate::options::invalid;
use crate::{Channel, CloseReason, Completer, Context, ContextHandle, Error, ErrorKind, Hold, Message};
use crate::{OwnedMessage, PauseGuard, Promise, Result};

pub(super) const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// A streamed response that ignores backpressure before its turn may park this much.
const MOST_PARKED: usize = 16 << 20;

/// How long a close waits for a thread that is in the middle of a write.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

const LABEL: &str = "HTTP request";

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
    /// The writer has stopped, after a shut.
    stopped: Condvar,
}

#[derive(Default)]
struct State {
    /// From the one whose turn it is on, as far as any has been needed.
    slots: VecDeque<Slot>,
    parked_bytes: usize,
    /// Some thread is writing, and will look for parked output when it is done.
    is_writing: bool,
    /// Why nothing can be written any more.
    refusal: Option<Error>,
    /// Each lasts until the given turn.
    hold: Option<(u64, Hold)>,
    pause: Option<(u64, PauseGuard)>,
}

#[derive(Default)]
struct Slot {
    parked: Vec<OwnedMessage>,
    ending: Option<Ending>,
    body: Option<BodyWriter>,
    room: Option<(Promise<()>, Completer<()>)>,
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
            stopped: Condvar::new(),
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

    /// Keeps the peer's half-close, and a drain, from closing the channel before `turn`.
    pub(super) fn hold_until(&self, turn: u64) {
        if let Some(mut state) = self.lock().ok().filter(|_| self.turn() < turn) {
            let hold =
                state.hold.take().map(|(_, hold)| hold).or_else(|| self.channel().hold_for(LABEL).ok());
            state.hold = hold.map(|hold| (turn, hold));
            self.unlock(state);
        }
    }

    /// Lets a draining channel go on reading until `turn`.
    pub(super) fn read_until(&self, turn: u64) {
        let hold = self.channel().hold_for_input(LABEL).ok();
        if let Some(mut state) = self.lock().ok().filter(|_| self.turn() < turn) {
            let _earlier = std::mem::replace(&mut state.hold, hold.map(|hold| (turn, hold)));
            self.unlock(state);
        }
    }

    pub(super) fn pause_until(&self, turn: u64, pause: PauseGuard) {
        if let Some(mut state) = self.lock().ok().filter(|_| self.turn() < turn) {
            let _earlier = state.pause.replace((turn, pause));
            self.unlock(state);
        }
    }

    pub(super) fn parked_bytes(&self) -> usize {
        self.lock().map_or(0, |state| state.parked_bytes)
    }

    /// Refuses all further output.
    pub(super) fn shut(&self) {
        let Ok(mut state) = self.lock_even_if_shut() else { return };
        let (refusal, is_writing) = (self.refusal(), state.is_writing);
        let shut = State { refusal: Some(refusal.clone()), is_writing, ..State::default() };
        let ended = std::mem::replace(&mut *state, shut);
        self.unlock(state);
        for (_, completer) in ended.slots.into_iter().filter_map(|slot| slot.room) {
            completer.complete(Err(refusal.clone()));
        }
    }

    /// Once it is shut: whether another response could follow what has been written.
    pub(super) fn is_between_responses(&self) -> bool {
        let Ok(state) = self.lock_even_if_shut() else { return false };
        // Only a writer knows how far it has come. Its next write is refused, so this is as short as a lock.
        let is_undecided = |state: &mut State| state.is_writing && self.turn() < self.last();
        let waited = self.stopped.wait_timeout_while(state, LONGEST_WAIT, is_undecided);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        !state.is_writing && !self.is_midway.load(Ordering::Relaxed) && self.turn() <= self.last()
    }

    fn refusal(&self) -> Error {
        Error::new(ErrorKind::Closed, format!("{} takes no more HTTP responses", self.channel()))
    }

    fn lock(&self) -> Result<MutexGuard<'_, State>> {
        self.lock_even_if_shut().and_then(|state| state.refusal.clone().map_or(Ok(state), Err))
    }

    fn lock_even_if_shut(&self) -> Result<MutexGuard<'_, State>> {
        if self.channel().is_inherited() {
            return Err(Error::new(ErrorKind::Forked, "this request was inherited through fork"));
        }
        Ok(self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn unlock(&self, state: MutexGuard<'_, State>) {
        let has_guards = state.hold.is_some() || state.pause.is_some();
        let is_plain = state.slots.is_empty() && !state.is_writing && !has_guards && state.refusal.is_none();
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

    fn put(
        &self,
        mut state: MutexGuard<'_, State>,
        number: u64,
        mut via: Via<'_, '_>,
        parts: &[Message<'_>],
        mut ending: Option<Ending>,
    ) -> Result<()> {
        if number > self.turn() || state.is_writing {
            state.parked_bytes += parts.iter().map(|part| part.bytes().len()).sum::<usize>();
            let slot = self.slot(&mut state, number);
            slot.parked.extend(parts.iter().map(Message::retain));
            slot.ending = ending;
            self.unlock(state);
            return Ok(());
        }
        state.is_writing = true;
        self.unlock(state);
        let own = parts.iter().try_for_each(|part| self.write(&mut via, part));
        let (mut written, mut rooms) = (own.clone(), Vec::new());
        while let Some(parked) = self.go_on(written, &mut ending, &mut rooms) {
            written = parked.iter().try_for_each(|part| self.write(&mut via, &part.as_message()));
        }
        // Not as the writer, since a close may be waiting for that and these can run a user's code.
        rooms.into_iter().for_each(|completer| self.keep_when_writable(completer));
        own
    }

    pub(super) fn write(&self, via: &mut Via<'_, '_>, part: &Message<'_>) -> Result<()> {
        via.as_mut()
            .and_then(|cx| cx.write_from(&self.place, part))
            .unwrap_or_else(|| self.place.write(part))?;
        if part.bytes() != CONTINUE {
            self.is_midway.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The writer's next step: carries out `ending`, and takes the next parked output and its ending.
    /// With none left it stops being the writer.
    fn go_on(
        &self,
        written: Result<()>,
        ending: &mut Option<Ending>,
        rooms: &mut Vec<Completer<()>>,
    ) -> Option<Vec<OwnedMessage>> {
        let has_ended = written.is_ok() && ending.take().map(|ending| self.end(ending)).is_some();
        let mut state = self.lock_even_if_shut().ok()?;
        let mut finished = None;
        if has_ended {
            finished = state.slots.pop_front();
            self.is_midway.store(false, Ordering::Relaxed);
            self.turn.store(self.turn() + 1, Ordering::Release);
        }
        let written = match &state.refusal {
            Some(refusal) => {
                self.stopped.notify_all();
                Err(refusal.clone())
            }
            // A draining channel is still open after its last response.
            None if self.turn() > self.last() => Err(self.refusal()),
            None => written,
        };
        let (mut parked, mut room, mut guards) = (None, None, None);
        match state.slots.front_mut() {
            Some(slot) if written.is_ok() && (!slot.parked.is_empty() || slot.ending.is_some()) => {
                *ending = slot.ending.take();
                let parked = parked.insert(std::mem::take(&mut slot.parked));
                state.parked_bytes -= parked.iter().map(|it| it.as_message().bytes().len()).sum::<usize>();
            }
            front => {
                room = front.and_then(|slot| slot.room.take());
                if state.slots.is_empty() {
                    state.slots = VecDeque::new();
                }
                (state.is_writing, state.refusal) = (false, written.err());
                // After a failed write no turn will come.
                let turn = if state.refusal.is_some() { u64::MAX } else { self.turn() };
                guards =
                    Some((state.hold.take_if(|it| it.0 <= turn), state.pause.take_if(|it| it.0 <= turn)));
            }
        }
        self.unlock(state);
        drop(guards);
        rooms.extend(room.into_iter().chain(finished.and_then(|slot| slot.room)).map(|it| it.1));
        parked
    }

    fn end(&self, ending: Ending) {
        let _ = match ending {
            // A drain closes with a reason of its own, once the last hold has ended.
            Ending::NextTurn if self.turn() < self.last() || self.channel().is_draining() => Ok(()),
            Ending::NextTurn => self.channel().close(),
            Ending::Close(reason) => self.channel().close_with(reason),
            Ending::Abort(reason) => self.channel().abort_with(reason),
        };
    }

    fn keep_when_writable(&self, completer: Completer<()>) {
        match self.channel().writable() {
            Ok(writable) => _ = writable.on_done(move |result| _ = completer.complete(result)),
            Err(error) => _ = completer.complete(Err(error)),
        }
    }
}
