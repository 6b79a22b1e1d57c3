//! The state of single channels.

use std::ffi::{c_char, c_void};

use ferrule::observe::{ChannelInfo, ChannelOrder};

use crate::boundary::{ferrule_millis, guard, millis, put_text, required, unknown};
use crate::channel::ferrule_channel;
use crate::engine::ferrule_engine;
use crate::growing::fill_struct;
use crate::status::ferrule_status;

/// Which channels come first: one of FERRULE_BY_*.
pub type ferrule_channel_order = i32;
/// Those with the most bytes to send, in their backlog and outbox together.
pub const FERRULE_BY_BACKLOG: ferrule_channel_order = 0;
/// The oldest.
pub const FERRULE_BY_AGE: ferrule_channel_order = 1;

/// The numbers of one channel at one moment. ferrule_channel_inspect_json() has its names too.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_channel_info {
    pub size: usize,
    pub channel: ferrule_channel,
    /// The time since it was made, to a tenth of a second.
    pub age: ferrule_millis,
    /// The bytes that wait for the kernel.
    pub backlog: u64,
    /// The bytes that wait in an outbox.
    pub outbox_bytes: u64,
    /// The memory held by input that no handler has taken yet.
    pub input_bytes: u64,
    /// How long it has been unwritable, or 0.
    pub unwritable_for: ferrule_millis,
    /// How long it has waited for the rest of a frame, or 0.
    pub unfinished_frame_for: ferrule_millis,
    /// The bytes that the kernel has and the peer has not acknowledged. This and the next two are 0 unless it is TCP.
    pub send_queue: u64,
    /// The smoothed round-trip time, which on a local network is far below a millisecond.
    pub round_trip_micros: u64,
    pub retransmissions: u64,
}

/// Receives one channel's numbers, which are borrowed until it returns.
pub type ferrule_channel_info_fn = Option<extern "C" fn(info: &ferrule_channel_info, user: *mut c_void)>;

impl From<&ChannelInfo> for ferrule_channel_info {
    fn from(info: &ChannelInfo) -> Self {
        Self {
            size: size_of::<Self>(),
            channel: ferrule_channel { id: info.id },
            age: millis(info.age),
            backlog: info.backlog as u64,
            outbox_bytes: info.outbox_bytes as u64,
            input_bytes: info.input_bytes as u64,
            unwritable_for: info.unwritable_for.map_or(0, millis),
            unfinished_frame_for: info.unfinished_frame_for.map_or(0, millis),
            send_queue: info.kernel.map_or(0, |it| it.send_queue as u64),
            round_trip_micros: info.kernel.map_or(0, |it| it.round_trip.as_micros() as u64),
            retransmissions: info.kernel.map_or(0, |it| it.retransmissions),
        }
    }
}

/// Fills `info`, whose sizeof is `size`, without waiting for the channel's loop. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_inspect(
    channel: ferrule_channel,
    info: *mut ferrule_channel_info,
    size: usize,
) -> ferrule_status {
    let read = || Ok(ferrule_channel_info { size, ..(&channel.get()?.inspect()?).into() });
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("info", info, size, read) }
}

/// Copies the channel's state as JSON, as ferrule_pipeline_dump() does its line: the same numbers, with times in
/// seconds, and its pipeline, addresses, pauses and holds. Its length may change between calls. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_channel_inspect_json(
    channel: ferrule_channel,
    text: *mut c_char,
    capacity: usize,
    needed: Option<&mut usize>,
) -> ferrule_status {
    // SAFETY: C passes an array of that capacity.
    guard(|| unsafe { put_text(&channel.get()?.inspect()?.to_json(), text, capacity, needed) })
}

/// From now on, counts the inbound messages that each handler gets, for ferrule_channel_inspect_json(). Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_count_messages(channel: ferrule_channel) -> ferrule_status {
    guard(|| channel.get()?.count_messages())
}

/// Calls `visit` for the first `limit` channels in this order, before it returns. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_engine_inspect_channels(
    engine: ferrule_engine,
    order: ferrule_channel_order,
    limit: usize,
    visit: ferrule_channel_info_fn,
    user: *mut c_void,
) -> ferrule_status {
    guard(|| {
        let order = match order {
            FERRULE_BY_BACKLOG => ChannelOrder::Backlog,
            FERRULE_BY_AGE => ChannelOrder::Age,
            other => return Err(unknown("ferrule_channel_order", other)),
        };
        let (visit, channels) =
            (required("visit", visit)?, engine.get()?.engine.inspect_channels(order, limit)?);
        channels.iter().for_each(|info| visit(&info.into(), user));
        Ok(())
    })
}
