//! Hands messages from Redis to this node's members.

use std::sync::atomic::Ordering;

use super::envelope::Incoming;
use super::hub::Hub;
use crate::{Group, Marked, Result, log};

#[derive(Default)]
pub(super) struct Delivery {
    /// Spares a burst the lookups. While it is held, its name can lead to no other group.
    last_group: Option<Group>,
    has_warned: bool,
}

impl Delivery {
    /// A busy group pauses the connection, as it does any channel whose callback broadcasts.
    pub(super) fn deliver(&mut self, hub: &Hub, channel: &[u8], payload: &[u8]) -> Result<()> {
        let Some((name, has_envelope)) = hub.scheme.group_of(channel) else { return Ok(()) };
        let (mark, message) = match hub.scheme.open(payload, has_envelope) {
            Incoming::Echo => return Ok(()),
            Incoming::Broadcast(mark, message) if message.size() <= hub.options.max_message => {
                (mark, message)
            }
            Incoming::Broadcast(..) => return self.ignore_oversized(hub, channel),
            Incoming::Malformed => return self.ignore(hub, channel, "has no valid header"),
        };
        if self.last_group.as_ref().is_none_or(|it| it.name().as_bytes() != name) {
            let found = |name| hub.state.lock().subscriptions.get(name)?.group.clone();
            self.last_group = str::from_utf8(name).ok().and_then(found);
        }
        let Some(group) = &self.last_group else { return Ok(()) };
        // Only this loop writes it.
        hub.received.store(hub.received.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        match mark {
            Some(mark) => group.broadcast_locally(Marked::new(mark, message)),
            None => group.broadcast_locally(message),
        }
    }

    pub(super) fn ignore_oversized(&mut self, hub: &Hub, channel: &[u8]) -> Result<()> {
        self.ignore(hub, channel, &format!("is past the max_message of {}", hub.options.max_message))
    }

    /// Lets go of the last group, and allows another warning.
    pub(super) fn rest(&mut self) {
        *self = Self::default();
    }

    fn ignore(&mut self, hub: &Hub, channel: &[u8], fault: &str) -> Result<()> {
        hub.state.lock().stats.ignored += 1;
        if !std::mem::replace(&mut self.has_warned, true) {
            log::warning!("{hub}: a message on \"{}\" {fault}, and is ignored", channel.escape_ascii());
        }
        Ok(())
    }
}
