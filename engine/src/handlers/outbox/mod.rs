//! A bounded queue for a slow peer, in which a message's mark decides what becomes of it.

mod backlog;
mod queue;
mod stats;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use self::backlog::Backlog;
pub use self::stats::OutboxStats;
use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, Options, options};
use crate::{CloseReason, Context, Handler, Interests, Message, Result};

options! {
    /// The options of [`Outbox`].
    pub struct OutboxOptions {
        /// How many bytes may wait. Each message counts as at least 64. Default 4 MiB.
        max_bytes: usize = 4 << 20, in 1..=LARGEST_SIZE;
        /// How many messages may wait. Default 16,384.
        max_messages: usize = 16_384, in 1..=LARGEST_SIZE;
        /// How many messages go on in one turn when the peer has made room. Default 256.
        batch: usize = 256, in 1..=LARGEST_SIZE;
        /// The least time between two reports of drops. Default 1 s.
        report_interval: Duration = Duration::from_secs(1), in ANY_TIMEOUT;
    }
}

/// Passes writes straight on while the peer keeps up, and queues them while the socket's backlog is past
/// the high water mark. It belongs after the encoders, where each write is one whole message.
///
/// A [`Marked`](crate::Marked) message can be dropped, be replaced or go first. Any other is never dropped:
/// if those overflow the outbox, or no byte leaves for the connection's `stall_timeout`, the channel closes
/// as a slow consumer. Drops are reported as an [`OutboxStats`] event. A clone shares only the options.
pub struct Outbox {
    options: Arc<OutboxOptions>,
    backlog: Option<Box<Backlog>>,
    /// The output is ending, so nothing can wait any more.
    is_closing: bool,
}

impl Outbox {
    /// Checks the options.
    pub fn new(options: OutboxOptions) -> Result<Self> {
        options.validate().map(|()| Self::with(Arc::new(options)))
    }

    fn with(options: Arc<OutboxOptions>) -> Self {
        Self { options, backlog: None, is_closing: false }
    }

    #[inline(never)]
    fn write_slowly(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let must_wait = cx.is_behind() && !self.is_closing;
        match &mut self.backlog {
            Some(backlog) if must_wait || backlog.has_gap || backlog.queue.len() > 0 => {
                backlog.add(cx, message, &self.options)
            }
            None if must_wait => self.backlog.insert(Backlog::new(cx)?).add(cx, message, &self.options),
            _ => {
                self.backlog.take_if(|backlog| backlog.is_spent(cx.now()));
                return cx.write(message);
            }
        }
        self.ask_for_next_batch(cx);
        Ok(())
    }

    fn release_batch(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if let Some(backlog) = &mut self.backlog {
            backlog.release(cx, self.options.batch);
            backlog.publish();
        }
        self.ask_for_next_batch(cx);
        Ok(())
    }

    /// While the socket is behind, its writability is the cue. Otherwise no event would come.
    fn ask_for_next_batch(&mut self, cx: &mut Context<'_>) {
        let Some(backlog) = self.backlog.as_mut().filter(|it| it.queue.len() > 0 && !it.has_next_batch)
        else {
            return;
        };
        let next_batch = |outbox: &mut Self, cx: &mut Context<'_>| {
            outbox.backlog.iter_mut().for_each(|backlog| backlog.has_next_batch = false);
            outbox.release_batch(cx)
        };
        backlog.has_next_batch = !cx.is_behind() && cx.schedule(Duration::ZERO, next_batch).is_ok();
    }
}

impl Default for Outbox {
    fn default() -> Self {
        Self::with(Arc::default())
    }
}

impl Clone for Outbox {
    fn clone(&self) -> Self {
        Self::with(self.options.clone())
    }
}

impl Handler for Outbox {
    fn name(&self) -> Cow<'static, str> {
        "outbox".into()
    }

    fn interests(&self) -> Interests {
        Interests::WRITE | Interests::FILES | Interests::LIFECYCLE
    }

    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.release_batch(cx)
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if self.backlog.is_some() || cx.is_behind() {
            return self.write_slowly(cx, message);
        }
        cx.write(message)
    }

    fn on_writability(&mut self, cx: &mut Context<'_>, writable: bool) -> Result<()> {
        if writable { self.release_batch(cx) } else { Ok(()) }
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.backlog.iter_mut().for_each(|backlog| backlog.wake(cx, &self.options));
        self.backlog.take_if(|backlog| backlog.is_spent(cx.now()));
        Ok(())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.is_closing = true;
        self.backlog.iter_mut().for_each(|backlog| backlog.release_all(cx));
        Ok(())
    }

    fn on_closed(&mut self, _: &mut Context<'_>, _: &CloseReason) -> Result<()> {
        self.backlog.iter_mut().for_each(|backlog| backlog.abandon_all());
        Ok(())
    }

    fn on_removed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match (&mut self.backlog, cx.channel().close_reason()) {
            (Some(backlog), None) => backlog.release_all(cx),
            (Some(backlog), Some(_)) => backlog.abandon_all(),
            (None, _) => {}
        }
        Ok(())
    }
}
