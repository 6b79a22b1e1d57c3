//! A client's configuration.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;

use super::errors::refusal;
use super::forking::Forkable;
use super::session::Role;
use super::trust::{Roots, Verifier};
use super::{Certificate, Pem, Tls, TlsVersion, settings};
use crate::options::invalid;
use crate::sys::fork::Heritable;
use crate::{Address, Channel, Result};

/// The options of a [`TlsClient`].
#[derive(Clone, Debug)]
pub struct TlsClientOptions {
    /// The CAs to trust in place of the system's, or a server's own self-signed certificate.
    pub ca: Option<Pem>,
    /// Whether to check the server's certificate. Without that, anyone on the way can pose as the server.
    /// Default on.
    pub verify: bool,
    /// The name that the server must have. By default it is the host of each connect.
    pub server_name: Option<String>,
    /// What to show to a server that asks for a certificate.
    pub certificate: Option<Certificate>,
    /// The application protocols to offer, best first.
    pub alpn: Vec<String>,
    /// The oldest version to accept. Default 1.2.
    pub min_version: TlsVersion,
    /// The newest version to offer. Default 1.3.
    pub max_version: TlsVersion,
    /// Whether to remember sessions, so that the next connect is cheaper. Default on.
    pub resumption: bool,
    /// The time that a handshake may take. Default 10 s.
    pub handshake_timeout: Duration,
}

impl Default for TlsClientOptions {
    fn default() -> Self {
        Self {
            ca: None,
            verify: true,
            server_name: None,
            certificate: None,
            alpn: Vec::new(),
            min_version: TlsVersion::V1_2,
            max_version: TlsVersion::V1_3,
            resumption: true,
            handshake_timeout: settings::HANDSHAKE_TIMEOUT,
        }
    }
}

/// The client's side of TLS, for any number of channels and engines. Clones share its sessions.
#[derive(Clone)]
pub struct TlsClient {
    config: Arc<Forkable<ClientConfig>>,
    server_name: Option<ServerName<'static>>,
    handshake_timeout: Duration,
}

impl TlsClient {
    /// Reads the roots to trust, which takes milliseconds: make one client for many connects.
    pub fn new(options: TlsClientOptions) -> Result<Self> {
        let roots = match (&options.ca, options.verify) {
            (Some(ca), true) => Some(Roots::load(ca)?),
            (None, true) => Some(Roots::system()?),
            (Some(_), false) => return Err(invalid("option ca has no effect while verify is off")),
            (None, false) => None,
        };
        let provider = settings::provider()?;
        let verifier = Verifier { roots, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&settings::versions(options.min_version, options.max_version)?)
            .map_err(refusal)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &options.certificate {
            Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own.load()?.0))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = settings::protocols(&options.alpn)?;
        let set_sessions: fn(&mut ClientConfig) = match options.resumption {
            true => |config| config.resumption = Resumption::default(),
            false => |config| config.resumption = Resumption::disabled(),
        };
        set_sessions(&mut config);
        Ok(Self {
            config: Arc::new(Forkable::new(config, set_sessions)),
            server_name: options.server_name.as_deref().map(server_name).transpose()?,
            handshake_timeout: settings::timeout(options.handshake_timeout)?,
        })
    }

    /// The process's client with the default options. It reads the system's roots once.
    pub fn system() -> Result<Self> {
        static SYSTEM: Heritable<TlsClient> = Heritable::new();
        if let Some(client) = SYSTEM.get() {
            return Ok(client);
        }
        let client = Self::new(TlsClientOptions::default())?;
        SYSTEM.replace(Some(client.clone()));
        Ok(client)
    }

    /// The name that servers must have, unless that is the host of each connect.
    pub fn server_name(&self) -> Option<String> {
        self.server_name.as_ref().map(|name| name.to_str().into_owned())
    }

    /// The same client, for a server that must have this DNS name or IP address.
    pub fn with_server_name(&self, name: &str) -> Result<Self> {
        Ok(Self { server_name: Some(server_name(name)?), ..self.clone() })
    }

    /// A handler for one channel, named `tls`.
    pub fn handler(&self) -> Tls {
        Tls::new(Role::Client(self.config.get(), self.server_name.clone()), self.handshake_timeout)
    }

    /// A handler for a server that must have this DNS name or IP address.
    pub fn handler_for(&self, name: &str) -> Result<Tls> {
        Ok(self.with_server_name(name)?.handler())
    }
}

fn server_name(name: &str) -> Result<ServerName<'static>> {
    let bare = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(name);
    ServerName::try_from(bare.to_owned()).map_err(|_| {
        invalid(format!(
            "{name:?} is no TLS server name; give an ASCII host name or an IP address, with no port"
        ))
    })
}

/// The host that the channel's connect asked for.
pub(super) fn server_name_of(channel: &Channel) -> Result<ServerName<'static>> {
    match (channel.host_name()?, channel.peer_address()?) {
        (Some(name), _) => server_name(&name),
        (None, Address::Ip(address)) => Ok(address.ip().to_canonical().into()),
        (None, address) => Err(invalid(format!("{address} has no host to verify; give TLS a server_name"))),
    }
}

impl fmt::Debug for TlsClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsClient").field("server_name", &self.server_name).finish_non_exhaustive()
    }
}
