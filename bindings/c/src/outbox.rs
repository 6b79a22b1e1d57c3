//! The handlers for a slow peer and for many small writes.

use ferrule::Message;
use ferrule::handlers::{Batching, BatchingOptions, Outbox, OutboxOptions, OutboxStats};

use crate::boundary::{ferrule_millis, guard};
use crate::channel::ferrule_channel;
use crate::growing::fill_struct;
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

/// The options of an outbox. Start from ferrule_outbox_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_outbox_options {
    pub size: usize,
    /// How many bytes may wait. Each message counts as at least 64. Default 4 MiB.
    pub max_bytes: u64,
    /// How many messages may wait. Default 16,384.
    pub max_messages: u64,
    /// How many messages go on in one turn when the peer has made room. Default 256.
    pub batch: u64,
    /// The least time between two reports of drops. Default 1 s.
    pub report_interval: ferrule_millis,
}
mirror!(ferrule_outbox_options = OutboxOptions { max_bytes, max_messages, batch, report_interval });

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_outbox_defaults(
    options: *mut ferrule_outbox_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "outbox", which queues writes while the peer is behind. It belongs after the encoders. Payloads
/// marked with ferrule_payload_droppable(), _latest() or _urgent() can be dropped, be replaced or go first;
/// if others overflow it, the channel closes as a slow consumer. NULL means last for `place`, and the
/// defaults for `options`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_outbox(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_outbox_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Outbox::new(unsafe { read_options(options) }?)?))
}

/// The figures of a channel's outbox.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_outbox_stats {
    pub size: usize,
    /// The messages that wait now.
    pub queued_messages: u64,
    /// Their size, as max_bytes counts it.
    pub queued_bytes: u64,
    /// Droppable messages that have found no room, in all.
    pub dropped: u64,
    /// Messages that a later one with their key has replaced, in all.
    pub replaced: u64,
    /// Messages that were given up because the channel ended.
    pub abandoned: u64,
}

impl From<OutboxStats> for ferrule_outbox_stats {
    fn from(
        OutboxStats { queued_messages, queued_bytes, dropped, replaced, abandoned }: OutboxStats,
    ) -> Self {
        Self { size: size_of::<Self>(), queued_messages, queued_bytes, dropped, replaced, abandoned }
    }
}

/// Fills `stats`, whose sizeof is `size`. All are zero until a message has had to wait. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_outbox_stats(
    channel: ferrule_channel,
    stats: *mut ferrule_outbox_stats,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("stats", stats, size, || Ok(OutboxStats::of(&channel.get()?).into())) }
}

/// Whether a user event is an outbox's report that it has dropped or replaced messages;
/// ferrule_channel_outbox_stats() says how many. Only in the callback.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_message_is_outbox_report(event: Option<&Message<'_>>) -> bool {
    event.and_then(|it| it.object()?.get::<OutboxStats>()).is_some()
}

/// The options of timed batching. Start from ferrule_batching_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_batching_options {
    pub size: usize,
    /// How long the first write of a batch waits for others. Default 5 ms.
    pub delay: ferrule_millis,
    /// A batch goes on as soon as it has this many bytes. Default 16 KiB.
    pub max_bytes: u64,
}
mirror!(ferrule_batching_options = BatchingOptions { delay, max_bytes });

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_batching_defaults(
    options: *mut ferrule_batching_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Adds "batching", which holds small writes back for a short time so that they leave in one send. A flush,
/// a close, an edit and a write with a promise send the batch at once. NULL means last for `place`, and the
/// defaults for `options`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_pipeline_add_batching(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    options: *const ferrule_batching_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| pipeline.insert(place, Batching::new(unsafe { read_options(options) }?)?))
}
