//! What the options of TLS servers and clients have in common.

use ferrule::Result;
use ferrule::protocol::tls::{Certificate, Pem, TlsVersion};

use crate::boundary::{CText, invalid, required, unknown};
use crate::mirror::START_FROM_DEFAULTS;

/// FERRULE_TLS_1_2 or FERRULE_TLS_1_3.
pub type ferrule_tls_version = i32;

/// TLS 1.2.
pub const FERRULE_TLS_1_2: ferrule_tls_version = 12;
/// TLS 1.3.
pub const FERRULE_TLS_1_3: ferrule_tls_version = 13;

pub(super) fn version_to_c(version: TlsVersion) -> ferrule_tls_version {
    match version {
        TlsVersion::V1_2 => FERRULE_TLS_1_2,
        TlsVersion::V1_3 => FERRULE_TLS_1_3,
    }
}

pub(super) fn version_from_c(version: ferrule_tls_version) -> Result<TlsVersion> {
    match version {
        FERRULE_TLS_1_2 => Ok(TlsVersion::V1_2),
        FERRULE_TLS_1_3 => Ok(TlsVersion::V1_3),
        // Filling in field after field would leave `verify` off.
        0 => Err(invalid(format_args!("0 is not a ferrule_tls_version; {START_FROM_DEFAULTS}"))),
        other => Err(unknown("ferrule_tls_version", other)),
    }
}

/// A certificate chain and its private key. Each is a file's path, or PEM text if it has "-----BEGIN " in it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_tls_certificate {
    pub chain: CText,
    /// NULL if `chain` holds the key too.
    pub key: CText,
}

impl ferrule_tls_certificate {
    pub(super) const NONE: Self = Self { chain: CText::NULL, key: CText::NULL };

    pub(super) fn get(&self) -> Result<Certificate> {
        let chain = required("chain", pem(self.chain))?;
        Ok(match pem(self.key) {
            Some(key) => Certificate::new(chain, key),
            None => Certificate::bundle(chain),
        })
    }

    pub(super) fn optional(&self) -> Result<Option<Certificate>> {
        (self.chain != CText::NULL || self.key != CText::NULL).then(|| self.get()).transpose()
    }
}

pub(super) fn pem(text: CText) -> Option<Pem> {
    text.raw().map(|text| Pem::path_or_contents(text.to_bytes()))
}
