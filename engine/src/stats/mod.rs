//! Plain counters that every layer updates. Each loop has its own, and nobody waits for it to read them.

mod counter;
mod histogram;
mod pulse;

use std::time::Instant;

pub(crate) use counter::{ByName, Counter, Total};
pub(crate) use histogram::{Buckets, Sizes, Times};
pub(crate) use pulse::Position;

use crate::ErrorKind;

/// An engine's main figures at one moment. A [`Snapshot`](crate::observe::Snapshot) has them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Channels that are open now.
    pub open_channels: u64,
    /// Channels that have closed after being open.
    pub closed_channels: u64,
    /// Timers that are still to run.
    pub timers: u64,
    /// The memory that channels hold, in and out, as the memory budget counts it.
    pub buffered_bytes: u64,
}

const CLOSE_REASONS: &[&str] = &[
    "peer_closed",
    "local",
    "io",
    "error",
    "slow_consumer",
    "memory_budget",
    "close_timeout",
    "aborted",
    "engine_stopped",
    "connect_failed",
    "user",
    "idle",
    "replaced",
    "refused",
    "login_timeout",
    "over_quota",
    "drained",
];

/// The kinds of error that a peer's bad input has.
const INPUT_ERRORS: [(ErrorKind, &str); 5] = [
    (ErrorKind::FrameTooLong, "frame_too_long"),
    (ErrorKind::CorruptFrame, "corrupt_frame"),
    (ErrorKind::TruncatedFrame, "truncated_frame"),
    (ErrorKind::Protocol, "protocol"),
    (ErrorKind::Tls, "tls"),
];

/// The name of `kind`, if it stands for bad input.
pub(crate) fn input_error(kind: ErrorKind) -> Option<&'static str> {
    INPUT_ERRORS.iter().find(|(it, _)| *it == kind).map(|(_, name)| *name)
}

/// One loop's figures. Those that every turn touches come first, and share cache lines.
#[derive(Debug)]
#[repr(C, align(64))]
pub(crate) struct Counters {
    pub(crate) position: Position,
    pub(crate) received_bytes: Total,
    pub(crate) sent_bytes: Total,
    pub(crate) written_messages: Total,
    /// Its count is that of the messages received.
    pub(crate) frame_sizes: Sizes,
    pub(crate) turn_times: Times,
    pub(crate) task_delays: Times,
    /// What the loop's clock counts from.
    pub(crate) epoch: Instant,
    pub(crate) timers: Counter,
    pub(crate) stalls: Counter,
    pub(crate) accepted: Lives,
    pub(crate) connected: Lives,
    pub(crate) dropped_messages: ByName,
    pub(crate) decode_errors: ByName,
    pub(crate) unhandled_errors: ByName,
    pub(crate) tls_handshakes: ByName,
}

/// The beginnings and ends of one kind of channel.
#[derive(Debug)]
pub(crate) struct Lives {
    pub(crate) opened: Counter,
    pub(crate) closed: ByName,
    /// Those that ended without having opened.
    pub(crate) failed: Counter,
}

impl Lives {
    /// How many have opened, and how many of those have closed for each reason.
    pub(crate) fn read(&self) -> (u64, Vec<(&'static str, u64)>) {
        // In this order no channel is seen to close before it has opened.
        let closed = self.closed.each().collect();
        (self.opened.get(), closed)
    }
}

impl Default for Counters {
    fn default() -> Self {
        let lives = || Lives {
            opened: Counter::default(),
            closed: ByName::new(CLOSE_REASONS),
            failed: Counter::default(),
        };
        let input_errors_and =
            |others: &[&'static str]| ByName::new(&[&INPUT_ERRORS.map(|(_, name)| name), others].concat());
        Self {
            position: Position::default(),
            received_bytes: Total::default(),
            sent_bytes: Total::default(),
            written_messages: Total::default(),
            frame_sizes: Sizes::default(),
            turn_times: Times::default(),
            task_delays: Times::default(),
            epoch: Instant::now(),
            timers: Counter::default(),
            stalls: Counter::default(),
            accepted: lives(),
            connected: lives(),
            dropped_messages: ByName::new(&[
                "unhandled",
                "outbox_full",
                "outbox_replaced",
                "outbox_abandoned",
            ]),
            decode_errors: input_errors_and(&["other"]),
            unhandled_errors: input_errors_and(&["unencodable", "handler", "other"]),
            tls_handshakes: ByName::new(&["full", "resumed", "failed"]),
        }
    }
}

impl Counters {
    pub(crate) fn count_decode_error(&self, kind: ErrorKind) {
        self.decode_errors.increment(input_error(kind).unwrap_or("other"));
    }

    pub(crate) fn count_unhandled_error(&self, kind: ErrorKind) {
        self.unhandled_errors.increment(match kind {
            ErrorKind::Unencodable => "unencodable",
            ErrorKind::Handler => "handler",
            _ => input_error(kind).unwrap_or("other"),
        });
    }

    pub(crate) fn add_to(&self, mut stats: Stats) -> Stats {
        for (opened, closed) in [self.accepted.read(), self.connected.read()] {
            let closed: u64 = closed.iter().map(|(_, count)| count).sum();
            stats.open_channels += opened - closed;
            stats.closed_channels += closed;
        }
        stats.timers += self.timers.get();
        stats
    }
}
