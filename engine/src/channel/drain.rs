//! Closing in good order within a deadline, and the account of what had to be cut.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Channel;
use super::mail::Call;
use crate::options::LONGEST_TIME;
use crate::pipeline::{CloseReason, Completer, Promise, Signals};
use crate::sync::Mutex;
use crate::{Address, Result};

/// The end of a drain is kept for goodbyes and for sending: a fifth of its time, but no more than this.
const LONGEST_FAREWELL: Duration = Duration::from_secs(1);

/// Something that a drain did not wait for any longer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The label of a hold or of other work, or "unsent bytes".
    pub what: String,
    /// How many of those there were.
    pub count: u64,
    /// The id and the peer of the channel that it belonged to, if any.
    pub channel: Option<(u64, Address)>,
}

/// What a drain or a stop had to cut. It prints as a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DrainReport {
    /// Empty if everything ended in time.
    pub cuts: Vec<Cut>,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.channel.iter().try_for_each(|(id, peer)| write!(f, "channel {id} ({peer}): "))?;
        write!(f, "{} ({})", self.what, self.count)
    }
}

impl fmt::Display for DrainReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.cuts.split_first() else { return f.write_str("nothing was cut") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|cut| write!(f, "\n{cut}"))
    }
}

/// Collects a report, and hands it over when the last channel that takes part lets go.
#[derive(Default)]
pub(crate) struct Ledger {
    report: Mutex<DrainReport>,
    done: Option<Completer<DrainReport>>,
}

impl Ledger {
    pub(crate) fn reporting_to(done: Completer<DrainReport>) -> Arc<Self> {
        Arc::new(Self { report: Mutex::default(), done: Some(done) })
    }

    pub(crate) fn add(&self, cut: Cut) {
        self.report.lock().cuts.push(cut);
    }

    pub(crate) fn report(&self) -> DrainReport {
        self.report.lock().clone()
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.done.as_ref().inspect(|done| _ = done.complete(Ok(self.report())));
    }
}

/// The order to drain.
#[derive(Clone)]
pub(crate) struct Drain {
    pub(crate) reason: CloseReason,
    /// When to stop waiting for holds and close, and when to abort.
    pub(crate) close_at: Instant,
    pub(crate) deadline: Instant,
    pub(crate) ledgers: Vec<Arc<Ledger>>,
    /// Kept for as long as the channel's work goes on.
    pub(crate) while_working: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Drain {
    pub(crate) fn new(reason: CloseReason, now: Instant, timeout: Duration, ledger: Arc<Ledger>) -> Self {
        let deadline = now + timeout.min(LONGEST_TIME);
        let close_at = deadline - (timeout / 5).min(LONGEST_FAREWELL);
        Self { reason, close_at, deadline, ledgers: vec![ledger], while_working: Vec::new() }
    }

    /// A later order can only shorten the time.
    pub(crate) fn merge(&mut self, mut later: Self) {
        (self.close_at, self.deadline) =
            (self.close_at.min(later.close_at), self.deadline.min(later.deadline));
        later.ledgers.retain(|new| !self.ledgers.iter().any(|known| Arc::ptr_eq(known, new)));
        self.ledgers.append(&mut later.ledgers);
        self.while_working.append(&mut later.while_working);
    }

    pub(crate) fn record(&self, channel: &Channel, what: &str, count: usize) {
        let channel = channel.peer_address().ok().map(|peer| (channel.id(), peer));
        let cut = Cut { what: what.into(), count: count as u64, channel };
        self.ledgers.iter().for_each(|ledger| ledger.add(cut.clone()));
    }
}

impl Channel {
    /// Closes the channel in good order within `timeout`: takes no new messages, tells the handlers
    /// ([`on_draining`](crate::Handler::on_draining)), waits for [labelled holds](Self::hold_for), and closes
    /// as drained. The promise is kept once it has closed, and lists what had to be cut.
    pub fn drain(&self, timeout: Duration) -> Result<Promise<DrainReport>> {
        let (promise, done) = self.promise();
        let now = self.0.settings.home.now();
        self.begin_drain(Drain::new(CloseReason::Drained, now, timeout, Ledger::reporting_to(done)))?;
        Ok(promise)
    }

    /// Whether the channel, its listener or its engine has begun to drain it.
    pub fn is_draining(&self) -> bool {
        self.0.signals.any(Signals::DRAINING)
    }

    pub(crate) fn begin_drain(&self, drain: Drain) -> Result<()> {
        let (reason, call) = (drain.reason.clone(), Call::Drain(Box::new(drain)));
        let locked = self.lock_before(super::shared::Phase::Closed)?;
        let is_connecting = locked.state.local.is_none();
        self.0.signals.set(Signals::DRAINING, true);
        locked.post(call);
        if is_connecting {
            let _ = self.close_with(reason);
        }
        Ok(())
    }
}
