//! A postponed write for the languages in which nothing is consumed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::shared::Phase;
use super::{Channel, ContextHandle, Counted};
use crate::options::invalid;
use crate::pipeline::{Context, HandlerId, OwnedMessage, Payload, Postponed};
use crate::sync::Mutex;
use crate::{Error, Result, log};

/// A [postponed](Context::postpone) write that can be shared, and that [counts](Context::count) against the
/// memory budget. Its promise fails as not sent if this is dropped while it waits, or if its handler leaves
/// the pipeline.
pub struct PostponedHandle {
    place: ContextHandle,
    /// `None` if the channel had ended already.
    ticket: Option<(Arc<Mutex<Shelf>>, u64)>,
}

/// A channel's waiting writes. They are not in their handles, which may outlive the handler: whoever awaits
/// the promise often holds both.
#[derive(Default)]
struct Shelf {
    writes: BTreeMap<u64, Shelved>,
    last_number: u64,
}

struct Shelved {
    by: HandlerId,
    _counted: Counted,
    write: Postponed,
}

impl PostponedHandle {
    /// In `on_write`: keeps `payload`, and takes over the promise of the write that it belongs to.
    pub fn new(cx: &mut Context<'_>, payload: impl Payload) -> Self {
        let write = cx.postpone(&payload.with_parts(OwnedMessage::join).as_message());
        let shelved = Shelved { by: cx.id(), _counted: cx.count(&write), write };
        Self { place: cx.handle(), ticket: cx.channel().shelve(shelved) }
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
        let shelved = self.ticket.as_ref().and_then(|(shelf, number)| shelf.lock().writes.remove(number));
        Ok(shelved.map(|it| it.write))
    }
}

impl Drop for PostponedHandle {
    fn drop(&mut self) {
        let _ = self.take();
    }
}

impl Channel {
    fn shelve(&self, write: Shelved) -> Option<(Arc<Mutex<Shelf>>, u64)> {
        // Held to the end, so that the channel's release either refuses this write or finds it.
        let mut locked = self.lock_before(Phase::Released).ok()?;
        let all = &mut locked.state.extras().extensions;
        let shared = all.iter().find_map(|it| it.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Arc::<Mutex<Shelf>>::default();
            all.push(new.clone());
            new
        });
        let mut shelf = shared.lock();
        let number = shelf.last_number + 1;
        shelf.last_number = number;
        shelf.writes.insert(number, write);
        drop(shelf);
        Some((shared, number))
    }

    /// Fails the waiting writes of the handlers that have left, in the order in which they came.
    pub(super) fn give_up_postponed(&self, has_left: impl Fn(HandlerId) -> bool) {
        let Some(shelf) = self.extension::<Mutex<Shelf>>() else { return };
        let left: Vec<_> = shelf.lock().writes.extract_if(.., |_, it| has_left(it.by)).collect();
        left.into_iter().for_each(log::discard);
    }
}
