//! Holds, which keep a half-closed or draining channel open for a reply.

use ferrule::Hold;
use ferrule::handles::HandleTable;

use crate::boundary::{CText, guard, produce};
use crate::channel::ferrule_channel;
use crate::status::ferrule_status;

static HOLDS: HandleTable<Hold> = HandleTable::new("hold");

/// Until it is released, the peer's half-close does not close the channel. A drain, and so an engine that
/// stops, waits for it too if it has a label.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_hold {
    pub id: u64,
}

impl From<Hold> for ferrule_hold {
    fn from(hold: Hold) -> Self {
        Self { id: HOLDS.insert(hold) }
    }
}

/// Takes a new hold. Write the reply, and then release it. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_hold(
    channel: ferrule_channel,
    hold: Option<&mut ferrule_hold>,
) -> ferrule_status {
    produce("hold", hold, || channel.get()?.hold().map(Into::into))
}

/// Takes a new hold that a drain waits for. If it has to be cut, the report names it by a copy of `label`.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_hold_for(
    channel: ferrule_channel,
    label: CText,
    hold: Option<&mut ferrule_hold>,
) -> ferrule_status {
    produce("hold", hold, || channel.get()?.hold_for(label.get("label")?.to_owned()).map(Into::into))
}

/// Like ferrule_channel_hold_for(), for work that needs more from this peer, such as the rest of an upload.
/// While it lives a draining channel goes on delivering messages. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_hold_for_input(
    channel: ferrule_channel,
    label: CText,
    hold: Option<&mut ferrule_hold>,
) -> ferrule_status {
    produce("hold", hold, || channel.get()?.hold_for_input(label.get("label")?.to_owned()).map(Into::into))
}

/// Ends the hold and its handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_hold_release(hold: ferrule_hold) -> ferrule_status {
    guard(|| HOLDS.remove(hold.id).map(drop))
}
