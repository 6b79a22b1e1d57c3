//! How a client is made, and its callbacks.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use ferrule::Result;
use ferrule::handles::HandleTable;
use ferrule::protocol::mqtt::{Client, ClientBuilder};

use super::message::ferrule_mqtt_message;
use super::options::ferrule_mqtt_options;
use crate::boundary::{CText, ferrule_bytes, guard, offer};
use crate::connection_options::ferrule_connection_options;
use crate::engine::ferrule_engine;
use crate::error::{call_fallible, ferrule_error};
use crate::growing::{Growing, read_struct, zero_by_default};
use crate::link::ferrule_link_options;
use crate::link_state::{error_behind, ferrule_link_state};
use crate::mirror::read_options;
use crate::status::ferrule_status;
use crate::tls::ferrule_tls_client;
use crate::user_data::{UserData, ferrule_destructor};

pub(super) static CLIENTS: HandleTable<Client> = HandleTable::new("MQTT client");

/// A session with an MQTT broker. It connects again whenever its connection ends, until it is closed or its
/// engine stops, whether or not a handle is kept.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_client {
    pub id: u64,
}

impl ferrule_mqtt_client {
    #[inline]
    pub(super) fn get(self) -> Result<Client> {
        CLIENTS.get(self.id)
    }
}

/// Borrows a message and its client. Any status but FERRULE_OK counts as ferrule_mqtt_fail().
pub type ferrule_mqtt_message_fn = Option<
    extern "C" fn(
        client: ferrule_mqtt_client,
        message: &ferrule_mqtt_message,
        user: *mut c_void,
    ) -> ferrule_status,
>;

/// What an MQTT client is made from, beside its options. Every default is zero. The callbacks run on its
/// loop, one at a time, and borrow their `client`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_mqtt_settings {
    /// sizeof(ferrule_mqtt_settings).
    pub size: usize,
    /// Gets each message, which is acknowledged once this has returned, unless `manual_ack` is set. Without
    /// it, messages wait for ferrule_mqtt_receive().
    pub on_message: ferrule_mqtt_message_fn,
    /// Hears each state, in order. `error` is the one behind the reason, or NULL. Without this callback,
    /// FERRULE_LINK_DOWN is logged as a warning.
    pub on_state: Option<
        extern "C" fn(
            client: ferrule_mqtt_client,
            state: &ferrule_link_state,
            error: Option<&ferrule_error>,
            user: *mut c_void,
        ),
    >,
    /// Runs after FERRULE_LINK_CLOSED.
    pub destroy: ferrule_destructor,
    /// In place of the URL's.
    pub username: CText,
    /// In place of the URL's, unless its data is NULL.
    pub password: ferrule_bytes,
    /// What the broker publishes when a connection ends other than by a close or the engine's stop.
    pub will: *const ferrule_mqtt_message,
    /// The TLS client for an mqtts:// URL. All zeroes: the process's own, with the default options.
    pub tls: ferrule_tls_client,
    /// The delays between attempts, and the time that CONNACK may take.
    pub link: *const ferrule_link_options,
    /// The options of each connection.
    pub connection: *const ferrule_connection_options,
}

zero_by_default!(ferrule_mqtt_settings);

/// What the callbacks share: the user's data, and a handle that no release of the user's own ends.
struct Lender {
    user: UserData,
    id: OnceLock<u64>,
}

impl Lender {
    #[inline]
    fn lend(&self, client: &Client) -> ferrule_mqtt_client {
        ferrule_mqtt_client { id: *self.id.get_or_init(|| CLIENTS.insert(client.clone())) }
    }
}

impl Drop for Lender {
    fn drop(&mut self) {
        self.id.get().inspect(|id| _ = CLIENTS.remove(**id));
    }
}

impl ferrule_mqtt_settings {
    fn apply(&self, mut builder: ClientBuilder, user: UserData) -> Result<ClientBuilder> {
        // SAFETY: C passes NULL or such structs, of which the options start with their size.
        let (will, link, connection) =
            unsafe { (self.will.as_ref(), read_options(self.link)?, read_options(self.connection)?) };
        if let Some(username) = self.username.optional("username")? {
            builder = builder.username(username);
        }
        if !self.password.data.is_null() {
            builder = builder.password(self.password.field("password")?);
        }
        if let Some(will) = will {
            builder = builder.will(&will.get()?);
        }
        #[cfg(feature = "tls")]
        if self.tls.id != 0 {
            builder = builder.tls(self.tls.get()?)?;
        }
        let lender = Arc::new(Lender { user, id: OnceLock::new() });
        builder = builder.owning(lender.clone());
        if let Some(on_message) = self.on_message {
            let lender = lender.clone();
            builder = builder.on_message(move |client, message, receipt| {
                let message = ferrule_mqtt_message::new(message, receipt.0);
                call_fallible("on_message", || {
                    on_message(lender.lend(client), &message, lender.user.pointer())
                })
            });
        }
        if let Some(on_state) = self.on_state {
            builder = builder.on_state(move |client, state| {
                let error = error_behind(state);
                on_state(lender.lend(client), &state.into(), error.as_ref(), lender.user.pointer());
            });
        }
        Ok(builder.link(link).connection(connection))
    }
}

/// Starts a client for mqtt://user:password@host:1883 or mqtts://host:8883 on the next loop, and does not
/// wait for a connection. NULL for the options or the settings means the defaults. Everything is copied;
/// `user` goes to each callback, and last to `destroy`. `client`, unless NULL, gets a new handle. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_mqtt_client_new(
    engine: ferrule_engine,
    url: CText,
    options: *const ferrule_mqtt_options,
    settings: *const ferrule_mqtt_settings,
    user: *mut c_void,
    client: Option<&mut ferrule_mqtt_client>,
) -> ferrule_status {
    guard(|| {
        // SAFETY: C passes structs that start with their size.
        let (options, settings) = unsafe { (read_options(options)?, read_struct("settings", settings)?) };
        let (settings, started) = (settings.unwrap_or_else(Growing::defaults), engine.get()?);
        let builder = Client::builder(url.get("url")?)?.options(options);
        let running = UserData::hand_over(user, settings.destroy, |user| {
            settings.apply(builder, user)?.start(started.engine.next_loop())
        })?;
        offer(client, || ferrule_mqtt_client { id: CLIENTS.insert(running) });
        Ok(())
    })
}
