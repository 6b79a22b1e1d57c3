//! Protocols, each a Cargo feature. They are ordinary handlers, on the API that users have.

#[cfg(any(feature = "mqtt", feature = "websocket"))]
mod keepalive;
#[cfg(any(feature = "mqtt", feature = "redis", feature = "websocket"))]
mod random;
#[cfg(any(feature = "mqtt", feature = "redis", feature = "websocket"))]
mod url;

#[cfg(feature = "http")]
pub mod http;

#[cfg(feature = "mqtt")]
pub mod mqtt;

#[cfg(feature = "redis")]
pub mod redis;

#[cfg(feature = "tls")]
pub mod tls;

#[cfg(feature = "websocket")]
pub mod websocket;
