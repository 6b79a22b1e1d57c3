//! Channels by key.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::Channel;
use super::membership::Membership;
use super::shared::Phase;
use crate::sync::{Mutex, MutexGuard};
use crate::sys::fork::Process;
use crate::{CloseReason, Result};

type Channels = HashMap<Arc<[u8]>, Channel>;

/// At most one channel for each key, such as a device's id. Clones are cheap, and any thread may use them.
///
/// A channel gives up its keys before its closed event, but never one that a newer channel has taken.
#[derive(Clone)]
pub struct Registry(Arc<(Process, Mutex<Channels>)>);

impl Registry {
    /// An empty registry.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(Arc::new((Process::current(), Mutex::default())))
    }

    /// Gives `key` to `channel`. Another that had it is closed as replaced, and returned.
    /// A channel that is closing is refused, and displaces nobody.
    pub fn register(&self, key: impl AsRef<[u8]>, channel: &Channel) -> Result<Option<Channel>> {
        Ok(self.swap(key, channel)?.inspect(|old| _ = old.close_with(CloseReason::Replaced)))
    }

    /// Like [`register`](Self::register), but leaves the old channel open, to be told why it has to go.
    pub fn swap(&self, key: impl AsRef<[u8]>, channel: &Channel) -> Result<Option<Channel>> {
        let key: Arc<[u8]> = key.as_ref().into();
        let mut channels = self.lock()?;
        if channels.get(&key) == Some(channel) {
            return Ok(None);
        }
        let mut state = channel.lock_before(Phase::Closing)?.state;
        state.extras().memberships.add(Membership::Registry(self.clone(), key.clone()));
        drop(state);
        let old = self.take(&mut channels, &key);
        channels.insert(key, channel.clone());
        Ok(old)
    }

    /// The channel that has `key`.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Channel>> {
        Ok(self.lock()?.get(key.as_ref()).cloned())
    }

    /// Frees `key`, and returns the channel that had it, which stays open.
    pub fn remove(&self, key: impl AsRef<[u8]>) -> Result<Option<Channel>> {
        Ok(self.take(&mut *self.lock()?, key.as_ref()))
    }

    /// The number of keys.
    pub fn len(&self) -> Result<usize> {
        Ok(self.lock()?.len())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Every key with its channel, in no particular order.
    pub fn entries(&self) -> Result<Vec<(Vec<u8>, Channel)>> {
        Ok(self.lock()?.iter().map(|(key, channel)| (key.to_vec(), channel.clone())).collect())
    }

    fn take(&self, channels: &mut Channels, key: &[u8]) -> Option<Channel> {
        let (key, channel) = channels.remove_entry(key)?;
        channel.state().take_membership(&Membership::Registry(self.clone(), key));
        Some(channel)
    }

    /// For a channel that has closed.
    pub(super) fn vacate(&self, key: &[u8], channel: &Channel) {
        let mut channels = self.0.1.lock();
        if channels.get(key) == Some(channel) {
            channels.remove(key);
        }
        if channels.len() * 8 < channels.capacity() {
            channels.shrink_to_fit();
        }
    }

    /// Taken before any channel's lock.
    fn lock(&self) -> Result<MutexGuard<'_, Channels>> {
        self.0.0.check().map(|()| self.0.1.lock())
    }
}

impl PartialEq for Registry {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Registry")
    }
}
