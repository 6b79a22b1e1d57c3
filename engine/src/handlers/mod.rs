//! Handlers for long connections and for load. They use only the API that users have.

mod batching;
mod heartbeat;
mod idle;
mod join;
mod link;
mod outbox;
mod requests;
mod trace;

pub use batching::{Batching, BatchingOptions};
pub use heartbeat::{Heartbeat, HeartbeatOptions};
pub use idle::{Idle, IdleEvent, IdleKind, IdleOptions};
#[cfg(feature = "tls")]
pub(crate) use join::{UnconfirmedInput, UnconfirmedOutput};
pub use link::{Link, LinkBuilder, LinkOptions, LinkState};
pub use outbox::{Outbox, OutboxOptions, OutboxStats};
pub use requests::{Request, RequestId, Requests, RequestsOptions};
pub use trace::{Trace, TraceOptions};
