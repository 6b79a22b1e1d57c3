//! `ws://` and `wss://` URLs. Errors never quote one, since its query may hold a token.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::options::invalid;
use crate::protocol::authority::address;
use crate::{Address, Result};

/// What browsers escape, so that a target can be written as people type it.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');

#[derive(Clone)]
pub(super) struct Url {
    pub(super) is_secure: bool,
    pub(super) address: Address,
    /// The value of `Host`.
    pub(super) authority: String,
    pub(super) target: String,
    /// The value of `Authorization`, if the URL names a user.
    pub(super) credentials: Option<String>,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (is_secure, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ws") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("wss") => (true, rest),
            _ => return Err(invalid("a WebSocket URL starts with ws:// or wss://")),
        };
        if rest.contains('#') {
            return Err(invalid("a WebSocket URL has no fragment; write # as %23"));
        }
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, authority) = authority.rsplit_once('@').map_or((None, authority), |it| (Some(it.0), it.1));
        let slash = if target.starts_with('/') { "" } else { "/" };
        Ok(Self {
            is_secure,
            address: address(authority, if is_secure { 443 } else { 80 })?,
            authority: authority.to_owned(),
            target: format!("{slash}{}", utf8_percent_encode(target, ESCAPED)),
            credentials: user.map(basic_credentials),
        })
    }
}

fn basic_credentials(user: &str) -> String {
    let colon = if user.contains(':') { "" } else { ":" };
    let plain: Vec<u8> = percent_decode_str(user).chain(colon.bytes()).collect();
    format!("Basic {}", BASE64_STANDARD.encode(plain))
}
