//! What handlers publish about a channel, by type.

use std::any::Any;
use std::sync::Arc;

use super::Channel;
use crate::{Address, Result, log};

impl Channel {
    /// Keeps `value` in place of any other of its type. Unlike [user data](Self::set_data) it has no key
    /// that could be overwritten, and lasts as long as any handle, so it must not hold one.
    pub fn set_extension<T: Any + Send + Sync>(&self, value: Arc<T>) {
        let Ok(mut locked) = self.lock() else { return };
        let all = &mut locked.state.extras().extensions;
        let before = all.iter().position(|it| it.is::<T>()).map(|index| all.swap_remove(index));
        all.reserve_exact(1);
        all.push(value);
        drop(locked);
        log::discard(before);
    }

    /// The value of this type, if one has been [set](Self::set_extension).
    pub fn extension<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        let locked = self.lock().ok()?;
        locked.state.extras.as_ref()?.extensions.iter().find(|it| it.is::<T>())?.clone().downcast().ok()
    }

    /// The name that a connect was given, which [`peer_address`](Self::peer_address) shows only until it
    /// has been resolved. `None` for an address, and for an accepted channel.
    pub fn host_name(&self) -> Result<Option<String>> {
        Ok(match self.peer_address()? {
            Address::Name(name, _) => Some(name.into()),
            _ => self.extension::<HostName>().map(|name| name.0.to_string()),
        })
    }
}

pub(super) struct HostName(pub(super) Box<str>);
