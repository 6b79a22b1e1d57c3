//! The options of one connection.

use std::time::Duration;

use crate::Result;
use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, invalid, options};

/// Linux's bounds for the keepalive times, which it keeps in whole seconds.
const KEEPALIVE_TIME: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(32767);

options! {
    /// The options of a connection, accepted or made. The backlog is what has been written and the
    /// kernel has not taken yet.
    pub struct ConnectionOptions {
        /// An unwritable channel becomes writable when its backlog falls to this. Default 32 KiB.
        low_water_mark: usize = 32 << 10, in 0..=LARGEST_SIZE;
        /// A channel becomes unwritable when its backlog passes this. Default 64 KiB.
        high_water_mark: usize = 64 << 10, in 1..=LARGEST_SIZE;
        /// An accepted channel stops reading while its backlog is past this. Default 1 MiB.
        pause_mark: usize = 1 << 20, in 1..=LARGEST_SIZE;
        /// A write that finds the backlog past this closes the channel as a slow consumer. Default 16 MiB.
        hard_limit: usize = 16 << 20, in 1..=LARGEST_SIZE;
        /// How long a backlog may stay past the pause mark with no byte leaving. Default 60 s.
        stall_timeout: Duration = Duration::from_secs(60), in ANY_TIMEOUT;
        /// How long the channel may stay unwritable before it is closed as a slow consumer. Default: no limit.
        unwritable_timeout: Option<Duration> = None, in ANY_TIMEOUT;
        /// How long a frame may take to arrive, while reading is not paused. Default: no limit.
        frame_timeout: Option<Duration> = None, in ANY_TIMEOUT;
        /// How long a `pause` may last before a warning is logged. Default 60 s.
        pause_warning: Option<Duration> = Some(Duration::from_secs(60)), in ANY_TIMEOUT;
        /// How long a closing channel waits with no byte leaving before it aborts. Default 30 s.
        close_timeout: Duration = Duration::from_secs(30), in ANY_TIMEOUT;
        /// How long a connect may take, with its name lookup. Default 30 s.
        connect_timeout: Duration = Duration::from_secs(30), in ANY_TIMEOUT;
        /// Whether the channel stays open for writing after the peer has ended its side. By default it
        /// closes, once every hold has ended.
        allow_half_open: bool = false;
        /// TCP_NODELAY. Default on: the engine gathers writes itself.
        no_delay: bool = true;
        /// SO_KEEPALIVE. Default on.
        keepalive: bool = true;
        /// Silence before the first keepalive probe, in whole seconds. Default 60 s.
        keepalive_idle: Duration = Duration::from_secs(60), in KEEPALIVE_TIME;
        /// Time between keepalive probes, in whole seconds. Default 10 s.
        keepalive_interval: Duration = Duration::from_secs(10), in KEEPALIVE_TIME;
        /// Unanswered probes before the connection fails. Default 6.
        keepalive_probes: usize = 6, in 1..=127;
        /// SO_SNDBUF, which Linux doubles and caps. By default the kernel tunes it.
        send_buffer_size: Option<usize> = None, in 1..=i32::MAX as usize;
        /// SO_RCVBUF, which Linux doubles and caps. By default the kernel tunes it.
        receive_buffer_size: Option<usize> = None, in 1..=i32::MAX as usize;
        /// TCP_NOTSENT_LOWAT: the kernel takes no more once this many bytes are unsent, so the rest waits
        /// where an outbox can still drop or overtake it. By default the system's setting.
        notsent_lowat: Option<usize> = None, in 1..=i32::MAX as usize;
        /// TCP_USER_TIMEOUT: the connection fails when bytes stay unacknowledged, or unsent because the
        /// peer has no room, for this long. By default the kernel retries for about 15 minutes.
        user_timeout: Option<Duration> = None, in Duration::from_millis(1)..=Duration::from_millis(i32::MAX as u64);
    }
    check: marks_ascend
}

fn marks_ascend(options: &ConnectionOptions) -> Result<()> {
    let marks = [
        ("low_water_mark", options.low_water_mark),
        ("high_water_mark", options.high_water_mark),
        ("pause_mark", options.pause_mark),
        ("hard_limit", options.hard_limit),
    ];
    match marks.array_windows().find(|[lower, upper]| lower.1 > upper.1) {
        Some([(lower, size), (upper, limit)]) => {
            Err(invalid(format!("option {lower} must be at most {upper}, which is {limit}, not {size}")))
        }
        None => Ok(()),
    }
}
