//! `redis://` and `rediss://` URLs.

use percent_encoding::percent_decode_str;

use crate::Result;
use crate::options::invalid;
use crate::protocol::url::{Endpoint, Url, UrlForm};

const FORM: UrlForm = UrlForm { scheme: "redis", port: 6379, secure_port: 6379, has_target: false };

pub(super) struct Credentials {
    pub(super) user: Vec<u8>,
    pub(super) password: Vec<u8>,
}

pub(super) fn parse(url: &str) -> Result<(Endpoint, Option<Credentials>)> {
    let Url { login, rest, endpoint, .. } = FORM.parse(url)?;
    // Channels are the same in every database, so its number makes no difference.
    if !rest.strip_prefix('/').unwrap_or(rest).bytes().all(|it| it.is_ascii_digit()) {
        return Err(invalid("a Redis URL ends with its host, its port or a database's number"));
    }
    Ok((endpoint, login.and_then(Credentials::parse)))
}

impl Credentials {
    /// A single word is a password, as it is for `redis-cli`.
    fn parse(login: &str) -> Option<Self> {
        let (user, password) = login.split_once(':').unwrap_or(("", login));
        (!user.is_empty() || !password.is_empty()).then(|| Self {
            user: percent_decode_str(if user.is_empty() { "default" } else { user }).collect(),
            password: percent_decode_str(password).collect(),
        })
    }
}
