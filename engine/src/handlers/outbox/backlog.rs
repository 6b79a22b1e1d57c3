//! An outbox whose peer has fallen behind: what it keeps, gives up and reports.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::queue::{self, Queue};
use super::stats::Published;
use super::{OutboxOptions, OutboxStats};
use crate::stats::Counters;
use crate::{CloseReason, Context, Error, ErrorKind, Mark, Message, Object, Postponed, Result};

/// How many waiting messages each new one lets go. With more than one, the queue shrinks under a steady stream.
const RELEASED_PER_WRITE: usize = 2;

pub(super) struct Backlog {
    pub(super) queue: Queue,
    stats: OutboxStats,
    published: Arc<Published>,
    counters: Arc<Counters>,
    /// How many drops and replacements have been reported, and when the next report may come.
    reported: u64,
    next_report: Instant,
    is_report_asked_for: bool,
    stall_timeout: Duration,
    /// Since when the queue has not been empty.
    waiting_since: Instant,
    /// A message that must not be dropped has been, so no later one may leave.
    pub(super) has_gap: bool,
    pub(super) has_next_batch: bool,
}

impl Backlog {
    pub(super) fn new(cx: &Context<'_>) -> Result<Box<Self>> {
        let published = cx.channel().extension::<Published>().unwrap_or_default();
        cx.channel().set_extension(published.clone());
        let stats = published.load();
        Ok(Box::new(Self {
            queue: Queue::default(),
            reported: stats.dropped + stats.replaced,
            stats,
            published,
            counters: cx.channel().settings().counters.clone(),
            next_report: cx.now(),
            is_report_asked_for: false,
            stall_timeout: cx.channel().options()?.stall_timeout,
            waiting_since: cx.now(),
            has_gap: false,
            has_next_batch: false,
        }))
    }

    pub(super) fn add(&mut self, cx: &mut Context<'_>, message: &Message<'_>, options: &OutboxOptions) {
        let (write, mark) = (cx.postpone(message), cx.take_mark());
        if self.has_gap {
            self.abandon(write);
            return self.publish();
        }
        if self.queue.len() == 0 {
            self.waiting_since = cx.now();
            cx.wake_after(self.stall_timeout);
        }
        if let Some(Mark::Latest(key)) = &mark
            && let Some(older) = self.queue.pop_with_key(key)
        {
            self.stats.replaced += 1;
            self.counters.dropped_messages.increment("outbox_replaced");
            give_up(older, "a later message with its key has replaced it in the outbox");
        }
        // One that cannot fit at all must not push the others out.
        let kept_bytes = self.queue.limited_bytes() - self.queue.droppable_bytes;
        if mark == Some(Mark::Droppable) && kept_bytes + queue::size_of(&write, None) > options.max_bytes {
            self.drop_one(write);
        } else {
            let counted = cx.count(&write);
            self.queue.push(write, counted, mark, options.max_bytes);
        }
        self.release(cx, RELEASED_PER_WRITE);
        self.make_room(cx, options);
        self.publish();
        if self.has_news() && !std::mem::replace(&mut self.is_report_asked_for, true) {
            cx.wake_after(self.next_report.saturating_duration_since(cx.now()));
        }
    }

    fn make_room(&mut self, cx: &mut Context<'_>, options: &OutboxOptions) {
        while self.queue.len() > options.max_messages || self.queue.limited_bytes() > options.max_bytes {
            if !cx.is_behind() {
                self.release(cx, 1);
            } else if let Some(oldest) = self.queue.pop_droppable() {
                self.drop_one(oldest);
            } else {
                self.close_as_too_slow(cx);
            }
        }
    }

    /// Lets up to `most` messages go on, for as long as the socket keeps up.
    pub(super) fn release(&mut self, cx: &mut Context<'_>, most: usize) {
        for _ in 0..most {
            let Some(write) = (!cx.is_behind()).then(|| self.queue.pop()).flatten() else { break };
            cx.resume_write(write);
        }
    }

    pub(super) fn release_all(&mut self, cx: &mut Context<'_>) {
        while let Some(write) = self.queue.pop() {
            cx.resume_write(write);
        }
        self.publish();
        self.report(cx);
    }

    pub(super) fn abandon_all(&mut self) {
        self.has_gap = true;
        while let Some(write) = self.queue.pop() {
            self.abandon(write);
        }
        self.publish();
    }

    fn abandon(&mut self, write: Postponed) {
        self.stats.abandoned += 1;
        self.counters.dropped_messages.increment("outbox_abandoned");
        give_up(write, "the channel has ended while the message was in its outbox");
    }

    fn drop_one(&mut self, write: Postponed) {
        self.stats.dropped += 1;
        self.counters.dropped_messages.increment("outbox_full");
        give_up(write, "the outbox was full, and has dropped the message");
    }

    fn close_as_too_slow(&mut self, cx: &mut Context<'_>) {
        self.abandon_all();
        self.report(cx);
        let _ = cx.channel().abort_with(CloseReason::SlowConsumer);
    }

    /// Does what is due, and asks to be woken for the rest.
    pub(super) fn wake(&mut self, cx: &mut Context<'_>, options: &OutboxOptions) {
        let now = cx.now();
        if self.has_news() && now >= self.next_report {
            self.next_report = now + options.report_interval;
            self.report(cx);
        }
        self.is_report_asked_for = self.has_news();
        if self.is_report_asked_for {
            cx.wake_after(self.next_report - now);
        }
        if self.queue.len() > 0 {
            let waited = now - self.waiting_since;
            let stalled = if waited < self.stall_timeout { waited } else { cx.idle_times().write };
            match self.stall_timeout.saturating_sub(stalled) {
                Duration::ZERO => self.close_as_too_slow(cx),
                left => cx.wake_after(left),
            }
        }
    }

    /// Whether a fresh one would do the same.
    pub(super) fn is_spent(&self, now: Instant) -> bool {
        self.queue.len() == 0 && !(self.has_gap || self.has_news()) && now >= self.next_report
    }

    fn has_news(&self) -> bool {
        self.stats.dropped + self.stats.replaced > self.reported
    }

    fn report(&mut self, cx: &mut Context<'_>) {
        if self.has_news() {
            self.reported = self.stats.dropped + self.stats.replaced;
            cx.fire(&Object::new(self.stats));
        }
    }

    pub(super) fn publish(&mut self) {
        (self.stats.queued_messages, self.stats.queued_bytes) =
            (self.queue.len() as u64, self.queue.bytes as u64);
        self.published.store(&self.stats);
        if self.queue.len() == 0 {
            self.queue = Queue::default();
        }
    }
}

fn give_up(write: Postponed, why: &'static str) {
    if write.has_promise() {
        write.fail(Error::new(ErrorKind::NotSent, why));
    }
}
