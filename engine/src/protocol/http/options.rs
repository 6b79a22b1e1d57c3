//! The limits of the server and of the client.

use std::time::Duration;

use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, options};

options! {
    /// The options of a [`Server`](super::Server).
    pub struct ServerOptions {
        /// The longest request line and headers together; more gets 414 or 431. Default 64 KiB.
        max_head: usize = 64 << 10, in 16..=16 << 20;
        /// The longest body to gather; more gets 413. Default 16 MiB.
        max_body: usize = 16 << 20, in 0..=LARGEST_SIZE;
        /// Reading pauses while this many requests wait for their responses. Default 128.
        max_outstanding: usize = 128, in 1..=1 << 16;
        /// Whether a request is passed on as soon as its head has come, followed by the pieces of its
        /// body, of any length, and a [`BodyEnd`](super::BodyEnd). Default off.
        stream_bodies: bool = false;
        /// How long a head may take, from the connect or from its first byte. Default 10 s.
        head_timeout: Duration = Duration::from_secs(10), in ANY_TIMEOUT;
        /// How long the peer may be silent in the middle of a body. Default 30 s.
        body_timeout: Duration = Duration::from_secs(30), in ANY_TIMEOUT;
        /// How long a connection is kept after its last response. Default 75 s, which outlasts the 60 s
        /// for which many proxies keep theirs.
        idle_timeout: Duration = Duration::from_secs(75), in ANY_TIMEOUT;
    }
}

options! {
    /// The options of a [`Client`](super::Client).
    pub struct ClientOptions {
        /// The longest status line and headers together. Default 64 KiB.
        max_head: usize = 64 << 10, in 16..=16 << 20;
        /// The longest body to gather. Default 16 MiB.
        max_body: usize = 16 << 20, in 0..=LARGEST_SIZE;
        /// A request fails as overloaded while this many wait for their responses. Default 1,024.
        max_outstanding: usize = 1024, in 1..=1 << 20;
        /// Whether a response is passed on as soon as its head has come, followed by the pieces of its
        /// body, of any length, and a [`BodyEnd`](super::BodyEnd). Default off.
        stream_bodies: bool = false;
        /// How long no byte may move while a response is due, if there is a limit. Default 60 s.
        response_timeout: Option<Duration> = Some(Duration::from_secs(60)), in ANY_TIMEOUT;
    }
}
