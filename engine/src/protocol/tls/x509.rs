//! Reads the fields of a certificate. Verifying one is left to rustls.

use std::net::IpAddr;
use std::time::Duration;

use rustls::pki_types::UnixTime;
use x509_cert::certificate::{CertificateInner, Raw, TbsCertificateInner, Version};
use x509_cert::der::{self, DateTime, Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// `Raw` accepts the long serial numbers that some CAs issue.
pub(super) struct Parsed(CertificateInner<Raw>);

impl Parsed {
    pub(super) fn new(der: &[u8]) -> der::Result<Self> {
        CertificateInner::from_der(der).map(Self)
    }

    fn fields(&self) -> &TbsCertificateInner<Raw> {
        self.0.tbs_certificate()
    }

    pub(super) fn is_version_3(&self) -> bool {
        self.fields().version() == Version::V3
    }

    /// In the form of RFC 4514, which escapes what could pass for another attribute.
    pub(super) fn subject(&self) -> String {
        self.fields().subject().to_string()
    }

    pub(super) fn common_name(&self) -> Option<String> {
        self.fields().subject().common_name().ok()?.map(String::from)
    }

    pub(super) fn is_issued_by(&self, other: &Self) -> bool {
        self.fields().issuer() == other.fields().subject()
    }

    pub(super) fn has_public_key(&self, key: &[u8]) -> bool {
        self.fields().subject_public_key_info().to_der().is_ok_and(|own| own == key)
    }

    pub(super) fn validity(&self) -> (UnixTime, UnixTime) {
        let validity = self.fields().validity();
        [validity.not_before, validity.not_after]
            .map(|it| UnixTime::since_unix_epoch(it.to_unix_duration()))
            .into()
    }

    /// The alternative names with their kinds, as in `DNS:example.org`.
    pub(super) fn names(&self) -> Vec<String> {
        let names = self.fields().get_extension::<SubjectAltName>().ok().flatten();
        names.iter().flat_map(|(_, names)| &names.0).filter_map(describe).collect()
    }
}

fn describe(name: &GeneralName) -> Option<String> {
    Some(match name {
        GeneralName::DnsName(name) => format!("DNS:{name}"),
        GeneralName::UniformResourceIdentifier(uri) => format!("URI:{uri}"),
        GeneralName::Rfc822Name(address) => format!("email:{address}"),
        GeneralName::IpAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes.as_bytes()).map(IpAddr::from);
            format!("IP:{}", v4.or_else(|_| <[u8; 16]>::try_from(bytes.as_bytes()).map(IpAddr::from)).ok()?)
        }
        _ => return None,
    })
}

pub(super) fn date(time: UnixTime) -> String {
    let date = DateTime::from_unix_duration(Duration::from_secs(time.as_secs()));
    date.map_or_else(|_| format!("Unix time {}", time.as_secs()), |date| date.to_string())
}
