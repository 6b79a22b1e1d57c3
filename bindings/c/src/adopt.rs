//! Sockets that the host has made.

use std::ffi::{c_int, c_void};

use crate::boundary::{guard, offer, required};
use crate::channel::ferrule_channel;
use crate::connect::offer_connecting;
use crate::connection_options::ferrule_connection_options;
use crate::engine::ferrule_engine;
use crate::event_loop::{ferrule_engine_next_loop, ferrule_loop};
use crate::listener::{ferrule_listener, ferrule_listener_options};
use crate::mirror::read_options;
use crate::pipeline::{ferrule_setup_fn, set_up};
use crate::promise::ferrule_promise;
use crate::status::{FERRULE_OK, ferrule_status};
use crate::user_data::{UserData, ferrule_destructor};

/// Like ferrule_engine_listen(), on a TCP or Unix socket that listens already: one from systemd, or from a
/// parent that forks its workers. The socket's own options and backlog stay as they are.
///
/// The engine takes a copy of `descriptor`, which stays the caller's to close, and makes the socket
/// non-blocking for all who share it. Closing the listener closes only that copy. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_adopt_listener(
    engine: ferrule_engine,
    descriptor: c_int,
    options: *const ferrule_listener_options,
    connection_options: *const ferrule_connection_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
    listener: Option<&mut ferrule_listener>,
) -> ferrule_status {
    guard(|| {
        let (engine, setup) = (&engine.get()?.engine, required("setup", setup)?);
        // SAFETY: C passes structs that start with their size.
        let (options, connection) = unsafe { (read_options(options)?, read_options(connection_options)?) };
        let adopt = |user: UserData| {
            let setup = move |it: &_| set_up(setup, it, user.pointer());
            engine.adopt_listener(&descriptor, &options, &connection, setup)
        };
        UserData::hand_over(user, destroy, adopt).map(|adopted| offer(listener, || adopted.into()))
    })
}

/// Like ferrule_engine_connect(), with a TCP or Unix stream socket that is connected already. The channel
/// behaves as an accepted one.
///
/// The engine takes a copy of `descriptor`, which stays the caller's to close, and makes the socket
/// non-blocking. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_adopt(
    engine: ferrule_engine,
    descriptor: c_int,
    options: *const ferrule_connection_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    let mut next = ferrule_loop { id: 0 };
    match ferrule_engine_next_loop(engine, Some(&mut next)) {
        // SAFETY: the two calls have one contract.
        FERRULE_OK => unsafe { ferrule_loop_adopt(next, descriptor, options, setup, user, channel, promise) },
        failure => failure,
    }
}

/// Like ferrule_engine_adopt(), for a channel that lives on this loop. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_loop_adopt(
    event_loop: ferrule_loop,
    descriptor: c_int,
    options: *const ferrule_connection_options,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    channel: Option<&mut ferrule_channel>,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes a struct that starts with its size.
        let (options, setup) = (unsafe { read_options(options) }?, required("setup", setup)?);
        let opening = event_loop.get()?.adopt(&descriptor, options, |it| set_up(setup, it, user))?;
        offer_connecting(&opening, channel, promise);
        Ok(())
    })
}
