//! Drains the channels of one listener.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::tasks::Task;
use super::{Listener, Reactor};
use crate::channel::{Drain, Ledger, Settings};
use crate::{CloseReason, DrainReport, Promise, Result};

impl Listener {
    /// Stops accepting, and [drains](crate::Channel::drain) every channel that this listener has accepted.
    /// The promise is kept once they have all closed, and lists what had to be cut.
    pub fn drain(&self, timeout: Duration) -> Result<Promise<DrainReport>> {
        let (promise, done) = Promise::on_loop(self.home().0.clone(), None);
        let drain = Drain::new(CloseReason::Drained, Instant::now(), timeout, Ledger::reporting_to(done));
        let workers = self.workers().to_vec();
        // By then every connection is in its loop's queue, ahead of these tasks.
        self.close()?.on_done(move |_| {
            for (event_loop, settings) in workers {
                let _ = event_loop.post(Task::Drain(settings, Box::new(drain.clone())));
            }
        })?;
        Ok(promise)
    }
}

impl Reactor {
    pub(super) fn drain_those_of(&self, listener: &Arc<Settings>, drain: &Drain) {
        for (_, channel) in self.channels().iter().filter(|(_, it)| Arc::ptr_eq(it.settings(), listener)) {
            let _ = channel.begin_drain(drain.clone());
        }
    }
}
