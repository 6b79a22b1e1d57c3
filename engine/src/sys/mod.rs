//! The operating system: the only home of libc calls.

mod address;
pub(crate) mod datagram;
pub(crate) mod descriptor;
pub(crate) mod file;
pub(crate) mod fork;
pub(crate) mod memory;
pub(crate) mod socket;
mod stderr;
pub(crate) mod thread;
#[cfg(feature = "websocket")]
pub(crate) mod vectors;

pub use address::{Address, IntoAddress};
pub(crate) use stderr::write_to_stderr;
