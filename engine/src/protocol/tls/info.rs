//! What a handshake has agreed, and who the peer is.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::pki_types::CertificateDer;
use rustls::{CipherSuite, CommonState, HandshakeKind, ProtocolVersion};

use super::TlsVersion;
use super::x509::Parsed;
use crate::Channel;

/// The outcome of a channel's handshake. Clones are cheap, and outlive the channel.
///
/// If TLS was added to a channel that was open already, this also comes as a user event.
#[derive(Clone)]
pub struct TlsInfo(Arc<Agreed>);

struct Agreed {
    version: TlsVersion,
    cipher: Option<CipherSuite>,
    is_resumed: bool,
    alpn: Option<Box<str>>,
    server_name: Option<Box<str>>,
    peer_chain: Box<[CertificateDer<'static>]>,
    peer_closed_cleanly: AtomicBool,
}

impl TlsInfo {
    /// `None` until the channel has finished a TLS handshake. Any thread may ask, after the close too.
    pub fn of(channel: &Channel) -> Option<Self> {
        channel.extension().map(Self)
    }

    pub(super) fn publish(channel: &Channel, state: &CommonState, server_name: Option<Box<str>>) -> Self {
        let is_1_2 = state.protocol_version() == Some(ProtocolVersion::TLSv1_2);
        let agreed = Arc::new(Agreed {
            version: if is_1_2 { TlsVersion::V1_2 } else { TlsVersion::V1_3 },
            cipher: state.negotiated_cipher_suite().map(|it| it.suite()),
            is_resumed: state.handshake_kind() == Some(HandshakeKind::Resumed),
            alpn: state.alpn_protocol().map(|name| String::from_utf8_lossy(name).into()),
            server_name,
            peer_chain: state.peer_certificates().unwrap_or_default().into(),
            peer_closed_cleanly: AtomicBool::new(false),
        });
        channel.set_extension(agreed.clone());
        Self(agreed)
    }

    pub(super) fn note_clean_close(&self) {
        self.0.peer_closed_cleanly.store(true, Ordering::Relaxed);
    }

    /// The version in use.
    pub fn version(&self) -> TlsVersion {
        self.0.version
    }

    /// The cipher suite, such as `TLS13_AES_256_GCM_SHA384`.
    pub fn cipher(&self) -> &'static str {
        self.0.cipher.and_then(|suite| suite.as_str()).unwrap_or_default()
    }

    /// Whether an earlier session was resumed. The peer's certificates are then those of that session.
    pub fn is_resumed(&self) -> bool {
        self.0.is_resumed
    }

    /// The application protocol, if both sides named one.
    pub fn alpn(&self) -> Option<&str> {
        self.0.alpn.as_deref()
    }

    /// On a server, the name that the client asked for (SNI), which proves nothing. On a client, the
    /// name or IP address that the server had to have.
    pub fn server_name(&self) -> Option<&str> {
        self.0.server_name.as_deref()
    }

    /// The certificates that the peer sent, in DER, its own first. Empty for an anonymous client.
    pub fn peer_chain(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.0.peer_chain.iter().map(|der| &der[..])
    }

    /// The subject of the peer's certificate in the form of RFC 4514, as in `CN=alice,O=Example`.
    pub fn peer_subject(&self) -> Option<String> {
        self.peer().map(|peer| peer.subject())
    }

    /// The common name (CN) in that subject.
    pub fn peer_common_name(&self) -> Option<String> {
        self.peer()?.common_name()
    }

    /// The alternative names in the peer's certificate. Each starts with `DNS:`, `IP:`, `URI:` or `email:`.
    pub fn peer_names(&self) -> Vec<String> {
        self.peer().map(|peer| peer.names()).unwrap_or_default()
    }

    /// Whether the peer has sent close_notify. If its input has ended without, someone on the way may have
    /// cut it short.
    pub fn peer_closed_cleanly(&self) -> bool {
        self.0.peer_closed_cleanly.load(Ordering::Relaxed)
    }

    fn peer(&self) -> Option<Parsed> {
        Parsed::new(self.0.peer_chain.first()?).ok()
    }
}

impl fmt::Debug for TlsInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsInfo")
            .field("version", &self.version())
            .field("cipher", &self.cipher())
            .field("alpn", &self.alpn())
            .field("server_name", &self.server_name())
            .field("peer_subject", &self.peer_subject())
            .finish_non_exhaustive()
    }
}
