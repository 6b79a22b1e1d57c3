//! What a broker has said that it takes.

use crate::protocol::mqtt::{ClientOptions, Properties, PropertyId, QoS};

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(super) window: usize,
    max_packet: usize,
    max_qos: u32,
    has_retain: bool,
}

impl Limits {
    pub(crate) fn new(options: &ClientOptions, stated: Properties<'_>) -> Self {
        let number = |id| stated.number(id).filter(|it| *it > 0).map_or(usize::MAX, |it| it as usize);
        Self {
            window: options.window().min(number(PropertyId::RECEIVE_MAXIMUM)),
            max_packet: number(PropertyId::MAXIMUM_PACKET_SIZE),
            max_qos: stated.number(PropertyId::MAXIMUM_QOS).unwrap_or(2),
            has_retain: stated.number(PropertyId::RETAIN_AVAILABLE) != Some(0),
        }
    }

    /// Why the broker would end the connection on this packet, each time that it came.
    #[inline]
    pub(super) fn objection(&self, size: usize, qos: QoS, retain: bool) -> Option<String> {
        if size > self.max_packet {
            Some(format!("it takes packets of up to {} bytes, not {size}", self.max_packet))
        } else if qos as u32 > self.max_qos {
            Some(format!("its highest QoS is {}", self.max_qos))
        } else {
            (retain && !self.has_retain).then(|| "it retains no messages".into())
        }
    }
}
