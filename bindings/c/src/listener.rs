//! Listening sockets.

use std::ffi::c_void;

use ferrule::handles::HandleTable;
use ferrule::{Listener, ListenerOptions};

use crate::address::ferrule_address;
use crate::boundary::{CText, ferrule_bytes, ferrule_millis, guard, offer, produce, required};
use crate::connection_options::ferrule_connection_options;
use crate::engine::ferrule_engine;
use crate::mirror::{fill_defaults, fill_options, mirror, read_options};
use crate::pipeline::{ferrule_setup_fn, set_up};
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

static LISTENERS: HandleTable<Listener> = HandleTable::new("listener");

/// A listening socket. It listens until it is closed or its engine stops, whether or not its handle is kept.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_listener {
    pub id: u64,
}

impl ferrule_listener {
    pub(crate) fn get(self) -> ferrule::Result<Listener> {
        LISTENERS.get(self.id)
    }
}

impl From<Listener> for ferrule_listener {
    fn from(listener: Listener) -> Self {
        Self { id: LISTENERS.insert(listener) }
    }
}

/// The options of a listening socket. Start from ferrule_listener_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_listener_options {
    pub size: usize,
    /// How many connections may wait to be accepted. Default FERRULE_AUTO: all that somaxconn allows.
    pub backlog: u64,
    /// SO_REUSEADDR. Default on.
    pub reuse_address: bool,
    /// SO_REUSEPORT. Default off.
    pub reuse_port: bool,
    /// Whether an IPv6 listener refuses IPv4 peers. Default off.
    pub ipv6_only: bool,
    /// Whether accepting gets a loop and a thread of its own. Default off.
    pub own_loop: bool,
    /// How many connections may exist at once. Default FERRULE_AUTO: any number.
    pub max_connections: u64,
    /// How many may exist from one IP address. Default FERRULE_AUTO: any number.
    pub max_per_address: u64,
    /// IPv6 addresses that share this many leading bits count as one for max_per_address. Default 64.
    pub ipv6_prefix: u64,
    /// How many connections are let in each second; the others wait. Default FERRULE_AUTO: any number.
    pub accept_rate: u64,
    /// How many may come at once after a quiet time. Default FERRULE_AUTO: as many as in a second.
    pub accept_burst: u64,
    /// Whether connections past accept_rate are refused, and do not wait. Default off.
    pub refuse_over_rate: bool,
    /// Networks such as "10.0.0.0/8, ::1, unix". Unless NULL, clients from anywhere else are refused.
    pub allow: CText,
    /// Networks whose clients are refused, even if `allow` has them. Default NULL.
    pub deny: CText,
    /// What a refused client is sent, up to 2 KiB. By default it gets a reset.
    pub goodbye: ferrule_bytes,
    /// How long a refused client has to read the goodbye and leave. Default 2 s.
    pub goodbye_timeout: ferrule_millis,
    /// How many refused clients may be doing that. One more closes the oldest. Default 256.
    pub max_goodbyes: u64,
    /// Networks whose peers must start with a PROXY header. No other peer's is believed. Default NULL.
    pub trusted_proxies: CText,
    /// How long that header may take. Default 5 s.
    pub proxy_timeout: ferrule_millis,
    /// The longest header to accept. Default 4 KiB.
    pub max_proxy_header: u64,
    /// How long a channel has until ferrule_channel_authenticate(). Default FERRULE_AUTO: for ever.
    pub login_timeout: ferrule_millis,
    /// The longest frame until then, with its header or delimiter. Default FERRULE_AUTO: the decoder's limit.
    pub login_max_frame: u64,
    /// How many connections may exist that are not authenticated. Default FERRULE_AUTO: any number.
    pub max_unauthenticated: u64,
}
mirror!(
    ferrule_listener_options = ListenerOptions {
        backlog,
        reuse_address,
        reuse_port,
        ipv6_only,
        own_loop,
        max_connections,
        max_per_address,
        ipv6_prefix,
        accept_rate,
        accept_burst,
        refuse_over_rate,
        allow,
        deny,
        goodbye,
        goodbye_timeout,
        max_goodbyes,
        trusted_proxies,
        proxy_timeout,
        max_proxy_header,
        login_timeout,
        login_max_frame,
        max_unauthenticated
    }
);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_listener_defaults(
    options: *mut ferrule_listener_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Listens on "host:port" or "unix:PATH". NULL for either options means the defaults. `setup` runs once for
/// each connection, on that connection's loop, so on several threads at once. `user` is destroyed when
/// the listener has closed. `listener`, unless NULL, gets a new handle.
/// Any thread; a host name cannot be looked up on a loop's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_listen(
    engine: ferrule_engine,
    address: CText,
    options: *const ferrule_listener_options,
    connection_options: *const ferrule_connection_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    listener: Option<&mut ferrule_listener>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes structs that start with their size.
        let (options, connection) = unsafe { (read_options(options)?, read_options(connection_options)?) };
        let (started, address, setup) = (engine.get()?, address.get("address")?, required("setup", setup)?);
        let listening = UserData::hand_over(user, destroy, |user| {
            started
                .engine
                .listen_with(address, &options, &connection, move |it| set_up(setup, it, user.pointer()))
        })?;
        offer(listener, || listening.into());
        Ok(())
    })
}

/// The address that was bound, with the port that the kernel chose for port 0. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_listener_address(
    listener: ferrule_listener,
    address: Option<&mut ferrule_address>,
) -> ferrule_status {
    produce("address", address, || LISTENERS.with(listener.id, |it| it.address().into()))
}

/// Fills `options` with the listener's, as the kernel applied them. Those that are pointers read as NULL.
/// Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_listener_get_options(
    listener: ferrule_listener,
    options: *mut ferrule_listener_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_options(options, size, || LISTENERS.with(listener.id, |it| it.options().clone())) }
}

/// Fills `options` with those that its connections start with, as the kernel applied them. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_listener_get_connection_options(
    listener: ferrule_listener,
    options: *mut ferrule_connection_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe {
        fill_options(options, size, || LISTENERS.with(listener.id, |it| it.connection_options().clone()))
    }
}

/// Stops accepting, and leaves open connections alone. `promise`, unless NULL, gets a new promise that is
/// kept when the address is free. The handle still needs its release. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_listener_close(
    listener: ferrule_listener,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| LISTENERS.get(listener.id)?.close().map(|closed| offer(promise, || closed.into())))
}

/// Ends the handle, and leaves the socket listening. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_listener_release(listener: ferrule_listener) -> ferrule_status {
    guard(|| LISTENERS.remove(listener.id).map(drop))
}
