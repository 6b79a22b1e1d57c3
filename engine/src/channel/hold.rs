//! Keeps a channel open for a reply that is still being worked out.

use std::borrow::Cow;

use super::Channel;
use super::shared::{Locked, Phase};
use crate::Result;
use crate::pipeline::{CloseReason, Signals};

/// While a hold lives, the peer's half-close does not close the channel. A drain, and so an engine that
/// stops, waits for it too if it has a label.
#[derive(Debug)]
#[must_use = "a hold ends when it is dropped"]
pub struct Hold {
    channel: Channel,
    label: Option<Cow<'static, str>>,
    needs_input: bool,
}

/// A channel's labelled holds.
#[derive(Default)]
pub(super) struct Labels {
    counts: Vec<(Cow<'static, str>, usize)>,
    needing_input: usize,
}

impl Channel {
    /// Takes a hold. Write the reply before dropping it.
    pub fn hold(&self) -> Result<Hold> {
        self.take_hold(None, false)
    }

    /// Takes a hold that a drain waits for. If it has to be cut, the report calls it `label`.
    pub fn hold_for(&self, label: impl Into<Cow<'static, str>>) -> Result<Hold> {
        self.take_hold(Some(label.into()), false)
    }

    /// Like [`hold_for`](Self::hold_for), for work that needs more from this peer, such as the rest of an
    /// upload. While it lives a draining channel goes on delivering messages.
    pub fn hold_for_input(&self, label: impl Into<Cow<'static, str>>) -> Result<Hold> {
        self.take_hold(Some(label.into()), true)
    }

    fn take_hold(&self, label: Option<Cow<'static, str>>, needs_input: bool) -> Result<Hold> {
        let mut locked = self.lock_before(Phase::Closed)?;
        locked.state.holds += 1;
        if let Some(label) = &label {
            let labels = locked.state.extras().labels.get_or_insert_default();
            labels.needing_input += usize::from(needs_input);
            match labels.counts.iter_mut().find(|(it, _)| it == label) {
                Some((_, count)) => *count += 1,
                None => labels.counts.push((label.clone(), 1)),
            }
        }
        if needs_input && self.is_draining() {
            locked.notify();
        }
        Ok(Hold { channel: self.clone(), label, needs_input })
    }

    /// Each label in use, with its number of holds.
    pub fn labelled_holds(&self) -> Vec<(Cow<'static, str>, usize)> {
        let Ok(locked) = self.lock() else { return Vec::new() };
        locked
            .state
            .extras
            .as_ref()
            .and_then(|it| Some(it.labels.as_ref()?.counts.clone()))
            .unwrap_or_default()
    }

    pub(super) fn is_held_for_input(&self) -> bool {
        self.state().extras.as_ref().and_then(|it| it.labels.as_ref()).is_some_and(|it| it.needing_input > 0)
    }

    /// The peer has ended its side: from now on the loop hears of each hold that ends.
    pub(super) fn watch_holds(&self) {
        self.state().input_ended = true;
    }

    /// After the peer's half-close: closes, unless a reply may still come. Only the loop decides this,
    /// so that whatever was queued under a hold runs first. Returns whether it closed.
    pub(super) fn close_unless_held(&self) -> bool {
        let state = self.state();
        let may_write_on = self.0.settings.options.allow_half_open && !self.0.signals.any(Signals::ENDED);
        let closes = state.holds == 0 && state.mail.is_none() && !may_write_on;
        if closes {
            Locked { channel: self, state }.end(Phase::Closing, CloseReason::PeerClosed);
        }
        closes
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Ok(mut locked) = self.channel.lock() else { return };
        locked.state.holds -= 1;
        if let Some(label) = &self.label
            && let Some(labels) = &mut locked.state.extras().labels
        {
            labels.needing_input -= usize::from(self.needs_input);
            labels.counts.retain_mut(|(it, count)| {
                *count -= usize::from(it == label);
                *count > 0
            });
        }
        if locked.state.input_ended || self.channel.is_draining() {
            locked.notify();
        }
    }
}
