//! Groups across nodes.

use std::ffi::c_void;
use std::time::{SystemTime, UNIX_EPOCH};

use ferrule::Result;
use ferrule::handles::HandleTable;
use ferrule::protocol::redis::{Bridge, BridgeOptions, BridgeStats, Gap};

use crate::address::ferrule_address;
use crate::boundary::{CText, ferrule_millis, guard, millis, offer, produce};
use crate::engine::ferrule_engine;
use crate::error::ferrule_error;
use crate::growing::fill_struct;
use crate::mirror::{Field, fill_defaults, mirror, read_options};
use crate::promise::ferrule_promise;
use crate::status::ferrule_status;
use crate::tls::ferrule_tls_client;
use crate::user_data::{UserData, ferrule_destructor};

static BRIDGES: HandleTable<Bridge> = HandleTable::new("Redis bridge");

/// An engine's connection to Redis, which makes its named groups span nodes. It connects again by itself,
/// and runs until the engine stops, whether or not a handle is kept.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_redis_bridge {
    pub id: u64,
}

/// The options of a bridge. Start from ferrule_redis_bridge_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_redis_bridge_options {
    pub size: usize,
    /// What the names of the Redis channels start with. Nodes with the same prefix share their groups.
    /// NULL: "ferrule:".
    pub prefix: CText,
    /// The largest message in either direction. Default 16 MiB.
    pub max_message: u64,
    /// With more bytes than this waiting for Redis, a broadcast fails as overloaded. Default 64 MiB.
    pub max_pending: u64,
    /// How long a subscription outlasts its group's last member, in case another joins. Default 1 s.
    pub linger: ferrule_millis,
    /// The time between pings. Default 2 s.
    pub ping_interval: ferrule_millis,
    /// How long a connect, a login or the silence after a ping may last. Default 10 s.
    pub timeout: ferrule_millis,
    /// The delay before connecting again. Each further failure doubles it. Default 100 ms.
    pub min_delay: ferrule_millis,
    /// The longest such delay. Default 5 s.
    pub max_delay: ferrule_millis,
}
mirror!(
    ferrule_redis_bridge_options = BridgeOptions {
        prefix,
        max_message,
        max_pending,
        linger,
        ping_interval,
        timeout,
        min_delay,
        max_delay
    }
);

/// The prefix, for which NULL is the default.
impl Field<String> for CText {
    fn from_rust(_: &String) -> Self {
        Self::NULL
    }

    fn to_rust(self) -> Result<String> {
        Ok(self.optional("prefix")?.map_or_else(|| BridgeOptions::default().prefix, Into::into))
    }
}

/// A time in which broadcasts may not have crossed, in either direction. Nothing of it is replayed. Its
/// times are milliseconds since 1970.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_redis_gap {
    /// Whatever was published before this has arrived.
    pub began: ferrule_millis,
    /// When every subscription was in force again, or the engine stopped. 0 while the gap lasts.
    pub ended: ferrule_millis,
    /// How many of this node's broadcasts reached its own members only.
    pub unsent: u64,
    /// How many had been written and not answered when the connection ended. They may have crossed.
    pub unconfirmed: u64,
}

impl From<&Gap> for ferrule_redis_gap {
    fn from(&Gap { began, ended, unsent, unconfirmed, .. }: &Gap) -> Self {
        let since_1970 = |time: SystemTime| millis(time.duration_since(UNIX_EPOCH).unwrap_or_default());
        Self { began: since_1970(began), ended: ended.map_or(0, since_1970), unsent, unconfirmed }
    }
}

/// Hears of a gap on the bridge's loop, once when it begins and once when it has ended. `error` is what
/// began it. Both are borrowed.
pub type ferrule_redis_gap_fn =
    Option<extern "C" fn(gap: &ferrule_redis_gap, error: &ferrule_error, user: *mut c_void)>;

/// A bridge's figures at one moment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_redis_bridge_stats {
    pub size: usize,
    /// Whether the bridge has logged in, and has subscribed to the groups that it had then.
    pub is_connected: bool,
    /// Groups that have members here, or had until just now.
    pub subscriptions: usize,
    /// The bytes of the broadcasts that Redis has not answered yet.
    pub pending_bytes: usize,
    /// Broadcasts that Redis has taken.
    pub published: u64,
    /// Messages from other nodes and clients that went to a group here.
    pub received: u64,
    /// Broadcasts that reached this node's members only.
    pub unsent: u64,
    /// Broadcasts that had no answer when their connection ended.
    pub unconfirmed: u64,
    /// Messages from Redis that were too large, or had no valid header.
    pub ignored: u64,
    /// Gaps that have begun.
    pub gaps: u64,
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_redis_bridge_defaults(
    options: *mut ferrule_redis_bridge_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Begins to connect to "redis://user:password@host:port", of which only the host is needed, or to
/// "rediss://" with TLS. From here on the engine's named groups span nodes; it can have one bridge. NULL for
/// `options` or `tls` means the defaults. Without `on_gap`, gaps are logged as warnings. `user` goes to it,
/// and last to `destroy`. `bridge`, unless NULL, gets a new handle. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_redis_bridge_new(
    engine: ferrule_engine,
    url: CText,
    options: *const ferrule_redis_bridge_options,
    tls: Option<&ferrule_tls_client>,
    on_gap: ferrule_redis_gap_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    bridge: Option<&mut ferrule_redis_bridge>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes a struct that starts with its size.
        let options = unsafe { read_options(options) }?;
        let (started, builder) = (engine.get()?, Bridge::builder(url.get("url")?)?.options(options));
        let builder = match tls {
            #[cfg(feature = "tls")]
            Some(client) => builder.tls(client.get()?)?,
            _ => builder,
        };
        let running = UserData::hand_over(user, destroy, |user| {
            let builder = match on_gap {
                Some(tell) => {
                    builder.on_gap(move |gap| tell(&gap.into(), &(&gap.error).into(), user.pointer()))
                }
                None => builder,
            };
            builder.start(started.engine.next_loop())
        })?;
        offer(bridge, || ferrule_redis_bridge { id: BRIDGES.insert(running) });
        Ok(())
    })
}

/// The URL's host and port. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_redis_bridge_address(
    bridge: ferrule_redis_bridge,
    address: Option<&mut ferrule_address>,
) -> ferrule_status {
    produce("address", address, || Ok(BRIDGES.get(bridge.id)?.address().into()))
}

/// A new promise that is kept as soon as the bridge has logged in and subscribed. It waits while Redis cannot
/// be reached, and fails if a login or a TLS handshake does. The bridge goes on trying even then. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_redis_bridge_ready(
    bridge: ferrule_redis_bridge,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(BRIDGES.get(bridge.id)?.ready()?.into()))
}

/// Fills `stats`, whose sizeof is `size`. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_redis_bridge_get_stats(
    bridge: ferrule_redis_bridge,
    stats: *mut ferrule_redis_bridge_stats,
    size: usize,
) -> ferrule_status {
    let read = || {
        let BridgeStats {
            is_connected,
            subscriptions,
            pending_bytes,
            published,
            received,
            unsent,
            unconfirmed,
            ignored,
            gaps,
        } = BRIDGES.get(bridge.id)?.stats()?;
        Ok(ferrule_redis_bridge_stats {
            size,
            is_connected,
            subscriptions,
            pending_bytes,
            published,
            received,
            unsent,
            unconfirmed,
            ignored,
            gaps,
        })
    };
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("stats", stats, size, read) }
}

/// Ends the handle, and leaves the bridge running. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_redis_bridge_release(bridge: ferrule_redis_bridge) -> ferrule_status {
    guard(|| BRIDGES.remove(bridge.id).map(drop))
}
