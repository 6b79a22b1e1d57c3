//! The options of a bridge.

use std::time::Duration;

use crate::Result;
use crate::handlers::LinkOptions;
use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, Options, invalid, options};

/// The most bytes in a group's name, and in the prefix.
pub(super) const LONGEST_NAME: usize = 4096;

options! {
    /// The options of a [`Bridge`](super::Bridge).
    pub struct BridgeOptions {
        /// What the names of the Redis channels start with. Nodes with the same prefix share their groups.
        /// Default "ferrule:".
        prefix: String = "ferrule:".into();
        /// The largest message in either direction. Default 16 MiB.
        max_message: usize = 16 << 20, in 1..=256 << 20;
        /// With more bytes than this waiting for Redis, a broadcast fails as overloaded. Default 64 MiB.
        max_pending: usize = 64 << 20, in 1..=LARGEST_SIZE;
        /// How long a subscription outlasts its group's last member, in case another joins. Default 1 s.
        linger: Duration = Duration::from_secs(1), in ANY_TIMEOUT;
        /// The time between pings. Default 2 s.
        ping_interval: Duration = Duration::from_secs(2), in ANY_TIMEOUT;
        /// How long a connect, a login or the silence after a ping may last. Default 10 s.
        timeout: Duration = Duration::from_secs(10), in ANY_TIMEOUT;
        /// The delay before connecting again. Each further failure doubles it. Default 100 ms.
        min_delay: Duration = Duration::from_millis(100), in ANY_TIMEOUT;
        /// The longest such delay. Default 5 s.
        max_delay: Duration = Duration::from_secs(5), in ANY_TIMEOUT;
    }
    check: are_consistent
}

fn are_consistent(options: &BridgeOptions) -> Result<()> {
    if options.prefix.len() > LONGEST_NAME {
        return Err(invalid(format!("option prefix must have at most {LONGEST_NAME} bytes")));
    }
    options.for_link().validate()
}

impl BridgeOptions {
    pub(super) fn for_link(&self) -> LinkOptions {
        LinkOptions { min_delay: self.min_delay, max_delay: self.max_delay, ..Default::default() }
    }
}
