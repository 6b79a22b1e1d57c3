//! A postponed write for the languages in which nothing is consumed.

use super::{ContextHandle, Counted};
use crate::options::invalid;
use crate::pipeline::{Context, OwnedMessage, Payload, Postponed};
use crate::sync::Mutex;
use crate::{Error, Result};

/// A [postponed](Context::postpone) write that can be shared, and that [counts](Context::count) against the
/// memory budget. Dropping it while it waits fails its promise as not sent.
pub struct PostponedHandle {
    place: ContextHandle,
    waiting: Mutex<Option<(Counted, Postponed)>>,
}

impl PostponedHandle {
    /// In `on_write`: keeps `payload`, and takes over the promise of the write that it belongs to.
    pub fn new(cx: &mut Context<'_>, payload: impl Payload) -> Self {
        let write = cx.postpone(&payload.with_parts(OwnedMessage::join).as_message());
        Self { place: cx.handle(), waiting: Mutex::new(Some((cx.count(&write), write))) }
    }

    /// Emits the write. Only the handler that postponed it can, and only once.
    pub fn resume(&self, cx: &mut Context<'_>) -> Result<()> {
        if cx.channel() != self.place.channel() || cx.id() != self.place.id() {
            return Err(invalid("only the handler that postponed a write can resume it"));
        }
        let write = self.take()?.ok_or_else(|| invalid("this write has been resumed or given up already"))?;
        cx.resume_write(write);
        Ok(())
    }

    /// Gives the write up. Returns false if it had ended already.
    pub fn fail(&self, error: Error) -> Result<bool> {
        Ok(self.take()?.map(|write| write.fail(error)).is_some())
    }

    fn take(&self) -> Result<Option<Postponed>> {
        self.place.channel().settings().process.check()?;
        let waiting = self.waiting.lock().take();
        Ok(waiting.map(|(_counted, write)| write))
    }
}
