//! Channels: a pipeline joined to a stream of bytes, from open to closed. Knows no socket.
//!
//! A [`Channel`] is the handle that any thread may hold; each call on it leaves mail. The
//! [`Connection`] is the loop's side, which reads that mail in order between callbacks.

mod away;
mod backlog;
mod budget;
mod clock;
mod connection;
mod context;
mod drain;
mod ending;
mod extensions;
mod gate;
mod group;
mod handle;
mod hold;
mod home;
mod kept;
mod lasting_charge;
mod logging;
mod login;
#[cfg(all(test, feature = "loom"))]
mod loom_models;
mod mail;
mod membership;
mod memory_charge;
mod message_queue;
mod options;
mod pause_guard;
mod pipeline;
mod postponed_handle;
mod quota;
mod rate;
mod read_ahead;
mod registry;
mod seats;
mod shared;
mod test_channel;
mod timer;
mod transport;
mod user_data;
mod vitals;
mod writing;

pub use context::ContextHandle;
pub use drain::{Cut, DrainReport};
pub use group::{Group, Relay};
pub use handle::Channel;
pub use hold::Hold;
pub use kept::Counted;
pub use lasting_charge::LastingCharge;
pub use memory_charge::MemoryCharge;
pub use message_queue::MessageQueue;
pub use options::ConnectionOptions;
pub use pause_guard::PauseGuard;
pub use pipeline::{Pipeline, Place};
pub use postponed_handle::PostponedHandle;
pub use quota::{Quota, QuotaOptions, QuotaUsage, WorkPermit};
pub use read_ahead::ReadAhead;
pub use registry::Registry;
pub use test_channel::TestChannel;
pub use timer::{Schedule, Timer};

pub(crate) use away::{Fate, SharedTimer};
pub(crate) use budget::Budget;
pub(crate) use connection::{Connection, Outcome, Readiness, TurnLimits, Workspace};
pub(crate) use drain::{Drain, Ledger};
pub(crate) use group::Directory;
pub(crate) use home::{Home, Settings};
pub(crate) use login::Terms;
pub(crate) use memory_charge::Tab;
pub(crate) use quota::Quotas;
pub(crate) use rate::Rate;
pub(crate) use seats::{Seat, Seats};
pub(crate) use timer::{Scheduled, TimerQueue};
pub(crate) use transport::{Activity, Received, Transport};
pub(crate) use vitals::{Conditions, Vitals};
