//! Two channels joined, as a proxy needs.

use crate::boundary::guard;
use crate::channel::ferrule_channel;
use crate::status::ferrule_status;

/// Writes every message that reaches one channel's tail to the other. Each is paused while the other is
/// unwritable, and the end of one's input half-closes the other. When one closes cleanly so does the other;
/// any other end, such as a reset or a failed connect, aborts it.
///
/// They may be on different loops. Join a connect's channel in its set-up, before it can read or fail.
/// The call fails, and changes nothing, if either is closing or is joined already. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_join(channel: ferrule_channel, other: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.join(&other.get()?))
}
