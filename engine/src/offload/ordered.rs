//! A lane's turn on a worker: its events and, unless they run in parallel, its messages, one at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::calling::{Caller, Event, Route};
use super::lane::Lane;
use super::overseer::TICK;
use super::queue::Entry;
use super::worker::{Desk, Worker};
use crate::channel::Fate;
use crate::{Handler, Message, log};

/// With fewer messages than this, waking the loop for each reply costs less than the overseer's ticks.
const SMALLEST_BATCH: usize = 4;

impl Lane {
    /// For the driver.
    pub(super) fn take_turn(self: &Arc<Self>, worker: Option<&mut Worker>) {
        let Some(worker) = worker else { return self.abandon() };
        let Some(mut handler) = self.state.lock().handler.take() else { return self.abandon() };
        let (desk, mut caller) =
            (&self.pool.desks[worker.index], Caller::new(&self.place, Route::Direct(None)));
        let is_removed = self.run_entries(worker, desk, &mut caller, &mut *handler);
        if !self.pool.process.is_current() {
            return std::mem::forget(handler);
        }
        desk.end_batch();
        let mut state = self.state.lock();
        if caller.reply.failure.is_some() {
            state.window.push_finished(Box::new(caller.reply));
        }
        if is_removed {
            drop(state);
            log::discard(handler);
        } else {
            state.handler = Some(handler);
            drop(state);
        }
        self.drive();
    }

    /// Returns whether the handler has heard its last event.
    fn run_entries<'a>(
        &self,
        Worker { away, scratch, .. }: &mut Worker,
        desk: &'a Desk,
        caller: &mut Caller<'a>,
        handler: &mut dyn Handler,
    ) -> bool {
        let (started, mut begun, mut is_removed) = (Instant::now(), 0, false);
        let mut permit = None;
        loop {
            let mut state = self.state.lock();
            permit = permit.or_else(|| state.permit.take());
            let is_permitted = permit.is_some() || !self.place.channel().has_quota();
            let can_run = match state.queue.front() {
                Some(Entry::Event(event)) => state.window.is_clear(event.is_last()),
                Some(Entry::Rejected(_)) | None => false,
                Some(_) => {
                    self.make_handler.is_none() && is_permitted && self.fate(&state) == Fate::Delivered
                }
            };
            let is_batch = state.queue.messages >= SMALLEST_BATCH;
            let Some((entry, bytes)) = can_run.then(|| state.queue.pop()).flatten() else { break };
            scratch.clear();
            scratch.extend_from_slice(bytes);
            let pause = state.relieve();
            drop(state);
            drop(pause);

            // The first may be all that a slow handler gets through. The others are counted together.
            begun += usize::from(entry.is_message());
            if begun == 1 && entry.is_message() {
                self.pool.queued.fetch_sub(1, Relaxed);
            }
            if is_batch && let Route::Direct(None) = caller.route {
                desk.begin_batch(&self.pool, self.place.channel());
                caller.route = Route::Direct(Some(&desk.is_late));
            }
            match &entry {
                Entry::Inline(_, kind) => {
                    let message = Message::from(&scratch[..]).view(scratch, *kind);
                    caller.call(away, handler, |handler, cx| handler.on_message(cx, &message));
                }
                Entry::Kept(kept) => {
                    caller.call(away, handler, |handler, cx| handler.on_message(cx, &kept.0.as_message()));
                }
                Entry::Event(event) => {
                    is_removed = matches!(**event, Event::Removed);
                    caller.call(away, handler, |handler, cx| event.deliver(handler, cx));
                }
                Entry::Rejected(_) => {}
            }
            if !self.pool.process.is_current() {
                std::mem::forget((entry, permit));
                return false;
            }
            log::discard(entry);
            if !caller.reply.is_empty() {
                caller.reply.release(&self.place);
            }
            let is_late = match caller.route {
                Route::Direct(Some(is_late)) => is_late.load(Relaxed),
                _ => started.elapsed() >= TICK,
            };
            if is_late || is_removed || caller.reply.failure.is_some() {
                break;
            }
        }
        self.pool.queued.fetch_sub(begun.saturating_sub(1), Relaxed);
        is_removed
    }

    /// The pool has ended, or the handler has: nothing that is queued can run.
    fn abandon(self: &Arc<Self>) {
        let queue = std::mem::take(&mut self.state.lock().queue);
        self.pool.queued.fetch_sub(queue.messages, Relaxed);
        if queue.messages > 0 {
            self.close_if_cut();
        }
        log::discard(queue);
        self.drive();
    }
}
