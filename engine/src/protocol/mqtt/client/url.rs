//! `mqtt://` and `mqtts://` URLs. Errors never quote one, since it may hold a password.

use percent_encoding::percent_decode_str;

use crate::options::invalid;
use crate::{Address, Result};

pub(super) struct Url {
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    pub(super) is_secure: bool,
    pub(super) address: Address,
    pub(super) username: Option<String>,
    pub(super) password: Option<Vec<u8>>,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (is_secure, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("mqtt") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("mqtts") => (true, rest),
            _ => return Err(invalid("an MQTT URL starts with mqtt:// or mqtts://")),
        };
        if is_secure && !cfg!(feature = "tls") {
            return Err(invalid("mqtts:// needs TLS, which this build of Ferrule leaves out"));
        }
        let (user, authority) = rest.rsplit_once('@').map_or((None, rest), |it| (Some(it.0), it.1));
        let user = user.map(|it| it.split_once(':').map_or((it, None), |it| (it.0, Some(it.1))));
        let username = user.map(|it| percent_decode_str(it.0).decode_utf8()).transpose();
        Ok(Self {
            is_secure,
            address: address(authority, if is_secure { 8883 } else { 1883 })?,
            username: username.map_err(|_| invalid("a URL's user name is not UTF-8"))?.map(Into::into),
            password: user.and_then(|it| it.1).map(|it| percent_decode_str(it).collect()),
        })
    }
}

fn address(authority: &str, default_port: u16) -> Result<Address> {
    let authority = authority.strip_suffix('/').unwrap_or(authority);
    if authority.contains(['/', '?', '#']) {
        return Err(invalid("an MQTT URL ends with its host or port"));
    }
    let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|it| *it > 0)),
        None => (authority, Some(default_port)),
    };
    let port = port.ok_or_else(|| invalid("a URL's port is a number from 1 to 65535"))?;
    let is_host = !host.is_empty() && (host.starts_with('[') || !host.contains([':', ' ']));
    let address = Address::tcp(host, port).ok().filter(|_| is_host);
    address.ok_or_else(|| invalid("a URL's host is a name, an IPv4 address, or an IPv6 address in brackets"))
}
