//! HTTP/1.1 on a test channel, and on sockets where threads or the kernel matter. The tests against curl
//! and Python's own HTTP are in the Python package.

#![cfg(feature = "http")]

#[path = "../engine/support.rs"]
mod support;

mod client;
mod deadlines;
mod order;
mod overload;
mod parsing;
mod responses;
mod sockets;
mod streaming;
mod upgrades;
mod wire;
