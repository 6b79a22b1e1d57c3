//! `redis://` and `rediss://` URLs. Errors never quote one, since it may hold a password.

use percent_encoding::percent_decode_str;

use crate::options::invalid;
use crate::protocol::authority;
use crate::{Address, Result};

const DEFAULT_PORT: u16 = 6379;

pub(super) struct Url {
    pub(super) is_secure: bool,
    pub(super) address: Address,
    pub(super) credentials: Option<Credentials>,
}

pub(super) struct Credentials {
    pub(super) user: Vec<u8>,
    pub(super) password: Vec<u8>,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (is_secure, rest) = match url.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("redis") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("rediss") => (true, rest),
            _ => return Err(invalid("a Redis URL starts with redis:// or rediss://")),
        };
        // By the last @, so that no part of a password with a bare / or @ is taken for the host.
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        // Channels are the same in every database, so its number makes no difference.
        let (host, database) = rest.split_once('/').unwrap_or((rest, ""));
        if rest.contains(['?', '#']) || !database.bytes().all(|it| it.is_ascii_digit()) {
            return Err(invalid("a Redis URL ends with its host, its port or a database's number"));
        }
        let address = authority::address(host, DEFAULT_PORT)?;
        Ok(Self { is_secure, address, credentials: Credentials::parse(login) })
    }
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
