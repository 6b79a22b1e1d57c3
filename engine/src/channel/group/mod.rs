//! Sets of channels, across loops.

mod broadcasting;
mod directory;
mod feed;
mod relay;

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use slab::Slab;

pub(crate) use self::directory::Directory;
use self::feed::Feed;
pub(in crate::channel) use self::feed::Span;
pub use self::relay::Relay;
use super::Channel;
use super::membership::Membership;
use super::shared::Phase;
use crate::Result;
use crate::sync::{Mutex, MutexGuard};
use crate::sys::fork::Process;

/// A set of channels to broadcast to. Clones are cheap, and any thread may use them.
///
/// A channel leaves its groups before its closed event. Calls on a group keep their order with each
/// other, and with those on its members.
#[derive(Clone)]
pub struct Group(Arc<Shared>);

struct Shared {
    name: Box<str>,
    directory: Weak<Directory>,
    process: Process,
    relay: OnceLock<Arc<dyn Relay>>,
    /// Held for the length of a broadcast, and taken before any channel's lock.
    members: Mutex<Members>,
    feed: Arc<Feed>,
}

#[derive(Default)]
struct Members {
    channels: Slab<Channel>,
    /// The slot of a member that was writable when a sender last looked, or that has joined last.
    pacer: usize,
    spare_slots: Vec<u32>,
}

impl Group {
    /// An empty group of its own, which no name leads to. See [`Engine::group`](crate::Engine::group).
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::listed("", Weak::new())
    }

    fn listed(name: &str, directory: Weak<Directory>) -> Self {
        let (members, feed, process) = (Mutex::default(), Arc::default(), Process::current());
        Self(Arc::new(Shared {
            name: name.into(),
            directory,
            process,
            relay: OnceLock::new(),
            members,
            feed,
        }))
    }

    /// The name that leads to the group, or an empty one.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Adds a channel, which gets what is broadcast from now on, or once it is connected. Returns false
    /// if it was a member already.
    pub fn add(&self, channel: &Channel) -> Result<bool> {
        let mut members = self.lock()?;
        let mut state = channel.lock_before(Phase::Closing)?.state;
        if state.has_membership(&Membership::of(self)) {
            return Ok(false);
        }
        let slot = members.channels.insert(channel.clone());
        state.extras().memberships.add(Membership::Group(self.clone(), slot as u32));
        self.0.feed.0.lock().mark_unserved(slot as u32);
        let count = members.channels.len();
        drop((state, members));
        self.tell_relay(count);
        self.wake_senders();
        Ok(true)
    }

    /// Takes a channel out. It still gets what was broadcast before. Returns whether it was a member.
    pub fn remove(&self, channel: &Channel) -> Result<bool> {
        let mut members = self.lock()?;
        let mut state = channel.lock()?.state;
        let Some(Membership::Group(_, slot)) = state.take_membership(&Membership::of(self)) else {
            return Ok(false);
        };
        state.mail.iter_mut().for_each(|mail| mail.cut_span());
        members.channels.remove(slot as usize);
        let count = members.channels.len();
        drop((state, members));
        self.tell_relay(count);
        self.wake_senders();
        Ok(true)
    }

    /// For a channel that has closed, and whose span has been cut.
    pub(super) fn vacate(&self, slot: u32) {
        let mut members = self.0.members.lock();
        let (_left, count) = (members.channels.remove(slot as usize), members.channels.len());
        drop(members);
        self.tell_relay(count);
        self.wake_senders();
    }

    pub(super) fn wake_senders(&self) {
        self.0.feed.wake_senders();
    }

    /// Whether `channel` is a member.
    pub fn contains(&self, channel: &Channel) -> Result<bool> {
        Ok(channel.lock()?.state.has_membership(&Membership::of(self)))
    }

    /// The number of members.
    pub fn len(&self) -> Result<usize> {
        Ok(self.lock()?.channels.len())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The members, in no particular order.
    pub fn channels(&self) -> Result<Vec<Channel>> {
        Ok(self.lock()?.channels.iter().map(|(_, channel)| channel.clone()).collect())
    }

    /// [Closes](Channel::close) every member, after what has been broadcast.
    pub fn close_members(&self) -> Result<()> {
        self.channels().map(|all| all.iter().for_each(|channel| _ = channel.close()))
    }

    fn lock(&self) -> Result<MutexGuard<'_, Members>> {
        self.0.process.check().map(|()| self.0.members.lock())
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Group {}

impl std::hash::Hash for Group {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "group {:?}", self.name())
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group({:?})", self.name())
    }
}
