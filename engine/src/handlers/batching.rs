//! Trades a little delay for fewer packets.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::options::{Options, options};
use crate::{Context, Handler, Interests, MemoryCharge, Message, MessageKind, Result};

/// What a write counts as at least, so that empty ones are bounded too.
const SMALLEST_SIZE: usize = size_of::<(u32, MessageKind)>();

/// A smaller batch is not worth a charge to the memory budget.
const CHARGED_FROM: usize = 16 << 10;

options! {
    /// The options of [`Batching`].
    pub struct BatchingOptions {
        /// How long the first write of a batch waits for others. Default 5 ms.
        delay: Duration = Duration::from_millis(5), in Duration::from_millis(1)..=Duration::from_secs(60);
        /// A batch goes on as soon as it has this many bytes. Default 16 KiB.
        max_bytes: usize = 16 << 10, in 1..=1 << 20;
    }
}

thread_local! {
    /// An emptied batch, for whichever channel of this loop writes next.
    static SPARE: Cell<Option<Box<Batch>>> = const { Cell::new(None) };
}

/// Holds small writes back for a short time, so that they leave in one send. Each stays a message of its
/// own, so it works anywhere in a pipeline. A clone shares only the options.
///
/// A flush, a close, an edit of the pipeline and a write with a promise send the batch at once.
pub struct Batching {
    options: Arc<BatchingOptions>,
    batch: Option<Box<Batch>>,
    is_closing: bool,
}

struct Batch {
    due: Instant,
    /// The writes, end to end.
    bytes: Vec<u8>,
    writes: Vec<(u32, MessageKind)>,
    size: usize,
    charge: MemoryCharge,
}

impl Batching {
    /// Checks the options.
    pub fn new(options: BatchingOptions) -> Result<Self> {
        options.validate().map(|()| Self::with(Arc::new(options)))
    }

    fn with(options: Arc<BatchingOptions>) -> Self {
        Self { options, batch: None, is_closing: false }
    }

    fn send(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some(mut batch) = self.batch.take() else { return Ok(()) };
        batch.charge = MemoryCharge::default();
        let mut rest = &batch.bytes[..];
        for (len, kind) in batch.writes.drain(..) {
            let message = Message::from(rest.split_off(..len as usize).unwrap_or_default());
            cx.emit(if kind == MessageKind::Text { message.to_text()? } else { message });
        }
        batch.bytes.clear();
        let _ = SPARE.try_with(|spare| spare.set(Some(batch)));
        Ok(())
    }
}

impl Batch {
    #[inline(never)]
    fn begin(cx: &mut Context<'_>, delay: Duration) -> Box<Self> {
        cx.wake_after(delay);
        let (due, spare) = (cx.now() + delay, SPARE.try_with(Cell::take).ok().flatten());
        let mut batch = spare.unwrap_or_else(|| {
            Box::new(Self { due, bytes: vec![], writes: vec![], size: 0, charge: MemoryCharge::default() })
        });
        (batch.due, batch.size) = (due, 0);
        batch
    }
}

impl Default for Batching {
    fn default() -> Self {
        Self::with(Arc::default())
    }
}

impl Clone for Batching {
    fn clone(&self) -> Self {
        Self::with(self.options.clone())
    }
}

impl Handler for Batching {
    fn name(&self) -> Cow<'static, str> {
        "batching".into()
    }

    fn interests(&self) -> Interests {
        Interests::WRITE | Interests::FILES | Interests::LIFECYCLE
    }

    fn delays_writes(&self) -> bool {
        true
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let (bytes, gathered) = (message.bytes(), self.batch.as_ref().map_or(0, |batch| batch.size));
        let size = gathered + bytes.len().max(SMALLEST_SIZE);
        if size >= self.options.max_bytes || message.object().is_some() || self.is_closing {
            // The mark must not go with the earlier writes.
            cx.take_mark();
            self.send(cx)?;
            return cx.write(message);
        }
        let batch = self.batch.get_or_insert_with(|| Batch::begin(cx, self.options.delay));
        batch.bytes.extend_from_slice(bytes);
        batch.writes.push((bytes.len() as u32, message.kind()));
        batch.size = size;
        if size >= CHARGED_FROM {
            batch.charge.set(cx.channel(), size);
        }
        Ok(())
    }

    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match self.batch.as_ref().map(|batch| batch.due.saturating_duration_since(cx.now())) {
            Some(Duration::ZERO) => return self.send(cx),
            Some(left) => cx.wake_after(left),
            None => {}
        }
        Ok(())
    }

    fn on_flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.send(cx)
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.is_closing = true;
        self.send(cx)
    }
}
