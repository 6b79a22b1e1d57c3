//! Ferrule's C interface. Each module converts the calls of one object, and its doc comments become
//! those of ferrule.h. References in signatures stand for C pointers: `None` is NULL.

// Types have the names that C sees, so that one search finds both.
#![allow(non_camel_case_types)]

mod boundary;
mod growing;
mod mirror;
mod user_data;

// In the header's order.
mod error;

mod status;
mod version;

mod engine;

mod event_loop;

mod hooks;

mod timer;

mod address;
mod connect;
mod connection_options;
mod listener;

mod adopt;

mod admission;

mod channel;
mod channel_data;
mod channel_writing;
mod close_reason;
mod hold;
mod join;
mod pause_guard;

mod pipeline;

mod codec;
mod handler;
mod handler_table;

mod ctx;
mod kept_ctx;
mod message;
mod object;
mod payload;
mod promise;

mod file;

mod group;
mod registry;

mod idle;

mod handshake;

mod outbox;
mod postponed;

mod quota;
mod work_permit;

mod drain;

mod metrics;

mod inspect;

mod requests;

mod link_state;

mod link;

mod udp;

mod datagram;

mod worker_pool;

mod offload;

#[cfg(feature = "tls")]
mod tls;

/// Keeps layouts and signatures in a library without TLS.
///
/// cbindgen:ignore
#[cfg(not(feature = "tls"))]
mod tls {
    #[allow(dead_code, reason = "only some protocols take a client")]
    pub type ferrule_tls_client = u64;
}

#[cfg(feature = "http")]
mod http;

#[cfg(feature = "websocket")]
mod websocket;

#[cfg(feature = "mqtt")]
mod mqtt;

#[cfg(feature = "redis")]
mod redis;

mod buffer;
mod buffer_integers;
mod leaks;
mod log;
mod pool;
mod test_channel;
mod trace;
