//! A client that connects again whenever its connection ends.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use ferrule::Result;
use ferrule::handlers::{Link, LinkOptions};
use ferrule::handles::HandleTable;

use crate::boundary::{CText, ferrule_millis, guard, offer, produce, required};
use crate::channel::ferrule_channel;
use crate::connection_options::ferrule_connection_options;
use crate::engine::ferrule_engine;
use crate::error::{call_fallible, ferrule_error, from_user};
use crate::growing::{read_struct, zero_by_default};
use crate::link_state::{error_behind, ferrule_link_state};
use crate::mirror::{fill_defaults, mirror, read_options};
use crate::payload::ferrule_payload;
use crate::pipeline::{ferrule_setup_fn, set_up};
use crate::promise::ferrule_promise;
use crate::status::{FERRULE_OK, ferrule_status};
use crate::user_data::{UserData, ferrule_destructor};

static LINKS: HandleTable<Link> = HandleTable::new("link");

/// One handle to a series of connections. The link runs until it is closed or its engine stops, whether or
/// not a handle is kept.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_link {
    pub id: u64,
}

impl ferrule_link {
    fn get(self) -> Result<Link> {
        LINKS.get(self.id)
    }

    /// Runs a callback with a handle of its own, which no release elsewhere can end.
    fn lend<R>(link: &Link, callback: impl FnOnce(Self) -> R) -> R {
        let id = LINKS.insert(link.clone());
        let result = callback(Self { id });
        let _ = LINKS.remove(id);
        result
    }
}

/// When a link connects again, and how long it may take to log in. Start from ferrule_link_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_link_options {
    pub size: usize,
    /// The delay after the first failure. Each further one doubles it. Default 100 ms.
    pub min_delay: ferrule_millis,
    /// The longest delay. Default 30 s.
    pub max_delay: ferrule_millis,
    /// Each delay is cut by a random share of up to this, so that clients spread out. Default 50.
    pub jitter_percent: u64,
    /// How long a connection has to stay ready for the delay to start afresh. Default 10 s.
    pub stable_after: ferrule_millis,
    /// How long the login may take. Default 10 s.
    pub login_timeout: ferrule_millis,
}
mirror!(
    ferrule_link_options = LinkOptions { min_delay, max_delay, jitter_percent, stable_after, login_timeout }
);

/// The callbacks of a link. They run on its loop, one at a time, and borrow their `link`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_link_callbacks {
    pub size: usize,
    /// Adds each connection's handlers. The only one that must not be NULL.
    pub setup: ferrule_setup_fn,
    /// Begins the login on a channel that has opened; the link is ready only after ferrule_link_end_login().
    /// Any status but FERRULE_OK fails the login.
    pub login: Option<
        extern "C" fn(link: ferrule_link, channel: ferrule_channel, user: *mut c_void) -> ferrule_status,
    >,
    /// Hears each state, in order. `error` is the one behind the reason, or NULL. Without this callback,
    /// FERRULE_LINK_DOWN is logged as a warning.
    pub on_state: Option<
        extern "C" fn(
            link: ferrule_link,
            state: &ferrule_link_state,
            error: Option<&ferrule_error>,
            user: *mut c_void,
        ),
    >,
    /// Runs after FERRULE_LINK_CLOSED.
    pub destroy: ferrule_destructor,
}

zero_by_default!(ferrule_link_callbacks);

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_link_defaults(
    options: *mut ferrule_link_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_defaults(options, size) }
}

/// Starts a link to "host:port" or "unix:PATH" on the next loop. A name is looked up again for each attempt.
/// NULL for either options means the defaults. The callbacks are copied; `user` goes to each, and last to
/// their `destroy`. `link`, unless NULL, gets a new handle. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_engine_link(
    engine: ferrule_engine,
    address: CText,
    options: *const ferrule_link_options,
    connection_options: *const ferrule_connection_options,
    callbacks: *const ferrule_link_callbacks,
    user: *mut c_void,
    link: Option<&mut ferrule_link>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes structs that start with their size.
        let (options, connection, callbacks) = unsafe {
            (read_options(options)?, read_options(connection_options)?, read_struct("callbacks", callbacks)?)
        };
        let callbacks = required("callbacks", callbacks)?;
        let (started, address, setup) =
            (engine.get()?, address.get("address")?, required("setup", callbacks.setup)?);
        let running = UserData::hand_over(user, callbacks.destroy, |user| {
            let user = Arc::new(user);
            let (for_setup, for_login) = (user.clone(), user.clone());
            let mut builder = Link::builder(move |it| set_up(setup, it, for_setup.pointer()));
            if let Some(login) = callbacks.login {
                builder = builder.login(move |link, channel| {
                    let begin = |link| login(link, channel.into(), for_login.pointer());
                    call_fallible("the login", || ferrule_link::lend(link, begin))
                });
            } else {
                drop(for_login);
            }
            if let Some(on_state) = callbacks.on_state {
                builder = builder.on_state(move |link, state| {
                    let error = error_behind(state);
                    ferrule_link::lend(link, |link| {
                        on_state(link, &state.into(), error.as_ref(), user.pointer())
                    });
                });
            } else {
                drop(user);
            }
            builder.options(options).connection(connection).start(started.engine.next_loop(), address)
        })?;
        offer(link, || ferrule_link { id: LINKS.insert(running) });
        Ok(())
    })
}

/// The state at this moment. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_get_state(
    link: ferrule_link,
    state: Option<&mut ferrule_link_state>,
) -> ferrule_status {
    produce("state", state, || Ok((&link.get()?.state()?).into()))
}

/// The current connection if the link is ready, and otherwise FERRULE_ERROR_NOT_SENT. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_channel(
    link: ferrule_link,
    channel: Option<&mut ferrule_channel>,
) -> ferrule_status {
    produce("channel", channel, || Ok((&link.get()?.channel()?).into()))
}

/// A new promise of the connection, kept as soon as the link is ready. It fails if the link closes first.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_ready(
    link: ferrule_link,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(link.get()?.ready()?.into()))
}

/// Writes the call's own copy or reference to the current connection. Unless the link is ready it gives
/// FERRULE_ERROR_NOT_SENT, and keeps nothing for later. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_write(link: ferrule_link, payload: ferrule_payload<'_>) -> ferrule_status {
    guard(|| link.get()?.write(payload.get()?))
}

/// Like ferrule_channel_request(), on the current connection. Unless the link is ready, the promise fails as
/// FERRULE_ERROR_NOT_SENT. No request is repeated on a later connection. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_request(
    link: ferrule_link,
    payload: ferrule_payload<'_>,
    timeout: ferrule_millis,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || {
        Ok(link.get()?.request(payload.get()?, Duration::from_millis(timeout))?.into())
    })
}

/// Ends the login on `channel`. With FERRULE_OK the link is ready at once, and `message` may be NULL. One of
/// FERRULE_ERROR_* closes that connection, with a copy of `message`. `in_time`, unless NULL, becomes false if
/// that login was over already. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_end_login(
    link: ferrule_link,
    channel: ferrule_channel,
    status: ferrule_status,
    message: CText,
    in_time: Option<&mut bool>,
) -> ferrule_status {
    guard(|| {
        let (link, result) =
            (link.get()?, if status == FERRULE_OK { Ok(()) } else { Err(from_user(status, message)?) });
        let has_ended = channel.get_unless_closed()?.map_or(Ok(false), |it| link.end_login(&it, result))?;
        offer(in_time, || has_ended);
        Ok(())
    })
}

/// Stops connecting, and closes the connection as ferrule_channel_close() does. Closing again does nothing.
/// The handle still needs its release. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_close(link: ferrule_link) -> ferrule_status {
    guard(|| link.get()?.close())
}

/// A new promise that is kept after FERRULE_LINK_CLOSED and the callbacks' `destroy`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_closed(
    link: ferrule_link,
    promise: Option<&mut ferrule_promise>,
) -> ferrule_status {
    produce("promise", promise, || Ok(link.get()?.closed().into()))
}

/// A new handle to the same link. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_retain(
    link: ferrule_link,
    retained: Option<&mut ferrule_link>,
) -> ferrule_status {
    produce("retained", retained, || Ok(ferrule_link { id: LINKS.insert(link.get()?) }))
}

/// Ends the handle, and leaves the link running. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_link_release(link: ferrule_link) -> ferrule_status {
    guard(|| LINKS.remove(link.id).map(drop))
}
