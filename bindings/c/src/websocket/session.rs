//! The calls on a channel that carries a WebSocket.

use std::ffi::c_char;

use ferrule::protocol::websocket;

use crate::boundary::{CText, guard, not_found, produce, put_text};
use crate::channel::ferrule_channel;
use crate::status::ferrule_status;

/// What a Close frame says.
#[repr(C)]
pub struct ferrule_websocket_close_frame {
    /// 1005 if the frame had no code, and 1006 if there was no frame.
    pub code: u16,
    /// UTF-8, with a NUL after it. The peer may also have put NULs in it.
    pub reason: [c_char; 124],
    pub reason_len: usize,
}

/// Like ferrule_channel_close(), with a code for the peer: from 1000 to 1003, 1007 to 1014, or 3000 to 4999.
/// `reason`, unless NULL, has at most 123 bytes. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_close(
    channel: ferrule_channel,
    code: u16,
    reason: CText,
) -> ferrule_status {
    guard(|| websocket::close(&channel.get()?, code, reason.optional("reason")?.unwrap_or_default()))
}

/// What the peer said as it closed; in on_closed there is always an answer. Gives FERRULE_ERROR_NOT_FOUND
/// while the channel is open and the peer has said nothing. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_peer_close(
    channel: ferrule_channel,
    close: Option<&mut ferrule_websocket_close_frame>,
) -> ferrule_status {
    produce("close", close, || {
        let said = websocket::peer_close(&channel.get()?);
        let said = said.ok_or_else(|| not_found("the peer has sent no Close frame"))?;
        let mut reason = [0; _];
        reason.iter_mut().zip(said.reason.bytes()).for_each(|(to, byte)| *to = byte as c_char);
        Ok(ferrule_websocket_close_frame { code: said.code, reason, reason_len: said.reason.len() })
    })
}

/// Copies the agreed subprotocol, or "" for none, into `text`. If it is cut short, the status is
/// FERRULE_ERROR_CAPACITY. `needed`, unless NULL, gets the size that holds it and its NUL. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_websocket_subprotocol(
    channel: ferrule_channel,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    guard(|| {
        let name = websocket::subprotocol(&channel.get()?).unwrap_or_default();
        // SAFETY: C passes an array of that capacity.
        unsafe { put_text(&name, text, capacity, needed) }
    })
}
