//! The options of a client, and its counters.

use std::time::Duration;

use crate::Result;
use crate::options::{LARGEST_SIZE, invalid, options};
use crate::protocol::mqtt::Version;
use crate::protocol::mqtt::wire::LARGEST_PACKET;

const SECOND: Duration = Duration::from_secs(1);

options! {
    /// The options of a [`Client`](super::Client).
    pub struct ClientOptions {
        /// Whether to speak MQTT 5, and not 3.1.1. Default on.
        mqtt5: bool = true;
        /// The name of the session. By default a random one, for the life of the client.
        client_id: Option<String> = None;
        /// How long the broker keeps the session without a connection; under 3.1.1 that is up to the broker.
        /// By default each connection starts a clean session.
        session_expiry: Option<Duration> = None, in SECOND..=Duration::from_secs(u32::MAX as u64);
        /// The silence in either direction before a ping, and the time allowed for its answer, in whole
        /// seconds. Default 60 s.
        keepalive: Option<Duration> = Some(Duration::from_secs(60)), in SECOND..=Duration::from_secs(65535);
        /// Whether messages are acknowledged only by `ack`. By default that follows their handling.
        manual_ack: bool = false;
        /// How many publishes may await their acknowledgement; the broker's Receive Maximum lowers it.
        /// Default 1024, and 20 under 3.1.1, whose brokers cannot say what they take.
        max_in_flight: Option<usize> = None, in 1..=32768;
        /// How many publishes may be waiting or in flight. Default 65,536.
        max_queued: usize = 1 << 16, in 1..=LARGEST_SIZE;
        /// No further publish is taken while those hold this many bytes. Default 16 MiB.
        max_queued_bytes: usize = 16 << 20, in 1..=LARGEST_SIZE;
        /// How many received messages may await their acknowledgement. Default 1024.
        max_unacknowledged: usize = 1024, in 1..=65535;
        /// How many bytes of messages may wait for `receive`. Default 16 MiB.
        max_inbox_bytes: usize = 16 << 20, in 1..=LARGEST_SIZE;
        /// The largest packet in either direction, with its header. Default 1 MiB.
        max_packet: usize = 1 << 20, in 16..=LARGEST_PACKET;
    }
    check: session_has_a_name
}

fn session_has_a_name(options: &ClientOptions) -> Result<()> {
    if options.client_id.as_deref() == Some("") && options.session_expiry.is_some() {
        return Err(invalid("option client_id cannot be empty for a session that is to be resumed"));
    }
    Ok(())
}

impl ClientOptions {
    pub(super) fn version(&self) -> Version {
        if self.mqtt5 { Version::V5 } else { Version::V311 }
    }

    pub(super) fn window(&self) -> usize {
        self.max_in_flight.unwrap_or(if self.mqtt5 { 1024 } else { 20 })
    }
}

/// What a client holds now, and how its publishes have ended so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClientStats {
    /// Publishes that wait to be sent, or to be sent again.
    pub queued: u64,
    /// Publishes that await their acknowledgement.
    pub in_flight: u64,
    /// Received messages whose acknowledgement has not gone out.
    pub unacknowledged: u64,
    /// Publishes that the broker has acknowledged or, at QoS 0, that the connection has taken.
    pub published: u64,
    /// Publishes that the broker has refused, or that are past the limits which it has stated.
    pub refused: u64,
    /// Publishes that were never sent.
    pub not_sent: u64,
    /// Publishes that were sent, and given up without an answer.
    pub outcome_unknown: u64,
    /// Received QoS 0 messages that a full inbox has dropped, to reach an answer behind them.
    pub dropped: u64,
}
