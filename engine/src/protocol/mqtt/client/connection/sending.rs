//! Takes what the session has ready to the connection.

use super::Connection;
use crate::protocol::mqtt::client::session::Phase;
use crate::{Context, Error, ErrorKind, Result};

/// After so many batches the other channels get their turn.
const MOST_BATCHES: usize = 8;

impl Connection {
    /// A message that is waiting is admitted anew.
    pub(super) fn look_again(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.pause = None;
        self.pump(cx)
    }

    /// Only if nothing else is to go out. Whatever comes from now on brings a nudge.
    pub(super) fn lets_acks_gather(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let may_wait = self.pacing.may_wait(cx, self.client.options().max_unacknowledged);
        Ok(may_wait
            && self.client.with_session(|session, _| {
                session.is_nudged = false;
                session.outbound.count == 0 && session.phase == Phase::Running
            })?)
    }

    /// Writes what the session has ready, as far as the connection takes it.
    pub(super) fn pump(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.is_due = false;
        self.pacing.note_sent();
        for round in 1..=MOST_BATCHES {
            let batch = &mut self.batch;
            let is_writable = cx.channel().is_writable();
            if !is_writable && !cx.channel().is_open() {
                break;
            }
            let (phase, left) = self.client.with_session(|session, later| {
                session.is_nudged = false;
                batch.bytes.append(&mut session.inbound.acks);
                if is_writable && session.is_accepted {
                    session.take_requests(batch, later);
                    session.offer_room(self.client.options(), later);
                }
                if batch.is_full() && round == MOST_BATCHES {
                    session.nudge(later);
                }
                let in_hand = if session.phase == Phase::Stopping { session.inbound.in_hand() } else { 0 };
                (session.phase, [session.outbound.count, in_hand])
            })?;
            let has_more = self.batch.is_full();
            self.write_batch(cx);
            if phase > Phase::Running {
                self.wind_down(cx, phase, left)?;
            }
            if !has_more {
                break;
            }
        }
        Ok(())
    }

    /// A write that is refused closes the channel, which tells the session.
    fn write_batch(&mut self, cx: &mut Context<'_>) {
        let unwritten = std::mem::take(&mut self.batch.completers);
        if !unwritten.is_empty() {
            let end = move |result: Result<()>| {
                let result = result.map_err(|error| {
                    let kind =
                        if error.partly_sent() { ErrorKind::OutcomeUnknown } else { ErrorKind::NotSent };
                    Error::new(kind, error.message())
                });
                unwritten.iter().for_each(|it| _ = it.complete(result.clone()));
            };
            match cx.write_with_promise(&self.batch) {
                Ok(written) => _ = written.on_done(end),
                Err(error) => end(Err(error)),
            }
        } else if !self.batch.bytes.is_empty() {
            let _ = cx.write(&self.batch);
        }
        self.batch.clear();
    }

    fn wind_down(&mut self, cx: &mut Context<'_>, phase: Phase, left: [usize; 2]) -> Result<()> {
        if cx.channel().is_draining() {
            let labels = ["MQTT publishes", "unacknowledged MQTT messages"];
            for ((holds, label), count) in self.holds.iter_mut().zip(labels).zip(left) {
                holds.truncate(count);
                holds.extend((holds.len()..count).map_while(|_| cx.channel().hold_for_input(label).ok()));
            }
        }
        if phase == Phase::Closing && left[0] == 0 { self.client.link().close() } else { Ok(()) }
    }
}
