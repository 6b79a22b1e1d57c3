//! What the URLs of all clients have in common. Errors never quote one, since it may hold a secret.

#[cfg(feature = "tls")]
use super::tls::TlsClient;
use crate::options::invalid;
use crate::{Address, Handler, Result};

/// How one protocol writes its URLs.
pub(super) struct UrlForm {
    /// Without TLS. With it, an `s` follows.
    pub(super) scheme: &'static str,
    pub(super) port: u16,
    pub(super) secure_port: u16,
    /// Whether an `@` may follow the host. If not, a password can have a bare `/` or `?`.
    pub(super) has_target: bool,
}

/// `scheme://login@authority`, and the rest. Nothing is decoded.
pub(super) struct Url<'a> {
    pub(super) login: Option<&'a str>,
    #[cfg_attr(not(feature = "websocket"), allow(dead_code))]
    pub(super) authority: &'a str,
    pub(super) rest: &'a str,
    pub(super) endpoint: Endpoint,
}

/// Where a client connects to, and with which TLS.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) address: Address,
    scheme: &'static str,
    is_secure: bool,
    #[cfg(feature = "tls")]
    tls: Option<TlsClient>,
}

impl UrlForm {
    /// White space around it is ignored, since URLs come from files and the environment.
    pub(super) fn parse<'a>(&self, url: &'a str) -> Result<Url<'a>> {
        let scheme = self.scheme;
        let (is_secure, rest) = match url.trim().split_once("://") {
            Some((given, rest)) if given.eq_ignore_ascii_case(scheme) => (false, rest),
            Some((given, rest)) if given.eq_ignore_ascii_case(&format!("{scheme}s")) => (true, rest),
            _ => return Err(invalid(format!("the URL must start with {scheme}:// or {scheme}s://"))),
        };
        let end_of_host = |text: &str| text.find(['/', '?', '#']).unwrap_or(text.len());
        let front = if self.has_target { &rest[..end_of_host(rest)] } else { rest };
        let (login, rest) = front.rfind('@').map_or((None, rest), |at| (Some(&rest[..at]), &rest[at + 1..]));
        let (authority, rest) = rest.split_at(end_of_host(rest));
        let endpoint = Endpoint {
            address: address(authority, if is_secure { self.secure_port } else { self.port })?,
            scheme,
            is_secure,
            #[cfg(feature = "tls")]
            tls: None,
        };
        #[cfg(not(feature = "tls"))]
        endpoint.tls_handler()?;
        Ok(Url { login, authority, rest, endpoint })
    }
}

fn address(authority: &str, default_port: u16) -> Result<Address> {
    let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|it| *it > 0 && !port.starts_with('+'))),
        None => (authority, Some(default_port)),
    };
    let port = port.ok_or_else(|| invalid("a URL's port is a number from 1 to 65535"))?;
    let is_name =
        !host.is_empty() && host.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it));
    match Address::tcp(host, port) {
        Ok(address) if is_name || host.starts_with('[') && matches!(address, Address::Ip(_)) => Ok(address),
        _ => Err(invalid("a URL's host is an ASCII name, an IPv4 address, or an IPv6 address in brackets")),
    }
}

#[cfg(feature = "tls")]
impl Endpoint {
    pub(super) fn set_tls(&mut self, client: TlsClient) -> Result<()> {
        if !self.is_secure {
            return Err(invalid(format!("a TLS client needs a URL that starts with {}s://", self.scheme)));
        }
        self.tls = Some(client);
        Ok(())
    }

    /// For one connection, if the URL asks for TLS. It expects the URL's host, wherever that connection goes.
    pub(super) fn tls_handler(&self) -> Result<Option<Box<dyn Handler>>> {
        if !self.is_secure {
            return Ok(None);
        }
        let client = self.tls.clone().map_or_else(TlsClient::system, Ok)?;
        let host = client.server_name().unwrap_or_else(|| self.address.host());
        Ok(Some(Box::new(client.handler_for(&host)?)))
    }
}

#[cfg(not(feature = "tls"))]
impl Endpoint {
    pub(super) fn tls_handler(&self) -> Result<Option<Box<dyn Handler>>> {
        if self.is_secure {
            return Err(invalid(format!(
                "{}s:// needs TLS, which this build of Ferrule leaves out",
                self.scheme
            )));
        }
        Ok(None)
    }
}

#[cfg(any(feature = "mqtt", feature = "redis"))]
impl Endpoint {
    /// The set-up of a link's connections: TLS if need be, and then what `add_rest` adds.
    pub(super) fn setup<F: FnMut(&crate::Pipeline) -> Result<()>>(
        &self,
        mut add_rest: F,
    ) -> Result<impl FnMut(&crate::Pipeline) -> Result<()> + use<F>> {
        // The system's roots are read now, so that no loop waits for them and a lack of them shows at once.
        self.tls_handler()?;
        let endpoint = self.clone();
        Ok(move |pipeline: &crate::Pipeline| {
            if let Some(tls) = endpoint.tls_handler()? {
                pipeline.insert(crate::Place::First, None, tls)?;
            }
            add_rest(pipeline)
        })
    }
}
