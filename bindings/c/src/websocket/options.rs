//! What servers and clients have in common.

use ferrule::protocol::websocket::WebSocketOptions;

use crate::boundary::ferrule_millis;
use crate::mirror::{fill_defaults, mirror};
use crate::status::ferrule_status;

/// The options of a WebSocket, on either side. Start from ferrule_websocket_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_websocket_options {
    pub size: usize,
    /// The longest message to accept, joined and inflated. Default 16 MiB.
    pub max_message: u64,
    /// How long the opening handshake may take, with authentication. Default 10 s.
    pub handshake_timeout: ferrule_millis,
    /// How long to wait for the answer to our Close frame. Default 5 s.
    pub close_timeout: ferrule_millis,
    /// A ping goes out when either direction has been silent for this long. Default 20 s; FERRULE_AUTO: never.
    pub ping_interval: ferrule_millis,
    /// How long the peer may stay silent after a ping. Default 20 s; FERRULE_AUTO: for ever.
    pub ping_timeout: ferrule_millis,
    /// Whether to offer or accept permessage-deflate. Default on.
    pub compression: bool,
    /// Whether a compressed message may refer to earlier ones, at about 400 KiB a connection. Default off.
    pub context_takeover: bool,
    /// From 1, the fastest, to 9, the smallest. Default 2.
    pub compression_level: u64,
    /// Shorter messages are sent as they are. Default 256 bytes.
    pub compress_from: u64,
}
mirror!(
    ferrule_websocket_options = WebSocketOptions {
        max_message,
        handshake_timeout,
        close_timeout,
        ping_interval,
        ping_timeout,
        compression,
        context_takeover,
        compression_level,
        compress_from
    }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_websocket_defaults(
    options: *mut ferrule_websocket_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}
