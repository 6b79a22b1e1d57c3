//! The host and port in a URL.

use crate::options::invalid;
use crate::{Address, Result};

/// Errors quote nothing, since a secret may have ended up here.
pub(super) fn address(authority: &str, default_port: u16) -> Result<Address> {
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
