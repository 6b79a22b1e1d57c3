//! An engine's groups by name.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use super::{Group, Relay, Shared};
use crate::Result;
use crate::channel::Channel;
use crate::options::invalid;
use crate::sync::Mutex;

/// A group is listed for as long as it has a member or a handle, so names that peers choose leave nothing.
#[derive(Default)]
pub(crate) struct Directory {
    groups: Mutex<HashMap<Box<str>, Weak<Shared>>>,
    relay: OnceLock<Arc<dyn Relay>>,
}

impl Directory {
    pub(crate) fn all(&self) -> Vec<Group> {
        self.groups.lock().values().filter_map(Weak::upgrade).map(Group).collect()
    }

    pub(crate) fn get(self: &Arc<Self>, name: &str) -> Group {
        let mut groups = self.groups.lock();
        groups.get(name).and_then(Weak::upgrade).map(Group).unwrap_or_else(|| {
            let group = Group::listed(name, Arc::downgrade(self));
            self.relay.get().inspect(|&relay| _ = group.0.relay.set(relay.clone()));
            groups.insert(name.into(), Arc::downgrade(&group.0));
            group
        })
    }

    pub(crate) fn set_relay(&self, relay: &Arc<dyn Relay>) -> Result<()> {
        self.relay.set(relay.clone()).map_err(|_| invalid("this engine's groups span nodes already"))?;
        for group in self.all() {
            let _ = group.0.relay.set(relay.clone());
            relay.members_changed(&group);
        }
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Some(directory) = self.directory.upgrade().filter(|_| self.process.is_current()) else { return };
        let mut groups = directory.groups.lock();
        // The name may lead to a newer group already.
        if groups.get(&self.name).is_some_and(|listed| listed.strong_count() == 0) {
            groups.remove(&self.name);
        }
        if groups.len() * 8 < groups.capacity() {
            groups.shrink_to_fit();
        }
    }
}

impl Channel {
    /// The group with this name in the channel's engine; see [`Engine::group`](crate::Engine::group).
    pub fn group(&self, name: &str) -> Result<Group> {
        self.0.settings.process.check().map(|()| self.0.settings.groups.get(name))
    }
}
