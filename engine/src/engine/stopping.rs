//! Stops an engine within a deadline, and waits for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Engine;
use crate::options::LONGEST_TIME;
use crate::runtime::Stop;
use crate::{Completer, DrainReport, EnginePhase, Error, ErrorKind, Promise, Result, is_loop_thread, log};

/// How long past the deadline a loop may take to abort its channels before it counts as stuck.
const GRACE: Duration = Duration::from_secs(1);

/// Shared by every loop that runs; the engine has stopped when the last one lets go.
pub(super) struct Running(Completer<()>);

impl Running {
    pub(super) fn new() -> (Promise<()>, Arc<Self>) {
        let (stopped, completer) = Promise::pair();
        completer.commit();
        (stopped, Arc::new(Self(completer)))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.complete(Ok(()));
    }
}

impl Engine {
    /// Starts to stop, and returns at once; callbacks may call this. A later call can only shorten the time.
    ///
    /// After the [`unready_period`](crate::EngineOptions::unready_period) the listeners close, and the
    /// accepted channels [drain](crate::Channel::drain). Those that were connected from here follow when that
    /// work is done, since it may need them, or new ones. What is left after `timeout` is logged, reported and cut.
    pub fn request_stop(&self, timeout: Duration) -> Result<()> {
        let timeout = timeout.min(LONGEST_TIME);
        let (deadline, delay) = (Instant::now() + timeout, self.options.unready_period.min(timeout / 2));
        let mut threads = self.owned()?.threads.lock();
        self.common.is_told_to_stop.store(true, Ordering::Release);
        self.common.is_stopping.fetch_or(delay.is_zero(), Ordering::Release);
        let accepting = threads.started.iter().map(|(it, _)| it).filter(|it| !self.loops.contains(it));
        let loops: Vec<_> = accepting.chain(&self.loops).cloned().collect();
        let stop = Stop::new(&self.common, &loops, delay, timeout);
        loops.iter().for_each(|event_loop| event_loop.stop(stop.clone()));
        let running = threads.running.take();
        drop(threads);
        self.owned()?.pools.stop_by(deadline);
        drop(running);
        Ok(())
    }

    /// Blocks until the engine has stopped, and returns true; or until `timeout` has passed.
    /// A loop on the caller's thread runs meanwhile, if this is that thread.
    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        self.ensure_may_wait("wait")?;
        let (threads, mut timeout) = (&self.owned()?.threads, timeout);
        if self.loops.first().is_some_and(|first| first.is_driven_by_this_thread()) {
            let started = Instant::now();
            self.drive(timeout)?;
            timeout = timeout.saturating_sub(started.elapsed());
        }
        let has_stopped = self.stopped.wait_for(timeout)?.is_some();
        if has_stopped {
            let ended = std::mem::take(&mut threads.lock().started);
            ended.into_iter().for_each(|(_, thread)| drop(thread.join()));
            self.owned()?.pools.join();
            self.owned()?.admins.join();
            self.owned()?.watchdog.get().inspect(|watchdog| watchdog.end());
        }
        Ok(has_stopped)
    }

    /// Stops within the [`stop_timeout`](crate::EngineOptions::stop_timeout).
    pub fn stop(&self) -> Result<DrainReport> {
        self.stop_within(self.options.stop_timeout)
    }

    /// [Requests a stop](Self::request_stop) and waits for it. Fails as timed out if a callback keeps
    /// its loop from ending; that thread is left to finish by itself.
    pub fn stop_within(&self, timeout: Duration) -> Result<DrainReport> {
        self.ensure_may_wait("stop")?;
        self.request_stop(timeout)?;
        // If the thread that should turn the loop does not, this one has to end it.
        let end_here = || self.options.on_caller_thread && self.drive(GRACE).is_ok();
        if self.wait(timeout.saturating_add(GRACE))? || end_here() && self.wait(Duration::ZERO)? {
            return self.stop_report();
        }
        Err(Error::new(
            ErrorKind::TimedOut,
            format!("a loop is still inside a callback {timeout:?} after the stop"),
        ))
    }

    /// A promise that is kept once every loop and worker pool has ended.
    pub fn stopped(&self) -> Promise<()> {
        self.stopped.clone()
    }

    /// Whether the engine has been told to stop.
    pub fn is_stopping(&self) -> bool {
        !self.common.process.is_current() || self.common.is_told_to_stop.load(Ordering::Acquire)
    }

    /// What stopping has had to cut so far.
    pub fn stop_report(&self) -> Result<DrainReport> {
        self.common.process.check().map(|()| self.common.ledger.report())
    }

    /// What a health check should answer: false once the engine has been told to stop, and while it is
    /// [marked](Self::set_ready) so.
    pub fn is_ready(&self) -> bool {
        self.common.is_ready()
    }

    /// Marks the engine as ready or not. It serves either way.
    pub fn set_ready(&self, is_ready: bool) {
        self.common.is_marked_ready.store(is_ready, Ordering::Release);
    }

    /// How far the engine has come.
    pub fn phase(&self) -> EnginePhase {
        self.observer.phase()
    }

    /// Stops with nobody left to turn the loop or to hear of a failure.
    pub(super) fn stop_for_good(&mut self) {
        let timeout = self.options.stop_timeout;
        let _ = self.request_stop(timeout);
        let driven = self.owned.as_mut().and_then(|owned| owned.driven.get_mut().ok()?.take());
        if let Some((reactor, _running)) = driven {
            if is_loop_thread() {
                reactor.handle().stop(Stop::new(&self.common, &[], Duration::ZERO, Duration::ZERO));
            }
            reactor.run_to_end();
        }
        if self.ensure_may_wait("stop").is_ok()
            && let Err(error) = self.stop_within(timeout)
        {
            log::warning!("{error}");
        }
    }
}
