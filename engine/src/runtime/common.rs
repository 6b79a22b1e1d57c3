//! What the loops of one engine share.

use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Hooks;
use super::resolver::Resolver;
use super::roll::Roll;
use crate::channel::{Budget, Directory, Ledger, Quotas, TurnLimits};
use crate::sys::fork::Process;
use crate::{Error, ErrorKind, Result};

/// The budgets of one turn.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) channel: TurnLimits,
    pub(crate) accepts: usize,
    pub(crate) tasks: usize,
}

pub(crate) struct Common {
    pub(crate) budget: Arc<Budget>,
    pub(crate) groups: Arc<Directory>,
    pub(crate) hooks: Arc<dyn Hooks>,
    pub(crate) listeners: Arc<Roll>,
    pub(crate) process: Process,
    pub(crate) quotas: Arc<Quotas>,
    /// What a stop has had to cut.
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) is_marked_ready: AtomicBool,
    pub(crate) is_told_to_stop: AtomicBool,
    /// The time for which it serves on after that has passed.
    pub(crate) is_stopping: AtomicBool,
    /// The work of its accepted channels has ended too, so nothing needs a new connection any more.
    pub(super) is_past_connecting: AtomicBool,
    pub(super) limits: Limits,
    pub(super) descriptor_floor: RawFd,
    pub(super) resolver: Arc<Resolver>,
}

impl Common {
    pub(crate) fn new(
        memory_budget: usize,
        descriptor_floor: RawFd,
        limits: Limits,
        hooks: Arc<dyn Hooks>,
    ) -> Arc<Self> {
        Arc::new(Self {
            budget: Budget::new(memory_budget),
            groups: Arc::default(),
            resolver: Resolver::new(hooks.clone()),
            hooks,
            listeners: Arc::default(),
            process: Process::current(),
            quotas: Arc::default(),
            ledger: Arc::default(),
            is_marked_ready: AtomicBool::new(true),
            is_told_to_stop: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
            is_past_connecting: AtomicBool::new(false),
            limits,
            descriptor_floor,
        })
    }

    /// For a loop that works like this engine's, and takes no part in its figures or in its stop.
    #[cfg(feature = "http")]
    pub(crate) fn sibling(&self, memory_budget: usize) -> Arc<Self> {
        Self::new(memory_budget, self.descriptor_floor, self.limits, self.hooks.clone())
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.is_marked_ready.load(Ordering::Acquire) && !self.is_told_to_stop.load(Ordering::Acquire)
    }

    /// Whether new work may still be taken on.
    pub(crate) fn check_running(&self) -> Result<()> {
        self.process.check()?;
        if self.is_stopping.load(Ordering::Acquire) { Err(stopped()) } else { Ok(()) }
    }

    pub(super) fn check_may_connect(&self) -> Result<()> {
        self.process.check()?;
        if self.is_past_connecting.load(Ordering::Acquire) { Err(stopped()) } else { Ok(()) }
    }
}

pub(crate) fn stopped() -> Error {
    Error::new(ErrorKind::Closed, "the engine has been stopped")
}
