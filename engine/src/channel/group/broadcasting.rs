//! Writes to every member of a group, and holds up a sender that is too fast.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::feed::{BUSY_FROM, Cursor, Span};
use super::{Group, Members};
use crate::channel::mail::{Call, SMALLEST_COST};
use crate::channel::{Channel, Home};
use crate::pipeline::blocking::ensure_may_block;
use crate::pipeline::{Batch, Message, Payload, Promise, Signals};
use crate::{Error, ErrorKind, Result};

/// With more bytes than this waiting for the loops, a broadcast is refused.
const MOST_PENDING: usize = 64 << 20;

/// The slots to visit, by loop.
type Visits = SmallVec<[(Arc<dyn Home>, Vec<u32>); 2]>;

impl Group {
    /// Writes a message to every member, from the tail of each pipeline. It is stored once, and a large
    /// one is never copied again. Never waits; a producer that can should [`send`](Self::send).
    ///
    /// A member that falls too far behind is closed as a slow consumer, and costs the others nothing.
    /// While 1 MiB waits for the loops, a channel whose callback broadcasts stops reading. At 64 MiB the
    /// call fails as overloaded, and nobody gets the message.
    pub fn broadcast(&self, payload: impl Payload) -> Result<()> {
        payload.with_parts(|parts| self.publish(parts, 0, false).map(drop))
    }

    /// Like [`broadcast`](Self::broadcast), leaving out one channel.
    pub fn broadcast_except(&self, payload: impl Payload, except: &Channel) -> Result<()> {
        self.broadcast_except_id(payload, except.id())
    }

    /// The same for a caller that has only the channel's [id](Channel::id).
    pub fn broadcast_except_id(&self, payload: impl Payload, except: u64) -> Result<()> {
        payload.with_parts(|parts| self.publish(parts, except, false).map(drop))
    }

    /// Like [`broadcast`](Self::broadcast), to this node's members only, even if the group spans nodes.
    pub fn broadcast_locally(&self, payload: impl Payload) -> Result<()> {
        payload.with_parts(|parts| self.publish_here(parts, 0, false).map(drop))
    }

    /// Waits until the loops have caught up and some member is writable, and then broadcasts. So the
    /// fastest member sets the pace. A group that spans nodes waits for room towards them too. After a
    /// timeout nothing has been written.
    pub fn send(&self, payload: impl Payload, timeout: Duration) -> Result<()> {
        ensure_may_block("send")?;
        let mut started = None;
        while !self.try_send(&payload)? {
            let left = timeout.saturating_sub(started.get_or_insert_with(Instant::now).elapsed());
            let late = || Error::new(ErrorKind::TimedOut, format!("{self} had no room within {timeout:?}"));
            self.writable()?.wait_for(left)?.ok_or_else(late)??;
        }
        Ok(())
    }

    /// Like [`send`](Self::send), without the wait: returns false, and writes nothing, if there is no room.
    pub fn try_send(&self, payload: impl Payload) -> Result<bool> {
        payload.with_parts(|parts| self.publish(parts, 0, true))
    }

    /// A promise that is kept when [`try_send`](Self::try_send) is worth another try.
    pub fn writable(&self) -> Result<Promise<()>> {
        self.0.process.check()?;
        if let Some(room) = self.0.relay.get().and_then(|relay| relay.room()) {
            return Ok(room);
        }
        let mut members = self.lock()?;
        // The promise comes first, so that it hears of whatever happens after the look.
        let make = || members.any().map_or_else(Promise::pair, Channel::promise);
        let room = self.0.feed.0.lock().room.get_or_insert_with(make).0.clone();
        let has_room = self.has_room(&mut members);
        drop(members);
        if has_room {
            self.wake_senders();
        }
        Ok(room)
    }

    fn has_room(&self, members: &mut Members) -> bool {
        // Members that take no more writes will never have room, so nobody waits for them.
        let has_ended = |(_, channel): (usize, &Channel)| channel.0.signals.any(Signals::ENDED);
        members.has_writable() && self.0.feed.0.lock().pending <= BUSY_FROM
            || members.channels.iter().all(has_ended)
    }

    #[inline]
    fn publish(&self, parts: &[Message<'_>], except: u64, needs_room: bool) -> Result<bool> {
        match self.0.relay.get() {
            None => self.publish_here(parts, except, needs_room),
            Some(relay) => self.publish_everywhere(&**relay, parts, except, needs_room),
        }
    }

    pub(super) fn publish_here(&self, parts: &[Message<'_>], except: u64, needs_room: bool) -> Result<bool> {
        self.0.process.check()?;
        let size: usize = parts.iter().map(Message::size).sum();
        let kept = Batch::keep(parts);

        let mut members = self.lock()?;
        if needs_room && !self.has_room(&mut members) {
            return Ok(false);
        }
        let mut unserved = std::mem::take(&mut members.spare_slots);
        let Some(budget) = members.any().map(|it| &it.settings().budget) else { return Ok(true) };
        let mut feed = self.0.feed.0.lock();
        let pending = feed.pending;
        if pending > MOST_PENDING || pending > BUSY_FROM && budget.is_exceeded() {
            let limit = if pending > MOST_PENDING { "64 MiB" } else { "the memory_budget" };
            let text = format!("{pending} bytes of {self} wait for the loops, past {limit}; use send");
            return Err(Error::new(ErrorKind::Overloaded, text));
        }
        feed.take_unserved(&mut unserved);
        let start = (!unserved.is_empty()).then(|| feed.cursor());
        feed.open.push(parts, kept, except);
        feed.charge(size + SMALLEST_COST, budget);
        // With no span open and none to make, every member is closing.
        let start = start.or_else(|| feed.is_unread().then(|| feed.cursor()));
        drop(feed);

        let visits = start.as_ref().map(|start| self.hand_out_spans(&members, &unserved, start));
        unserved.clear();
        members.spare_slots = unserved;
        drop(members);
        // Waking a loop may call the host, so it comes after the locks.
        visits.into_iter().flatten().for_each(|(home, slots)| home.notify_all(&slots));
        if pending > BUSY_FROM {
            self.pause_sender();
        }
        Ok(true)
    }

    fn hand_out_spans(&self, members: &Members, slots: &[u32], start: &Cursor) -> Visits {
        let (mut visits, mut skipped, mut later) = (Visits::new(), 0, Vec::new());
        for &slot in slots {
            let locked = members.channels.get(slot as usize).and_then(|channel| channel.lock().ok());
            let Some(mut locked) = locked.filter(|it| !it.channel.0.signals.any(Signals::ENDED)) else {
                skipped += 1;
                continue;
            };
            // A connect may take long, and its span would hold up the whole group.
            if locked.state.local.is_none() {
                skipped += 1;
                later.push(slot);
                continue;
            }
            let span = Span::new(&self.0.feed, slot, start.clone());
            if let Some(place) = locked.queue(Call::Broadcast(span)) {
                let home = &locked.channel.0.settings.home;
                match visits.iter_mut().find(|(it, _)| Arc::ptr_eq(it, home)) {
                    Some((_, places)) => places.push(place),
                    None => visits.push((home.clone(), vec![place])),
                }
            }
        }
        self.0.feed.settle(start, skipped, &later);
        visits
    }

    /// Pushes back on the peer whose message is being broadcast.
    #[cold]
    fn pause_sender(&self) {
        let Some(sender) = Channel::being_visited() else { return };
        if self.0.feed.0.lock().paused.iter().any(|(id, _)| *id == sender.id()) {
            return;
        }
        let Ok(pause) = sender.pause_guard() else { return };
        let mut feed = self.0.feed.0.lock();
        if feed.pending > BUSY_FROM / 2 {
            feed.paused.push((sender.id(), pause));
        }
    }
}

impl Members {
    fn any(&self) -> Option<&Channel> {
        self.channels.get(self.pacer).or_else(|| self.channels.iter().next().map(|(_, channel)| channel))
    }

    fn has_writable(&mut self) -> bool {
        if self.channels.get(self.pacer).is_some_and(Channel::is_writable) {
            return true;
        }
        let found = self.channels.iter().find(|(_, channel)| channel.is_writable());
        found.inspect(|(slot, _)| self.pacer = *slot).is_some()
    }
}
