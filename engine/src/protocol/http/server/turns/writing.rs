//! The work of the one thread that is the writer.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use super::{CONTINUE, Ending, Parked, State, Turns, Via, Writing};
use crate::sync::MutexGuard;
use crate::{Completer, Message, Result};

/// What a parked part counts as at least, so that many small ones are bounded too.
const SMALLEST_COST: usize = 256;

fn cost(part: &Message<'_>) -> usize {
    part.bytes().len().max(SMALLEST_COST)
}

impl Turns {
    /// Writes the output if it is this request's turn, and then what has been parked. Otherwise it parks it.
    pub(super) fn put(
        &self,
        mut state: MutexGuard<'_, State>,
        number: u64,
        mut via: Via<'_, '_>,
        parts: &[Message<'_>],
        mut ending: Option<Ending>,
    ) -> Result<()> {
        if number > self.turn() || state.writing.is_some() {
            state.parked_bytes += parts.iter().map(cost).sum::<usize>();
            let slot = self.slot(&mut state, number);
            slot.parked.extend(parts.iter().map(Message::retain).map(|it| (self.channel().count(&it), it)));
            slot.ending = ending;
            self.unlock(state);
            return Ok(());
        }
        state.writing = Some(self.writing(parts.len(), ending.as_ref()));
        self.unlock(state);
        let own = parts.iter().try_for_each(|part| self.write(&mut via, part));
        let (mut written, mut rooms) = (own.clone(), Vec::new());
        while let Some(parked) = self.go_on(written, &mut ending, &mut rooms) {
            written = parked.iter().try_for_each(|(_, part)| self.write(&mut via, &part.as_message()));
        }
        // Not as the writer, since these can run a user's code.
        rooms.into_iter().for_each(|completer| self.keep_when_writable(completer));
        own
    }

    pub(crate) fn write(&self, via: &mut Via<'_, '_>, part: &Message<'_>) -> Result<()> {
        via.as_mut()
            .and_then(|cx| cx.write_from(&self.place, part))
            .unwrap_or_else(|| self.place.write(part))?;
        if part.bytes() != CONTINUE {
            self.is_midway.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn writing(&self, writes: usize, ending: Option<&Ending>) -> Writing {
        let is_whole = writes == 1 && matches!(ending, Some(Ending::NextTurn));
        if is_whole && !self.is_midway.load(Ordering::Relaxed) { Writing::Whole } else { Writing::Part }
    }

    /// The writer's next step: carries out `ending`, and takes the next parked output and its ending.
    /// With none left it stops being the writer.
    fn go_on(
        &self,
        written: Result<()>,
        ending: &mut Option<Ending>,
        rooms: &mut Vec<Completer<()>>,
    ) -> Option<Vec<Parked>> {
        let has_ended = written.is_ok() && ending.take().map(|ending| self.end(ending)).is_some();
        let mut state = self.lock_even_if_shut().ok()?;
        let mut finished = None;
        if has_ended {
            finished = state.slots.pop_front();
            self.is_midway.store(false, Ordering::Relaxed);
            self.turn.store(self.turn() + 1, Ordering::Release);
        }
        let written = match &state.refusal {
            Some(refusal) => Err(refusal.clone()),
            // A draining channel is still open after its last response.
            None if self.turn() > self.last() => Err(self.refusal()),
            None => written,
        };
        let (mut parked, mut room, mut guards) = (None, None, None);
        match state.slots.front_mut() {
            Some(slot) if written.is_ok() && (!slot.parked.is_empty() || slot.ending.is_some()) => {
                *ending = slot.ending.take();
                let parked = parked.insert(std::mem::take(&mut slot.parked));
                state.parked_bytes -= parked.iter().map(|(_, it)| cost(&it.as_message())).sum::<usize>();
                state.writing = Some(self.writing(parked.len(), ending.as_ref()));
            }
            front => {
                room = front.and_then(|slot| slot.room.take());
                if state.slots.is_empty() {
                    state.slots = VecDeque::new();
                }
                (state.writing, state.refusal) = (None, written.err());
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
