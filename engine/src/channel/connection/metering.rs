//! Keeps a visit within the channel's quotas.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::time::Instant;

use smallvec::SmallVec;

use super::link::Flags;
use super::{Connection, Outcome, Readiness, Visit, Workspace};
use crate::channel::quota::{Amounts, FLOWS, Flow, Seat};
use crate::channel::{Activity, Conditions, Received, Transport};
use crate::pipeline::{Item, Message};
use crate::{Error, FileRegion, Result};

#[derive(Default)]
pub(super) struct Meter {
    seats: Vec<Seat>,
    /// By flow: whether the last visit was cut off by a rate.
    wants_more: [bool; 3],
}

impl Meter {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.seats.iter().filter_map(Seat::deadline).min()
    }
}

impl Connection {
    /// A visit on a transport that seems to run dry, and to fill up, where the rates end.
    #[inline(never)]
    pub(super) fn visit_metered(
        &mut self,
        transport: &mut dyn Transport,
        workspace: &mut Workspace,
        mut ready: Readiness,
    ) -> Outcome {
        let (now, mut meter) = (workspace.clock.now, self.link.rare().meter.take().unwrap_or_default());
        if std::mem::take(&mut self.link.rare().have_quotas_changed) {
            let mut quotas = self.channel.state().quotas();
            meter.seats.retain(|seat| quotas.contains(&seat.quota));
            quotas.retain(|quota| meter.seats.iter().all(|seat| seat.quota != *quota));
            meter.seats.extend(quotas.into_iter().map(Seat::new));
        }
        let mut allowed = meter.seats.iter_mut().fold([usize::MAX; 3], |so_far, seat| {
            let here = seat.allowance(now);
            FLOWS.map(|flow| so_far[flow as usize].min(here[flow as usize]))
        });
        // Input that is only discarded must not turn the close into a reset.
        let is_closing = self.link.flags.contains(Flags::CLOSING);
        if is_closing {
            allowed[Flow::Read as usize] = usize::MAX;
        }
        // No event says that these can go on.
        if meter.wants_more[Flow::Read as usize] {
            ready |= Readiness::READABLE | Readiness::READ_TO_END;
        }
        if meter.wants_more[Flow::Write as usize] {
            ready |= Readiness::WRITABLE;
        }

        let may_split = !self.channel.settings().datagrams;
        let mut metered =
            Metered { inner: transport, allowed, used: [0; 3], wants_more: [false; 3], may_split };
        let frames = allowed[Flow::Messages as usize];
        workspace.port.frames_left = Some(frames);
        let outcome = self.visit_freely(&mut metered, workspace, ready);
        let Metered { mut used, mut wants_more, .. } = metered;
        used[Flow::Messages as usize] += frames - workspace.port.frames_left.take().unwrap_or(frames);
        if self.channel.is_inherited() {
            return outcome;
        }
        let has_input =
            self.chain.has_waiting() || self.link.flags.intersects(Flags::READABLE | Flags::GOT_FIN);
        wants_more[Flow::Messages as usize] =
            used[Flow::Messages as usize] >= frames && (has_input || wants_more[Flow::Read as usize]);
        if is_closing {
            used[Flow::Read as usize] = 0;
        }
        meter.seats.iter_mut().for_each(|seat| seat.settle(used, wants_more, now));
        if outcome == Outcome::Closed {
            return outcome;
        }
        let (held, _) = self.channel.held_bytes();
        meter.seats.iter_mut().for_each(|seat| seat.account(held));
        meter.wants_more = wants_more;
        let mut shown = self.channel.0.conditions();
        shown.set(
            Conditions::PAUSED_BY_QUOTA,
            wants_more[Flow::Read as usize] || wants_more[Flow::Messages as usize],
        );
        self.channel.0.set_conditions(shown);
        self.link.rare().meter = Some(meter);
        outcome
    }
}

impl Visit<'_> {
    /// The rest of the visit would not be metered by the new quotas, so it is left to the next.
    pub(super) fn change_quotas(&mut self) {
        self.io.link.rare().have_quotas_changed = true;
        (self.calls_left, self.read_bytes_left, self.port.messages_left) = (0, 0, 0);
    }
}

struct Metered<'a> {
    inner: &'a mut dyn Transport,
    allowed: Amounts,
    used: Amounts,
    wants_more: [bool; 3],
    /// Datagrams go whole, and what they overdraw is made up for later.
    may_split: bool,
}

impl Metered<'_> {
    fn left(&self, flow: Flow) -> usize {
        self.allowed[flow as usize].saturating_sub(self.used[flow as usize])
    }

    /// Runs `transfer` with the number of bytes that it may move, out of `wanted`.
    fn within(
        &mut self,
        flow: Flow,
        wanted: usize,
        transfer: impl FnOnce(&mut dyn Transport, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let result = match self.left(flow) {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            left => transfer(self.inner, if self.may_split { wanted.min(left) } else { wanted }),
        };
        let moved = *result.as_ref().unwrap_or(&0);
        self.used[flow as usize] += moved;
        self.wants_more[flow as usize] = self.left(flow) == 0 && moved < wanted;
        result
    }
}

impl Transport for Metered<'_> {
    fn receive(&mut self, first: &mut [u8], second: &mut [u8]) -> io::Result<usize> {
        self.within(Flow::Read, first.len() + second.len(), |inner, most| {
            let in_first = most.min(first.len());
            inner.receive(&mut first[..in_first], &mut second[..most - in_first])
        })
    }

    fn send(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.within(Flow::Write, parts.iter().map(|part| part.len()).sum(), |inner, mut most| {
            let allowed = parts.iter().map_while(|part| {
                let piece = (most > 0).then(|| &part[..part.len().min(most)])?;
                most -= piece.len();
                Some(IoSlice::new(piece))
            });
            inner.send(&allowed.collect::<SmallVec<[_; 4]>>())
        })
    }

    fn send_file(&mut self, file: &FileRegion, most: usize) -> io::Result<usize> {
        self.within(Flow::Write, most.min(file.len() as usize), |inner, most| inner.send_file(file, most))
    }

    fn receive_datagrams(&mut self, items: &mut VecDeque<Item>) -> Received {
        self.wants_more[Flow::Read as usize] = self.left(Flow::Read) == 0 || self.left(Flow::Messages) == 0;
        if self.wants_more[Flow::Read as usize] {
            return Received::NOTHING;
        }
        let received = self.inner.receive_datagrams(items);
        self.used[Flow::Messages as usize] += items.len();
        self.used[Flow::Read as usize] += received.bytes;
        received
    }

    fn outcome(&self, bytes: &Range<u64>) -> Result<()> {
        self.inner.outcome(bytes)
    }

    fn has_input(&mut self) -> bool {
        self.inner.has_input()
    }

    fn activity(&mut self, is_behind: bool) -> Option<Activity> {
        self.inner.activity(is_behind)
    }

    fn end_output(&mut self) -> io::Result<()> {
        self.inner.end_output()
    }

    fn unacknowledged(&mut self) -> usize {
        self.inner.unacknowledged()
    }

    fn take_error(&mut self) -> Option<io::Error> {
        self.inner.take_error()
    }

    fn close(&mut self, reset: bool) {
        self.inner.close(reset);
    }

    fn collect_message(&mut self, message: &Message<'_>) -> bool {
        self.inner.collect_message(message)
    }

    fn collect_error(&mut self, error: &Error) -> bool {
        self.inner.collect_error(error)
    }
}
