//! Why connections are turned away, and how many have been.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many connections a listener has turned away, by cause. Each counts once, under the first
/// cause in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refusals {
    /// The address was in `deny`, or not in `allow`.
    pub denied: u64,
    /// The listener had `max_connections`.
    pub max_connections: u64,
    /// It had `max_unauthenticated`.
    pub max_unauthenticated: u64,
    /// The address had `max_per_address`.
    pub max_per_address: u64,
    /// It came faster than `accept_rate`, with `refuse_over_rate`.
    pub accept_rate: u64,
    /// A trusted proxy's header was missing, malformed, too long or late.
    pub proxy_header: u64,
    /// The channel was let in, and closed at `login_timeout`.
    pub login_timeout: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Cause {
    Denied,
    MaxConnections,
    MaxUnauthenticated,
    MaxPerAddress,
    AcceptRate,
    ProxyHeader(&'static str),
}

impl Cause {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Denied => "its address is not allowed",
            Self::MaxConnections => "max_connections is reached",
            Self::MaxUnauthenticated => "max_unauthenticated is reached",
            Self::MaxPerAddress => "max_per_address is reached",
            Self::AcceptRate => "accept_rate is exceeded",
            Self::ProxyHeader(fault) => fault,
        }
    }
}

#[derive(Default)]
pub(in crate::runtime) struct Tally {
    by_cause: [AtomicU64; 6],
    pub(super) login_timeouts: Arc<AtomicU64>,
}

impl Tally {
    pub(super) fn count(&self, cause: Cause) {
        let index = match cause {
            Cause::Denied => 0,
            Cause::MaxConnections => 1,
            Cause::MaxUnauthenticated => 2,
            Cause::MaxPerAddress => 3,
            Cause::AcceptRate => 4,
            Cause::ProxyHeader(_) => 5,
        };
        self.by_cause[index].fetch_add(1, Ordering::Relaxed);
    }

    pub(in crate::runtime) fn snapshot(&self) -> Refusals {
        let [denied, max_connections, max_unauthenticated, max_per_address, accept_rate, proxy_header] =
            self.by_cause.each_ref().map(|count| count.load(Ordering::Relaxed));
        Refusals {
            denied,
            max_connections,
            max_unauthenticated,
            max_per_address,
            accept_rate,
            proxy_header,
            login_timeout: self.login_timeouts.load(Ordering::Relaxed),
        }
    }
}
