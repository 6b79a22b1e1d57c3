//! Holds, which keep a half-closed channel open for a reply.

use ferrule::Hold;
use ferrule::handles::HandleTable;

use crate::boundary::{guard, produce};
use crate::channel::ferrule_channel;
use crate::status::ferrule_status;

static HOLDS: HandleTable<Hold> = HandleTable::new("hold");

/// Until it is released, the peer's half-close does not close the channel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_hold {
    pub id: u64,
}

/// Takes a new hold. Write the reply, and then release it. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_hold(
    channel: ferrule_channel,
    hold: Option<&mut ferrule_hold>,
) -> ferrule_status {
    produce("hold", hold, || Ok(ferrule_hold { id: HOLDS.insert(channel.get()?.hold()?) }))
}

/// Ends the hold and its handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_hold_release(hold: ferrule_hold) -> ferrule_status {
    guard(|| HOLDS.remove(hold.id).map(drop))
}
