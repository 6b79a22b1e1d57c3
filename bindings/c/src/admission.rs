//! What a listener has refused, and who a channel's peer is.

use ferrule::{Networks, Refusals, Result};

use crate::address::ferrule_address;
use crate::boundary::{CText, guard, not_found, produce};
use crate::channel::ferrule_channel;
use crate::growing::fill_struct;
use crate::listener::ferrule_listener;
use crate::mirror::Field;
use crate::object::ferrule_object;
use crate::status::ferrule_status;

impl Field<Option<Networks>> for CText {
    fn from_rust(_: &Option<Networks>) -> Self {
        Self::NULL
    }

    fn to_rust(self) -> Result<Option<Networks>> {
        self.optional("a list of networks")?.map(str::parse).transpose()
    }
}

/// How many connections a listener has turned away. Each counts once, under the first cause in this order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_refusals {
    pub size: usize,
    /// The address was in `deny`, or not in `allow`.
    pub denied: u64,
    /// The listener had max_connections.
    pub max_connections: u64,
    /// It had max_unauthenticated.
    pub max_unauthenticated: u64,
    /// The address had max_per_address.
    pub max_per_address: u64,
    /// It came faster than accept_rate, with refuse_over_rate.
    pub accept_rate: u64,
    /// A trusted proxy's header was missing, malformed, too long or late.
    pub proxy_header: u64,
    /// The channel was let in, and closed at login_timeout.
    pub login_timeout: u64,
}

impl From<Refusals> for ferrule_refusals {
    fn from(refusals: Refusals) -> Self {
        Self {
            size: size_of::<Self>(),
            denied: refusals.denied,
            max_connections: refusals.max_connections,
            max_unauthenticated: refusals.max_unauthenticated,
            max_per_address: refusals.max_per_address,
            accept_rate: refusals.accept_rate,
            proxy_header: refusals.proxy_header,
            login_timeout: refusals.login_timeout,
        }
    }
}

/// Fills `refusals`, whose sizeof is `size`, with the listener's counts. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_listener_refusals(
    listener: ferrule_listener,
    refusals: *mut ferrule_refusals,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("refusals", refusals, size, || Ok(listener.get()?.refusals().into())) }
}

/// The address of the proxy whose PROXY header has given the peer's, or FERRULE_ERROR_NOT_FOUND. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_proxy_address(
    channel: ferrule_channel,
    address: Option<&mut ferrule_address>,
) -> ferrule_status {
    produce("address", address, || {
        let proxy = channel.get()?.proxy_address()?;
        proxy.as_ref().map(Into::into).ok_or_else(|| not_found("the channel has no proxy"))
    })
}

/// Marks the channel as authenticated, which lifts its listener's login limits from the very next frame on.
/// The channel keeps a reference of its own to `identity`, in place of an earlier one, until after the
/// closed event. It fails once the channel is closing. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_authenticate(
    channel: ferrule_channel,
    identity: ferrule_object,
) -> ferrule_status {
    guard(|| channel.get()?.authenticate(identity.get()?))
}

/// A new handle to the channel's identity; FERRULE_ERROR_NOT_FOUND until it is authenticated. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_identity(
    channel: ferrule_channel,
    identity: Option<&mut ferrule_object>,
) -> ferrule_status {
    produce("identity", identity, || {
        let identity = channel.get()?.identity()?.map(Into::into);
        identity.ok_or_else(|| not_found("the channel is not authenticated"))
    })
}

/// Whether the channel has an identity; false after the closed event. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_channel_is_authenticated(channel: ferrule_channel) -> bool {
    channel.get().is_ok_and(|it| it.is_authenticated())
}
