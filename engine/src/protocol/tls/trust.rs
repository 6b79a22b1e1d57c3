//! Whom to trust, and how a client checks its server.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::Pem;
use super::errors::refusal;
use super::pem::Contents;
use super::x509::Parsed;
use crate::Result;

#[derive(Debug)]
pub(super) struct Roots {
    pub(super) store: Arc<RootCertStore>,
    certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    pub(super) fn load(pem: &Pem) -> Result<Self> {
        let mut contents = Contents::default();
        pem.read_into(&mut contents)?;
        if contents.certificates.is_empty() {
            return Err(refusal(format!("there is no CA certificate in {pem}{}", contents.hint)));
        }
        let mut store = RootCertStore::empty();
        for (number, der) in (1..).zip(&contents.certificates) {
            store.add(der.clone()).map_err(|_| {
                refusal(format!("certificate {number} in {pem} is damaged; copy the file again"))
            })?;
        }
        Ok(Self { store: Arc::new(store), certificates: contents.certificates })
    }

    pub(super) fn system() -> Result<Self> {
        let mut found = rustls_native_certs::load_native_certs();
        // This file is the user's own, so it is read like any other of theirs.
        if let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
            let mut contents = Contents::default();
            let read = Pem::file(path).read_into(&mut contents);
            found.certs.extend(contents.certificates);
            found.certs.sort_unstable_by(|a, b| a.cmp(b));
            found.certs.dedup();
            if let (Err(error), true) = (read, found.certs.is_empty()) {
                return Err(refusal(format!("SSL_CERT_FILE names no roots to trust: {error}")));
            }
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(found.certs.iter().cloned());
        if store.is_empty() {
            return Err(refusal(
                "the system has no root certificates; install ca-certificates, set SSL_CERT_FILE or give \
                 option ca",
            ));
        }
        Ok(Self { store: Arc::new(store), certificates: found.certs })
    }
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// With none, any certificate will do, though the server must still prove that it has the key.
    pub(super) roots: Option<Roots>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(own)?;
            // `openssl req -x509` marks a self-signed certificate as a CA, which rustls refuses at a
            // chain's end. One that is itself trusted needs no chain.
            if roots.certificates.contains(own) {
                check_dates(own, now)?;
            } else {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &roots.store,
                    issuers,
                    now,
                    self.algorithms.all,
                )?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates(certificate: &[u8], time: UnixTime) -> Result<(), CertificateError> {
    match Parsed::new(certificate).map_err(|_| CertificateError::BadEncoding)?.validity() {
        (not_before, _) if time < not_before => {
            Err(CertificateError::NotValidYetContext { time, not_before })
        }
        (_, not_after) if time > not_after => Err(CertificateError::ExpiredContext { time, not_after }),
        _ => Ok(()),
    }
}
