//! The client's side of TLS.

use std::time::Duration;

use ferrule::Result;
use ferrule::handles::HandleTable;
use ferrule::protocol::tls::{TlsClient, TlsClientOptions};

use super::settings::{ferrule_tls_certificate, ferrule_tls_version, pem, version_from_c, version_to_c};
use crate::boundary::{CText, ferrule_millis, guard, millis, produce};
use crate::growing::{Growing, fill_struct, read_struct};
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

static CLIENTS: HandleTable<TlsClient> = HandleTable::new("TLS client");

/// A TLS client's roots, options and sessions, for any number of channels and engines.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_tls_client {
    pub id: u64,
}

impl ferrule_tls_client {
    /// All zeroes is the process's client with the default options.
    pub(crate) fn get(self) -> Result<TlsClient> {
        if self.id == 0 { TlsClient::system() } else { CLIENTS.get(self.id) }
    }
}

/// The options of a TLS client. Start from ferrule_tls_client_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_tls_client_options {
    pub size: usize,
    /// A path or PEM text: the CAs to trust, or a server's own self-signed certificate. Default NULL: the
    /// system's.
    pub ca: CText,
    /// The name that the server must have. Default NULL: the host of each connect.
    pub server_name: CText,
    /// What to show to a server that asks for a certificate. Default none.
    pub certificate: ferrule_tls_certificate,
    /// The application protocols, best first, with commas between them. Default NULL: none.
    pub alpn: CText,
    /// Whether to check the server's certificate. Without that, anyone on the way can pose as the server.
    /// Default on.
    pub verify: bool,
    /// Whether to remember sessions, so that the next connect is cheaper. Default on.
    pub resumption: bool,
    /// Default FERRULE_TLS_1_2.
    pub min_version: ferrule_tls_version,
    /// Default FERRULE_TLS_1_3.
    pub max_version: ferrule_tls_version,
    /// Default 10 s.
    pub handshake_timeout: ferrule_millis,
}

// SAFETY: the struct is `repr(C)`, and its first field is `size`.
unsafe impl Growing for ferrule_tls_client_options {
    fn defaults() -> Self {
        let defaults = TlsClientOptions::default();
        Self {
            size: size_of::<Self>(),
            ca: CText::NULL,
            server_name: CText::NULL,
            certificate: ferrule_tls_certificate::NONE,
            alpn: CText::NULL,
            verify: defaults.verify,
            resumption: defaults.resumption,
            min_version: version_to_c(defaults.min_version),
            max_version: version_to_c(defaults.max_version),
            handshake_timeout: millis(defaults.handshake_timeout),
        }
    }
}

impl ferrule_tls_client_options {
    fn get(self) -> Result<TlsClientOptions> {
        Ok(TlsClientOptions {
            ca: pem(self.ca),
            verify: self.verify,
            server_name: self.server_name.optional("server_name")?.map(Into::into),
            certificate: self.certificate.optional()?,
            alpn: self.alpn.list("alpn")?.map(Into::into).collect(),
            min_version: version_from_c(self.min_version)?,
            max_version: version_from_c(self.max_version)?,
            resumption: self.resumption,
            handshake_timeout: Duration::from_millis(self.handshake_timeout),
        })
    }
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_tls_client_defaults(
    options: *mut ferrule_tls_client_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("options", options, size, || Ok(Growing::defaults())) }
}

/// A new TLS client; NULL means the default options. It reads the roots to trust, which takes
/// milliseconds, and copies everything. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_tls_client_new(
    options: *const ferrule_tls_client_options,
    client: Option<&mut ferrule_tls_client>,
) -> ferrule_status {
    produce("client", client, || {
        // SAFETY: C passes a struct that starts with its size.
        let options = unsafe { read_struct("options", options) }?.unwrap_or_else(Growing::defaults).get()?;
        Ok(ferrule_tls_client { id: CLIENTS.insert(TlsClient::new(options)?) })
    })
}

/// A new handle to the same client and its sessions, for a server that must have this DNS name or IP address.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_tls_client_with_server_name(
    client: ferrule_tls_client,
    server_name: CText,
    named: Option<&mut ferrule_tls_client>,
) -> ferrule_status {
    produce("named", named, || {
        let named = client.get()?.with_server_name(server_name.get("server_name")?)?;
        Ok(ferrule_tls_client { id: CLIENTS.insert(named) })
    })
}

/// Ends the handle. Channels that use the client go on. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_tls_client_release(client: ferrule_tls_client) -> ferrule_status {
    guard(|| CLIENTS.remove(client.id).map(drop))
}

/// Adds "tls", the client's side of TLS, which belongs ahead of the codecs. NULL means last for `place`. A
/// `client` of all zeroes is the process's own, with the default options. `server_name`, unless NULL,
/// replaces the client's option. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pipeline_add_tls_client(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    client: ferrule_tls_client,
    server_name: CText,
) -> ferrule_status {
    guard(|| match server_name.optional("server_name")? {
        Some(name) => pipeline.insert(place, client.get()?.handler_for(name)?),
        None => pipeline.insert(place, client.get()?.handler()),
    })
}
