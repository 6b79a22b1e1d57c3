//! Which web pages may connect. A browser sends a site's cookies along, whichever page asks it to.

use crate::Result;
use crate::options::invalid;

#[derive(Clone, Debug, Default)]
pub(super) enum Origins {
    #[default]
    SameHost,
    Any,
    Listed(Vec<String>),
}

impl Origins {
    pub(super) fn new(origins: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let mut listed = Vec::new();
        for origin in origins {
            match origin.as_ref() {
                "*" => return Ok(Self::Any),
                it if it == "null" || split(it).is_some() => listed.push(it.to_owned()),
                it => {
                    let expected = "an origin is * or scheme://host[:port], such as https://example.org";
                    return Err(invalid(format!("{expected}, not {it:?}")));
                }
            }
        }
        Ok(Self::Listed(listed))
    }

    pub(super) fn allow(&self, origin: &[u8], host: &[u8]) -> bool {
        let (origin, host) = (String::from_utf8_lossy(origin), String::from_utf8_lossy(host));
        let is_at = |scheme: &str, authority: &str| {
            split(&origin).is_some_and(|(its_scheme, its_authority)| {
                its_scheme.eq_ignore_ascii_case(scheme)
                    && shortest(scheme, its_authority).eq_ignore_ascii_case(shortest(scheme, authority))
            })
        };
        match self {
            Self::Any => true,
            // Behind a proxy that ends TLS, we cannot know our own scheme.
            Self::SameHost => split(&origin).is_some_and(|(scheme, _)| is_at(scheme, &host)),
            Self::Listed(listed) => listed
                .iter()
                .any(|it| split(it).map_or(*it == origin, |(scheme, authority)| is_at(scheme, authority))),
        }
    }
}

fn split(origin: &str) -> Option<(&str, &str)> {
    let is_plain = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_graphic() && !b"/?#@*,".contains(&byte))
    };
    origin.split_once("://").filter(|(scheme, authority)| is_plain(scheme) && is_plain(authority))
}

/// Without the scheme's default port.
fn shortest<'a>(scheme: &str, authority: &'a str) -> &'a str {
    let is_secure = ["https", "wss"].iter().any(|it| it.eq_ignore_ascii_case(scheme));
    authority.strip_suffix(if is_secure { ":443" } else { ":80" }).unwrap_or(authority)
}
