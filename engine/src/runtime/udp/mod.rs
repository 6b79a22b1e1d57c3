//! UDP sockets as channels.
//!
//! Datagrams enter the pipeline as whole messages. On the way out, a built-in first handler turns each
//! into a record, so that the send buffer, the backlog and promises work on them as on a stream; the
//! transport takes the records apart again.

mod datagram;
mod opening;
mod options;
mod receiving;
mod records;
mod reports;
mod sending;
#[cfg(all(test, not(feature = "loom")))]
mod tests;
mod transport;

pub use datagram::Datagram;
pub use options::UdpOptions;

pub(super) use opening::{connect, prefer_ipv4};
pub(super) use receiving::Rooms;
pub(super) use transport::UdpConnection;
