//! Event loops on mio, and the sockets that they serve.

mod acceptor;
mod admission;
mod adopting;
mod binding;
mod common;
mod connect;
mod connector;
mod draining;
mod ebb;
mod entries;
mod event_loop;
mod hooks;
mod inbox;
mod listener;
#[cfg(all(test, feature = "loom"))]
mod loom_models;
mod pulse;
mod reactor;
mod resolver;
mod roll;
mod socket_options;
mod stopping;
mod stream;
mod tasks;
mod udp;

pub use admission::{Networks, Refusals};
pub use connect::Connecting;
pub use event_loop::EventLoop;
pub use hooks::Hooks;
pub use listener::{Listener, ListenerOptions};
pub use pulse::Pulse;
pub use udp::{Datagram, UdpOptions};

pub(crate) use binding::Bound;
pub(crate) use common::{Common, Limits, stopped};
pub(crate) use hooks::spawn_for;
pub(crate) use reactor::Reactor;
pub(crate) use stopping::Stop;
