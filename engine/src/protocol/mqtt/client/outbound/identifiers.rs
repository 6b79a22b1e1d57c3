//! Packet identifiers. QoS 1, QoS 2 and subscriptions each have a range of their own.

use std::collections::VecDeque;

use crate::protocol::mqtt::writing::{PUBREL, success};

pub(super) const LAST_AT_QOS_1: u16 = 40_000;
pub(crate) const LAST_AT_QOS_2: u16 = 60_000;

/// The identifiers for QoS 2.
///
/// A broker takes a publish for a repeat, and drops it, while its identifier has not been released. A session
/// that an earlier process began may have any of those. So there each is released before its first use,
/// and as few are used as will do.
#[derive(Default)]
pub(super) struct ExactIds {
    free: VecDeque<u16>,
    /// The broker may hold these.
    doubtful: Vec<u16>,
    /// Their PUBREL has gone out, and awaits its PUBCOMP.
    releasing: VecDeque<u16>,
    /// How much of the range is in use.
    count: u16,
    /// This client has seen the session begin.
    is_own_session: bool,
}

impl ExactIds {
    /// Whether one is free. If not, `out` may get packets whose answers will free some.
    pub(super) fn prepare(&mut self, out: &mut Vec<u8>) -> bool {
        if self.free.is_empty() && self.releasing.is_empty() {
            if self.doubtful.is_empty() {
                self.grow();
            }
            out.extend(self.doubtful.iter().flat_map(|id| success(PUBREL, *id)));
            self.releasing.extend(self.doubtful.drain(..));
        }
        !self.free.is_empty()
    }

    /// Doubles their number, so that a wide window waits for few round trips.
    fn grow(&mut self) {
        let count = (2 * self.count).clamp(1, LAST_AT_QOS_2 - LAST_AT_QOS_1);
        let new = (std::mem::replace(&mut self.count, count)..count).map(|index| LAST_AT_QOS_1 + 1 + index);
        if self.is_own_session { self.free.extend(new) } else { self.doubtful.extend(new) }
    }

    pub(super) fn take(&mut self) -> u16 {
        self.free.pop_front().expect("one has been prepared")
    }

    /// The broker has said that it is done with `id`.
    pub(super) fn free(&mut self, id: u16) {
        self.free.push_back(id);
    }

    /// Its publish has been given up without the broker's word.
    pub(super) fn abandon(&mut self, id: u16) {
        self.doubtful.push(id);
    }

    /// Takes a PUBCOMP that belongs to no publish.
    pub(super) fn confirm(&mut self, id: u16) {
        let at = self.releasing.iter().position(|it| *it == id);
        self.free.extend(at.and_then(|at| self.releasing.remove(at)));
    }

    pub(super) fn awaits_answer(&self) -> bool {
        !self.releasing.is_empty()
    }

    pub(super) fn disconnect(&mut self) {
        self.doubtful.extend(self.releasing.drain(..));
    }

    pub(super) fn begin_session(&mut self) {
        self.is_own_session = true;
        self.free.extend(self.doubtful.drain(..));
    }
}
