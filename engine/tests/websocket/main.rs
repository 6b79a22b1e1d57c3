//! WebSocket through its public API: on a test channel with the test as the peer, and between Ferrule's own
//! server and client where sockets matter. The Python tests bring a peer that is not Ferrule.
#![cfg(feature = "websocket")]

#[path = "../engine/support.rs"]
mod support;
mod wire;

mod client;
mod closing;
mod deflate;
mod frames;
mod keepalive;
mod overload;
mod server;
mod sockets;
