//! Limits that a set of channels shares.

use std::ffi::{c_char, c_void};

use ferrule::handles::HandleTable;
use ferrule::{Quota, QuotaOptions, QuotaUsage, Result};

use crate::boundary::{CText, ferrule_millis, ferrule_name_fn, guard, offer, produce, put_text, visit_names};
use crate::channel::{ferrule_channel, ferrule_channel_fn, visit_channels};
use crate::engine::ferrule_engine;
use crate::growing::fill_struct;
use crate::mirror::{fill_defaults, fill_options, mirror, read_options, saturate};
use crate::status::ferrule_status;

static QUOTAS: HandleTable<Quota> = HandleTable::new("quota");

/// Limits for the channels of one tenant. Those that want more than a rate allows get equal parts of it. A
/// channel may be in several quotas, keeps to all of them, and leaves them when it closes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_quota {
    pub id: u64,
}

impl ferrule_quota {
    fn get(self) -> Result<Quota> {
        QUOTAS.get(self.id)
    }
}

impl From<Quota> for ferrule_quota {
    fn from(quota: Quota) -> Self {
        Self { id: QUOTAS.insert(quota) }
    }
}

/// The limits of a quota, for all its channels together. Start from ferrule_quota_defaults(), in which each
/// is FERRULE_AUTO: no limit.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_quota_options {
    pub size: usize,
    /// How many channels may be in it. Lowering it closes none.
    pub connections: u64,
    /// The memory that they may hold, in and out. Past it the largest holders are closed.
    pub buffered_bytes: u64,
    /// How many pieces of offloaded work may be in flight. The rest waits its turn.
    pub work: u64,
    /// The messages that leave the last decoder of each pipeline. Past it reading pauses.
    pub messages_per_second: u64,
    /// The bytes that are read from the sockets.
    pub read_bytes_per_second: u64,
    /// The bytes that are sent. The rest waits as backlog.
    pub write_bytes_per_second: u64,
    /// For how long an unused rate is saved up. Default 100 ms.
    pub burst: ferrule_millis,
}
mirror!(
    ferrule_quota_options = QuotaOptions {
        connections,
        buffered_bytes,
        work,
        messages_per_second,
        read_bytes_per_second,
        write_bytes_per_second,
        burst,
    }
);

/// A quota's figures at one moment. The totals count from its making.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_quota_usage {
    pub size: usize,
    /// Channels that are in it now.
    pub connections: u64,
    /// The memory that they hold.
    pub buffered_bytes: u64,
    /// Work that is in flight.
    pub work: u64,
    /// The total of channels that were refused.
    pub refused: u64,
    /// The total of messages.
    pub messages: u64,
    /// The total of bytes read.
    pub read_bytes: u64,
    /// The total of bytes sent.
    pub written_bytes: u64,
}

fn names(quotas: &[Quota]) -> Vec<String> {
    quotas.iter().map(|quota| quota.name().into()).collect()
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_quota_defaults(
    options: *mut ferrule_quota_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// A new quota that no name leads to. NULL options mean no limits. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_quota_new(
    options: *const ferrule_quota_options,
    quota: Option<&mut ferrule_quota>,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    produce("quota", quota, || Quota::new(unsafe { read_options(options) }?).map(Into::into))
}

/// Defines the quota with this name, or replaces its limits. `quota`, unless NULL, gets a new handle to it.
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_set_quota(
    engine: ferrule_engine,
    name: CText,
    options: *const ferrule_quota_options,
    quota: Option<&mut ferrule_quota>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes a struct that starts with its size.
        let options = unsafe { read_options(options) }?;
        engine.get()?.engine.set_quota(name.get("name")?, options).map(|it| offer(quota, || it.into()))
    })
}

/// A new handle to the quota with this name, or FERRULE_ERROR_NOT_FOUND. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_quota(
    engine: ferrule_engine,
    name: CText,
    quota: Option<&mut ferrule_quota>,
) -> ferrule_status {
    produce("quota", quota, || engine.get()?.engine.quota(name.get("name")?).map(Into::into))
}

/// Forgets a name. The quota goes on binding the channels that are in it. `removed`, unless NULL, gets
/// whether the name was known. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_remove_quota(
    engine: ferrule_engine,
    name: CText,
    removed: Option<&mut bool>,
) -> ferrule_status {
    guard(|| engine.get()?.engine.remove_quota(name.get("name")?).map(|it| offer(removed, || it.is_some())))
}

/// Calls `visit` with the name of each of the engine's quotas, in order, before it returns. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_quota_names(
    engine: ferrule_engine,
    visit: ferrule_name_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_names(names(&engine.get()?.engine.quotas()?), visit, user))
}

/// Changes the memory_budget, which is the engine's own quota of bytes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_set_memory_budget(engine: ferrule_engine, bytes: u64) -> ferrule_status {
    guard(|| engine.get()?.engine.set_memory_budget(saturate(bytes)))
}

/// ferrule_quota_add() on the quota with this name in the channel's engine. An unknown name gives
/// FERRULE_ERROR_NOT_FOUND. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_join_quota(channel: ferrule_channel, name: CText) -> ferrule_status {
    guard(|| channel.get()?.join_quota(name.get("name")?).map(drop))
}

/// Sets or replaces the limits of this channel alone, which apply beside those of its quotas. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_set_limits(
    channel: ferrule_channel,
    options: *const ferrule_quota_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| channel.get()?.set_limits(unsafe { read_options(options) }?))
}

/// Calls `visit` with the name of each quota that the channel is in, before it returns. That of its own
/// limits is empty. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_quota_names(
    channel: ferrule_channel,
    visit: ferrule_name_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_names(names(&channel.get()?.quotas()?), visit, user))
}

/// Ends the handle. The members stay in the quota. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_quota_release(quota: ferrule_quota) -> ferrule_status {
    guard(|| QUOTAS.remove(quota.id).map(drop))
}

/// Copies the quota's name, which may be empty, like ferrule_group_name(). Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_quota_name(
    quota: ferrule_quota,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(quota.get()?.name(), text, capacity, needed) })
}

/// Fills `options` with the limits in force. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_quota_get_options(
    quota: ferrule_quota,
    options: *mut ferrule_quota_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_options(options, size, || quota.get()?.options()) }
}

/// Replaces the limits, at once and for every channel. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_quota_set_options(
    quota: ferrule_quota,
    options: *const ferrule_quota_options,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    guard(|| quota.get()?.set_options(unsafe { read_options(options) }?))
}

/// Holds the channel to these limits, from its next message or write on. It gives FERRULE_ERROR_OVERLOADED if
/// the quota has all its connections. Adding a member again changes nothing. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_quota_add(quota: ferrule_quota, channel: ferrule_channel) -> ferrule_status {
    guard(|| quota.get()?.add(&channel.get()?))
}

/// Frees the channel from these limits. `removed`, unless NULL, gets whether it was a member. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_quota_remove(
    quota: ferrule_quota,
    channel: ferrule_channel,
    removed: Option<&mut bool>,
) -> ferrule_status {
    guard(|| {
        let quota = quota.get()?;
        let was_member = channel.get_unless_closed()?.map_or(Ok(false), |it| quota.remove(&it))?;
        offer(removed, || was_member);
        Ok(())
    })
}

/// Calls `visit` with each member, before it returns. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_quota_channels(
    quota: ferrule_quota,
    visit: ferrule_channel_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_channels(quota.get()?.channels()?, visit, user))
}

/// Fills `usage`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_quota_get_usage(
    quota: ferrule_quota,
    usage: *mut ferrule_quota_usage,
    size: usize,
) -> ferrule_status {
    let read = || {
        let QuotaUsage { connections, buffered_bytes, work, refused, messages, read_bytes, written_bytes } =
            quota.get()?.usage()?;
        Ok(ferrule_quota_usage {
            size,
            connections,
            buffered_bytes,
            work,
            refused,
            messages,
            read_bytes,
            written_bytes,
        })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("usage", usage, size, read) }
}
