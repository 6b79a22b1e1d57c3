//! A handler that has to agree something with the peer, and what waits for it meanwhile.

use std::borrow::Cow;
use std::time::Duration;

use super::chain::Returned;
use super::context::Phase;
use super::port::Wire;
use super::stage::Marks;
use super::{Chain, Context, HandlerId, Interests};

impl Context<'_> {
    /// Starts an exchange with the peer that the rest of the pipeline has to wait for, such as TLS's.
    /// Until [`end_handshake`](Self::end_handshake), or the handler's removal:
    ///
    /// - If the channel is opening, the later handlers do not hear `open`, and a connect's promise waits.
    ///   If the handshake fails they never do, and the promise gets the error.
    /// - Their writes wait in front of this handler, and count as backlog. It uses [`emit`](Self::emit).
    /// - A close waits too, if there are such writes or if the handshake began in `on_closing`. Input goes
    ///   on reaching this handler, even during a pause.
    ///
    /// The channel closes after `timeout`, or if the peer ends its side, with an error that names `what`.
    /// A second call sets a new deadline. Once the channel discards its input, the call has no effect.
    pub fn begin_handshake(&mut self, what: impl Into<Cow<'static, str>>, timeout: Duration) {
        self.wire.host.begin_handshake(self.wire.port, self.id, what.into(), timeout);
    }
}

impl Chain {
    /// Tells the handlers behind `after` that the channel is open. Returns the one whose handshake the
    /// rest have to wait for.
    pub(crate) fn announce_open(&mut self, wire: &mut Wire<'_>, after: HandlerId) -> Option<HandlerId> {
        let first = self.index_of(after).map_or(0, |index| index + 1);
        self.stages[first..].iter_mut().for_each(|stage| stage.set_dormant(false));
        for index in first..self.stages.len() {
            if self.stages[index].wants(Interests::LIFECYCLE) {
                self.notify(wire, index, |handler, cx| handler.on_open(cx));
            }
            let id = self.stages[index].id;
            if wire.port.diverts && wire.host.is_in_handshake(id) {
                self.hide_behind(id);
                return Some(id);
            }
        }
        None
    }

    /// Keeps every event from the handlers behind `id`, which have not heard that the channel is open.
    pub(crate) fn hide_behind(&mut self, id: HandlerId) {
        let later = self.stages.iter_mut().skip_while(|stage| stage.id != id).skip(1);
        later.for_each(|stage| stage.set_dormant(true));
    }

    /// Gives the handlers behind `id` no more messages.
    pub(crate) fn mute_behind(&mut self, id: HandlerId) {
        let first = self.index_of(id).map_or(0, |index| index + 1);
        self.stages[first..].iter_mut().for_each(|it| it.interests -= Interests::MESSAGE | Interests::DECODE);
        self.discard_messages_from(first);
    }

    /// Tells the handlers that have opened, and do not know yet, that the channel drains.
    pub(crate) fn announce_draining(&mut self, wire: &mut Wire<'_>) {
        for index in 0..self.stages.len() {
            let stage = &mut self.stages[index];
            if stage.wants(Interests::LIFECYCLE) && !stage.marks.contains(Marks::HEARD_DRAINING) {
                stage.marks |= Marks::HEARD_DRAINING;
                self.notify(wire, index, |handler, cx| handler.on_draining(cx));
            }
        }
    }

    /// Flushes the handlers that delay writes, whether or not they have opened.
    pub(crate) fn flush_delayed(&mut self, wire: &mut Wire<'_>) {
        Context::new(&mut self.stages, wire.reborrow(), HandlerId::TAIL, Phase::Outbound).flush_delayed();
    }

    /// Tells one more handler, from tail to head, that the output is ending. Returns false once all know.
    pub(crate) fn announce_closing(&mut self, wire: &mut Wire<'_>) -> bool {
        let untold = self.stages.iter().rposition(|stage| {
            stage.wants(Interests::LIFECYCLE) && !stage.marks.contains(Marks::HEARD_CLOSING)
        });
        let Some(index) = untold else { return false };
        self.stages[index].marks |= Marks::HEARD_CLOSING;
        if let Returned { result: Err(error), passed } =
            self.call(wire, index, Phase::Outbound, &[], |handler, cx| handler.on_closing(cx))
        {
            wire.port.drop_strays(self.stages[index].id, passed);
            self.fail(wire, index, error);
        }
        true
    }
}
