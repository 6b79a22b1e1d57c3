//! Gives an engine's named groups a way to other nodes.

use std::sync::Arc;

use super::EventLoop;
use crate::{Relay, Result};

impl EventLoop {
    /// Has every named group of this loop's engine, present or future, span nodes through `relay`. An engine
    /// takes one, and keeps it for life.
    pub fn set_relay(&self, relay: Arc<dyn Relay>) -> Result<()> {
        self.check_process().and_then(|()| self.0.common.groups.set_relay(&relay))
    }
}
