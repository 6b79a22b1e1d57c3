//! The server's side of TLS.

use std::time::Duration;

use ferrule::Result;
use ferrule::handles::HandleTable;
use ferrule::protocol::tls::{TlsServer, TlsServerOptions};

use super::settings::{ferrule_tls_certificate, ferrule_tls_version, pem, version_from_c, version_to_c};
use crate::boundary::required;
use crate::boundary::{CText, ferrule_millis, guard, items, millis, produce};
use crate::growing::{Growing, fill_struct, read_struct};
use crate::pipeline::{ferrule_pipeline, ferrule_place};
use crate::status::ferrule_status;

static SERVERS: HandleTable<TlsServer> = HandleTable::new("TLS server");

/// A TLS server's certificates and options, for any number of channels, listeners and engines.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_tls_server {
    pub id: u64,
}

/// The options of a TLS server. Start from ferrule_tls_server_defaults().
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_tls_server_options {
    pub size: usize,
    /// At least one. A client gets the first that has the name it asks for, or else the first of all.
    pub certificates: *const ferrule_tls_certificate,
    pub certificate_count: usize,
    /// The application protocols, best first, with commas between them. Default NULL: none.
    pub alpn: CText,
    /// A path or PEM text. Unless NULL, each client must show a certificate that one of these CAs has signed.
    pub client_ca: CText,
    /// With `client_ca`: whether a client may come with no certificate. Default off.
    pub allow_anonymous: bool,
    /// Whether a client that returns may skip the certificates. Default on.
    pub resumption: bool,
    /// Default FERRULE_TLS_1_2.
    pub min_version: ferrule_tls_version,
    /// Default FERRULE_TLS_1_3.
    pub max_version: ferrule_tls_version,
    /// Default 10 s.
    pub handshake_timeout: ferrule_millis,
}

// SAFETY: the struct is `repr(C)`, and its first field is `size`.
unsafe impl Growing for ferrule_tls_server_options {
    fn defaults() -> Self {
        let defaults = TlsServerOptions::default();
        Self {
            size: size_of::<Self>(),
            certificates: std::ptr::null(),
            certificate_count: 0,
            alpn: CText::NULL,
            client_ca: CText::NULL,
            allow_anonymous: defaults.allow_anonymous,
            resumption: defaults.resumption,
            min_version: version_to_c(defaults.min_version),
            max_version: version_to_c(defaults.max_version),
            handshake_timeout: millis(defaults.handshake_timeout),
        }
    }
}

/// # Safety
/// As for [`read_struct`], and the struct's array is as long as it says.
unsafe fn read(options: *const ferrule_tls_server_options) -> Result<Option<TlsServerOptions>> {
    // SAFETY: the caller's promise.
    let Some(given) = (unsafe { read_struct("options", options) })? else { return Ok(None) };
    // SAFETY: the caller's promise.
    let certificates = unsafe { items("certificates", given.certificates, given.certificate_count) }?;
    Ok(Some(TlsServerOptions {
        certificates: certificates.iter().map(ferrule_tls_certificate::get).collect::<Result<_>>()?,
        alpn: given.alpn.list("alpn")?.map(Into::into).collect(),
        client_ca: pem(given.client_ca),
        allow_anonymous: given.allow_anonymous,
        min_version: version_from_c(given.min_version)?,
        max_version: version_from_c(given.max_version)?,
        resumption: given.resumption,
        handshake_timeout: Duration::from_millis(given.handshake_timeout),
    }))
}

/// Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_tls_server_defaults(
    options: *mut ferrule_tls_server_options,
    size: usize,
) -> ferrule_status {
    // SAFETY: C passes a struct of that size.
    unsafe { fill_struct("options", options, size, || Ok(Growing::defaults())) }
}

/// A new TLS server. It reads and checks the files, and copies everything. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_tls_server_new(
    options: *const ferrule_tls_server_options,
    server: Option<&mut ferrule_tls_server>,
) -> ferrule_status {
    produce("server", server, || {
        // SAFETY: C passes a struct that starts with its size.
        let options = required("options", unsafe { read(options) }?)?;
        Ok(ferrule_tls_server { id: SERVERS.insert(TlsServer::new(options)?) })
    })
}

/// Reads the files again, for new connections; open ones go on. `options`, unless NULL, replace all of the
/// old ones. If it fails, nothing changes. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_tls_server_reload(
    server: ferrule_tls_server,
    options: *const ferrule_tls_server_options,
) -> ferrule_status {
    guard(|| {
        let server = SERVERS.get(server.id)?;
        // SAFETY: C passes a struct that starts with its size.
        unsafe { read(options) }?.map_or_else(|| server.reload(), |options| server.reconfigure(options))
    })
}

/// Ends the handle. Channels that use the server go on. Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_tls_server_release(server: ferrule_tls_server) -> ferrule_status {
    guard(|| SERVERS.remove(server.id).map(drop))
}

/// Adds "tls", the server's side of TLS, which belongs ahead of the codecs. NULL means last for `place`.
/// Any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ferrule_pipeline_add_tls_server(
    pipeline: ferrule_pipeline,
    place: Option<&ferrule_place>,
    server: ferrule_tls_server,
) -> ferrule_status {
    guard(|| pipeline.insert(place, SERVERS.get(server.id)?.handler()))
}
