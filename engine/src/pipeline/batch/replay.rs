//! Lets members whose encoders agree share what the first of them made of a batch.

use std::any::{Any, TypeId};
use std::ops::Range;

use smallvec::SmallVec;

use super::{Batch, Body};
use crate::pipeline::{Context, Interests, Message};

/// For fewer messages, looking for a recording costs more than it saves.
const FEWEST_MESSAGES: usize = 4;

/// Each writer's type and [framing](crate::Handler::framing), from head to tail.
type Framings = SmallVec<[(TypeId, u64); 2]>;

/// The first messages of a batch, as they go to the socket.
pub(super) struct Recording {
    framings: Framings,
    bytes: Vec<u8>,
    /// Where each message starts, and then where the last one ends.
    bounds: Vec<usize>,
}

impl Batch {
    /// Writes as much of `range` as a recording has or can take, and returns where it has stopped.
    pub(super) fn write_shared(&self, cx: &mut Context<'_>, range: Range<usize>, channel_id: u64) -> usize {
        if range.len() < FEWEST_MESSAGES || cx.wire.port.guarded {
            return range.start;
        }
        let writers = cx.below.iter().filter(|stage| stage.wants(Interests::WRITE));
        let framings = writers.map(|it| Some(((&*it.handler as &dyn Any).type_id(), it.handler.framing()?)));
        let Some(framings) = framings.collect::<Option<Framings>>() else { return range.start };
        for place in &self.recordings {
            match place.get() {
                Some(known) if known.framings == framings => {
                    return self.replay(known, cx, range, channel_id);
                }
                Some(_) => {}
                None if range.start == 0 => {
                    let (recording, next) = self.record(framings, cx, range.end, channel_id);
                    // A member that is left out of a message has only the part before it.
                    if self.entries.get(next).is_none_or(|it| it.except != channel_id) {
                        let _ = place.set(recording);
                    }
                    return next;
                }
                None => break,
            }
        }
        range.start
    }

    /// Writes messages through the encoders, for as long as their bytes stay in the send buffer.
    fn record(
        &self,
        framings: Framings,
        cx: &mut Context<'_>,
        end: usize,
        channel_id: u64,
    ) -> (Recording, usize) {
        let mut recording = Recording { framings, bytes: Vec::new(), bounds: vec![0] };
        let (first, position) = (cx.wire.port.send_buffer.len(), cx.wire.host.position(cx.wire.port));
        let mut next = 0;
        for entry in &self.entries[..end] {
            if entry.except == channel_id || matches!(entry.body, Body::Kept(_)) {
                break;
            }
            cx.wire.port.writes += 1;
            cx.emit_parts(&[self.message(entry)]);
            next += 1;
            let written = (cx.wire.host.position(cx.wire.port) - position) as usize;
            let gathered = cx.wire.port.send_buffer.bytes();
            if cx.wire.port.guarded || gathered.len() != first + written {
                break;
            }
            recording.bytes.extend_from_slice(&gathered[first + recording.bytes.len()..]);
            recording.bounds.push(written);
        }
        (recording, next)
    }

    fn replay(&self, known: &Recording, cx: &mut Context<'_>, range: Range<usize>, channel_id: u64) -> usize {
        let end = range.end.min(known.bounds.len() - 1).max(range.start);
        let mut start = range.start;
        for run in self.entries[start..end].split(|entry| entry.except == channel_id) {
            if !run.is_empty() {
                let bytes =
                    [Message::from(&known.bytes[known.bounds[start]..known.bounds[start + run.len()]])];
                if !cx.wire.port.send_buffer.try_append_all(&bytes) {
                    cx.wire.host.send(cx.wire.port, &bytes);
                }
            }
            cx.wire.port.writes += run.len() as u64;
            start += run.len() + 1;
        }
        end
    }
}
