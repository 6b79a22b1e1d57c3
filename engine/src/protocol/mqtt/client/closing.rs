//! The end of a client.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Client;
use super::session::{Phase, Session};
use crate::options::LONGEST_TIME;
use crate::{ErrorKind, Promise, Result, log};

/// How long DISCONNECT may take to leave after the deadline.
const FAREWELL: Duration = Duration::from_secs(1);

impl Client {
    /// Takes no more publishes and delivers no more messages. Once every publish has ended, or after
    /// `timeout`, it sends DISCONNECT; until then it connects again if it has to. Does not wait, and returns
    /// the promise of [`closed`](Self::closed). A second call does not move the deadline.
    pub fn close(&self, timeout: Duration) -> Result<Promise<()>> {
        let caller = Some(std::thread::current().id());
        let is_first = self.with_session(|Session { inbound, phase, .. }, _| {
            inbound.taken.take_if(|it| it.1 == caller).inspect(|it| _ = inbound.acknowledge(it.0));
            *phase < Phase::Closing
        })?;
        self.wind_down(Phase::Closing)?;
        let client = self.clone();
        let expire = move || client.cut();
        let timer = is_first.then(|| self.0.event_loop.schedule(timeout.min(LONGEST_TIME), expire).ok());
        let (is_idle, spare) = self.with_session(|session, later| {
            session.nudge(later);
            let mut timer = timer.flatten();
            if session.phase < Phase::Closed && session.timer.is_none() {
                session.timer = timer.take();
            }
            (!session.is_accepted && session.outbound.count == 0, timer)
        })?;
        spare.inspect(|timer| _ = timer.cancel());
        if is_idle {
            self.link().close()?;
        }
        Ok(self.closed())
    }

    /// Ends the client at once, with no DISCONNECT, so the broker publishes the will.
    pub fn abort(&self) -> Result<()> {
        self.wind_down(Phase::Closing)?;
        self.abort_channel();
        self.link().close()
    }

    /// A promise that ends after the state `Closed`, when every other has and the callbacks are dropped.
    /// If publishes were left it fails, as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) if any of them had
    /// been sent and otherwise as [`NotSent`](ErrorKind::NotSent), with the counts in its message.
    pub fn closed(&self) -> Promise<()> {
        self.0.closed.0.clone()
    }

    fn cut(&self) {
        let _ = self.link().close();
        let client = self.clone();
        let _ = self.0.event_loop.schedule(FAREWELL, move || client.abort_channel());
    }

    fn abort_channel(&self) {
        if let Ok(Some(channel)) = self.with_session(|session, _| session.channel.clone()) {
            let _ = channel.abort();
        }
    }

    pub(super) fn wind_down(&self, phase: Phase) -> Result<()> {
        let closed = self.closed_error(ErrorKind::Closed);
        self.with_session(|session, later| {
            self.0.is_running.store(false, Ordering::Release);
            session.wind_down(phase, &closed, later);
        })
    }

    /// The link has closed.
    pub(super) fn finish(&self) -> Result<()> {
        self.wind_down(Phase::Closed)?;
        let (outcome, timer, _channel) = self.with_session(|session, later| {
            session.subscriptions.give_up(later);
            (session.outbound.give_up(later), session.timer.take(), session.channel.take())
        })?;
        timer.inspect(|timer| _ = timer.cancel());
        if let Err(error) = self.0.outcome.get_or_init(|| outcome) {
            log::warning!("{self} {error}");
        }
        Ok(())
    }
}
