//! The server's side of WebSocket.

use std::ffi::c_void;

use ferrule::handles::HandleTable;
use ferrule::protocol::websocket::Server;

use super::handshake::ferrule_websocket_handshake;
use super::options::ferrule_websocket_options;
use crate::boundary::{CText, guard, produce, required};
use crate::growing::{Growing, read_struct, zero_by_default};
use crate::http::request::ferrule_http_request;
use crate::mirror::read_options;
use crate::pipeline::{ferrule_pipeline, ferrule_place, ferrule_setup_fn, set_up};
use crate::status::ferrule_status;
use crate::user_data::{UserData, ferrule_destructor};

static SERVERS: HandleTable<Server> = HandleTable::new("WebSocket server");

/// Accepts WebSockets, for any number of channels and engines.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_websocket_server {
    pub id: u64,
}

/// Whom a WebSocket server lets in. Every default is zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_websocket_server_options {
    /// sizeof(ferrule_websocket_server_options).
    pub size: usize,
    /// The only path to serve, whatever the query. NULL: all.
    pub path: CText,
    /// The origins whose web pages may connect, with commas between them, or "*". NULL: those of the host
    /// that they connect to. A client that sends no origin is let in either way.
    pub origins: CText,
    /// The subprotocols to agree to, best first, with commas between them. NULL: none.
    pub subprotocols: CText,
    /// Decides on each valid request, on the channel's loop, so on several threads at once. It borrows
    /// both: it answers the handshake, or retains it to answer later. NULL: all are let in.
    pub authenticate: Option<
        extern "C" fn(
            handshake: ferrule_websocket_handshake,
            request: *const ferrule_http_request,
            user: *mut c_void,
        ),
    >,
    /// For `authenticate`. It is destroyed once the server has been released and no channel needs it.
    pub user: *mut c_void,
    pub destroy: ferrule_destructor,
}

zero_by_default!(ferrule_websocket_server_options);

/// A new WebSocket server. NULL for either options means the defaults. Strings are copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_websocket_server_new(
    options: *const ferrule_websocket_server_options,
    websocket_options: *const ferrule_websocket_options,
    server: Option<&mut ferrule_websocket_server>,
) -> ferrule_status {
    produce("server", server, || {
        // SAFETY: C passes structs that start with their size.
        let (own, common) = unsafe { (read_struct("options", options)?, read_options(websocket_options)?) };
        let (own, mut server) = (own.unwrap_or_else(Growing::defaults), Server::new(common)?);
        if let Some(path) = own.path.optional("path")? {
            server = server.path(path)?;
        }
        if own.origins != CText::NULL {
            server = server.origins(own.origins.list("origins")?)?;
        }
        server = server.subprotocols(own.subprotocols.list("subprotocols")?)?;
        UserData::hand_over(own.user, own.destroy, |user| {
            if let Some(hook) = own.authenticate {
                server = server.authenticate(move |it| {
                    let request = ferrule_http_request::from_ref(it.request());
                    ferrule_websocket_handshake::lend(it, |lent| hook(lent, request, user.pointer()));
                    Ok(())
                });
            }
            Ok(ferrule_websocket_server { id: SERVERS.insert(server) })
        })
    })
}

/// Ends the handle. Channels that use the server go on. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_server_release(server: ferrule_websocket_server) -> ferrule_status {
    guard(|| SERVERS.remove(server.id).map(drop))
}

/// Adds all that a WebSocket port needs. The handlers after it hear the open event once a client has been
/// let in, and then get whole messages. NULL means last for `place`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pipeline_add_websocket_server(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    server: ferrule_websocket_server,
) -> ferrule_status {
    guard(|| pipeline.insert(place, SERVERS.get(server.id)?))
}

/// Adds a handler that belongs after an HTTP server, and passes on all requests but this server's. At an
/// upgrade, the HTTP server and all handlers after it are removed, and `setup` adds the WebSocket's, on the
/// channel's loop. NULL means last for `place`. `user` is destroyed after the handler. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pipeline_add_websocket_upgrade(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    server: ferrule_websocket_server,
    setup: ferrule_setup_fn,
    user: *mut c_void,
    destroy: ferrule_destructor,
) -> ferrule_status {
    guard(|| {
        let (server, setup) = (SERVERS.get(server.id)?, required("setup", setup)?);
        UserData::hand_over(user, destroy, |user| {
            pipeline.insert(place, server.upgrade(move |it| set_up(setup, it, user.pointer())))
        })
    })
}
