//! Looks inside a running engine: its metrics, and single channels.
//!
//! Nothing here waits for a loop, so it all works while one is blocked.
//!
//! ```
//! let engine = ferrule::Engine::start(Default::default())?;
//! let snapshot = engine.snapshot()?;
//! assert_eq!(snapshot.value("ferrule_channels_open", &[("origin", "accepted")])?, 0.0);
//! assert!(snapshot.to_prometheus().contains("ferrule_phase{phase=\"serving\"} 1\n"));
//! # Ok::<(), ferrule::Error>(())
//! ```

#[cfg(feature = "http")]
pub(crate) mod admin;
mod collect;
mod formats;
mod inspect;
mod observer;
mod sheet;
mod snapshot;
mod watchdog;

pub use inspect::{ChannelInfo, ChannelOrder, HandlerInfo, KernelInfo};
pub use observer::EnginePhase;
pub use snapshot::{Histogram, Metric, MetricKind, Series, Snapshot};

pub(crate) use observer::Observer;
pub(crate) use watchdog::Watchdog;
