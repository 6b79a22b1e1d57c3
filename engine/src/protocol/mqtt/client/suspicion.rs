//! Finds the publish or subscription on which a broker ends every connection, as MQTT 3.1.1 has it do for one
//! that is forbidden or too large. Sent again each time, that would hold up all the rest for ever.
//!
//! A request that has been cut off a few times is a suspect. It goes out alone, once a ping's answer has shown
//! that nothing before it ends the connection. So a broker that drops every connection convicts nobody.

use super::batch::Batch;
use super::session::{Later, Session};
use crate::protocol::mqtt::writing::PINGREQ;

const SUSPECT_FROM: u8 = 3;
const GUILTY_FROM: u8 = SUSPECT_FROM + 2;

pub(super) const VERDICT: &str = "it ended the connection each time that it got it";

/// How many connections the broker has ended while one request awaited its answer.
#[derive(Clone, Copy, Default)]
pub(super) struct Suspicion(u8);

impl Suspicion {
    #[inline]
    pub(super) fn is_suspect(self) -> bool {
        self.0 >= SUSPECT_FROM
    }

    /// Counts another. Returns whether to give the request up.
    pub(super) fn grow(&mut self) -> bool {
        self.0 += 1;
        self.0 >= GUILTY_FROM
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Trial {
    #[default]
    None,
    /// The ping before a suspect awaits its answer.
    Pinged,
    /// Suspects go out one at a time.
    Running,
}

impl Session {
    /// Moves to `batch` the subscriptions and publishes that may go out.
    pub(super) fn take_requests(&mut self, batch: &mut Batch, later: &mut Later) {
        while self.trial != Trial::None {
            if self.awaits_answer() {
                return;
            } else if self.subscriptions.is_next_suspect() {
                self.subscriptions.take_one(batch);
            } else if !self.subscriptions.is_renewing() && self.outbound.is_next_suspect() {
                self.outbound.take_one(batch, later);
            } else {
                self.trial = Trial::None;
            }
        }
        self.subscriptions.take(batch);
        let mut has_suspect = self.subscriptions.is_next_suspect();
        if !has_suspect && !self.subscriptions.is_renewing() {
            self.outbound.take(batch, later);
            has_suspect = self.outbound.is_next_suspect();
        }
        if has_suspect && !self.awaits_answer() {
            batch.bytes.extend(PINGREQ);
            self.trial = Trial::Pinged;
        }
    }

    pub(super) fn note_pong(&mut self) {
        if self.trial == Trial::Pinged {
            self.trial = Trial::Running;
        }
    }

    /// The broker has ended the connection, perhaps because of a request.
    pub(super) fn note_cut_off(&mut self, later: &mut Later) {
        self.subscriptions.note_cut_off(later);
        self.outbound.note_cut_off(later);
    }
}
