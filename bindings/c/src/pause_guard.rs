//! Pauses that add up.

use ferrule::PauseGuard;
use ferrule::handles::HandleTable;

use crate::boundary::{guard, produce};
use crate::channel::ferrule_channel;
use crate::status::ferrule_status;

static GUARDS: HandleTable<PauseGuard> = HandleTable::new("pause guard");

/// Until it is released, its channel delivers no messages. It is for code that must neither undo another's
/// pause nor be undone by it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_pause_guard {
    pub id: u64,
}

/// Stops delivering messages, starting with the very next one, and gives a new guard. Reading goes on once
/// every guard has been released and any ferrule_channel_pause() has been resumed. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_pause_guard(
    channel: ferrule_channel,
    pause: Option<&mut ferrule_pause_guard>,
) -> ferrule_status {
    produce("pause", pause, || Ok(ferrule_pause_guard { id: GUARDS.insert(channel.get()?.pause_guard()?) }))
}

/// Ends the pause and its handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pause_guard_release(pause: ferrule_pause_guard) -> ferrule_status {
    guard(|| GUARDS.remove(pause.id).map(drop))
}
