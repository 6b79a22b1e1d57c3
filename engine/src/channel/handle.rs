//! The handle to a channel that any thread may hold.

use std::fmt;
use std::sync::Arc;

use super::mail::{Call, TimerCallback, TimerTask};
use super::shared::{CHANNELS, Phase, Shared};
use super::{Pipeline, Schedule, Scheduled, Timer};
use crate::pipeline::{CloseReason, Context, HandlerId, Item, Promise, Signals};
use crate::{Address, Error, ErrorKind, Object, Result};

/// One connection. Clones are cheap, and any thread may use them.
///
/// If one call returns before another starts, on whatever threads, they take effect in that order.
/// Once the channel has closed, calls fail as [`Closed`](ErrorKind::Closed).
#[derive(Clone)]
pub struct Channel(pub(super) Arc<Shared>);

impl Channel {
    /// A number that no other channel of this process has or gets. Never 0.
    #[inline]
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The channel with this id, until its closed event has been delivered.
    pub fn from_id(id: u64) -> Result<Self> {
        CHANNELS.get(id).map_err(|error| match error.kind() {
            ErrorKind::InvalidHandle if id != 0 => {
                Error::new(ErrorKind::Closed, format!("channel {id} is closed"))
            }
            _ => error,
        })
    }

    /// The peer's address; until a connect has succeeded, the address that was asked for.
    pub fn peer_address(&self) -> Result<Address> {
        Ok(self.lock()?.state.peer.clone())
    }

    /// This side's address, once the channel is connected.
    pub fn local_address(&self) -> Result<Option<Address>> {
        Ok(self.lock()?.state.local.as_deref().cloned())
    }

    /// The channel's handlers.
    pub fn pipeline(&self) -> Pipeline {
        Pipeline(self.clone())
    }

    /// Whether the channel is neither closing nor closed.
    pub fn is_open(&self) -> bool {
        self.lock_before(Phase::Closing).is_ok()
    }

    /// Why the channel closed, once it has. After the closed event, its error has no [cause](Error::cause).
    pub fn close_reason(&self) -> Option<CloseReason> {
        self.lock().ok()?.state.extras.as_ref()?.reason.clone()
    }

    /// Stops delivering messages, starting with the very next one. Pauses do not add up, and they are
    /// apart from the engine's own: reading goes on only when nobody has it paused.
    pub fn pause(&self) -> Result<()> {
        self.post(Call::Pause(true))
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) -> Result<()> {
        self.post(Call::Pause(false))
    }

    /// Sends a user event through the pipeline, from the head. A pause does not hold it back. It fails as
    /// overloaded if the loop is so far behind that its queued calls have spent the memory budget.
    pub fn fire(&self, event: &Object) -> Result<()> {
        let (locked, settings) = (self.lock_before(Phase::Closed)?, &self.0.settings);
        let queued = locked.state.mail.as_ref().map_or(0, |mail| mail.charged);
        if queued > settings.options.pause_mark && settings.budget.is_exceeded() {
            drop(locked);
            let text = format!("the calls that wait for the loop of {self} are past the memory_budget");
            return Err(Error::new(ErrorKind::Overloaded, text));
        }
        locked.post(Call::Pass(HandlerId::HEAD, Item::Alert(event.clone())));
        Ok(())
    }

    /// Sends an error through the pipeline, from the head. If no handler takes it, the channel closes.
    pub fn raise(&self, error: Error) -> Result<()> {
        self.post(Call::Pass(HandlerId::HEAD, Item::Error { error, closes: true }))
    }

    /// Runs `callback` on the channel's loop, with a context at the tail. The timer ends with the channel.
    pub fn schedule(
        &self,
        when: impl Into<Schedule>,
        mut callback: impl FnMut(&mut Context<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Timer> {
        self.schedule_at(HandlerId::TAIL, when.into(), Box::new(move |_, cx| callback(cx)))
    }

    pub(super) fn schedule_at(
        &self,
        at: HandlerId,
        when: Schedule,
        callback: Box<TimerCallback>,
    ) -> Result<Timer> {
        let (scheduled, timer) = self.make_timer(at, when, callback)?;
        self.post(Call::Timer(scheduled)).map(|()| timer)
    }

    pub(super) fn make_timer(
        &self,
        at: HandlerId,
        when: Schedule,
        callback: Box<TimerCallback>,
    ) -> Result<(Scheduled<TimerTask>, Timer)> {
        let settings = &self.0.settings;
        settings.process.check()?;
        Scheduled::new(when, settings.home.now(), &settings.counters, (at, callback))
    }

    /// Sends all that was written and then FIN, and goes on reading. The channel closes when the peer
    /// ends its side too.
    pub fn half_close(&self) -> Result<()> {
        let locked = self.lock_before(Phase::Closed)?;
        if !self.0.signals.any(Signals::ENDED) {
            self.0.signals.set(Signals::ENDED, true);
            locked.post(Call::EndOutput);
        }
        Ok(())
    }

    /// Sends all that was written and then FIN, and closes once the peer has it. No more messages are
    /// delivered. Does not wait: see [`closed`](Self::closed).
    pub fn close(&self) -> Result<()> {
        self.close_with(CloseReason::Local)
    }

    /// Like [`close`](Self::close), with a reason such as [`CloseReason::User`].
    pub fn close_with(&self, reason: CloseReason) -> Result<()> {
        self.end(Phase::Closing, reason)
    }

    /// Resets the connection without waiting for what is unsent.
    pub fn abort(&self) -> Result<()> {
        self.abort_with(CloseReason::Aborted)
    }

    /// Like [`abort`](Self::abort), with a reason such as [`CloseReason::User`].
    pub fn abort_with(&self, reason: CloseReason) -> Result<()> {
        self.end(Phase::Aborting, reason)
    }

    fn end(&self, phase: Phase, reason: CloseReason) -> Result<()> {
        let mut locked = self.lock()?;
        locked.state.is_closed_by_user |=
            matches!(reason, CloseReason::Local | CloseReason::Aborted | CloseReason::User(_));
        if locked.state.phase >= Phase::Closed {
            return Err(locked.refusal());
        }
        locked.end(phase, reason);
        Ok(())
    }

    /// A promise of the close reason, kept after the last callback.
    pub fn closed(&self) -> Result<Promise<CloseReason>> {
        let mut state = self.lock()?.state;
        if state.phase < Phase::Released {
            return Ok(state.extras().closed.get_or_insert_with(|| self.promise()).0.clone());
        }
        let (promise, completer) = self.promise();
        completer.complete(Ok(state.extras().reason.clone().unwrap_or(CloseReason::Local)));
        Ok(promise)
    }

    /// The time on the channel's clock, which a test channel moves by hand.
    pub fn now(&self) -> std::time::Instant {
        self.0.settings.home.now()
    }

    /// A promise whose callbacks run on the channel's loop, or where it is completed. Nobody can cancel it.
    pub fn promise<T: Clone + Send + 'static>(&self) -> (Promise<T>, crate::Completer<T>) {
        Promise::on_loop(self.0.settings.home.clone(), None)
    }

    pub(super) fn post(&self, call: Call) -> Result<()> {
        self.lock_before(Phase::Closed).map(|locked| locked.post(call))
    }
}

impl PartialEq for Channel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Channel {}

impl std::hash::Hash for Channel {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.id().hash(hasher);
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "channel {}", self.id())?;
        self.peer_address().map_or(Ok(()), |peer| write!(f, " ({peer})"))
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
