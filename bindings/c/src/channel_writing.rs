//! Writes to a channel from outside its callbacks.

use std::ffi::c_void;
use std::time::Duration;

use crate::boundary::{bytes, ferrule_millis, guard, produce};
use crate::channel::ferrule_channel;
use crate::payload::ferrule_payload;
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

/// Writes a copy of the bytes as one message, starting at the tail. It never waits, and nobody needs to
/// flush. It fails if the channel is closing or past its hard_limit. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_write(
    channel: ferrule_channel,
    data: *const c_void,
    len: usize,
) -> ferrule_status {
    // SAFETY: C passes `len` bytes that outlive the call.
    guard(|| channel.get()?.write(unsafe { bytes("data", data, len) }?))
}

/// Like ferrule_channel_write(), for any payload; the call takes its own copy or reference. `promise`,
/// unless NULL, gets a new promise that is kept when the kernel has the bytes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_write_payload(
    channel: ferrule_channel,
    payload: ferrule_payload<'_>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| match promise {
        None => channel.get()?.write(payload.get()?),
        Some(out) => channel.get()?.write_with_promise(payload.get()?).map(|sent| *out = sent.into()),
    })
}

/// Waits until the channel is writable, and then writes its own copy or reference. After
/// FERRULE_ERROR_TIMED_OUT nothing has been written. Any thread but a loop's.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_send(
    channel: ferrule_channel,
    payload: ferrule_payload<'_>,
    timeout: ferrule_millis,
) -> ferrule_status {
    guard(|| channel.get()?.send(payload.get()?, Duration::from_millis(timeout)))
}

/// Like ferrule_channel_send(), without the wait: `sent` gets false, and nothing is written, unless the
/// channel is writable. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_try_send(
    channel: ferrule_channel,
    payload: ferrule_payload<'_>,
    sent: Option<&mut bool>,
) -> ferrule_status {
    produce("sent", sent, || channel.get()?.try_send(payload.get()?))
}

/// Lets handlers write what they hold back, and sends without waiting for the end of the turn. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_flush(channel: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.flush())
}

/// False from when the backlog passes high_water_mark until it falls to low_water_mark, and once the
/// channel takes no more writes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_is_writable(channel: ferrule_channel) -> bool {
    channel.get().is_ok_and(|it| it.is_writable())
}

/// A new promise that is kept when the channel is writable, and fails if it never will be. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_writable(
    channel: ferrule_channel,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(channel.get()?.writable()?.into()))
}

/// How many bytes wait for the kernel. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_backlog(
    channel: ferrule_channel,
    backlog: Option<&mut usize>,
) -> ferrule_status {
    produce("backlog", backlog, || channel.get()?.backlog())
}
