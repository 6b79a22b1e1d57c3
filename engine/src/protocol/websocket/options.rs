//! The options that servers and clients have in common.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, Options, options};
use crate::recent::Recent;
use crate::{IdleTimes, Result};

/// What a channel's idle times can tell apart.
const KEEPALIVE_TIME: RangeInclusive<Duration> = Duration::from_millis(10)..=IdleTimes::LONGEST;

options! {
    /// The options of a WebSocket, on either side.
    pub struct WebSocketOptions {
        /// The longest message to accept, joined and inflated. Default 16 MiB.
        max_message: usize = 16 << 20, in 1..=LARGEST_SIZE;
        /// How long the opening handshake may take, with authentication. Default 10 s.
        handshake_timeout: Duration = Duration::from_secs(10), in ANY_TIMEOUT;
        /// How long to wait for the answer to our Close frame. Default 5 s.
        close_timeout: Duration = Duration::from_secs(5), in ANY_TIMEOUT;
        /// A ping goes out when either direction has been silent for this long. Default 20 s.
        ping_interval: Option<Duration> = Some(Duration::from_secs(20)), in KEEPALIVE_TIME;
        /// The channel is aborted as idle if the peer stays silent for this long after a ping. Default 20 s.
        ping_timeout: Option<Duration> = Some(Duration::from_secs(20)), in KEEPALIVE_TIME;
        /// Whether to offer or accept permessage-deflate. Default on.
        compression: bool = true;
        /// From 1, the fastest, to 9, the smallest. Default 2.
        compression_level: usize = 2, in 1..=9;
        /// Shorter messages are sent as they are. Default 256 bytes.
        compress_from: usize = 256, in 0..=LARGEST_SIZE;
        /// Whether a compressed message may refer to earlier ones. That makes short messages smaller, but
        /// costs each connection about 400 KiB, and a broadcast is compressed for each member. Default off.
        context_takeover: bool = false;
    }
}

impl WebSocketOptions {
    /// Checks them. Connections share them even if each set-up spells them out anew.
    pub(super) fn share(self) -> Result<Arc<Self>> {
        thread_local!(static RECENT: Recent<WebSocketOptions> = const { Recent::new() });
        self.validate().map(|()| Recent::share(&RECENT, self))
    }
}
