//! Sends records as datagrams, in batches. One that the kernel refuses is reported and skipped.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::ops::Range;

use smallvec::SmallVec;
use socket2::Socket;

use super::UdpOptions;
use super::records::{HEADER_SIZE, RecordReader};
use super::reports::Reports;
use crate::sys::datagram::{self as sys, BATCH, Batch, Outgoing, Route};
use crate::{Error, ErrorKind, Result};

/// An ICMP error for an earlier datagram fails whichever call comes next, so only an error that
/// comes this many times in a row is taken for the datagram's own.
const TRIES: usize = 3;

/// The most bytes that the kernel cuts into datagrams at once: what a single IPv4 datagram can hold.
const LARGEST_RUN: usize = 65_507;

pub(super) struct Sender {
    /// How many bytes of records have been dealt with.
    position: u64,
    /// Datagrams up to this size may leave in runs. It falls when the kernel turns a run down, as it
    /// does past the path's MTU.
    largest_segment: usize,
    /// Where refused records ended, until their promises have heard of it.
    pub(super) refused: VecDeque<(u64, Error)>,
    /// The socket had no room for the last datagram.
    pub(super) is_blocked: bool,
    /// The bytes of datagrams that have left, until they are counted.
    pub(super) sent: usize,
}

struct Record {
    route: Route,
    len: usize,
    pieces: Range<usize>,
}

impl Sender {
    pub(super) fn new(options: &UdpOptions, socket: &Socket) -> Self {
        let largest_segment =
            if options.segmentation_offload && sys::can_segment(socket) { LARGEST_RUN } else { 0 };
        Self { position: 0, largest_segment, refused: VecDeque::new(), is_blocked: false, sent: 0 }
    }

    /// Deals with the whole records at the start of `parts`, and returns their size.
    pub(super) fn send(
        &mut self,
        socket: &Socket,
        parts: &[IoSlice<'_>],
        reports: &mut Reports,
    ) -> io::Result<usize> {
        let (start, mut reader) = (self.position, RecordReader::new(parts));
        let (mut records, mut pieces) = (Batch::new(), SmallVec::<[_; 2 * BATCH]>::new());
        loop {
            while records.len() < BATCH
                && let first = pieces.len()
                && let Some((route, len)) = reader.next(|piece| pieces.push(IoSlice::new(piece)))
            {
                records.push(Record { route, len, pieces: first..pieces.len() });
            }
            self.send_batch(socket, &records, &pieces, reports);
            if self.is_blocked || records.len() < BATCH {
                break;
            }
            records.clear();
            pieces.clear();
        }
        match self.position - start {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            size => Ok(size as usize),
        }
    }

    #[inline]
    fn send_batch(
        &mut self,
        socket: &Socket,
        mut rest: &[Record],
        pieces: &[IoSlice<'_>],
        reports: &mut Reports,
    ) {
        let (mut tries, mut largest_segment) = (0, self.largest_segment);
        self.is_blocked = false;
        while let Some(first) = rest.first().filter(|_| !self.is_blocked) {
            let (mut runs, mut counts) = (Batch::new(), Batch::new());
            gather_runs(rest, largest_segment, &mut runs, &mut counts);
            let done = match sys::send(socket, &runs, pieces) {
                Ok(runs) => {
                    let done = counts[..runs].iter().sum();
                    self.sent += rest[..done].iter().map(|it| it.len).sum::<usize>();
                    done
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.is_blocked = true;
                    continue;
                }
                Err(_) if tries + 1 < TRIES => {
                    reports.add_icmp_errors(socket);
                    tries += 1;
                    continue;
                }
                Err(_) if counts[0] > 1 => {
                    largest_segment = first.len - 1;
                    continue;
                }
                Err(error) => {
                    self.refuse(first, &error, reports);
                    // So its run was not to blame.
                    largest_segment = self.largest_segment;
                    1
                }
            };
            self.position += rest[..done].iter().map(|it| (HEADER_SIZE + it.len) as u64).sum::<u64>();
            (rest, tries, self.largest_segment) = (&rest[done..], 0, largest_segment);
        }
    }

    #[cold]
    fn refuse(&mut self, Record { route, len, .. }: &Record, cause: &io::Error, reports: &mut Reports) {
        let to = route.peer.map(|peer| format!(" to {peer}")).unwrap_or_default();
        let mut error = Error::io(format_args!("send a datagram of {len} bytes{to}"), cause);
        if sys::is_too_large(cause) {
            let text =
                format!("a datagram of {len} bytes{to} is too large: one holds 65507, or 65527 in IPv6");
            error = Error::new(ErrorKind::FrameTooLong, text);
        }
        self.refused.push_back((self.position + (HEADER_SIZE + len) as u64, error.clone()));
        reports.add(error);
    }

    /// Fails if a record among these bytes was refused.
    pub(super) fn outcome(&self, bytes: &Range<u64>) -> Result<()> {
        let first = self.refused.partition_point(|(end, _)| *end <= bytes.start);
        self.refused.get(first).filter(|(end, _)| *end <= bytes.end).map_or(Ok(()), |it| Err(it.1.clone()))
    }
}

/// Joins neighbours of one size and route, and notes how many records each run has.
#[inline]
fn gather_runs(
    mut rest: &[Record],
    largest_segment: usize,
    runs: &mut Batch<Outgoing>,
    counts: &mut Batch<usize>,
) {
    while let Some((first, later)) = rest.split_first() {
        let may_join = |(index, next): &(usize, &Record)| {
            (next.len, next.route) == (first.len, first.route)
                && (1..=largest_segment).contains(&first.len)
                && (index + 2) * first.len <= LARGEST_RUN
        };
        let joined = later.iter().enumerate().take_while(may_join).count();
        let pieces = first.pieces.start..rest[joined].pieces.end;
        runs.push(Outgoing { route: first.route, pieces, segment: (joined > 0).then_some(first.len as u16) });
        counts.push(1 + joined);
        rest = &later[joined..];
    }
}
