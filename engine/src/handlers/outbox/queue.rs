//! The messages that wait in an outbox, in the order in which they will leave.

use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::{Counted, Key, Mark, Postponed};

/// What a message counts as at least, so that objects and empty messages are bounded by size too.
const SMALLEST_SIZE: usize = 64;

/// A file holds a descriptor, and no memory to speak of.
const FILE_SIZE: usize = 1024;

/// Whether a message has to wait for urgent ones, and the number of its arrival.
type Place = (bool, u64);

#[derive(Default)]
pub(super) struct Queue {
    entries: BTreeMap<Place, Entry>,
    arrivals: u64,
    /// Oldest first.
    droppable: VecDeque<Place>,
    by_key: HashMap<Key, Place>,
    pub(super) bytes: usize,
    pub(super) droppable_bytes: usize,
    /// The place and size of the one message that is larger than the outbox, and does not count.
    oversized: Option<(Place, usize)>,
}

struct Entry {
    // This comes first, so that it ends before the message's memory can be reused.
    _counted: Counted,
    write: Postponed,
    mark: Option<Mark>,
}

pub(super) fn size_of(write: &Postponed, mark: Option<&Mark>) -> usize {
    let message = write.message();
    let key = if let Some(Mark::Latest(key)) = mark { key.bytes().len() } else { 0 };
    key + if message.file().is_some() { FILE_SIZE } else { message.size().max(SMALLEST_SIZE) }
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The bytes that are held to the limit.
    pub(super) fn limited_bytes(&self) -> usize {
        self.bytes - self.oversized.map_or(0, |(_, size)| size)
    }

    pub(super) fn push(&mut self, write: Postponed, counted: Counted, mark: Option<Mark>, max_bytes: usize) {
        self.arrivals += 1;
        let (place, size) = ((mark != Some(Mark::Urgent), self.arrivals), size_of(&write, mark.as_ref()));
        self.bytes += size;
        match &mark {
            Some(Mark::Droppable) => {
                self.droppable.push_back(place);
                self.droppable_bytes += size;
            }
            Some(Mark::Latest(key)) => _ = self.by_key.insert(key.clone(), place),
            Some(Mark::Urgent) | None => {}
        }
        if size > max_bytes && self.oversized.is_none() {
            self.oversized = Some((place, size));
        }
        self.entries.insert(place, Entry { _counted: counted, write, mark });
    }

    pub(super) fn pop(&mut self) -> Option<Postponed> {
        self.remove(*self.entries.first_key_value()?.0)
    }

    pub(super) fn pop_droppable(&mut self) -> Option<Postponed> {
        self.remove(*self.droppable.front()?)
    }

    pub(super) fn pop_with_key(&mut self, key: &Key) -> Option<Postponed> {
        self.remove(*self.by_key.get(key)?)
    }

    /// Of the droppable messages, only the oldest is ever taken out.
    fn remove(&mut self, place: Place) -> Option<Postponed> {
        let Entry { write, mark, .. } = self.entries.remove(&place)?;
        let size = size_of(&write, mark.as_ref());
        self.bytes -= size;
        self.oversized.take_if(|(it, _)| *it == place);
        match mark {
            Some(Mark::Droppable) => {
                self.droppable.pop_front();
                self.droppable_bytes -= size;
            }
            Some(Mark::Latest(key)) => _ = self.by_key.remove(&key),
            Some(Mark::Urgent) | None => {}
        }
        Some(write)
    }
}
