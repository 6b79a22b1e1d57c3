//! Adds, removes and replaces stages between callbacks, and moves undecoded bytes along with them.

use super::context::Phase;
use super::port::Wire;
use super::stage::{Item, Marks, Progress, Stage, Waiting};
use super::{Chain, Context, Handler, HandlerId, Interests};
use crate::{Error, log};

pub(crate) enum Edit {
    Add(Slot, Stage),
    Remove(HandlerId),
}

/// Where a new stage goes.
pub(crate) enum Slot {
    First,
    Last,
    Before(HandlerId),
    After(HandlerId),
    InsteadOf(HandlerId),
}

/// What a removed stage holds in place of its handler.
struct Removed;

impl Handler for Removed {}

impl Chain {
    /// Applies an edit that was checked against the layout. Returns a new handler's failure to start,
    /// which only the caller can route: before the channel opens, it fails the set-up.
    pub(crate) fn edit(&mut self, wire: &mut Wire<'_>, edit: Edit) -> Result<(), (HandlerId, Error)> {
        Context::new(&mut self.stages, wire.reborrow(), HandlerId::TAIL, Phase::Outbound).flush_delayed();
        let (slot, mut stage) = match edit {
            Edit::Add(slot, stage) => (slot, stage),
            Edit::Remove(id) => {
                self.remove(wire, self.known(id));
                return Ok(());
            }
        };
        let index = match slot {
            Slot::First => self.index_of(HandlerId::HEAD).map_or(0, |head| head + 1),
            Slot::Last => self.stages.len(),
            Slot::Before(id) => self.known(id),
            Slot::After(id) | Slot::InsteadOf(id) => self.known(id) + 1,
        };
        if let Slot::InsteadOf(old) = slot {
            // What waited for the old handler flows on into the new one, and what it passed on stays ahead.
            self.remove(wire, index - 1);
            wire.host.hand_over_writes(old, stage.id);
            if stage.is_decoder() && !self.stages[index - 1].is_decoder() {
                stage.waiting = self.take_over(index, true);
            }
        } else {
            stage.waiting = self.take_over(index, stage.is_decoder());
        }
        let (id, wants_to_know) = (stage.id, stage.wants(Interests::LIFECYCLE));
        self.change_stages(|stages| stages.insert(index, stage));
        if wants_to_know {
            let returned = self.call(wire, index, Phase::Inbound, &[], |it, cx| it.on_added(cx));
            if let Err(error) = returned.result {
                wire.port.drop_passed();
                return Err((id, error));
            }
            self.forward_own(wire, index + 1, returned.passed);
        }
        Ok(())
    }

    /// Whether `edit` adds or removes a handler that sees writes.
    pub(crate) fn changes_writers(&self, edit: &Edit) -> bool {
        let writes = |id: &HandlerId| self.stages[self.known(*id)].wants(Interests::WRITE);
        match edit {
            Edit::Add(Slot::InsteadOf(old), new) => writes(old) || new.wants(Interests::WRITE),
            Edit::Add(_, new) => new.wants(Interests::WRITE),
            Edit::Remove(old) => writes(old),
        }
    }

    /// Puts a handler of the transport's in front of all others, for good. The layout does not list it.
    pub(crate) fn set_head(&mut self, handler: Box<dyn Handler>) {
        self.change_stages(|stages| {
            stages.insert(0, Stage::new(HandlerId::HEAD, handler.interests(), handler))
        });
    }

    /// Takes what a new stage at `index` must see: what waits there and, for a decoder, all that the
    /// next decoder has not decoded yet.
    fn take_over(&mut self, index: usize, is_decoder: bool) -> Option<Box<Waiting>> {
        let next_decoder = (index..self.stages.len()).find(|&it| is_decoder && self.stages[it].is_decoder());
        let mut taken: Option<Box<Waiting>> = None;
        for gap in (index..=next_decoder.unwrap_or(index)).rev() {
            if let Some(waiting) = self.gap(gap).take() {
                taken.get_or_insert_default().absorb(*waiting);
            }
        }
        taken
    }

    fn take_back_messages(&mut self, index: usize) {
        let mut messages = Vec::new();
        log::run_logged("giving back messages", || messages = self.stages[index].handler.give_back());
        if !messages.is_empty() {
            let newer = self.gap(index).take();
            let waiting = self.gap(index).get_or_insert_default();
            messages.into_iter().for_each(|message| waiting.push(Item::Message(message)));
            newer.into_iter().for_each(|newer| waiting.absorb(*newer));
        }
    }

    fn remove(&mut self, wire: &mut Wire<'_>, index: usize) {
        self.take_back_messages(index);
        if self.stages[index].declared.contains(Interests::LIFECYCLE) {
            self.notify(wire, index, |handler, cx| handler.on_removed(cx));
        }
        let stage = &mut self.stages[index];
        (stage.interests, stage.declared) = (Interests::empty(), Interests::empty());
        stage.marks |= Marks::REMOVED;
        if let Some(waiting) = &mut stage.waiting {
            waiting.progress = Progress::default();
        }
        log::discard(std::mem::replace(&mut stage.handler, Box::new(Removed)));
        self.mark_last_decoder();
    }

    /// Before messages flow after edits: the bytes of removed decoders now go to their successors, so
    /// a decoder that is added later must look past them.
    pub(crate) fn retire_removed(&mut self) {
        let removed = self.stages.iter_mut().filter(|stage| stage.is_removed());
        removed.for_each(|stage| stage.marks -= Marks::DECODER);
    }

    /// Frees the places of removed handlers. No queued call may refer to them any more.
    pub(crate) fn sweep(&mut self) {
        let is_done = |stage: &Stage| stage.is_removed() && stage.waiting.is_none();
        if self.stages.iter().any(is_done) {
            self.change_stages(|stages| stages.retain(|stage| !is_done(stage)));
        }
    }

    fn change_stages(&mut self, change: impl FnOnce(&mut Vec<Stage>)) {
        let mut stages = std::mem::take(&mut self.stages).into_vec();
        stages.reserve_exact(1);
        change(&mut stages);
        self.stages = stages.into();
        self.mark_last_decoder();
    }

    fn known(&self, id: HandlerId) -> usize {
        self.index_of(id).expect("edits run in the order in which the layout accepted them")
    }
}
