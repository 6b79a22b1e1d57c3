//! The options of a client.

use ferrule::Result;
use ferrule::protocol::mqtt::ClientOptions;

use crate::boundary::{CText, ferrule_millis};
use crate::mirror::{Field, fill_defaults, mirror};
use crate::status::ferrule_status;

/// The options of an MQTT client. Start from ferrule_mqtt_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_options {
    pub size: usize,
    /// Whether to speak MQTT 5, and not 3.1.1. Default on.
    pub mqtt5: bool,
    /// Whether messages are acknowledged only by ferrule_mqtt_ack(). By default that follows their handling.
    pub manual_ack: bool,
    /// The name of the session. Default NULL: a random one, for the life of the client.
    pub client_id: CText,
    /// How long the broker keeps the session without a connection; under 3.1.1 that is up to the broker.
    /// Default FERRULE_AUTO: each connection starts a clean session.
    pub session_expiry: ferrule_millis,
    /// The silence in either direction before a ping, and the time allowed for its answer, in whole seconds.
    /// Default 60 s; FERRULE_AUTO: no pings.
    pub keepalive: ferrule_millis,
    /// How many publishes may await their acknowledgement; the broker's Receive Maximum lowers it.
    /// Default FERRULE_AUTO: 1024, and 20 under 3.1.1.
    pub max_in_flight: u64,
    /// How many publishes may be waiting or in flight. Default 65,536.
    pub max_queued: u64,
    /// No further publish is taken while those hold this many bytes. Default 16 MiB.
    pub max_queued_bytes: u64,
    /// How many received messages may await their acknowledgement. Default 1024.
    pub max_unacknowledged: u64,
    /// How many bytes of messages may wait for ferrule_mqtt_receive(). Default 16 MiB.
    pub max_inbox_bytes: u64,
    /// The largest packet in either direction, with its header. Default 1 MiB.
    pub max_packet: u64,
}
mirror!(
    ferrule_mqtt_options = ClientOptions {
        mqtt5,
        manual_ack,
        client_id,
        session_expiry,
        keepalive,
        max_in_flight,
        max_queued,
        max_queued_bytes,
        max_unacknowledged,
        max_inbox_bytes,
        max_packet
    }
);

impl Field<Option<String>> for CText {
    /// Only defaults come this way, and those are unset.
    fn from_rust(_: &Option<String>) -> Self {
        Self::NULL
    }

    fn to_rust(self) -> Result<Option<String>> {
        Ok(self.optional("an option")?.map(Into::into))
    }
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_mqtt_defaults(
    options: *mut ferrule_mqtt_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}
