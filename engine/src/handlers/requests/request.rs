//! One request, as its caller and its table share it.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use super::RequestId;
use super::table::Table;
use crate::{Completer, Error, ErrorKind, OwnedMessage, Promise, Result};

/// A request on its way. It ends exactly once: with its reply, as [`NotSent`](ErrorKind::NotSent), or as
/// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown). Dropping it cancels nothing.
#[derive(Clone)]
#[must_use = "the reply, and a failure to send, come only through the promise"]
pub struct Request {
    promise: Promise<OwnedMessage>,
    /// `None` if it was refused at once.
    entry: Option<(Arc<Ticket>, Weak<Table>)>,
}

impl Request {
    pub(super) fn new(promise: Promise<OwnedMessage>, ticket: Arc<Ticket>, table: &Arc<Table>) -> Self {
        Self { promise, entry: Some((ticket, Arc::downgrade(table))) }
    }

    /// A request that has ended as not sent, for a layer that has no channel to give it to.
    pub fn refused(
        (promise, completer): (Promise<OwnedMessage>, Completer<OwnedMessage>),
        why: impl fmt::Display,
    ) -> Self {
        completer.complete(Err(not_sent(why)));
        Self { promise, entry: None }
    }

    /// The promise of the reply. Its callbacks run on the channel's loop, or on a thread that cancels.
    pub fn promise(&self) -> &Promise<OwnedMessage> {
        &self.promise
    }

    /// Blocks until the request ends, which its deadline sees to.
    pub fn wait(&self) -> Result<OwnedMessage> {
        self.promise.wait(Duration::MAX)
    }

    /// Ends the request now, as not sent if it was still waiting for its turn. Returns false if it had
    /// ended already. Either way the promise has its result from here on.
    pub fn cancel(&self) -> bool {
        // In a forked child there always is a result, which keeps it off the table's lock.
        let Some((ticket, table)) = self.entry.as_ref().filter(|_| self.promise.result().is_none()) else {
            return false;
        };
        if let Some(table) = table.upgrade() {
            table.withdraw(ticket);
        }
        ticket.fail("it was cancelled")
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.promise.result()).finish()
    }
}

pub(super) struct Ticket {
    pub(super) id: RequestId,
    pub(super) deadline: Instant,
    pub(super) reply: Completer<OwnedMessage>,
    /// Its place in the queue, if it has had to wait.
    pub(super) turn: OnceLock<u64>,
    /// Raised before the write, under the table's lock, and only while the ticket is in the table. So
    /// once it has left the table, a flag that is down stays down.
    is_sent: AtomicBool,
    /// The write's own promise, which may know that no byte left after all.
    pub(super) written: OnceLock<Promise<()>>,
}

impl Ticket {
    pub(super) fn new(id: RequestId, deadline: Instant, reply: Completer<OwnedMessage>) -> Arc<Self> {
        let (turn, written) = Default::default();
        Arc::new(Self { id, deadline, reply, turn, is_sent: false.into(), written })
    }

    pub(super) fn is_sent(&self) -> bool {
        self.is_sent.load(Ordering::Acquire)
    }

    pub(super) fn mark_sent(&self) {
        self.is_sent.store(true, Ordering::Release);
    }

    /// The error of a write of which no byte left.
    pub(super) fn write_failure(&self) -> Option<Error> {
        self.written.get()?.result()?.err().filter(|error| !error.partly_sent())
    }

    /// Ends a request that has left its table. Returns false if it had ended already.
    pub(super) fn fail(&self, why: impl fmt::Display) -> bool {
        self.reply.complete(Err(match self.write_failure() {
            Some(error) => not_sent(error),
            None if self.is_sent() => {
                let text = format!("request {:?} may have reached the peer, but {why}", self.id);
                Error::new(ErrorKind::OutcomeUnknown, text)
            }
            None => not_sent(why),
        }))
    }
}

pub(super) fn not_sent(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::NotSent, format!("the request was not sent: {why}"))
}
