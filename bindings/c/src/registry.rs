//! Channels by key.

use std::ffi::c_void;

use ferrule::handles::HandleTable;
use ferrule::{Channel, Registry, Result};

use crate::boundary::{bytes, ferrule_bytes, guard, not_found, offer, produce, required};
use crate::channel::ferrule_channel;
use crate::status::ferrule_status;

static REGISTRIES: HandleTable<Registry> = HandleTable::new("registry");

/// At most one channel for each key, such as a device's id. A key is any bytes, and is copied. A channel gives
/// up its keys before its closed event, but never one that a newer channel has taken.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_registry {
    pub id: u64,
}

impl ferrule_registry {
    fn get(self) -> Result<Registry> {
        REGISTRIES.get(self.id)
    }
}

/// Receives one key, which is borrowed until it returns, and its channel.
pub type ferrule_entry_fn =
    Option<extern "C" fn(key: ferrule_bytes, channel: ferrule_channel, user: *mut c_void)>;

fn offer_channel(out: Option<&mut ferrule_channel>, channel: Option<Channel>) {
    offer(out, || ferrule_channel { id: channel.map_or(0, |it| it.id()) });
}

/// A new, empty registry. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_registry_new(registry: Option<&mut ferrule_registry>) -> ferrule_status {
    produce("registry", registry, || Ok(ferrule_registry { id: REGISTRIES.insert(Registry::new()) }))
}

/// Ends the handle. The channels stay open. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_registry_release(registry: ferrule_registry) -> ferrule_status {
    guard(|| REGISTRIES.remove(registry.id).map(drop))
}

/// Gives the key to `channel`, and closes another that had it with FERRULE_CLOSE_REPLACED. `old`, unless NULL,
/// gets that channel, or the id 0. A channel that is closing is refused, and displaces nobody. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_registry_register(
    registry: ferrule_registry,
    key: *const c_void,
    key_len: usize,
    channel: ferrule_channel,
    old: Option<&mut ferrule_channel>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes `key_len` bytes that outlive the call.
        let key = unsafe { bytes("key", key, key_len) }?;
        registry.get()?.register(key, &channel.get()?).map(|it| offer_channel(old, it))
    })
}

/// Like ferrule_registry_register(), but leaves the old channel open, to be told why it has to go. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_registry_swap(
    registry: ferrule_registry,
    key: *const c_void,
    key_len: usize,
    channel: ferrule_channel,
    old: Option<&mut ferrule_channel>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes `key_len` bytes that outlive the call.
        let key = unsafe { bytes("key", key, key_len) }?;
        registry.get()?.swap(key, &channel.get()?).map(|it| offer_channel(old, it))
    })
}

/// The channel that has the key, or FERRULE_ERROR_NOT_FOUND. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_registry_get(
    registry: ferrule_registry,
    key: *const c_void,
    key_len: usize,
    channel: Option<&mut ferrule_channel>,
) -> ferrule_status {
    produce("channel", channel, || {
        // SAFETY: C passes `key_len` bytes that outlive the call.
        let found = registry.get()?.get(unsafe { bytes("key", key, key_len) }?)?;
        found.as_ref().map(Into::into).ok_or_else(|| not_found("no channel has this key"))
    })
}

/// Frees the key. `old`, unless NULL, gets the channel that had it, which stays open, or the id 0. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_registry_remove(
    registry: ferrule_registry,
    key: *const c_void,
    key_len: usize,
    old: Option<&mut ferrule_channel>,
) -> ferrule_status {
    // SAFETY: C passes `key_len` bytes that outlive the call.
    guard(|| registry.get()?.remove(unsafe { bytes("key", key, key_len) }?).map(|it| offer_channel(old, it)))
}

/// The number of keys. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_registry_count(
    registry: ferrule_registry,
    count: Option<&mut usize>,
) -> ferrule_status {
    produce("count", count, || registry.get()?.len())
}

/// Calls `visit` with each key that is taken now, before it returns; `visit` may change the registry.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_registry_entries(
    registry: ferrule_registry,
    visit: ferrule_entry_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| {
        let (visit, entries) = (required("visit", visit)?, registry.get()?.entries()?);
        entries.iter().for_each(|(key, channel)| visit(key[..].into(), channel.into(), user));
        Ok(())
    })
}
