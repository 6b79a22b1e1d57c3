//! What a group has broadcast and some member has not written yet.
//!
//! A broadcast is stored once. Each member has a [`Span`] in its mail, which stays open, and so covers
//! later broadcasts at no cost, until another call is queued behind it or the loop takes it. That
//! *cuts* it, and the member gets a new span with the next broadcast. So broadcasts keep their order
//! with every other call on a channel.
//!
//! The feed's lock is taken under a channel's, and no other is taken under it.

use std::sync::{Arc, OnceLock};

use crate::channel::{Budget, PauseGuard};
use crate::pipeline::{Batch, Completer, Promise};
use crate::sync::Mutex;

/// While more bytes than this wait for the loops, senders are held up, until half of them have gone.
pub(super) const BUSY_FROM: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Feed(pub(super) Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    /// What has been broadcast since a span was last cut, and what it costs.
    pub(super) open: Batch,
    open_cost: usize,
    /// The node that `open` will become, and how many came before it.
    tail: Arc<Node>,
    nodes: u64,
    /// The cost of all that waits.
    pub(super) pending: usize,
    budget: Option<Arc<Budget>>,
    /// The slots of members without an open span, as a list and by slot.
    unserved: Vec<u32>,
    is_unserved: Vec<bool>,
    open_spans: usize,
    pub(super) room: Option<(Promise<()>, Completer<()>)>,
    /// Channels whose handlers have broadcast while the group was busy, by id.
    pub(super) paused: Vec<(u64, PauseGuard)>,
}

#[derive(Default)]
struct Node(OnceLock<Filled>);

struct Filled {
    batch: Arc<Batch>,
    next: Arc<Node>,
    _receipt: Receipt,
}

/// Takes a batch off the books when the last member has written it.
struct Receipt {
    feed: Arc<Feed>,
    cost: usize,
    budget: Option<Arc<Budget>>,
}

/// A place in the feed. It keeps everything after it, so it must not be dropped under a lock.
#[derive(Clone)]
pub(super) struct Cursor {
    node: Arc<Node>,
    number: u64,
    offset: usize,
}

/// The broadcasts that one member has to write.
pub(in crate::channel) struct Span {
    feed: Arc<Feed>,
    cursor: Cursor,
    slot: u32,
    /// The number of the first node that it does not cover; `None` until it is cut.
    end: Option<u64>,
}

impl State {
    /// Where the next broadcast goes.
    pub(super) fn cursor(&self) -> Cursor {
        Cursor { node: self.tail.clone(), number: self.nodes, offset: self.open.len() }
    }

    /// Counts a message of the open batch, against `budget` too unless that batch has one already.
    pub(super) fn charge(&mut self, cost: usize, budget: &Arc<Budget>) {
        (self.open_cost, self.pending) = (self.open_cost + cost, self.pending + cost);
        self.budget.get_or_insert_with(|| budget.clone()).adjust(0, cost);
    }

    pub(super) fn is_unread(&self) -> bool {
        self.open_spans == 0
    }

    pub(super) fn mark_unserved(&mut self, slot: u32) {
        if self.is_unserved.len() <= slot as usize {
            self.is_unserved.resize(slot as usize + 1, false);
        }
        if !std::mem::replace(&mut self.is_unserved[slot as usize], true) {
            self.unserved.push(slot);
        }
    }

    /// Takes the slots that need a span, which count as having one until they are [returned](Feed::settle).
    pub(super) fn take_unserved(&mut self, into: &mut Vec<u32>) {
        std::mem::swap(&mut self.unserved, into);
        into.iter().for_each(|slot| self.is_unserved[*slot as usize] = false);
        self.open_spans += into.len();
    }

    /// The caller must hold a cursor, or the batch would be dropped under the lock.
    fn close_batch(&mut self, feed: &Arc<Feed>) {
        if self.open.len() > 0 {
            let (cost, next) = (std::mem::take(&mut self.open_cost), Arc::<Node>::default());
            let _receipt = Receipt { feed: feed.clone(), cost, budget: self.budget.take() };
            let batch = Arc::new(std::mem::take(&mut self.open));
            std::mem::replace(&mut self.tail, next.clone()).0.get_or_init(|| Filled {
                batch,
                next,
                _receipt,
            });
            self.nodes += 1;
        }
    }
}

impl Feed {
    /// `skipped` slots got no span after all, and those in `later` are to be tried again.
    pub(super) fn settle(self: &Arc<Self>, _keeps_batch: &Cursor, skipped: usize, later: &[u32]) {
        let mut state = self.0.lock();
        state.open_spans -= skipped;
        later.iter().for_each(|slot| state.mark_unserved(*slot));
        if state.open_spans == 0 {
            state.close_batch(self);
        }
    }

    /// Lets a waiting sender look again.
    pub(super) fn wake_senders(&self) {
        let room = self.0.lock().room.take();
        room.inspect(|(_, completer)| _ = completer.complete(Ok(())));
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.budget.as_ref().inspect(|budget| budget.adjust(self.cost, 0));
        let mut state = self.feed.0.lock();
        state.pending -= self.cost;
        if state.pending <= BUSY_FROM / 2 && (state.room.is_some() || !state.paused.is_empty()) {
            let paused = std::mem::take(&mut state.paused);
            drop(state);
            drop(paused);
            self.feed.wake_senders();
        }
    }
}

// By recursion, a long chain would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut filled = self.0.take();
        while let Some(Filled { batch, next, .. }) = filled {
            crate::log::discard(batch);
            filled = Arc::into_inner(next).and_then(|mut node| node.0.take());
        }
    }
}

impl Span {
    pub(super) fn new(feed: &Arc<Feed>, slot: u32, cursor: Cursor) -> Self {
        Self { feed: feed.clone(), cursor, slot, end: None }
    }

    /// Ends the span with what has been broadcast so far. Only under its channel's lock.
    pub(in crate::channel) fn cut(&mut self) {
        if self.end.is_none() {
            let mut state = self.feed.0.lock();
            state.close_batch(&self.feed);
            state.mark_unserved(self.slot);
            state.open_spans -= 1;
            self.end = Some(state.nodes);
        }
    }

    /// The batch that comes next, and the first message in it.
    pub(in crate::channel) fn front(&self) -> Option<(&Arc<Batch>, usize)> {
        let filled = self.cursor.node.0.get().filter(|_| Some(self.cursor.number) < self.end)?;
        Some((&filled.batch, self.cursor.offset))
    }

    /// Moves on to the message at `offset` in the front batch, or to the next batch.
    pub(in crate::channel) fn advance(&mut self, offset: usize) {
        self.cursor.offset = offset;
        if let Some(filled) = self.cursor.node.0.get().filter(|filled| filled.batch.len() == offset) {
            self.cursor = Cursor { node: filled.next.clone(), number: self.cursor.number + 1, offset: 0 };
        }
    }
}
