//! Blocking work, on threads beside the loops.
//!
//! An [`Offload`] stage gathers a read's messages and hands them to its channel's `Lane`, which takes turns
//! with the others on a [`WorkerPool`]. There the handler gets a context of its own, whose calls become mail.

mod calling;
mod lane;
mod options;
mod ordered;
mod overseer;
mod parallel;
mod pool;
mod queue;
mod stage;
mod submit;
mod turns;
mod worker;

pub use options::{OffloadOptions, WorkerPoolOptions};
pub use pool::{WorkerPool, WorkerPoolStats};
pub use stage::Offload;
pub use worker::{is_worker_thread, with_worker_state};

pub(crate) use worker::Start;
