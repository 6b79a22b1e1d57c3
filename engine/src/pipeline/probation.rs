//! Decodes for a channel that has not logged in, whose frames have a smaller limit.
//!
//! A decoder is shown no more bytes than the limit leaves room for. So it never sees a longer frame
//! whole, whatever its format and however the input was split.

use super::chain::Returned;
use super::context::{Passed, Phase};
use super::decoding::misreported;
use super::port::{Port, Wire};
use super::stage::{Item, Progress, Stage};
use super::{Chain, HandlerId, Message};
use crate::{Error, ErrorKind, catch_panic};

/// A channel's frame limit, for as long as [`Signals::ON_PROBATION`](super::Signals::ON_PROBATION) is up.
pub(crate) trait Probation {
    /// The limit, and what `decoder` has taken towards its next message. `None` once it is lifted.
    fn limit_and_taken(&self, decoder: HandlerId) -> Option<(usize, usize)>;

    fn set_taken(&self, decoder: HandlerId, bytes: usize);

    /// For a frame that is too long: whether the limit has just been lifted, or a login is still being
    /// checked. In that case the channel is paused for a moment.
    fn may_yet_pass(&self, has_queued_messages: bool) -> bool;
}

impl Chain {
    /// Like `decode`, which takes over as soon as the limit is lifted.
    #[cold]
    pub(super) fn decode_on_probation(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        input: &Message<'_>,
        progress: &mut Progress,
        phase: Phase,
    ) -> Option<usize> {
        let (id, all) = (self.stages[index].id, input.bytes());
        let (mut offset, mut seen) = (0, std::mem::take(progress).seen);
        while offset < all.len() && !wire.is_halted() {
            let Some((limit, taken)) = wire.host.probation().and_then(|it| it.limit_and_taken(id)) else {
                progress.seen = seen;
                return self
                    .decode_freely(wire, index, &input.after(offset), progress, phase)
                    .map(|it| offset + it);
            };
            let allowance = catch_panic(|| Ok(self.stages[index].handler.login_allowance())).unwrap_or(None);
            let room = allowance.map_or(limit.saturating_sub(taken), |it| it.max(limit));
            let shown = &all[offset..][..room.min(all.len() - offset)];
            let phase = if offset + shown.len() < all.len() { Phase::Inbound } else { phase };

            wire.port.progress = Progress { seen: seen.min(shown.len()), need: 0 };
            let Returned { result, passed } = match shown {
                [] => Returned { result: Ok(0), passed: Passed::empty() },
                _ => self.call(wire, index, phase, shown, |handler, cx| handler.decode(cx, shown)),
            };
            let error = match result {
                Ok(0) if passed.bits() == Passed::RETRY.bits() => return Some(offset),
                Ok(0) if passed.is_empty() => {
                    let need = wire.port.progress.need.max(shown.len() + 1);
                    if need <= room {
                        *progress = Progress { seen: shown.len(), need };
                        return Some(offset);
                    }
                    let is_busy =
                        |it: &Stage| catch_panic(|| Ok(it.handler.has_queued_messages())).unwrap_or(false);
                    let has_queued_messages = self.stages[index..].iter().any(is_busy);
                    if wire.host.probation().is_some_and(|it| it.may_yet_pass(has_queued_messages)) {
                        seen = shown.len();
                        continue;
                    }
                    too_long(limit)
                }
                Ok(used) if !(1..=shown.len()).contains(&used) => misreported(used, shown),
                Ok(_) if allowance.is_none() && wire.port.largest_made(passed) > limit => too_long(limit),
                Ok(used) => {
                    let is_gathering = passed.is_empty() && allowance.is_none();
                    wire.host
                        .probation()
                        .inspect(|it| it.set_taken(id, if is_gathering { taken + used } else { 0 }));
                    self.forward_decoded(wire, index, passed, input, shown, used);
                    (offset, seen) = (offset + used, 0);
                    continue;
                }
                Err(error) => error,
            };
            self.fail_to_decode(wire, index, error);
            return None;
        }
        progress.seen = seen;
        Some(offset)
    }
}

impl Port {
    /// The size of the largest message that a decoder has passed on and that is no part of its input,
    /// such as an inflated one.
    fn largest_made(&self, passed: Passed) -> usize {
        let size = |item: &Item| if let Item::Message(it) = item { it.as_message().bytes().len() } else { 0 };
        let first = if passed.contains(Passed::SCRATCH) { self.scratch.0.len() } else { 0 };
        self.passed.iter().map(size).fold(first, usize::max)
    }
}

fn too_long(limit: usize) -> Error {
    let text = format!("a frame before the login is longer than login_max_frame, which is {limit} bytes");
    Error::new(ErrorKind::FrameTooLong, text)
}
