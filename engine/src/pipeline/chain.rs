//! A pipeline's stages, as its loop holds them.

use super::context::{Passed, Phase};
use super::port::{Port, Wire};
use super::stage::{Item, Stage, Waiting};
use super::{Completer, Context, FileRegion, Handler, HandlerId, Interests, Message};
use crate::{Result, catch_panic};

#[derive(Default)]
pub(crate) struct Chain {
    pub(super) stages: Box<[Stage]>,
    /// What waits behind the last stage, for a handler that may be about to be added there.
    pub(super) at_tail: Option<Box<Waiting>>,
}

/// What a callback returned, and whether it passed anything on.
pub(super) struct Returned<T> {
    pub(super) result: Result<T>,
    pub(super) passed: Passed,
}

impl Chain {
    /// Runs one callback of the handler at `index`.
    #[inline(always)]
    pub(super) fn call<T>(
        &mut self,
        wire: &mut Wire<'_>,
        index: usize,
        phase: Phase,
        input: &[u8],
        callback: impl FnOnce(&mut dyn Handler, &mut Context<'_>) -> Result<T>,
    ) -> Returned<T> {
        wire.port.set_input(input);
        let (handler, mut cx) = self.enter(wire, index, phase);
        let result = catch_panic(|| callback(handler, &mut cx));
        Returned { result, passed: cx.passed }
    }

    /// The handler at `index`, and a context for it.
    #[inline(always)]
    pub(super) fn enter<'a>(
        &'a mut self,
        wire: &'a mut Wire<'_>,
        index: usize,
        phase: Phase,
    ) -> (&'a mut dyn Handler, Context<'a>) {
        let (below, rest) = self.stages.split_at_mut(index);
        let stage = &mut rest[0];
        wire.port.counters.position.call(stage.id.0);
        (&mut *stage.handler, Context::new(below, wire.reborrow(), stage.id, phase))
    }

    /// The first stage from `index` on that wants any of these events.
    #[inline(always)]
    pub(super) fn next(&self, mut index: usize, any_of: Interests) -> Option<usize> {
        while !self.stages.get(index)?.wants(any_of) {
            index += 1;
        }
        Some(index)
    }

    /// The index of a handler, or of the tail. `None` once a removed handler's place has gone.
    pub(crate) fn index_of(&self, id: HandlerId) -> Option<usize> {
        if id == HandlerId::TAIL {
            Some(self.stages.len())
        } else {
            self.stages.iter().position(|it| it.id == id)
        }
    }

    /// Whether `id` is the tail, or a handler that has not been removed.
    pub(crate) fn has_place(&self, id: HandlerId) -> bool {
        id == HandlerId::TAIL || self.stages.iter().any(|stage| stage.id == id && !stage.is_removed())
    }

    /// What waits in front of the stage at `index`, or of the tail.
    pub(super) fn gap(&mut self, index: usize) -> &mut Option<Box<Waiting>> {
        self.stages.get_mut(index).map_or(&mut self.at_tail, |stage| &mut stage.waiting)
    }

    pub(super) fn open_gap(&mut self, port: &mut Port, index: usize) -> &mut Waiting {
        self.gap(index).get_or_insert_with(|| port.spare_waiting.take().unwrap_or_default())
    }

    /// Frees the gap if nothing waits there: an idle connection holds no buffer.
    pub(super) fn tidy_gap(&mut self, port: &mut Port, index: usize) {
        if let Some(mut waiting) = self.gap(index).take_if(|waiting| waiting.is_empty()) {
            *waiting = Waiting::default();
            port.spare_waiting = Some(waiting);
        }
    }

    /// Leaves `item` behind the handler `from`, to be delivered in its turn.
    pub(crate) fn enqueue(&mut self, port: &mut Port, from: HandlerId, item: Item) {
        let index = self.index_of(from).map_or(0, |index| index + 1);
        self.open_gap(port, index).push(item);
    }

    /// Runs a write that has been admitted, from the place of the handler `from`.
    #[inline]
    pub(crate) fn write(
        &mut self,
        wire: &mut Wire<'_>,
        from: HandlerId,
        parts: &[Message<'_>],
        promise: Option<Completer<()>>,
    ) {
        let index = self.index_of(from).expect("a removed handler keeps its place while calls are queued");
        let writer = self.stages[..index].iter().rfind(|stage| stage.wants(Interests::WRITE));
        wire.port.counters.position.call(writer.map_or(0, |stage| stage.id.0));
        Context::new(&mut self.stages[..index], wire.reborrow(), from, Phase::Outbound)
            .emit_promised(parts, promise);
    }

    /// Gives the handler `at` a write that has waited in front of it.
    pub(crate) fn write_into(&mut self, wire: &mut Wire<'_>, at: HandlerId, message: &Message<'_>) {
        wire.port.counters.position.call(at.0);
        self.behind(wire, at).emit_parts(&[*message]);
    }

    /// Like `write_into`, for the first bytes of `file`. Returns whether the handler has passed on the
    /// whole file instead.
    pub(crate) fn write_chunk_into(
        &mut self,
        wire: &mut Wire<'_>,
        at: HandlerId,
        chunk: &Message<'_>,
        file: &FileRegion,
    ) -> bool {
        wire.port.chunked = Some((at, file.clone()));
        self.write_into(wire, at, chunk);
        wire.port.chunked.take().is_none()
    }

    /// All of a promised write, which began at `start`, has passed the handler `at`.
    pub(crate) fn end_promised_write(
        &mut self,
        wire: &mut Wire<'_>,
        at: HandlerId,
        start: u64,
        promise: Completer<()>,
    ) {
        self.behind(wire, at).end_promised_write(start, promise, Some(at));
    }

    /// Flushes the handlers that have gathered writes.
    pub(crate) fn flush_gathering(&mut self, wire: &mut Wire<'_>) {
        Context::new(&mut self.stages, wire.reborrow(), HandlerId::TAIL, Phase::Outbound).flush_gathering();
        wire.port.unflushed.clear();
    }

    /// Whether the handler `at` has to get a file in chunks.
    pub(crate) fn needs_file_bytes(&self, at: HandlerId) -> bool {
        self.index_of(at).is_some_and(|index| {
            self.stages[index].wants(Interests::WRITE) && !self.stages[index].wants(Interests::FILES)
        })
    }

    /// A context whose writes start with the handler `at`.
    fn behind<'a>(&'a mut self, wire: &'a mut Wire<'_>, at: HandlerId) -> Context<'a> {
        let index = self.index_of(at).expect("a removed handler keeps its place while writes wait there");
        let writer = self.stages.get(index + 1).map_or(HandlerId::TAIL, |stage| stage.id);
        Context::new(&mut self.stages[..=index], wire.reborrow(), writer, Phase::Outbound)
    }

    /// The memory held by undecoded bytes and undelivered messages.
    #[inline]
    pub(crate) fn held_bytes(&self) -> usize {
        let gaps = self.stages.iter().map(|stage| &stage.waiting).chain([&self.at_tail]);
        gaps.flatten().map(|waiting| waiting.held_bytes()).sum()
    }
}
