//! Stops an engine within a deadline, and waits for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Engine;
use crate::options::LONGEST_TIME;
use crate::{Completer, Error, ErrorKind, Promise, Result, is_loop_thread, log};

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
    /// Starts to stop, and returns at once; callbacks may call this. Listeners close, and channels
    /// close as [`close`](crate::Channel::close) does. What is still unsent after `timeout` is logged
    /// and cut. A later call can only shorten the time.
    pub fn request_stop(&self, timeout: Duration) -> Result<()> {
        let deadline = Instant::now() + timeout.min(LONGEST_TIME);
        let mut threads = self.owned()?.threads.lock();
        self.common.is_stopping.store(true, Ordering::Release);
        let accepting = threads.started.iter().map(|(it, _)| it).filter(|it| !self.loops.contains(it));
        accepting.chain(&self.loops).for_each(|event_loop| event_loop.stop(deadline));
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
        }
        Ok(has_stopped)
    }

    /// Stops within the [`stop_timeout`](crate::EngineOptions::stop_timeout).
    pub fn stop(&self) -> Result<()> {
        self.stop_within(self.options.stop_timeout)
    }

    /// [Requests a stop](Self::request_stop) and waits for it. Fails as timed out if a callback keeps
    /// its loop from ending; that thread is left to finish by itself.
    pub fn stop_within(&self, timeout: Duration) -> Result<()> {
        self.ensure_may_wait("stop")?;
        self.request_stop(timeout)?;
        // If the thread that should turn the loop does not, this one has to end it.
        let end_here = || self.options.on_caller_thread && self.drive(GRACE).is_ok();
        if self.wait(timeout.saturating_add(GRACE))? || end_here() && self.wait(Duration::ZERO)? {
            return Ok(());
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
        self.common.check_running().is_err()
    }

    /// Stops with nobody left to turn the loop or to hear of a failure.
    pub(super) fn stop_for_good(&mut self) {
        let timeout = self.options.stop_timeout;
        let _ = self.request_stop(timeout);
        let driven = self.owned.as_mut().and_then(|owned| owned.driven.get_mut().ok()?.take());
        if let Some((reactor, _running)) = driven {
            if is_loop_thread() {
                reactor.handle().stop(Instant::now());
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
