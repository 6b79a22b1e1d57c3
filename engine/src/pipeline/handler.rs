//! The trait that every stage of a pipeline implements.

use std::any::{Any, type_name};
use std::borrow::Cow;

use super::{CloseReason, Context, Frames, Message, OwnedMessage};
use crate::{Error, Object, Result};

bitflags::bitflags! {
    /// The events that a handler wants; the pipeline skips it for the others.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Interests: u8 {
        /// Bytes go to [`Handler::decode`] as a stream, and not to `on_message`.
        const DECODE = 1;
        /// [`Handler::on_message`].
        const MESSAGE = 1 << 1;
        /// [`Handler::on_write`].
        const WRITE = 1 << 2;
        /// [`Handler::on_read_complete`].
        const READ_COMPLETE = 1 << 3;
        /// [`Handler::on_event`].
        const EVENT = 1 << 4;
        /// [`Handler::on_error`].
        const ERROR = 1 << 5;
        /// The rare events: added, open, writability, input closed, flush, close, wake, closed and removed.
        const LIFECYCLE = 1 << 6;
        /// [`Handler::on_write`] gets a [file](Message::file) as it is, and not its bytes in chunks.
        const FILES = 1 << 7;
    }
}

/// A handler's identity within its pipeline. Never reused there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HandlerId(pub(crate) u32);

impl HandlerId {
    /// The place before the first handler.
    pub(crate) const HEAD: Self = Self(0);
    /// The place after the last handler.
    pub(crate) const TAIL: Self = Self(u32::MAX);
}

/// One stage of a pipeline. Every method has a default that lets the event go by.
///
/// Callbacks run on the channel's loop, one at a time, and are never entered again while they run.
/// Messages, user events, errors and writes go on only if the handler passes them on. Every other
/// event reaches each handler in turn. An error or a panic goes to [`on_error`](Self::on_error),
/// starting with this handler's own, and nothing that the failed call passed on is delivered.
#[allow(unused_variables)]
pub trait Handler: Any + Send {
    /// The name to use when the handler is added without one.
    fn name(&self) -> Cow<'static, str> {
        let path = type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or_default().into()
    }

    /// The events that this handler wants; read once, when it is added.
    fn interests(&self) -> Interests {
        Interests::all() - Interests::DECODE - Interests::FILES
    }

    /// For an encoder whose `on_write` only emits bytes, which depend on nothing but the message and this
    /// number. Members of a group whose writers all have the same types and numbers share one encoding of
    /// a burst of broadcasts, and so their `on_write` may not be called.
    fn framing(&self) -> Option<u64> {
        None
    }

    /// The handler has joined the pipeline.
    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The channel is connected. A handler added later does not hear this.
    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Finds the next message in a stream; see [`Decoder`](super::Decoder).
    /// Called only with [`Interests::DECODE`].
    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        cx.pass(input);
        Ok(input.len())
    }

    /// A shortcut for a decoder whose messages are plain parts of its input: lists the whole frames
    /// at the start of `input`, just as `decode` would find them, and leaves anything else to `decode`.
    /// They are still delivered one at a time, and those after a pause or an edit stay undecoded.
    fn scan(&self, input: &[u8], frames: &mut Frames) {}

    /// A shortcut for the first decoder, before a large read that follows on from all that it has taken:
    /// changes `input` into bytes that mean the same and are cheaper to decode, as by unmasking them.
    fn simplify(&self, input: &mut [u8]) {}

    /// For a decoder whose next bytes are not the user's frames, but a handshake, a head or a record:
    /// how many it may take at once, even if the listener's `login_max_frame` is smaller.
    fn login_allowance(&self) -> Option<usize> {
        None
    }

    /// For a decoder that takes the bytes of an unfinished message and keeps them itself: a place that starts
    /// as `None` and ends with that message, where the channel times it for its `frame_timeout`.
    fn frame_clock(&mut self) -> Option<&mut Option<std::time::Instant>> {
        None
    }

    /// A message has arrived.
    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.pass(message);
        Ok(())
    }

    /// No more messages come for now.
    fn on_read_complete(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The backlog has passed the high water mark, or fallen back to the low one.
    fn on_writability(&mut self, cx: &mut Context<'_>, writable: bool) -> Result<()> {
        Ok(())
    }

    /// A user event has arrived.
    fn on_event(&mut self, cx: &mut Context<'_>, event: &Object) -> Result<()> {
        cx.fire(event);
        Ok(())
    }

    /// This handler or one before it has failed. `Ok` takes the error; `Err` hands one to the next
    /// handler. An error that nobody takes is logged and closes the channel.
    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        Err(error.clone())
    }

    /// An object that this handler passed on, first in its callback, has been delivered or queued. A decoder
    /// can use it again if it is the [only reference](Object::get_mut).
    fn take_back(&mut self, object: Object) {}

    /// A later handler has failed on `message`, and nobody took the error, so the channel is to close.
    /// A handler that owes the peer earlier replies can return true, and close it itself after those.
    fn answer_failure(&mut self, cx: &mut Context<'_>, message: &Message<'_>, error: &Error) -> bool {
        false
    }

    /// The peer has ended its side, and every message before that has been delivered.
    fn on_input_closed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// A message is on its way out.
    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.write_untouched(message)
    }

    /// A shortcut for a writer that joins small writes, and has asked to be
    /// [flushed later](Context::flush_later): appends the three parts of a frame, just as `on_write` would
    /// their whole. If it returns false, that gets them.
    fn gather(&mut self, header: &[u8], body: &[u8], trailer: &[u8]) -> bool {
        false
    }

    /// Whether the handler keeps writes past the turn without [postponing](Context::postpone) them. It is
    /// then flushed before an edit, and around a write with a promise.
    fn delays_writes(&self) -> bool {
        false
    }

    /// `flush` was called: write whatever this handler is holding back. Runs from tail to head.
    fn on_flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// A time has come that some handler of the channel asked for with [`Context::wake_after`].
    fn on_wake(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The channel takes no new messages, and closes once its [labelled holds](crate::Channel::hold_for)
    /// have ended: the time to say goodbye.
    fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The output is about to end with FIN: the last chance to write. Runs from tail to head.
    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The channel has closed. Its user data can still be read.
    fn on_closed(&mut self, cx: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        Ok(())
    }

    /// Whether the handler has queued messages that it may yet pass on. The handlers after it hear
    /// [`on_input_closed`](Self::on_input_closed) only once it has none, which it signals by ending a hold.
    fn has_queued_messages(&self) -> bool {
        false
    }

    /// Whether this stage stands in for a handler on another thread, and so gets its timers as events.
    #[doc(hidden)]
    fn is_offloaded(&self) -> bool {
        false
    }

    /// An edit is removing the handler: returns the messages that it has queued and not dealt with,
    /// oldest first. They go on as if they had never reached it.
    fn give_back(&mut self) -> Vec<OwnedMessage> {
        Vec::new()
    }

    /// The handler has left the pipeline, by an edit or because the channel closed.
    fn on_removed(&mut self, cx: &mut Context<'_>) -> Result<()> {
        Ok(())
    }
}
