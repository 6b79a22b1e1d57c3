//! The client's side of WebSocket.

use ferrule::handles::HandleTable;
use ferrule::protocol::websocket::Client;

use super::options::ferrule_websocket_options;
use crate::address::ferrule_address;
use crate::boundary::{CText, guard, produce};
use crate::growing::{Growing, read_struct, zero_by_default};
use crate::http::{ferrule_http_headers, read_headers};
use crate::mirror::read_options;
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;
use crate::tls::ferrule_tls_client;

static CLIENTS: HandleTable<Client> = HandleTable::new("WebSocket client");

/// Opens WebSockets to one URL, for any number of channels and engines.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_websocket_client {
    pub id: u64,
}

/// What a WebSocket client asks for. Every default is zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_websocket_client_options {
    /// sizeof(ferrule_websocket_client_options).
    pub size: usize,
    /// The subprotocols to offer, best first, with commas between them. NULL: none.
    pub subprotocols: CText,
    /// More headers for the request, such as Authorization.
    pub headers: ferrule_http_headers,
    /// The TLS client for a wss:// URL. All zeroes: the process's own, with the default options.
    pub tls: ferrule_tls_client,
}

zero_by_default!(ferrule_websocket_client_options);

/// A new WebSocket client for a ws:// or wss:// URL. NULL for either options means the defaults.
/// Everything is copied. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_websocket_client_new(
    url: CText,
    options: *const ferrule_websocket_client_options,
    websocket_options: *const ferrule_websocket_options,
    client: Option<&mut ferrule_websocket_client>,
) -> ferrule_status {
    produce("client", client, || {
        // SAFETY: C passes structs that start with their size.
        let (own, common) = unsafe { (read_struct("options", options)?, read_options(websocket_options)?) };
        let (own, mut client) =
            (own.unwrap_or_else(Growing::defaults), Client::new(url.get("url")?, common)?);
        client = client.subprotocols(own.subprotocols.list("subprotocols")?)?;
        let mut headers = Vec::new();
        // SAFETY: C passes NULL, or a list that ends in NULL.
        unsafe { read_headers(own.headers, |name, value| headers.push((name.to_vec(), value.to_vec()))) }?;
        client = headers.iter().try_fold(client, |client, (name, value)| client.header(name, value))?;
        #[cfg(feature = "tls")]
        if own.tls.id != 0 {
            client = client.tls(own.tls.get()?)?;
        }
        Ok(ferrule_websocket_client { id: CLIENTS.insert(client) })
    })
}

/// Ends the handle. Channels that use the client go on. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_client_release(client: ferrule_websocket_client) -> ferrule_status {
    guard(|| CLIENTS.remove(client.id).map(drop))
}

/// The URL's host and port, to connect to. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_websocket_client_address(
    client: ferrule_websocket_client,
    address: Option<&mut ferrule_address>,
) -> ferrule_status {
    produce("address", address, || Ok((&CLIENTS.get(client.id)?.address()).into()))
}

/// Adds the client's side of a WebSocket, with TLS for wss://. The handlers after it hear the open event, and
/// a connect's promise is kept, once the server has agreed. NULL means last for `place`. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pipeline_add_websocket_client(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    client: ferrule_websocket_client,
) -> ferrule_status {
    guard(|| pipeline.insert(place, CLIENTS.get(client.id)?))
}
