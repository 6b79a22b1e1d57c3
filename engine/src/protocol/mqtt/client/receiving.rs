//! Taking messages from a client, and acknowledging them.

use std::thread::{self, ThreadId};
use std::time::Duration;

use super::session::Phase;
use super::{Client, Receipt, Received};
use crate::options::invalid;
use crate::{CloseReason, Error, ErrorKind, Promise, Result, log};

impl Client {
    /// Waits for the next message, on a client that has no `on_message`. Unless `manual_ack` is set, the call
    /// first acknowledges the one before, and so does a [`close`](Self::close) on the same thread.
    /// It fails as [`Closed`](ErrorKind::Closed) once the client is closing.
    pub fn receive(&self, timeout: Duration) -> Result<Received> {
        let taker = thread::current().id();
        self.retry("message", timeout, || self.take(Some(taker)), Self::readable)
    }

    /// Like [`receive`](Self::receive), without the wait. A close does not acknowledge its message.
    pub fn try_receive(&self) -> Result<Option<Received>> {
        self.take(None)
    }

    /// A promise that is kept when there is a message to receive, and fails if the client closes first.
    pub fn readable(&self) -> Result<Promise<()>> {
        self.when(Phase::Stopping, |it| (it.inbound.inbox_bytes > 0, &mut it.readable))
    }

    fn take(&self, taker: Option<ThreadId>) -> Result<Option<Received>> {
        if self.0.has_callback {
            return Err(invalid(format!("{self} gives its messages to on_message")));
        }
        self.with_session(|session, later| {
            let inbound = &mut session.inbound;
            inbound.taken.take().inspect(|it| _ = inbound.acknowledge(it.0));
            let received = inbound.pop();
            let receipt = received.as_ref().map(Received::receipt).filter(|it| it.0 != 0);
            inbound.taken = receipt.filter(|_| !self.options().manual_ack).map(|it| (it, taker));
            session.follow_consumer(self.options(), later);
            if session.phase > Phase::Running {
                Err(self.closed_error(ErrorKind::Closed))
            } else {
                Ok(received)
            }
        })?
    }

    /// Acknowledges a message, from any thread and in any order. The broker hears of it once all that came
    /// before it are acknowledged too.
    ///
    /// Returns false if there was nothing to do: at QoS 0, for a second call, and at QoS 1 if the connection
    /// that brought it has ended. A persistent session then brings that message again.
    pub fn ack(&self, receipt: Receipt) -> Result<bool> {
        if receipt.0 == 0 {
            return Ok(false);
        }
        self.with_session(|session, later| {
            let was_owed = session.inbound.acknowledge(receipt);
            session.follow_consumer(self.options(), later);
            was_owed
        })
    }

    /// Logs that a message could not be handled, and leaves it unacknowledged. A broker repeats messages
    /// only on a new connection, so at QoS 1 and 2 this one is ended.
    pub fn fail(&self, receipt: Receipt, error: Error) -> Result<()> {
        log::write(
            log::Level::Error,
            Some(&error),
            format_args!("{self} failed to handle a message: {error}"),
        );
        let channel = self.with_session(|it, _| it.inbound.forget(receipt).then(|| it.channel.clone()))?;
        channel.flatten().inspect(|channel| _ = channel.close_with(CloseReason::Error(error)));
        Ok(())
    }
}
