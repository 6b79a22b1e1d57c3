//! Puts TLS failures into words that name the cause and the remedy.

use std::fmt::Display;

use rustls::{AlertDescription as Alert, CertificateError};

use super::x509::date;
use crate::{Error, ErrorKind};

pub(super) const REISSUE_AS_VERSION_3: &str =
    "reissue it with an extension such as subjectAltName, which makes it version 3";

/// Enough of a certificate's names to see what is wrong.
const NAMES_SHOWN: usize = 5;

#[cold]
pub(super) fn refusal(message: impl Display) -> Error {
    Error::new(ErrorKind::Tls, message.to_string())
}

/// `peer` is "server" or "client".
#[cold]
pub(super) fn explain(error: &rustls::Error, peer: &str) -> Error {
    use rustls::Error::*;
    use rustls::PeerIncompatible::*;
    refusal(match error {
        InvalidCertificate(fault) => format!("the {peer}'s certificate {}", certificate_fault(fault, peer)),
        AlertReceived(alert) => format!("the {peer} {} (TLS alert {alert:?})", complaint(*alert)),
        NoCertificatesPresented => {
            format!("the {peer} showed no certificate; give it one that a trusted CA has signed")
        }
        NoApplicationProtocol => format!("the {peer} offers none of the protocols in option alpn"),
        PeerIncompatible(
            reason @ (ServerDoesNotSupportTls12Or13
            | ServerTlsVersionIsDisabledByOurConfig
            | SupportedVersionsExtensionRequired
            | SignatureAlgorithmsExtensionRequired
            | Tls12NotOffered
            | Tls12NotOfferedOrEnabled),
        ) => format!("the {peer} has no TLS version from min_version to max_version ({reason:?})"),
        PeerIncompatible(reason) => format!(
            "the {peer} has no cipher suite or key type in common with us ({reason:?}); it needs ECDHE with \
             AES-GCM or ChaCha20"
        ),
        InvalidMessage(rustls::InvalidMessage::HandshakePayloadTooLarge) => {
            format!("the {peer} sent a TLS handshake message of 64 KiB or more; its chain may be too long")
        }
        PeerSentOversizedRecord => format!("the {peer} sent a TLS record that holds more than 16 KiB"),
        DecryptError => format!("a TLS record from the {peer} does not decrypt: it was damaged or forged"),
        other => format!("TLS with the {peer} failed: {other}"),
    })
}

fn certificate_fault(fault: &CertificateError, peer: &str) -> String {
    use CertificateError::*;
    let option = if peer == "server" { "ca" } else { "client_ca" };
    let detail = if let Other(other) = fault { other.0.downcast_ref::<webpki::Error>() } else { None };
    match (fault, detail) {
        (UnknownIssuer | BadSignature, _) => format!(
            "is from an unknown CA; give that CA's certificate as option {option}, or have the {peer} send \
             its intermediate certificates"
        ),
        (ExpiredContext { not_after, .. }, _) => {
            format!(
                "or one of its issuers expired at {}; renew it, or check this machine's clock",
                date(*not_after)
            )
        }
        (NotValidYetContext { not_before, .. }, _) => {
            format!("is not valid before {}; check this machine's clock", date(*not_before))
        }
        (NotValidForNameContext { expected, presented }, _) if presented.is_empty() => format!(
            "has no subjectAltName, and a common name (CN) does not count; reissue it with a subjectAltName \
             for {}",
            expected.to_str()
        ),
        (NotValidForNameContext { expected, presented }, _) => format!(
            "is not for {} but for {}{}; connect to such a name, or give it as server_name",
            expected.to_str(),
            presented.iter().take(NAMES_SHOWN).map(|name| plain_name(name)).collect::<Vec<_>>().join(", "),
            if presented.len() > NAMES_SHOWN { " and others" } else { "" },
        ),
        (InvalidPurpose | InvalidPurposeContext { .. }, _) => {
            format!("is not meant for a {peer}; reissue it with extendedKeyUsage={peer}Auth")
        }
        (
            UnsupportedSignatureAlgorithmContext { .. }
            | UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
            _,
        ) => {
            "is signed with an algorithm that is not supported, such as SHA-1; reissue it with SHA-256".into()
        }
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            format!("is X.509 version 1; {REISSUE_AS_VERSION_3}")
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) if peer == "server" => {
            "is self-signed or a CA's own, and not trusted; give that very certificate as option ca".into()
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
            "is marked as a CA's; reissue it with basicConstraints=CA:FALSE".into()
        }
        _ => format!("is not valid: {fault}"),
    }
}

/// rustls gives names as `DnsName("example.org")`. They are the peer's text, so they are escaped.
fn plain_name(name: &str) -> String {
    let inner = name.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')')).unwrap_or(name);
    inner.trim_matches('"').escape_debug().take(255).collect()
}

fn complaint(alert: Alert) -> &'static str {
    match alert {
        Alert::UnknownCA => {
            "does not trust the CA of our certificate; give it that CA, or send the whole chain"
        }
        Alert::CertificateExpired => "says that our certificate has expired; renew it",
        Alert::CertificateRequired => "wants a client certificate; give one as option certificate",
        Alert::BadCertificate | Alert::UnsupportedCertificate | Alert::CertificateUnknown => {
            "refused our certificate; check its names, dates and CA"
        }
        Alert::ProtocolVersion => "has no TLS version from min_version to max_version",
        Alert::NoApplicationProtocol => "has none of the protocols in option alpn",
        Alert::UnrecognisedName => "does not know the server name that we asked for",
        Alert::HandshakeFailure => {
            "refused the handshake; it may want a client certificate or another cipher suite"
        }
        _ => "ended the connection",
    }
}
