//! One publish in the queue, or a run of small ones at QoS 0 that have no promises.

use crate::Completer;
use crate::buffer::Buffer;
use crate::pipeline::SHARE_FROM;
use crate::protocol::mqtt::client::batch::Batch;
use crate::protocol::mqtt::client::suspicion::Suspicion;
use crate::protocol::mqtt::wire::Reader;
use crate::protocol::mqtt::{Publish, QoS, Version};

pub(super) struct Entry {
    pub(super) bytes: Vec<u8>,
    /// A large payload follows the bytes, and is written by reference.
    pub(super) payload: Option<Box<Buffer>>,
    pub(super) count: usize,
    pub(super) largest: usize,
    pub(super) qos: QoS,
    pub(super) retain: bool,
    id_at: usize,
    /// 0 until it is first sent.
    pub(super) id: u16,
    /// How many identifiers at QoS 1 had been given out before its own.
    pub(super) serial: u64,
    /// At QoS 2: the broker has it, and PUBREL has taken its place.
    pub(super) is_released: bool,
    pub(super) suspicion: Suspicion,
    pub(super) completer: Option<Completer<()>>,
}

impl Entry {
    /// `size` is that of the packet, and `bytes` is empty.
    #[inline]
    pub(super) fn new(
        message: &Publish<'_>,
        size: usize,
        version: Version,
        mut bytes: Vec<u8>,
        completer: Option<Completer<()>>,
    ) -> Self {
        let (message, mut payload) = (Publish { duplicate: false, ..*message }, None);
        let id_at = if message.payload.len() < SHARE_FROM {
            bytes.reserve(size);
            message.put(&mut bytes, version)
        } else {
            payload.insert(Box::new(Buffer::internal(message.payload.len()))).extend(message.payload);
            message.put_head(&mut bytes, version)
        };
        let (Publish { qos, retain, .. }, (id, serial, is_released, suspicion)) =
            (message, Default::default());
        Self {
            bytes,
            payload,
            count: 1,
            largest: size,
            qos,
            retain,
            id_at,
            id,
            serial,
            is_released,
            suspicion,
            completer,
        }
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + self.payload.as_ref().map_or(0, |it| it.len())
    }

    /// That of the first publish.
    pub(super) fn topic(&self) -> &str {
        let mut rest = Reader(&self.bytes[1..]);
        rest.variable().and_then(|_| rest.text()).unwrap_or_default()
    }

    #[inline]
    pub(super) fn set_id(&mut self, id: u16, serial: u64) {
        (self.id, self.serial) = (id, serial);
        self.bytes[self.id_at..][..2].copy_from_slice(&id.to_be_bytes());
    }

    pub(super) fn mark_as_duplicate(&mut self) {
        self.bytes[0] |= 0x08;
    }

    #[inline]
    pub(super) fn add_to(&self, batch: &mut Batch) {
        batch.bytes.extend_from_slice(&self.bytes);
        if let Some(payload) = &self.payload {
            batch.share(payload);
        }
    }
}
