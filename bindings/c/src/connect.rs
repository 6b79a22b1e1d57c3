//! Outgoing connections.

use std::ffi::c_void;

use ferrule::Connecting;

use crate::boundary::{CText, guard, offer, required};
use crate::channel::ferrule_channel;
use crate::connection_options::ferrule_connection_options;
use crate::engine::ferrule_engine;
use crate::event_loop::{ferrule_engine_next_loop, ferrule_loop};
use crate::mirror::read_options;
use crate::pipeline::{ferrule_setup_fn, set_up};
use crate::promise::ferrule_promise;
use crate::status::{FERRULE_OK, ferrule_status};

/// Starts to connect to "host:port" or "unix:PATH", trying each address of a name. NULL options mean the
/// defaults. `setup` runs on this thread before the call returns, so `user` is only borrowed.
///
/// `channel`, unless NULL, gets the channel, which takes writes at once. `promise`, unless NULL, gets a new
/// promise that is kept after the open event; a refusal and a failed `setup` go there, and cancelling it
/// gives up the connect. A failure destroys the state of the handlers that `setup` added, perhaps within
/// this call, so neither result may point into that. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_connect(
    engine: ferrule_engine,
    address: CText,
    options: *const ferrule_connection_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    let mut next = ferrule_loop { id: 0 };
    match ferrule_engine_next_loop(engine, Some(&mut next)) {
        // SAFETY: the two calls have one contract.
        FERRULE_OK => unsafe { ferrule_loop_connect(next, address, options, setup, user, channel, promise) },
        failure => failure,
    }
}

/// Like ferrule_engine_connect(), for a channel that lives on this loop. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_loop_connect(
    event_loop: ferrule_loop,
    address: CText,
    options: *const ferrule_connection_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes a struct that starts with its size.
        let options = unsafe { read_options(options) }?;
        let (address, setup) = (address.get("address")?, required("setup", setup)?);
        let connecting = event_loop.get()?.connect(address, options, |it| set_up(setup, it, user))?;
        offer_connecting(&connecting, channel, promise);
        Ok(())
    })
}

pub(crate) fn offer_connecting(
    connecting: &Connecting,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) {
    offer(channel, || connecting.channel().into());
    offer(promise, || connecting.promise().clone().into());
}
