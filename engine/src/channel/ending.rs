//! The last steps of a channel's life, whether or not it ever had a connection.

use super::Channel;
use super::mail::{Call, Mail, Write};
use super::shared::{CHANNELS, Phase};
use crate::pipeline::{CloseReason, Signals};
use crate::{Error, log};

impl Channel {
    /// Refuses all further calls, and leaves groups and registries. Returns the mail that was left.
    pub(super) fn seal(&self, reason: &CloseReason) -> Option<Box<Mail>> {
        let mut state = self.state();
        // The backlog stays on the books, or the budget would blame others for it until it is freed.
        (state.phase, state.socket, state.draining) = (Phase::Closed, None, state.backlog());
        state.extras().reason = Some(reason.clone());
        self.0.signals.set(Signals::ENDED, true);
        self.0.signals.set(Signals::MAIL | Signals::URGENT, false);
        let mail = state.take_mail();
        let seat = state.standing().and_then(|standing| standing.seat.take());
        drop(state);
        drop(seat);
        self.end_memberships();
        mail
    }

    /// Fails the promises of calls that will never run.
    pub(super) fn discard_mail(&self, mail: Option<Box<Mail>>, error: &Error) {
        let Some(mut mail) = mail else { return };
        while let Some(call) = mail.pop() {
            if let Call::Write(Write { promise: Some(promise), .. }) = &call {
                promise.complete(Err(error.clone()));
            }
            log::discard(call);
        }
        mail.recycle(&self.0.settings.budget);
    }

    /// The last step: ends the user data and the id, and tells whoever waits.
    pub(super) fn release(&self, reason: CloseReason) {
        self.0.count_end(&reason);
        self.fail_senders();
        let (data, identity, closed) = {
            let mut state = self.state();
            state.phase = Phase::Released;
            // A cause, such as an exception with its frames, may refer back to this channel.
            // The caller still has it, so no destructor runs under the lock.
            state.extras().reason = Some(reason.without_cause());
            let identity = state.standing().and_then(|standing| standing.identity.take());
            (std::mem::take(&mut state.extras().data), identity, state.extras().closed.take())
        };
        self.give_up_postponed(|_| true);
        data.into_iter().for_each(log::discard);
        log::discard(identity);
        let _ = CHANNELS.remove(self.0.id);
        if let Some((_, completer)) = closed {
            completer.complete(Ok(reason));
        }
    }

    /// Ends a channel that never got a connection: no handler hears of it.
    pub(crate) fn abandon(&self, reason: CloseReason) {
        if self.is_inherited() {
            return;
        }
        let mail = self.seal(&reason);
        self.discard_mail(mail, &self.refusal());
        self.release(reason);
    }
}
