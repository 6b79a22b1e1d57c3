//! Sets of channels to broadcast to.

use std::ffi::{c_char, c_void};
use std::time::Duration;

use ferrule::handles::HandleTable;
use ferrule::{Group, Result};

use crate::boundary::{CText, ferrule_millis, ferrule_name_fn, guard, offer, produce, put_text, visit_names};
use crate::channel::{ferrule_channel, ferrule_channel_fn, visit_channels};
use crate::engine::ferrule_engine;
use crate::payload::ferrule_payload;
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

static GROUPS: HandleTable<Group> = HandleTable::new("group");

/// A set of channels, across loops. A channel leaves its groups before its closed event. Calls on a group
/// keep their order with each other, and with those on its members.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_group {
    pub id: u64,
}

impl ferrule_group {
    pub(crate) fn get(self) -> Result<Group> {
        GROUPS.get(self.id)
    }
}

impl From<Group> for ferrule_group {
    fn from(group: Group) -> Self {
        Self { id: GROUPS.insert(group) }
    }
}

/// A new, empty group that no name leads to. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_new(group: Option<&mut ferrule_group>) -> ferrule_status {
    produce("group", group, || Ok(Group::new().into()))
}

/// A new handle to the engine's group of this name, which exists for as long as it has a member or a handle.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_group(
    engine: ferrule_engine,
    name: CText,
    group: Option<&mut ferrule_group>,
) -> ferrule_status {
    produce("group", group, || engine.get()?.engine.group(name.get("name")?).map(Into::into))
}

/// Like ferrule_engine_group(), in the channel's engine. The channel does not join it. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_group(
    channel: ferrule_channel,
    name: CText,
    group: Option<&mut ferrule_group>,
) -> ferrule_status {
    produce("group", group, || channel.get()?.group(name.get("name")?).map(Into::into))
}

/// Calls `visit` with the name of each group that the channel is in, before it returns. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_group_names(
    channel: ferrule_channel,
    visit: ferrule_name_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_names(channel.get()?.groups()?.iter().map(|it| it.name().into()).collect(), visit, user))
}

/// Ends the handle. The members stay in the group. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_release(group: ferrule_group) -> ferrule_status {
    guard(|| GROUPS.remove(group.id).map(drop))
}

/// Copies the group's name, which may be empty, into `text`, as ferrule_pipeline_dump() does its line.
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_group_name(
    group: ferrule_group,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(group.get()?.name(), text, capacity, needed) })
}

/// Adds a channel, which gets what is broadcast from now on, or once it is connected. `added`, unless NULL,
/// gets false if it was a member already. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_add(
    group: ferrule_group,
    channel: ferrule_channel,
    added: Option<&mut bool>,
) -> ferrule_status {
    guard(|| group.get()?.add(&channel.get()?).map(|is_new| offer(added, || is_new)))
}

/// Takes a channel out; it still gets what was broadcast before. `removed`, unless NULL, gets whether it was
/// a member. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_remove(
    group: ferrule_group,
    channel: ferrule_channel,
    removed: Option<&mut bool>,
) -> ferrule_status {
    guard(|| {
        let group = group.get()?;
        let was_member = channel.get_unless_closed()?.map_or(Ok(false), |it| group.remove(&it))?;
        offer(removed, || was_member);
        Ok(())
    })
}

/// Whether the channel is a member; false for a stale handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_contains(group: ferrule_group, channel: ferrule_channel) -> bool {
    group.get().and_then(|it| it.contains(&channel.get()?)).unwrap_or(false)
}

/// The number of members. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_count(group: ferrule_group, count: Option<&mut usize>) -> ferrule_status {
    produce("count", count, || group.get()?.len())
}

/// Calls `visit` with each channel that is a member now, before it returns; `visit` may change the group.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_channels(
    group: ferrule_group,
    visit: ferrule_channel_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| visit_channels(group.get()?.channels()?, visit, user))
}

/// Writes a payload to every member, from the tail of each pipeline; the call takes one copy or reference for
/// them all. It never waits. While 1 MiB waits for the loops, a channel whose callback broadcasts stops
/// reading; at 64 MiB the call gives FERRULE_ERROR_OVERLOADED, and nobody gets the message. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_broadcast(
    group: ferrule_group,
    payload: ferrule_payload<'_>,
) -> ferrule_status {
    guard(|| group.get()?.broadcast(payload.get()?))
}

/// Like ferrule_group_broadcast(), leaving out one channel, which may have closed. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_broadcast_except(
    group: ferrule_group,
    payload: ferrule_payload<'_>,
    except: ferrule_channel,
) -> ferrule_status {
    guard(|| group.get()?.broadcast_except_id(payload.get()?, except.id))
}

/// Like ferrule_group_broadcast(), to this node's members only, even if the group spans nodes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_broadcast_locally(
    group: ferrule_group,
    payload: ferrule_payload<'_>,
) -> ferrule_status {
    guard(|| group.get()?.broadcast_locally(payload.get()?))
}

/// Waits until the loops have caught up and some member is writable, and then broadcasts. After
/// FERRULE_ERROR_TIMED_OUT nothing has been written. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_send(
    group: ferrule_group,
    payload: ferrule_payload<'_>,
    timeout: ferrule_millis,
) -> ferrule_status {
    guard(|| group.get()?.send(payload.get()?, Duration::from_millis(timeout)))
}

/// Like ferrule_group_send(), without the wait: `sent` gets false, and nothing is written, if there is no
/// room. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_try_send(
    group: ferrule_group,
    payload: ferrule_payload<'_>,
    sent: Option<&mut bool>,
) -> ferrule_status {
    produce("sent", sent, || group.get()?.try_send(payload.get()?))
}

/// A new promise that is kept when ferrule_group_try_send() is worth another try. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_writable(
    group: ferrule_group,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(group.get()?.writable()?.into()))
}

/// A new promise that is kept as soon as what other nodes broadcast reaches the members here. Add a member
/// first: it fails as FERRULE_ERROR_NOT_FOUND if the group has none, or loses its last. For a group that does
/// not span nodes it is kept at once. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_subscribed(
    group: ferrule_group,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(group.get()?.subscribed()?.into()))
}

/// Closes every member, after what has been broadcast. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_group_close_members(group: ferrule_group) -> ferrule_status {
    guard(|| group.get()?.close_members())
}
