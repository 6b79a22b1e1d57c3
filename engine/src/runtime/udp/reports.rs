//! The errors of single datagrams, on their way to the pipeline and to the log.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use socket2::Socket;

use crate::pipeline::Item;
use crate::sys::datagram as sys;
use crate::{Channel, Error, ErrorKind, log};

/// How many errors may wait for a paused channel. Further ones are only counted.
const MOST_WAITING: usize = 1024;

/// Any peer can cause errors, so a channel logs one of each kind in this time.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Reports {
    waiting: Vec<Error>,
    /// The channel has to be told that there is something to read.
    pub(super) has_news: bool,
    logged_at: HashMap<ErrorKind, Instant>,
    unlogged: usize,
}

impl Reports {
    pub(super) fn add(&mut self, error: Error) {
        if self.waiting.len() < MOST_WAITING {
            self.waiting.push(error);
            self.has_news = true;
        } else {
            self.unlogged += 1;
        }
    }

    /// Empties the socket's queue of errors, which would fail its other calls. Returns whether it had any.
    #[cold]
    pub(super) fn add_icmp_errors(&mut self, socket: &Socket) -> bool {
        let errors = std::iter::from_fn(|| sys::take_icmp_error(socket)).take(MOST_WAITING);
        errors.map(|(peer, error)| self.add(undelivered(peer, &error))).count() > 0
    }

    #[inline]
    pub(super) fn hand_over(&mut self, items: &mut VecDeque<Item>) {
        if !self.waiting.is_empty() {
            items.extend(std::mem::take(&mut self.waiting).into_iter().map(report));
            self.has_news = false;
        }
    }

    /// Whether an error that no handler took is to be logged, and not just counted.
    pub(super) fn may_log(&mut self, channel: &Channel, error: &Error, now: Instant) -> bool {
        let is_due = self.logged_at.get(&error.kind()).is_none_or(|at| now >= *at + LOG_INTERVAL);
        if is_due {
            self.logged_at.insert(error.kind(), now);
            self.log_count(channel);
        } else {
            self.unlogged += 1;
        }
        is_due
    }

    /// The channel is closing, so no handler will hear of what still waits.
    pub(super) fn finish(&mut self, channel: &Channel, now: Instant) {
        for error in std::mem::take(&mut self.waiting) {
            if self.may_log(channel, &error, now) {
                channel.log(log::Level::Warning, Some(&error), format_args!("{error}"));
            }
        }
        self.log_count(channel);
    }

    fn log_count(&mut self, channel: &Channel) {
        if let count @ 1.. = std::mem::take(&mut self.unlogged) {
            log::warning!(channel, "{count} more errors were not logged");
        }
    }
}

pub(super) fn report(error: Error) -> Item {
    Item::Error { error, closes: false }
}

pub(super) fn undelivered(peer: Option<SocketAddr>, error: &io::Error) -> Error {
    match peer {
        Some(peer) => Error::io(format_args!("deliver a datagram to {peer}"), error),
        None => Error::io("deliver a datagram", error),
    }
}
