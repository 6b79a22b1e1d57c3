//! Handlers, and how events travel through them. Knows no socket and no clock.
//!
//! Inbound events run from the head (index 0) to the tail. A handler's context holds the stages below
//! it, so a write is a plain nested call; what it passes up is noted, and delivered once it has
//! returned. Whatever cannot be delivered yet waits in front of the stage that is to get it.

mod adapters;
mod away;
mod batch;
pub(crate) mod blocking;
mod chain;
mod close_reason;
mod context;
mod counting;
mod decoding;
mod editing;
mod events;
mod file;
mod forwarding;
mod handler;
mod handshake;
mod inbound;
mod layout;
mod loop_local;
mod marked;
mod message;
mod outbound;
mod payload;
mod port;
mod postponed;
mod probation;
mod promise;
mod scanning;
mod send_buffer;
mod stage;
mod time;

pub use adapters::{Decoder, Encoder, decoder, encoder, on_message};
pub use blocking::is_loop_thread;
pub use close_reason::CloseReason;
pub use context::Context;
pub use file::FileRegion;
pub use handler::{Handler, HandlerId, Interests};
pub use marked::{Key, Mark, Marked};
pub use message::{Message, MessageKind, OwnedMessage};
pub use payload::Payload;
pub use postponed::Postponed;
pub use promise::{Completer, Promise};
pub use scanning::Frames;
pub use time::IdleTimes;

pub(crate) use away::Away;
pub(crate) use batch::Batch;
pub(crate) use chain::Chain;
pub(crate) use editing::{Edit, Slot};
pub(crate) use layout::Layout;
pub(crate) use message::SHARE_FROM;
pub(crate) use port::{Admission, Host, Port, Signals, Wire};
pub(crate) use probation::Probation;
pub(crate) use promise::{Executor, Job};
pub(crate) use stage::{Item, Stage};
