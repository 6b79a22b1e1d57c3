//! A request for a WebSocket that waits for its verdict.

use std::ffi::c_int;

use ferrule::Result;
use ferrule::handles::HandleTable;
use ferrule::protocol::websocket::Handshake;

use crate::boundary::{guard, produce, unknown};
use crate::channel::ferrule_channel;
use crate::object::ferrule_object;
use crate::status::ferrule_status;

static HANDSHAKES: HandleTable<Handshake> = HandleTable::new("WebSocket handshake");

/// A valid request for a WebSocket. Any thread may answer it, once. If its last handle ends first, the
/// client gets a 500.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_websocket_handshake {
    pub id: u64,
}

impl ferrule_websocket_handshake {
    pub(super) fn lend(handshake: &Handshake, callback: impl FnOnce(Self)) {
        let id = HANDSHAKES.insert(handshake.clone());
        callback(Self { id });
        let _ = HANDSHAKES.remove(id);
    }

    fn get(self) -> Result<Handshake> {
        HANDSHAKES.get(self.id)
    }
}

/// Lets the client in. `identity`, unless it is all zeroes, goes to ferrule_channel_authenticate().
/// Gives FERRULE_ERROR_CLOSED if the client has gone, or the handshake has timed out. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_handshake_accept(
    handshake: ferrule_websocket_handshake,
    identity: ferrule_object,
) -> ferrule_status {
    guard(|| handshake.get()?.accept((identity.id != 0).then(|| identity.get()).transpose()?))
}

/// Answers with an HTTP status from 400 to 599, and closes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_handshake_refuse(
    handshake: ferrule_websocket_handshake,
    status: c_int,
) -> ferrule_status {
    guard(|| handshake.get()?.refuse(status.try_into().map_err(|_| unknown("status", status))?))
}

/// The client's channel. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_handshake_channel(
    handshake: ferrule_websocket_handshake,
    channel: Option<&mut ferrule_channel>,
) -> ferrule_status {
    produce("channel", channel, || Ok(handshake.get()?.channel().into()))
}

/// A new handle to the same handshake, to answer it later. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_handshake_retain(
    handshake: ferrule_websocket_handshake,
    retained: Option<&mut ferrule_websocket_handshake>,
) -> ferrule_status {
    produce("retained", retained, || {
        Ok(ferrule_websocket_handshake { id: HANDSHAKES.insert(handshake.get()?) })
    })
}

/// Ends the handle. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_handshake_release(
    handshake: ferrule_websocket_handshake,
) -> ferrule_status {
    guard(|| HANDSHAKES.remove(handshake.id).map(drop))
}
