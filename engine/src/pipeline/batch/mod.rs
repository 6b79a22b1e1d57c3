//! Messages that are written to many channels, and what encoders make of them.

mod replay;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use self::replay::Recording;
use super::context::Phase;
use super::port::Wire;
use super::{Chain, Context, HandlerId, Message, MessageKind, OwnedMessage, SHARE_FROM};
use crate::Result;
use crate::buffer::Buffer;
use crate::sync::Mutex;

#[derive(Default)]
pub(crate) struct Batch {
    entries: Vec<Entry>,
    /// The small messages, end to end.
    bytes: Vec<u8>,
    kept: Vec<OwnedMessage>,
    /// The addresses of the kept messages' bytes, sorted.
    kept_places: OnceLock<Vec<Range<usize>>>,
    encodings: Mutex<HashMap<EncodingKey, Buffer>>,
    /// For the first two kinds of pipeline that write the batch.
    recordings: [OnceLock<Recording>; 2],
}

/// The address and length of a message's bytes, whether they are text, and the encoder's key.
type EncodingKey = (usize, usize, bool, u64);

struct Entry {
    body: Body,
    /// The id of a channel that does not get it, or 0.
    except: u64,
}

enum Body {
    Small(Range<usize>, MessageKind),
    Kept(usize),
}

impl Batch {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// What [`push`](Self::push) needs besides `parts`. Apart, so that no lock is held for a large copy.
    pub(crate) fn keep(parts: &[Message<'_>]) -> Option<OwnedMessage> {
        let is_small = matches!(parts, [only] if only.object().is_none() && only.bytes().len() < SHARE_FROM);
        (!is_small).then(|| OwnedMessage::join(parts))
    }

    pub(crate) fn push(&mut self, parts: &[Message<'_>], kept: Option<OwnedMessage>, except: u64) {
        let body = if let Some(message) = kept {
            self.kept.push(message);
            Body::Kept(self.kept.len() - 1)
        } else {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(parts[0].bytes());
            Body::Small(start..self.bytes.len(), parts[0].kind())
        };
        self.entries.push(Entry { body, except });
    }

    #[inline(always)]
    fn message(&self, entry: &Entry) -> Message<'_> {
        match &entry.body {
            Body::Small(range, kind) => {
                let bytes = &self.bytes[range.clone()];
                Message::from(bytes).view(bytes, *kind)
            }
            Body::Kept(index) => self.kept[*index].as_message(),
        }
    }

    /// Whether `bytes` are among the batch's own, which never change.
    fn holds(&self, bytes: &[u8]) -> bool {
        let place = |bytes: &[u8]| bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        let start = place(bytes).start;
        if place(&self.bytes).contains(&start) {
            return true;
        }
        let kept = self.kept_places.get_or_init(|| {
            let mut places: Vec<_> =
                self.kept.iter().map(|it| place(it.as_message().unmarked().bytes())).collect();
            places.sort_unstable_by_key(|it| (it.start, it.end));
            places
        });
        kept[..kept.partition_point(|it| it.start <= start)].last().is_some_and(|it| it.contains(&start))
    }
}

impl Chain {
    /// Writes the messages in `range` from the tail, for as long as they go straight into the send
    /// buffer, but at least one. Returns where it has stopped.
    pub(crate) fn write_batch(
        &mut self,
        wire: &mut Wire<'_>,
        batch: &Arc<Batch>,
        range: Range<usize>,
        channel_id: u64,
    ) -> usize {
        wire.port.batch = Some(batch.clone());
        let mut cx = Context::new(&mut self.stages, wire.reborrow(), HandlerId::TAIL, Phase::Outbound);
        let mut next = batch.write_shared(&mut cx, range.clone(), channel_id);
        let is_held_up = next > range.start && cx.wire.port.guarded;
        for entry in &batch.entries[next..if is_held_up { next } else { range.end }] {
            if entry.except != channel_id {
                cx.wire.port.writes += 1;
                cx.emit_parts(&[batch.message(entry)]);
            }
            next += 1;
            if cx.wire.port.guarded {
                break;
            }
        }
        wire.port.batch = None;
        next
    }
}

impl Context<'_> {
    /// In `on_write`: returns what `encode` makes of `message`. If that is being broadcast, the result
    /// serves every member that asks with the same `key`, which must stand for all else that it depends on.
    pub fn encode_once(
        &mut self,
        key: u64,
        message: &Message<'_>,
        encode: impl FnOnce() -> Result<Buffer>,
    ) -> Result<Buffer> {
        let bytes = message.bytes();
        let Some(batch) = self.wire.port.batch.as_ref().filter(|batch| batch.holds(bytes)) else {
            return encode();
        };
        let key = (bytes.as_ptr().addr(), bytes.len(), message.kind() == MessageKind::Text, key);
        if let Some(known) = batch.encodings.lock().get(&key) {
            return Ok(known.untracked_clone());
        }
        encode().inspect(|encoded| drop(batch.encodings.lock().insert(key, encoded.untracked_clone())))
    }
}
