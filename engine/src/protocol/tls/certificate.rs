//! A certificate chain with its key, checked and put in order.

use std::collections::HashSet;
use std::fmt;

use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::sign::CertifiedKey;

use super::Pem;
use super::errors::{REISSUE_AS_VERSION_3, refusal};
use super::pem::Contents;
use super::x509::{Parsed, date};
use crate::{Result, log};

/// A certificate chain and its private key, which may come in any order.
#[derive(Clone, Debug)]
pub struct Certificate {
    chain: Pem,
    key: Option<Pem>,
}

type Link = (CertificateDer<'static>, Parsed);

impl Certificate {
    /// The key may be RSA, ECDSA or Ed25519, as PKCS#1, PKCS#8 or SEC1, and must not be encrypted.
    pub fn new(chain: impl Into<Pem>, key: impl Into<Pem>) -> Self {
        Self { chain: chain.into(), key: Some(key.into()) }
    }

    /// The chain and the key in one file.
    pub fn bundle(both: impl Into<Pem>) -> Self {
        Self { chain: both.into(), key: None }
    }

    /// Returns what rustls signs with, and the certificate that belongs to the key.
    pub(super) fn load(&self) -> Result<(CertifiedKey, Parsed)> {
        let mut contents = Contents::default();
        [&self.chain].into_iter().chain(&self.key).try_for_each(|pem| pem.read_into(&mut contents))?;
        self.check_presence(&contents)?;
        let mut links = self.parse(&contents.certificates)?;

        let keys: Vec<_> = contents.keys.iter().filter_map(|key| any_supported_type(key).ok()).collect();
        if keys.is_empty() {
            return Err(refusal(format!(
                "the key in {} is damaged or of a kind that is not supported; use RSA with 2048 to \
                 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519",
                self.key_source()
            )));
        }
        let pair = keys.into_iter().find_map(|key| {
            let public_key = key.public_key()?;
            // A file may still hold the certificate that a renewal has replaced.
            let own = (0..links.len()).filter(|&index| links[index].1.has_public_key(&public_key));
            Some((own.max_by_key(|&index| links[index].1.validity().1)?, key))
        });
        let Some((index, key)) = pair else {
            return Err(refusal(format!(
                "the key in {} does not match the certificate for {:?} in {}; use the key that it was \
                 requested with",
                self.key_source(),
                links[0].1.subject(),
                self.chain
            )));
        };
        let (der, own) = links.remove(index);
        self.check_own(&own)?;
        let chain = [der].into_iter().chain(in_issuing_order(&own, links)).collect();
        Ok((CertifiedKey::new(chain, key), own))
    }

    fn key_source(&self) -> &Pem {
        self.key.as_ref().unwrap_or(&self.chain)
    }

    fn check_presence(&self, contents: &Contents) -> Result<()> {
        let (source, hint) = (self.key_source(), contents.hint);
        let fault = if contents.certificates.is_empty() {
            format!("there is no certificate in {}{hint}", self.chain)
        } else if !contents.keys.is_empty() {
            return Ok(());
        } else if contents.has_encrypted_key {
            format!(
                "the key in {source} is encrypted; decrypt it with `openssl pkey -in FILE -out plain.pem`"
            )
        } else if self.key.is_none() {
            format!("there is no private key in {source}; give the key's file as well")
        } else {
            format!("there is no private key in {source}{hint}")
        };
        Err(refusal(fault))
    }

    fn parse(&self, certificates: &[CertificateDer<'static>]) -> Result<Vec<Link>> {
        let (mut links, mut known) = (Vec::new(), HashSet::new());
        for (number, der) in (1..).zip(certificates) {
            let parsed = Parsed::new(der).map_err(|error| {
                refusal(format!("certificate {number} in {self} is damaged ({error}); copy the file again"))
            })?;
            if known.insert(&der[..]) {
                links.push((der.clone(), parsed));
            }
        }
        Ok(links)
    }

    fn check_own(&self, own: &Parsed) -> Result<()> {
        if !own.is_version_3() {
            return Err(refusal(format!(
                "the certificate in {self} is X.509 version 1; {REISSUE_AS_VERSION_3}"
            )));
        }
        // Only a warning, since a server that does not start helps nobody whose peers accept it.
        let (_, end) = own.validity();
        if end < UnixTime::now() {
            log::warning!(
                "the certificate in {self} expired at {}, so peers will refuse it; renew it",
                date(end)
            );
        }
        Ok(())
    }
}

/// Each certificate's issuer follows it. The rest, such as cross-signed ones, keep their order.
fn in_issuing_order(own: &Parsed, mut links: Vec<Link>) -> impl Iterator<Item = CertificateDer<'static>> {
    for placed in 0..links.len() {
        let last = placed.checked_sub(1).map_or(own, |index| &links[index].1);
        let Some(offset) = links[placed..].iter().position(|(_, it)| last.is_issued_by(it)) else { break };
        links[placed..=placed + offset].rotate_right(1);
    }
    links.into_iter().map(|(der, _)| der)
}

/// Says where the chain comes from.
impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chain.fmt(f)
    }
}
