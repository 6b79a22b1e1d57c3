//! Picks a server's certificate by the name that the client asks for.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::Certificate;
use crate::options::invalid;
use crate::{Result, log};

thread_local! {
    /// An unbuffered rustls connection shows the name to its resolver only.
    static REQUESTED_NAME: Cell<Option<Box<str>>> = const { Cell::new(None) };
}

/// The name in the hello that this thread has just given to rustls.
pub(super) fn take_requested_name() -> Option<Box<str>> {
    REQUESTED_NAME.take()
}

#[derive(Debug, Default)]
pub(super) struct Selection {
    all: Vec<Arc<CertifiedKey>>,
    /// In lower case. A wildcard is listed without its star.
    by_name: HashMap<String, Vec<Arc<CertifiedKey>>>,
}

impl Selection {
    pub(super) fn load(certificates: &[Certificate]) -> Result<Self> {
        if certificates.is_empty() {
            return Err(invalid("a TLS server needs a certificate"));
        }
        let mut selection = Self::default();
        for certificate in certificates {
            let (key, own) = certificate.load()?;
            let (key, mut names) = (Arc::new(key), own.names());
            if names.is_empty() {
                log::warning!(
                    "the certificate in {certificate} has no subjectAltName, so most clients will refuse it; \
                     reissue it with one"
                );
                names.extend(own.common_name().map(|name| format!("DNS:{name}")));
            }
            for name in names.iter().filter_map(|name| name.strip_prefix("DNS:")) {
                let name = name.trim_start_matches('*').to_ascii_lowercase();
                selection.by_name.entry(name).or_default().push(key.clone());
            }
            selection.all.push(key);
        }
        Ok(selection)
    }
}

impl ResolvesServerCert for Selection {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let name = hello.server_name();
        REQUESTED_NAME.set(name.map(Box::from));
        let wildcard = name.and_then(|name| Some(&name[name.find('.')?..]));
        let named = [name, wildcard].into_iter().filter_map(|name| self.by_name.get(name?)).flatten();
        let is_usable = |it: &&Arc<CertifiedKey>| it.key.choose_scheme(hello.signature_schemes()).is_some();
        // If no key suits the client, rustls says so with the right alert.
        named.chain(&self.all).find(is_usable).or(self.all.first()).cloned()
    }
}
