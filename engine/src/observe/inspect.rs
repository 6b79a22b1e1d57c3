//! The state of single channels.

use std::cmp::Reverse;
use std::str::FromStr;
use std::time::{Duration, Instant};

use socket2::Socket;

use super::Observer;
use crate::channel::Conditions;
use crate::options::invalid;
use crate::sys::socket::{tcp_info, unacknowledged};
use crate::{Address, Channel, Error, Result};

/// One channel's state at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChannelInfo {
    /// See [`Channel::id`].
    pub id: u64,
    /// The index of its loop. A test channel has none.
    pub event_loop: Option<usize>,
    /// The peer's address.
    pub peer: Address,
    /// This side's address, once it is connected.
    pub local: Option<Address>,
    /// One of `connecting`, `open`, `half_closed` (by the peer) and `closing`.
    pub state: &'static str,
    /// The time since it was made, to a tenth of a second.
    pub age: Duration,
    /// Its handlers, from head to tail.
    pub pipeline: Vec<HandlerInfo>,
    /// The bytes that wait for the kernel.
    pub backlog: usize,
    /// The bytes that wait in an outbox.
    pub outbox_bytes: usize,
    /// The memory held by input that no handler has taken yet, in the pipeline and in queues.
    pub input_bytes: usize,
    /// Why it does not read: any of `user`, `handler`, `backlog`, `drain` and `quota`.
    pub paused_by: Vec<&'static str>,
    /// How long it has been unwritable, if it is.
    pub unwritable_for: Option<Duration>,
    /// How long it has waited for the rest of a frame, if it does.
    pub unfinished_frame_for: Option<Duration>,
    /// Its holds by label. The label of plain holds is empty.
    pub holds: Vec<(String, usize)>,
    /// Only for a TCP connection.
    pub kernel: Option<KernelInfo>,
}

/// One handler of a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandlerInfo {
    /// Its name in the pipeline.
    pub name: String,
    /// The inbound messages that it has got since [`Channel::count_messages`], if that was called.
    pub messages: Option<u64>,
}

/// What the kernel knows of a TCP connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The bytes that it has taken, and that the peer has not acknowledged.
    pub send_queue: usize,
    /// The smoothed round-trip time.
    pub round_trip: Duration,
    /// The segments that it has had to send again, in all.
    pub retransmissions: u64,
}

/// Which channels come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChannelOrder {
    /// Those with the most bytes to send, in their backlog and outbox together.
    #[default]
    Backlog,
    /// The oldest.
    Age,
}

impl FromStr for ChannelOrder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "backlog" => Ok(Self::Backlog),
            "age" => Ok(Self::Age),
            _ => Err(invalid("sort must be backlog or age")),
        }
    }
}

impl Channel {
    /// The channel's state, from any thread and without waiting for its loop. Fails once it has closed.
    pub fn inspect(&self) -> Result<ChannelInfo> {
        let vitals = self.vitals(self.now())?;
        let pauses = Conditions::PAUSES.iter().filter(|(pause, _)| vitals.conditions.contains(*pause));
        let mut holds: Vec<_> =
            self.labelled_holds().into_iter().map(|it| (it.0.into_owned(), it.1)).collect();
        if let plain @ 1.. = (vitals.holds as usize).saturating_sub(holds.iter().map(|it| it.1).sum()) {
            holds.push((String::new(), plain));
        }
        Ok(ChannelInfo {
            id: self.id(),
            event_loop: self.event_loop().map(|it| it.index()),
            peer: self.peer_address()?,
            local: self.local_address()?,
            state: vitals.state,
            age: vitals.age,
            pipeline: self
                .handlers()
                .into_iter()
                .map(|(name, messages)| HandlerInfo { name, messages })
                .collect(),
            backlog: vitals.backlog,
            outbox_bytes: vitals.kept,
            input_bytes: vitals.input + vitals.queued,
            paused_by: pauses.map(|(_, cause)| *cause).collect(),
            unwritable_for: vitals.unwritable_for,
            unfinished_frame_for: vitals.unfinished_frame_for,
            holds,
            kernel: self.inspect_socket(|socket| socket?.inspect(ask_kernel))?,
        })
    }
}

fn ask_kernel(socket: &Socket) -> Option<KernelInfo> {
    tcp_info(socket).map(|info| KernelInfo {
        send_queue: unacknowledged(socket),
        round_trip: Duration::from_micros(info.tcpi_rtt.into()),
        retransmissions: info.tcpi_total_retrans.into(),
    })
}

impl Observer {
    pub(crate) fn inspect_channels(&self, order: ChannelOrder, limit: usize) -> Result<Vec<ChannelInfo>> {
        self.common.process.check()?;
        let now = Instant::now();
        let with_rank = |channel: Channel| {
            let vitals = channel.vitals(now).ok()?;
            let bytes = if order == ChannelOrder::Backlog { vitals.backlog + vitals.kept } else { 0 };
            Some((Reverse((bytes, vitals.age)), channel))
        };
        let mut ranked: Vec<_> =
            Channel::all_within(&self.common.budget).into_iter().filter_map(with_rank).collect();
        ranked.sort_unstable_by_key(|(rank, _)| *rank);
        Ok(ranked.iter().filter_map(|(_, channel)| channel.inspect().ok()).take(limit).collect())
    }
}
