//! The options of one connection.

use ferrule::ConnectionOptions;

use crate::boundary::ferrule_millis;
use crate::mirror::{fill_defaults, mirror};
use crate::status::ferrule_status;

/// The options of a connection, accepted or made. Start from ferrule_connection_defaults(). The backlog
/// is the bytes that have been written and that the kernel has not taken yet.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_connection_options {
    pub size: usize,
    /// An unwritable channel becomes writable when its backlog falls to this. Default 32 KiB.
    pub low_water_mark: u64,
    /// A channel becomes unwritable when its backlog passes this. Default 64 KiB.
    pub high_water_mark: u64,
    /// An accepted channel stops reading while its backlog is past this. Default 1 MiB.
    pub pause_mark: u64,
    /// A write that finds the backlog past this closes the channel. Default 16 MiB.
    pub hard_limit: u64,
    /// How long a backlog may stay past the pause mark with no byte leaving. Default 60 s.
    pub stall_timeout: ferrule_millis,
    /// How long a closing channel waits with no byte leaving before it aborts. Default 30 s.
    pub close_timeout: ferrule_millis,
    /// How long a connect may take, with its name lookup. Default 30 s.
    pub connect_timeout: ferrule_millis,
    /// Whether the channel stays open for writing after the peer has ended its side. Default off.
    pub allow_half_open: bool,
    /// TCP_NODELAY. Default on.
    pub no_delay: bool,
    /// SO_KEEPALIVE. Default on.
    pub keepalive: bool,
    /// Silence before the first probe; the kernel keeps whole seconds. Default 60 s.
    pub keepalive_idle: ferrule_millis,
    /// Time between probes; the kernel keeps whole seconds. Default 10 s.
    pub keepalive_interval: ferrule_millis,
    /// Unanswered probes before the connection fails. Default 6.
    pub keepalive_probes: u64,
    /// SO_SNDBUF, which Linux doubles and caps. Default FERRULE_AUTO.
    pub send_buffer_size: u64,
    /// SO_RCVBUF, which Linux doubles and caps. Default FERRULE_AUTO.
    pub receive_buffer_size: u64,
    /// TCP_NOTSENT_LOWAT: the kernel takes no more once this many bytes are unsent. Default FERRULE_AUTO.
    pub notsent_lowat: u64,
    /// TCP_USER_TIMEOUT: how long bytes may stay unacknowledged or unsent. Default FERRULE_AUTO.
    pub user_timeout: ferrule_millis,
    /// How long the channel may stay unwritable before it is closed. Default FERRULE_AUTO: no limit.
    pub unwritable_timeout: ferrule_millis,
    /// How long a frame may take to arrive, while reading is not paused. Default FERRULE_AUTO: no limit.
    pub frame_timeout: ferrule_millis,
    /// How long a pause may last before a warning is logged; FERRULE_AUTO for none. Default 60 s.
    pub pause_warning: ferrule_millis,
}
mirror!(
    ferrule_connection_options = ConnectionOptions {
        low_water_mark,
        high_water_mark,
        pause_mark,
        hard_limit,
        stall_timeout,
        unwritable_timeout,
        frame_timeout,
        pause_warning,
        close_timeout,
        connect_timeout,
        allow_half_open,
        no_delay,
        keepalive,
        keepalive_idle,
        keepalive_interval,
        keepalive_probes,
        send_buffer_size,
        receive_buffer_size,
        notsent_lowat,
        user_timeout,
    }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_connection_defaults(
    options: *mut ferrule_connection_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}
