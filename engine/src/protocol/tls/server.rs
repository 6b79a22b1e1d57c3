//! A server's configuration, which can be replaced while it runs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::Ticketer;
use rustls::server::{NoServerSessionStorage, ServerSessionMemoryCache, WebPkiClientVerifier};

use super::errors::refusal;
use super::forking::Forkable;
use super::selection::Selection;
use super::session::Role;
use super::trust::Roots;
use super::{Certificate, Pem, Tls, TlsVersion, settings};
use crate::Result;
use crate::options::invalid;
use crate::sys::fork::Heritable;

/// For clients that take no tickets. It is rustls's default.
const SESSIONS_KEPT: usize = 256;

/// The options of a [`TlsServer`].
#[derive(Clone, Debug)]
pub struct TlsServerOptions {
    /// At least one. A client gets the first that has the name it asks for, or else the first of all.
    pub certificates: Vec<Certificate>,
    /// The application protocols, best first. A client that offers only others is refused.
    pub alpn: Vec<String>,
    /// If set, each client must show a certificate that one of these CAs has signed.
    pub client_ca: Option<Pem>,
    /// With `client_ca`: whether a client may come with no certificate. A wrong one is still refused.
    pub allow_anonymous: bool,
    /// The oldest version to accept. Default 1.2.
    pub min_version: TlsVersion,
    /// The newest version to accept. Default 1.3.
    pub max_version: TlsVersion,
    /// Whether a client that returns may skip the certificates. Default on.
    pub resumption: bool,
    /// The time that a handshake may take. Default 10 s.
    pub handshake_timeout: Duration,
}

impl Default for TlsServerOptions {
    fn default() -> Self {
        Self {
            certificates: Vec::new(),
            alpn: Vec::new(),
            client_ca: None,
            allow_anonymous: false,
            min_version: TlsVersion::V1_2,
            max_version: TlsVersion::V1_3,
            resumption: true,
            handshake_timeout: settings::HANDSHAKE_TIMEOUT,
        }
    }
}

/// The server's side of TLS, for any number of channels, listeners and engines. Clones share it.
#[derive(Clone)]
pub struct TlsServer(Arc<Heritable<Arc<Loaded>>>);

struct Loaded {
    options: TlsServerOptions,
    config: Forkable<ServerConfig>,
}

impl TlsServer {
    /// Reads and checks the certificates.
    pub fn new(options: TlsServerOptions) -> Result<Self> {
        Ok(Self(Arc::new(Loaded::new(options, None)?.into())))
    }

    /// A handler for one channel, named `tls`.
    pub fn handler(&self) -> Tls {
        let loaded = self.current();
        Tls::new(Role::Server(loaded.config.get()), loaded.options.handshake_timeout)
    }

    /// Reads the files again, for handlers made from now on. If that fails, nothing changes.
    pub fn reload(&self) -> Result<()> {
        self.reconfigure(self.options())
    }

    /// Like [`reload`](Self::reload), with other options.
    pub fn reconfigure(&self, options: TlsServerOptions) -> Result<()> {
        self.0.replace(Some(Loaded::new(options, Some(&self.current()))?));
        Ok(())
    }

    /// The options in force.
    pub fn options(&self) -> TlsServerOptions {
        self.current().options.clone()
    }

    fn current(&self) -> Arc<Loaded> {
        self.0.get().expect("it is never emptied")
    }
}

impl Loaded {
    fn new(options: TlsServerOptions, before: Option<&Self>) -> Result<Arc<Self>> {
        settings::timeout(options.handshake_timeout)?;
        let provider = settings::provider()?;
        let verifier = match &options.client_ca {
            None if options.allow_anonymous => return Err(invalid("option allow_anonymous needs client_ca")),
            None => WebPkiClientVerifier::no_client_auth(),
            Some(ca) => {
                let builder =
                    WebPkiClientVerifier::builder_with_provider(Roots::load(ca)?.store, provider.clone());
                let builder = if options.allow_anonymous { builder.allow_unauthenticated() } else { builder };
                builder.build().map_err(refusal)?
            }
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&settings::versions(options.min_version, options.max_version)?)
            .map_err(refusal)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(Selection::load(&options.certificates)?));
        config.alpn_protocols = settings::protocols(&options.alpn)?;

        // A resumed session is not verified again, so none may outlive the CAs that let it in.
        let keeps_sessions = |it: &TlsServerOptions| it.resumption && it.client_ca.is_none();
        if !options.resumption {
            (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        } else if let Some(before) =
            before.filter(|it| keeps_sessions(&it.options) && keeps_sessions(&options))
        {
            config.ticketer = before.config.get().ticketer.clone();
        } else {
            config.ticketer = Ticketer::new().map_err(refusal)?;
        }
        Ok(Arc::new(Self { options, config: Forkable::new(config, renew_sessions) }))
    }
}

fn renew_sessions(config: &mut ServerConfig) {
    // Without random numbers no handshake gets as far as a ticket.
    if config.session_storage.can_cache()
        && let Ok(ticketer) = Ticketer::new()
    {
        (config.ticketer, config.session_storage) = (ticketer, ServerSessionMemoryCache::new(SESSIONS_KEPT));
    }
}

impl fmt::Debug for TlsServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TlsServer").field(&self.options()).finish()
    }
}
