//! Memory that waits in a handler counts against the engine's budget, and counts have their bounds.
//! `make limits` tries every limit in full size.

#[allow(unused_imports, unused_macros)]
#[path = "../engine/support.rs"]
mod support;

mod counts;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "mqtt")]
mod mqtt;
mod requests;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "websocket")]
mod websocket;

use ferrule::*;
use support::*;

fn with_budget(memory_budget: usize) -> EngineOptions {
    EngineOptions { memory_budget, stop_timeout: ms(0), ..loops(1) }
}

#[track_caller]
fn await_buffered(engine: &Engine, bytes: impl std::ops::RangeBounds<usize> + std::fmt::Debug) {
    let what = format!("the budget had {bytes:?} bytes");
    eventually(&what, || bytes.contains(&(engine.stats().buffered_bytes as usize)));
}
