//! What any thread can see of a loop, even while that is stuck.

use std::sync::Arc;
use std::time::Instant;

use super::EventLoop;
use crate::stats::Counters;
use crate::{Channel, HandlerId};

/// Where a loop is in its turn.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pulse {
    /// When the turn began, which also tells it from the next.
    pub began: Instant,
    /// The channel that is being served. There is none in a task, a loop's own timer or a set-up.
    pub channel: Option<Channel>,
    /// The name of the handler that was called last. An `on_write` counts as part of the handler that writes,
    /// unless it is [watched](crate::Context::watched).
    pub handler: Option<String>,
}

impl EventLoop {
    /// Where the loop is now, or `None` between turns. The channel and the handler are sure to belong
    /// together only if it is stuck.
    pub fn pulse(&self) -> Option<Pulse> {
        let began = self.turn_began()?;
        let (channel, handler) = self.counters().position.channel_and_handler();
        let channel = Channel::from_id(channel).ok();
        let handler = channel.as_ref().and_then(|it| Some(it.layout().name_of(HandlerId(handler))?.into()));
        Some(Pulse { began, channel, handler })
    }

    pub(crate) fn turn_began(&self) -> Option<Instant> {
        self.check_process().ok()?;
        Some(self.counters().epoch + self.counters().position.turn_began()?)
    }

    pub(crate) fn counters(&self) -> &Arc<Counters> {
        &self.0.counters
    }

    pub(crate) fn queued_tasks(&self) -> usize {
        self.0.inbox.queued_tasks()
    }
}
