//! What the options of servers and clients have in common.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use rustls::SupportedProtocolVersion;
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};

use super::errors::refusal;
use crate::options::{ANY_TIMEOUT, check, invalid};
use crate::{Error, Result};

pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A version of TLS. As text it is `1.2` or `1.3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsVersion {
    /// TLS 1.2.
    V1_2,
    /// TLS 1.3.
    V1_3,
}

impl fmt::Display for TlsVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::V1_2 { "1.2" } else { "1.3" })
    }
}

impl FromStr for TlsVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim_start_matches("TLSv") {
            "1.2" => Ok(Self::V1_2),
            "1.3" => Ok(Self::V1_3),
            _ => Err(invalid(format!("a TLS version must be \"1.2\" or \"1.3\", not {text:?}"))),
        }
    }
}

pub(super) fn versions(min: TlsVersion, max: TlsVersion) -> Result<Vec<&'static SupportedProtocolVersion>> {
    if min > max {
        return Err(invalid(format!("option min_version ({min}) must not be above max_version ({max})")));
    }
    let all = [(TlsVersion::V1_3, &rustls::version::TLS13), (TlsVersion::V1_2, &rustls::version::TLS12)];
    Ok(all.into_iter().filter(|(it, _)| (min..=max).contains(it)).map(|(_, version)| version).collect())
}

pub(super) fn protocols(alpn: &[String]) -> Result<Vec<Vec<u8>>> {
    match alpn.iter().find(|name| !(1..=255).contains(&name.len())) {
        Some(name) => {
            Err(invalid(format!("each name in option alpn must have 1 to 255 bytes, not {name:?}")))
        }
        None if alpn.len() > 64 => {
            Err(invalid(format!("option alpn takes up to 64 names, not {}", alpn.len())))
        }
        None => Ok(alpn.iter().map(|name| name.as_bytes().to_vec()).collect()),
    }
}

pub(super) fn timeout(time: Duration) -> Result<Duration> {
    check("handshake_timeout", &time, Some(ANY_TIMEOUT)).map(|()| time)
}

/// Given explicitly, since the host may have installed another as the process's default.
pub(super) fn provider() -> Result<Arc<CryptoProvider>> {
    let kx_groups =
        vec![kx_group::X25519MLKEM768, kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let provider = CryptoProvider { kx_groups, ..default_provider() };
    // The first use seeds the generator, which is too slow to happen on a loop.
    provider.secure_random.fill(&mut [0]).map_err(|_| refusal("the system gives no random numbers"))?;
    Ok(Arc::new(provider))
}
