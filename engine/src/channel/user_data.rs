//! Values that the user keeps on a channel, by key.

use super::Channel;
use super::shared::Phase;
use crate::{Object, Result};

impl Channel {
    /// Stores `value` under `key`, and returns what was there. Values are dropped after the closed event.
    pub fn set_data(&self, key: &str, value: Object) -> Result<Option<Object>> {
        let mut state = self.lock_before(Phase::Released)?.state;
        let data = &mut state.extras().data;
        if let Some((_, stored)) = data.iter_mut().find(|(it, _)| **it == *key) {
            return Ok(Some(std::mem::replace(stored, value)));
        }
        data.reserve_exact(1);
        data.push((key.into(), value));
        Ok(None)
    }

    /// The value stored under `key`.
    pub fn data(&self, key: &str) -> Result<Option<Object>> {
        let state = self.lock_before(Phase::Released)?.state;
        let data = state.extras.as_ref().map_or(&[][..], |extras| &extras.data);
        Ok(data.iter().find(|(it, _)| **it == *key).map(|(_, value)| value.clone()))
    }

    /// Takes out the value stored under `key`.
    pub fn remove_data(&self, key: &str) -> Result<Option<Object>> {
        let mut state = self.lock_before(Phase::Released)?.state;
        let Some(extras) = &mut state.extras else { return Ok(None) };
        Ok(extras.data.iter().position(|(it, _)| **it == *key).map(|index| extras.data.remove(index).1))
    }

    /// The keys in use, oldest first, apart from those of Ferrule's own handlers, which start with `ferrule.`.
    pub fn data_keys(&self) -> Result<Vec<String>> {
        let state = self.lock_before(Phase::Released)?.state;
        let keys = state.extras.iter().flat_map(|extras| &extras.data).map(|(key, _)| key.to_string());
        Ok(keys.filter(|key| !key.starts_with("ferrule.")).collect())
    }
}
