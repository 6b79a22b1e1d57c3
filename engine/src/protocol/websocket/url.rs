//! `ws://` and `wss://` URLs.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::Result;
use crate::options::invalid;
use crate::protocol::url::{Endpoint, UrlForm};

const FORM: UrlForm = UrlForm { scheme: "ws", port: 80, secure_port: 443, has_target: true };

/// What browsers escape, so that a target can be written as people type it.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');

#[derive(Clone)]
pub(super) struct Url {
    pub(super) endpoint: Endpoint,
    /// The value of `Host`.
    pub(super) authority: String,
    pub(super) target: String,
    /// The value of `Authorization`, if the URL names a user.
    pub(super) credentials: Option<String>,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let url = FORM.parse(url)?;
        if url.rest.contains('#') {
            return Err(invalid("a WebSocket URL has no fragment; write # as %23"));
        }
        let slash = if url.rest.starts_with('/') { "" } else { "/" };
        Ok(Self {
            endpoint: url.endpoint,
            authority: url.authority.to_owned(),
            target: format!("{slash}{}", utf8_percent_encode(url.rest, ESCAPED)),
            credentials: url.login.map(basic_credentials),
        })
    }
}

fn basic_credentials(user: &str) -> String {
    let colon = if user.contains(':') { "" } else { ":" };
    let plain: Vec<u8> = percent_decode_str(user).chain(colon.bytes()).collect();
    format!("Basic {}", BASE64_STANDARD.encode(plain))
}
