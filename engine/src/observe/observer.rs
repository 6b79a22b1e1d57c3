//! The parts of an engine that can be looked at.

use std::sync::Arc;

use crate::runtime::Common;
use crate::sync::Mutex;
use crate::{EventLoop, Promise, WorkerPool};

/// The stages of an engine's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnginePhase {
    /// It serves, and is [ready](crate::Engine::is_ready).
    Serving,
    /// It serves, and is not ready.
    Unready,
    /// Its listeners have closed, and its channels are finishing their work.
    Draining,
    /// Its loops and workers have ended.
    Stopped,
}

impl EnginePhase {
    pub(super) const ALL: [Self; 4] = [Self::Serving, Self::Unready, Self::Draining, Self::Stopped];

    /// The phase's name, which is the same in every language.
    pub fn name(self) -> &'static str {
        match self {
            Self::Serving => "serving",
            Self::Unready => "unready",
            Self::Draining => "draining",
            Self::Stopped => "stopped",
        }
    }
}

/// Lets a thread watch an engine without owning it.
#[derive(Clone)]
pub(crate) struct Observer {
    pub(crate) common: Arc<Common>,
    pub(crate) loops: Vec<EventLoop>,
    pub(crate) worker_pools: Arc<Mutex<Vec<WorkerPool>>>,
    pub(crate) stopped: Promise<()>,
}

impl Observer {
    pub(crate) fn phase(&self) -> EnginePhase {
        if !self.common.process.is_current() || self.stopped.result().is_some() {
            EnginePhase::Stopped
        } else if self.common.check_running().is_err() {
            EnginePhase::Draining
        } else if self.common.is_ready() {
            EnginePhase::Serving
        } else {
            EnginePhase::Unready
        }
    }
}
