//! The options of a UDP channel.

use std::time::Duration;

use crate::options::{ANY_TIMEOUT, LARGEST_SIZE, LONGEST_TIME, Options, invalid, options};
use crate::{ConnectionOptions, Result};

/// UDP's length field has 16 bits.
pub(super) const LARGEST_DATAGRAM: usize = u16::MAX as usize;

options! {
    /// The options of a UDP channel. The backlog is what has been written and the kernel has not taken yet.
    pub struct UdpOptions {
        /// A longer datagram that arrives is dropped and reported. Default 65,535, which none is.
        max_datagram_size: usize = LARGEST_DATAGRAM, in 1..=LARGEST_DATAGRAM;
        /// An unwritable channel becomes writable when its backlog falls to this. Default 32 KiB.
        low_water_mark: usize = 32 << 10, in 0..=LARGEST_SIZE;
        /// A channel becomes unwritable when its backlog passes this. Default 64 KiB.
        high_water_mark: usize = 64 << 10, in 1..=LARGEST_SIZE;
        /// A write that finds the backlog past this fails as overloaded. Default 16 MiB.
        hard_limit: usize = 16 << 20, in 1..=LARGEST_SIZE;
        /// How long a connect's name lookup may take. Default 30 s.
        connect_timeout: Duration = Duration::from_secs(30), in ANY_TIMEOUT;
        /// SO_SNDBUF, which Linux doubles and caps. By default the system's.
        send_buffer_size: Option<usize> = None, in 1..=i32::MAX as usize;
        /// SO_RCVBUF, which Linux doubles and caps. By default the system's.
        receive_buffer_size: Option<usize> = None, in 1..=i32::MAX as usize;
        /// SO_REUSEPORT, so that several channels or processes can share the port. Default off.
        reuse_port: bool = false;
        /// SO_BROADCAST, which allows sending to a broadcast address. Default off.
        broadcast: bool = false;
        /// Whether an IPv6 socket refuses IPv4 peers. Default off.
        ipv6_only: bool = false;
        /// Whether datagrams of one size that follow each other to one peer pass through the kernel
        /// together (UDP_SEGMENT). They arrive apart all the same. Default on.
        segmentation_offload: bool = true;
    }
    check: marks_ascend
}

fn marks_ascend(options: &UdpOptions) -> Result<()> {
    let UdpOptions { high_water_mark: high, hard_limit: limit, .. } = options;
    if high > limit {
        let text = format!("option high_water_mark must be at most hard_limit, which is {limit}, not {high}");
        return Err(invalid(text));
    }
    options.for_channel().validate()
}

impl UdpOptions {
    /// The part that every channel has.
    pub(super) fn for_channel(&self) -> ConnectionOptions {
        let usual = ConnectionOptions::default();
        ConnectionOptions {
            low_water_mark: self.low_water_mark,
            high_water_mark: self.high_water_mark,
            pause_mark: usual.pause_mark.min(self.hard_limit / 2).max(self.high_water_mark),
            hard_limit: self.hard_limit,
            stall_timeout: LONGEST_TIME,
            connect_timeout: self.connect_timeout,
            no_delay: false,
            keepalive: false,
            send_buffer_size: self.send_buffer_size,
            receive_buffer_size: self.receive_buffer_size,
            ..usual
        }
    }
}
