//! Objects that the user keeps on a channel, by key.

use std::ffi::c_void;

use ferrule::{Object, Result};

use crate::boundary::{CText, ferrule_name_fn, guard, not_found, produce, visit_names};
use crate::channel::ferrule_channel;
use crate::object::ferrule_object;
use crate::status::ferrule_status;

fn found(key: &str, value: Option<Object>) -> Result<Object> {
    value.ok_or_else(|| not_found(format_args!("the channel has no data under {key:?}")))
}

/// Stores a reference of its own to `value` under a copy of `key`, in place of what was there. The channel
/// lets go of it after the closed event. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_set_data(
    channel: ferrule_channel,
    key: CText,
    value: ferrule_object,
) -> ferrule_status {
    guard(|| channel.get()?.set_data(key.get("key")?, value.get()?).map(drop))
}

/// A new handle to the object under `key`, or FERRULE_ERROR_NOT_FOUND. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_get_data(
    channel: ferrule_channel,
    key: CText,
    value: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("value", value, || {
        let key = key.get("key")?;
        found(key, channel.get()?.data(key)?).map(Into::into)
    })
}

/// Lets go of the object under `key`, or gives FERRULE_ERROR_NOT_FOUND. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_remove_data(channel: ferrule_channel, key: CText) -> ferrule_status {
    guard(|| {
        let key = key.get("key")?;
        found(key, channel.get()?.remove_data(key)?).map(drop)
    })
}

/// Calls `visit` with each key, oldest first, before it returns; `user` is borrowed. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_data_keys(
    channel: ferrule_channel,
    visit: ferrule_name_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_names(channel.get()?.data_keys()?, visit, user))
}
