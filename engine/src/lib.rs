//! Event loops, pipelines and pooled buffers, for servers with very many long connections.
//!
//! An [`Engine`] runs the loops. Each connection is a [`Channel`] with a [`Pipeline`] of
//! [`Handler`]s, some from [`codec`] and some your own. A [`TestChannel`] runs them without a socket.

#![deny(unsafe_code)]
#![warn(missing_docs)]

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

// What every layer uses.
mod error;
pub mod handles;
pub mod log;
mod object;
pub mod options;
mod recent;
mod sync;

// The layers, lowest first. Imports point upwards in this list only.
#[allow(unsafe_code)]
mod sys;

mod stats;

#[allow(unsafe_code)]
pub mod buffer;

mod pipeline;

mod channel;

mod runtime;

mod offload;

pub mod codec;

pub mod handlers;

pub mod protocol;

pub mod observe;

mod engine;

pub use channel::{
    Channel, ConnectionOptions, ContextHandle, Counted, Cut, DrainReport, Group, Hold, LastingCharge,
    MemoryCharge, MessageQueue, PauseGuard, Pipeline, Place, PostponedHandle, Quota, QuotaOptions,
    QuotaUsage, ReadAhead, Registry, Relay, Schedule, TestChannel, Timer, WorkPermit,
};
pub use engine::{Engine, EngineOptions};
pub use error::{Error, ErrorKind, Result, catch_panic};
pub use object::{Foreign, Object};
pub use observe::EnginePhase;
pub use offload::{
    Offload, OffloadOptions, WorkerPool, WorkerPoolOptions, WorkerPoolStats, is_worker_thread,
    with_worker_state,
};
pub use pipeline::{
    CloseReason, Completer, Context, Decoder, Encoder, FileRegion, Frames, Handler, HandlerId, IdleTimes,
    Interests, Key, Mark, Marked, Message, MessageKind, OwnedMessage, Payload, Postponed, Promise, decoder,
    encoder, is_loop_thread, on_message,
};
pub use runtime::{
    Connecting, Datagram, EventLoop, Hooks, Listener, ListenerOptions, Networks, Pulse, Refusals, UdpOptions,
};
pub use stats::Stats;
pub use sys::{Address, IntoAddress};
