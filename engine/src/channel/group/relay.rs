//! How named groups reach their members on other nodes.

use super::Group;
use crate::Result;
use crate::channel::Channel;
use crate::pipeline::{Message, Promise};

/// Carries an engine's broadcasts to other nodes, and theirs to [`Group::broadcast_locally`]. Any thread
/// calls it, under no lock of the engine's. See [`EventLoop::set_relay`](crate::EventLoop::set_relay).
pub trait Relay: Send + Sync {
    /// Before a broadcast: returns whether there is room for it. After an error nobody gets it. Unless the
    /// sender `may_wait`, it goes on even without room.
    fn admit(&self, group: &Group, parts: &[Message<'_>], may_wait: bool) -> Result<bool>;

    /// Takes a broadcast that was admitted, and that this node's members are getting.
    fn forward(&self, group: &Group, parts: &[Message<'_>]);

    /// While there is no room: a promise that is kept when there is.
    fn room(&self) -> Option<Promise<()>>;

    /// A callback of `sender` has broadcast without room, so it should stop reading until there is.
    fn hold_up(&self, sender: &Channel);

    /// The group may have got its first member, or lost its last.
    fn members_changed(&self, group: &Group);

    /// See [`Group::subscribed`].
    fn subscribed(&self, group: &Group) -> Result<Promise<()>>;
}

impl Group {
    /// A promise that is kept as soon as what other nodes broadcast reaches the members here. Add a member
    /// first: it fails as not found if the group has none, or loses its last. For a group that does not span
    /// nodes it is kept at once.
    pub fn subscribed(&self) -> Result<Promise<()>> {
        self.0.process.check()?;
        let Some(relay) = self.0.relay.get() else {
            let (promise, completer) = Promise::pair();
            completer.complete(Ok(()));
            return Ok(promise);
        };
        relay.subscribed(self)
    }

    /// After a member has joined or left, which has made `count` of them.
    pub(super) fn tell_relay(&self, count: usize) {
        self.0.relay.get().filter(|_| count <= 1).inspect(|relay| relay.members_changed(self));
    }

    #[inline(never)]
    pub(super) fn publish_everywhere(
        &self,
        relay: &dyn Relay,
        parts: &[Message<'_>],
        except: u64,
        needs_room: bool,
    ) -> Result<bool> {
        self.0.process.check()?;
        let has_room = relay.admit(self, parts, needs_room)?;
        if needs_room && !has_room || !self.publish_here(parts, except, needs_room)? {
            return Ok(false);
        }
        relay.forward(self, parts);
        if !has_room && let Some(sender) = Channel::being_visited() {
            relay.hold_up(&sender);
        }
        Ok(true)
    }
}
