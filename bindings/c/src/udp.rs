//! UDP channels.

use std::ffi::c_void;

use ferrule::{Connecting, EventLoop, Pipeline, Result, UdpOptions};

use crate::boundary::{CText, ferrule_millis, guard, required};
use crate::channel::ferrule_channel;
use crate::connect::offer_connecting;
use crate::engine::ferrule_engine;
use crate::event_loop::ferrule_loop;
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::pipeline::{ferrule_setup_fn, set_up};
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;

/// The options of a UDP channel. Start from ferrule_udp_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_udp_options {
    pub size: usize,
    /// SO_REUSEPORT, so that several channels or processes can share the port. Default off.
    pub reuse_port: bool,
    /// SO_BROADCAST, which allows sending to a broadcast address. Default off.
    pub broadcast: bool,
    /// Whether an IPv6 socket refuses IPv4 peers. Default off.
    pub ipv6_only: bool,
    /// Whether datagrams of one size that follow each other to one peer pass through the kernel together
    /// (UDP_SEGMENT). They arrive apart all the same. Default on.
    pub segmentation_offload: bool,
    /// A longer datagram that arrives is dropped and reported. Default 65,535, which none is.
    pub max_datagram_size: u64,
    /// An unwritable channel becomes writable when its backlog falls to this. Default 32 KiB.
    pub low_water_mark: u64,
    /// A channel becomes unwritable when its backlog passes this. Default 64 KiB.
    pub high_water_mark: u64,
    /// A write that finds the backlog past this fails with FERRULE_ERROR_OVERLOADED. Default 16 MiB.
    pub hard_limit: u64,
    /// How long a connect's name lookup may take. Default 30 s.
    pub connect_timeout: ferrule_millis,
    /// SO_SNDBUF, which Linux doubles and caps. Default FERRULE_AUTO.
    pub send_buffer_size: u64,
    /// SO_RCVBUF, which Linux doubles and caps. Default FERRULE_AUTO.
    pub receive_buffer_size: u64,
}
mirror!(
    ferrule_udp_options = UdpOptions {
        reuse_port,
        broadcast,
        ipv6_only,
        segmentation_offload,
        max_datagram_size,
        low_water_mark,
        high_water_mark,
        hard_limit,
        connect_timeout,
        send_buffer_size,
        receive_buffer_size,
    }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_udp_defaults(
    options: *mut ferrule_udp_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

type Setup<'a> = &'a dyn Fn(&Pipeline) -> Result<()>;

/// # Safety
/// As for [`read_options`].
unsafe fn start(
    home: impl FnOnce() -> Result<EventLoop>,
    open: fn(&EventLoop, &str, UdpOptions, Setup<'_>) -> Result<Connecting>,
    (address, options): (CText, *const ferrule_udp_options),
    (setup, user): (ferrule_setup_fn, *mut c_void),
    (channel, promise): (Option<&mut ferrule_channel>, Option<&mut ferrule_promise>),
) -> ferrule_status {
    guard(|| {
        // SAFETY: the caller's promise.
        let options = unsafe { read_options(options) }?;
        let (address, setup) = (address.get("address")?, required("setup", setup)?);
        let opening = open(&home()?, address, options, &|it| set_up(setup, it, user))?;
        offer_connecting(&opening, channel, promise);
        Ok(())
    })
}

fn bind(home: &EventLoop, address: &str, options: UdpOptions, setup: Setup<'_>) -> Result<Connecting> {
    home.bind_udp(address, options, setup)
}

fn connect(home: &EventLoop, address: &str, options: UdpOptions, setup: Setup<'_>) -> Result<Connecting> {
    home.connect_udp(address, options, setup)
}

fn next_loop(engine: ferrule_engine) -> Result<EventLoop> {
    Ok(engine.get()?.engine.next_loop().clone())
}

/// Binds a UDP socket to "host:port", for any peer. Its messages, in and out, are datagram objects: see
/// ferrule_ctx_reply() and ferrule_datagram_*(). An error that no handler takes is logged and closes nothing.
///
/// The socket is bound when the call returns, so the channel has its local address. `options`, `setup`,
/// `user`, `channel` and `promise` are as for ferrule_engine_connect(). Any thread, but a loop's cannot bind
/// to a host name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_bind_udp(
    engine: ferrule_engine,
    address: CText,
    options: *const ferrule_udp_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    unsafe { start(|| next_loop(engine), bind, (address, options), (setup, user), (channel, promise)) }
}

/// Like ferrule_engine_bind_udp(), for a channel that lives on this loop. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_loop_bind_udp(
    event_loop: ferrule_loop,
    address: CText,
    options: *const ferrule_udp_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    unsafe { start(|| event_loop.get(), bind, (address, options), (setup, user), (channel, promise)) }
}

/// Like ferrule_engine_connect(), for a UDP socket that talks to this one peer. Its messages are plain
/// bytes, one datagram each. Nothing is sent to connect, so it succeeds even if nobody listens. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_connect_udp(
    engine: ferrule_engine,
    address: CText,
    options: *const ferrule_udp_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    unsafe { start(|| next_loop(engine), connect, (address, options), (setup, user), (channel, promise)) }
}

/// Like ferrule_engine_connect_udp(), for a channel that lives on this loop. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_loop_connect_udp(
    event_loop: ferrule_loop,
    address: CText,
    options: *const ferrule_udp_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    // SAFETY: C passes a struct that starts with its size.
    unsafe { start(|| event_loop.get(), connect, (address, options), (setup, user), (channel, promise)) }
}
