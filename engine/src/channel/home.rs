//! What a channel knows of the loop that it lives on.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use super::{Budget, ConnectionOptions, Directory};
use crate::log::LoopId;
use crate::pipeline::Executor;
use crate::stats::Counters;
use crate::sys::fork::Process;

pub(crate) trait Home: Executor + Any {
    /// Asks the loop to visit the connection in `slot` before its turn ends.
    fn notify(&self, slot: u32);

    fn notify_all(&self, slots: &[u32]) {
        slots.iter().for_each(|slot| self.notify(*slot));
    }

    fn now(&self) -> Instant;

    fn loop_id(&self) -> Option<LoopId> {
        None
    }
}

/// What the channels of one listener and loop have in common, so that none needs its own copy.
pub(crate) struct Settings {
    pub(crate) options: ConnectionOptions,
    /// Only accepted channels stop reading at the pause mark, or two peers could wait for each other.
    pub(crate) accepted: bool,
    /// The transport carries datagrams. A channel that counts as accepted is then bound, for any peer.
    pub(crate) datagrams: bool,
    pub(crate) home: Arc<dyn Home>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) groups: Arc<Directory>,
    pub(crate) process: Process,
}

impl Settings {
    /// Whether this is a UDP socket for any peer.
    pub(crate) fn is_bound(&self) -> bool {
        self.datagrams && self.accepted
    }

    /// Whether many peers share the channel, so that no error which one of them causes may close it.
    pub(super) fn survives_errors(&self) -> bool {
        self.is_bound()
    }
}
