//! The loop that runs on the caller's thread.

use std::os::fd::RawFd;
use std::sync::{Arc, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use super::{Engine, Running};
use crate::options::{LONGEST_TIME, invalid};
use crate::pipeline::blocking::{ensure_may_block, would_deadlock};
use crate::runtime::Reactor;
use crate::{Error, ErrorKind, Result};

type Driven<'a> = MutexGuard<'a, Option<(Reactor, Arc<Running>)>>;

impl Engine {
    /// Runs one turn of a loop [on the caller's thread](crate::EngineOptions::on_caller_thread), waiting
    /// at most `timeout` for work. That thread is the loop's from now on. Returns false once the engine
    /// has stopped.
    pub fn turn(&self, timeout: Duration) -> Result<bool> {
        self.turn_for_host(|reactor| {
            reactor.handle().drive_from_this_thread();
            reactor.turn(Some(timeout))
        })
    }

    /// Like [`turn`](Self::turn), without asking the kernel for events: runs queued calls, tasks and due
    /// timers, and sends what they wrote. See [`Hooks::will_run_pending`](crate::Hooks::will_run_pending).
    pub fn run_pending(&self) -> Result<bool> {
        self.turn_for_host(Reactor::run_pending)
    }

    fn turn_for_host(&self, work: impl FnOnce(&mut Reactor) -> Result<()>) -> Result<bool> {
        ensure_may_block("turn")?;
        let mut driven = self.driven()?;
        run(&mut driven, work)?;
        Ok(driven.as_ref().inspect(|(reactor, _)| reactor.hand_to_host()).is_some())
    }

    /// For a host's own loop: a descriptor that becomes readable when [`turn`](Self::turn) has work.
    pub fn descriptor(&self) -> Result<RawFd> {
        let driven = self.driven()?;
        let (reactor, _) =
            driven.as_ref().ok_or_else(|| Error::new(ErrorKind::Closed, "the engine has stopped"))?;
        Ok(reactor.descriptor())
    }

    /// For a host's own loop: how long it may sleep before the next [`turn`](Self::turn).
    pub fn next_timeout(&self) -> Result<Option<Duration>> {
        Ok(self.driven()?.as_ref().and_then(|(reactor, _)| reactor.next_timeout()))
    }

    /// Turns the loop until the engine has stopped or `timeout` has passed.
    pub(super) fn drive(&self, timeout: Duration) -> Result<()> {
        let mut driven = self.driven()?;
        let deadline = Instant::now() + timeout.min(LONGEST_TIME);
        turn(&mut driven, timeout)?;
        while let Some(left) = deadline.checked_duration_since(Instant::now()).filter(|_| driven.is_some()) {
            turn(&mut driven, left)?;
        }
        driven.as_ref().inspect(|(reactor, _)| reactor.hand_to_host());
        Ok(())
    }

    fn driven(&self) -> Result<Driven<'_>> {
        if !self.options.on_caller_thread {
            return Err(invalid("this engine runs its loops itself; start it with on_caller_thread"));
        }
        match self.owned()?.driven.try_lock() {
            Ok(driven) => Ok(driven),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => Err(would_deadlock("a call during the loop's turn")),
        }
    }
}

fn turn(driven: &mut Driven<'_>, timeout: Duration) -> Result<()> {
    run(driven, |reactor| reactor.turn(Some(timeout)))
}

fn run(driven: &mut Driven<'_>, work: impl FnOnce(&mut Reactor) -> Result<()>) -> Result<()> {
    if let Some((reactor, _)) = driven.as_mut() {
        work(reactor)?;
    }
    driven.take_if(|(reactor, _)| reactor.has_ended());
    Ok(())
}
