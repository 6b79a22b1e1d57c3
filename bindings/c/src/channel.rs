//! Channels: their state, reading and closing.

use std::ffi::c_void;

use ferrule::{Channel, CloseReason, ErrorKind, Result};

use crate::address::ferrule_address;
use crate::boundary::{CText, guard, not_found, produce, required};
use crate::close_reason::ferrule_close_reason;
use crate::connection_options::ferrule_connection_options;
use crate::error::from_user;
use crate::mirror::fill_options;
use crate::payload::ferrule_payload;
use crate::pipeline::ferrule_pipeline;
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

/// One connection. The handle needs no release, and its id is never another channel's. After the closed
/// event, calls give FERRULE_ERROR_CLOSED. If one call returns before another starts, on whatever
/// threads, they take effect in that order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_channel {
    pub id: u64,
}

impl ferrule_channel {
    pub(crate) fn get(self) -> Result<Channel> {
        Channel::from_id(self.id)
    }

    /// For a call to which a channel that has closed is no error.
    pub(crate) fn get_unless_closed(self) -> Result<Option<Channel>> {
        match self.get() {
            Err(error) if error.kind() == ErrorKind::Closed => Ok(None),
            result => result.map(Some),
        }
    }
}

impl From<&Channel> for ferrule_channel {
    fn from(channel: &Channel) -> Self {
        Self { id: channel.id() }
    }
}

/// Receives one channel.
pub type ferrule_channel_fn = Option<extern "C" fn(channel: ferrule_channel, user: *mut c_void)>;

pub(crate) fn visit_channels(
    channels: Vec<Channel>,
    visit: ferrule_channel_fn,
    user: *mut c_void,
) -> Result<()> {
    let visit = required("visit", visit)?;
    channels.iter().for_each(|channel| visit(channel.into(), user));
    Ok(())
}

/// The channel's handlers. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_pipeline(channel: ferrule_channel) -> ferrule_pipeline {
    ferrule_pipeline { channel }
}

/// The peer's address; until a connect has succeeded, the one that was asked for. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_peer_address(
    channel: ferrule_channel,
    address: Option<&mut ferrule_address>,
) -> ferrule_status {
    produce("address", address, || Ok((&channel.get()?.peer_address()?).into()))
}

/// This side's address; FERRULE_ERROR_NOT_FOUND until the channel is connected. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_local_address(
    channel: ferrule_channel,
    address: Option<&mut ferrule_address>,
) -> ferrule_status {
    produce("address", address, || {
        let local = channel.get()?.local_address()?;
        local.as_ref().map(Into::into).ok_or_else(|| not_found("the channel is not connected yet"))
    })
}

/// Fills `options` with the channel's; those of a connected socket are what the kernel applied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_get_options(
    channel: ferrule_channel,
    options: *mut ferrule_connection_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_options(options, size, || channel.get()?.options()) }
}

/// Whether the channel is neither closing nor closed. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_is_open(channel: ferrule_channel) -> bool {
    channel.get().is_ok_and(|it| it.is_open())
}

/// Stops delivering messages, starting with the very next one. Pauses do not add up. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_pause(channel: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.pause())
}

/// Undoes ferrule_channel_pause(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_resume(channel: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.resume())
}

/// Sends a user event through the pipeline, from the head. It must be an object, and the call takes its
/// own reference. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_fire(
    channel: ferrule_channel,
    event: ferrule_payload<'_>,
) -> ferrule_status {
    guard(|| channel.get()?.fire(&event.object()?))
}

/// Sends an error with a copy of `message` through the pipeline, from the head. If no handler takes it,
/// the channel closes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_raise(
    channel: ferrule_channel,
    status: ferrule_status,
    message: CText,
) -> ferrule_status {
    guard(|| channel.get()?.raise(from_user(status, message)?))
}

/// Sends all that was written and then FIN, and goes on reading. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_half_close(channel: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.half_close())
}

/// Sends all that was written and then FIN, and closes once the peer has it. No more messages are
/// delivered. Does not wait: see ferrule_channel_closed(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_close(channel: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.close())
}

/// Like ferrule_channel_close(), with the reason FERRULE_CLOSE_USER and this code. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_close_with(channel: ferrule_channel, user_code: u32) -> ferrule_status {
    guard(|| channel.get()?.close_with(CloseReason::User(user_code)))
}

/// Resets the connection without waiting for what is unsent. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_abort(channel: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.abort())
}

/// Like ferrule_channel_abort(), with the reason FERRULE_CLOSE_USER and this code. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_abort_with(channel: ferrule_channel, user_code: u32) -> ferrule_status {
    guard(|| channel.get()?.abort_with(CloseReason::User(user_code)))
}

/// A new promise of the close reason, kept after the last callback. Take it before closing, since the
/// channel's handle ends then. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_closed(
    channel: ferrule_channel,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(channel.get()?.closed()?.into()))
}

/// Why the channel closed, during its last callbacks; before them, FERRULE_CLOSE_NONE. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_close_reason(
    channel: ferrule_channel,
    reason: Option<&mut ferrule_close_reason>,
) -> ferrule_status {
    produce("reason", reason, || Ok(channel.get()?.close_reason().as_ref().into()))
}
