//! Certificates made for one test, and the two ways to talk to a test channel.

use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;

use ferrule::protocol::tls::*;
use ferrule::{Result, TestChannel};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, SupportedProtocolVersion};

pub use crate::support::tls_file as data;
use crate::support::*;

pub const VERSIONS: [&SupportedProtocolVersion; 2] = [&rustls::version::TLS12, &rustls::version::TLS13];

pub fn text_of(name: &str) -> String {
    std::fs::read_to_string(data(name)).unwrap()
}

pub fn server_options() -> TlsServerOptions {
    serving(vec![Certificate::new(data("server.pem"), data("server-key.pem"))])
}

pub fn serving(certificates: Vec<Certificate>) -> TlsServerOptions {
    TlsServerOptions { certificates, ..Default::default() }
}

pub fn client_options() -> TlsClientOptions {
    trusting(data("ca.pem"))
}

pub fn trusting(ca: impl Into<Pem>) -> TlsClientOptions {
    TlsClientOptions { ca: Some(ca.into()), ..Default::default() }
}

pub fn device() -> Option<Certificate> {
    Some(Certificate::new(data("client.pem"), data("client-key.pem")))
}

pub fn server() -> TlsServer {
    TlsServer::new(server_options()).unwrap()
}

pub fn client() -> TlsClient {
    TlsClient::new(client_options()).unwrap()
}

pub struct Issued {
    pub pem: String,
    pub key: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Issued {
    /// Self-signed unless it has an `issuer`. With no `names` it has no subjectAltName.
    pub fn new(
        issuer: Option<&Self>,
        subject: &str,
        names: &[&str],
        change: impl FnOnce(&mut CertificateParams),
    ) -> Self {
        let mut params =
            CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
        params.distinguished_name.push(DnType::CommonName, subject);
        params.is_ca = IsCa::ExplicitNoCa;
        change(&mut params);
        let key = KeyPair::generate().unwrap();
        let signed = issuer.map_or_else(|| params.self_signed(&key), |by| params.signed_by(&key, &by.issuer));
        Self { pem: signed.unwrap().pem(), key: key.serialize_pem(), issuer: Issuer::new(params, key) }
    }

    pub fn ca(issuer: Option<&Self>, subject: &str) -> Self {
        Self::new(issuer, subject, &[], |it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }

    pub fn issue(&self, name: &str) -> Self {
        Self::new(Some(self), name, &[name], |_| {})
    }

    pub fn certificate(&self) -> Certificate {
        Certificate::new(&*self.pem, &*self.key)
    }

    pub fn der(&self) -> Vec<u8> {
        CertificateDer::from_pem_slice(self.pem.as_bytes()).unwrap().to_vec()
    }
}

/// Ferrule on both sides.
pub struct Pair {
    pub server: TestChannel,
    pub client: TestChannel,
}

impl Pair {
    pub fn new(server: &TlsServer, client: &TlsClient, name: &str) -> Self {
        let mut pair = Self {
            server: test_channel!(server.handler()),
            client: test_channel!(client.handler_for(name)?),
        };
        pair.pump();
        pair
    }

    pub fn with(server: TlsServerOptions, client: TlsClientOptions, name: &str) -> Self {
        Self::new(&TlsServer::new(server).unwrap(), &TlsClient::new(client).unwrap(), name)
    }

    pub fn pump(&mut self) {
        loop {
            let (up, down) = (self.client.take_sent(), self.server.take_sent());
            if up.is_empty() && down.is_empty() {
                return;
            }
            self.server.receive(&up);
            self.client.receive(&down);
        }
    }

    pub fn seen_by_server(&mut self) -> Result<TlsInfo> {
        outcome(&mut self.server)
    }

    pub fn seen_by_client(&mut self) -> Result<TlsInfo> {
        outcome(&mut self.client)
    }
}

fn outcome(test: &mut TestChannel) -> Result<TlsInfo> {
    test.take_error().map_or_else(|| Ok(TlsInfo::of(test.channel()).expect("the handshake is stuck")), Err)
}

pub fn rustls_client(version: &'static SupportedProtocolVersion) -> ClientConnection {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(data("ca.pem")).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[version])
        .unwrap();
    let config = builder.with_root_certificates(roots).with_no_client_auth();
    let mut connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    connection.set_buffer_limit(None);
    connection
}

/// A client whose records a test can hold back, cut and count.
pub struct Peer {
    pub connection: ClientConnection,
    pub received: Vec<u8>,
    pub has_close_notify: bool,
}

impl Peer {
    pub fn new(version: &'static SupportedProtocolVersion) -> Self {
        Self { connection: rustls_client(version), received: Vec::new(), has_close_notify: false }
    }

    pub fn connected(version: &'static SupportedProtocolVersion, test: &mut TestChannel) -> Self {
        let mut peer = Self::new(version);
        peer.exchange(test);
        assert!(!peer.connection.is_handshaking());
        peer
    }

    pub fn exchange(&mut self, test: &mut TestChannel) {
        self.take(&test.take_sent());
        while self.connection.wants_write() {
            test.receive(&self.seal(b""));
            self.take(&test.take_sent());
        }
    }

    /// All that the client has to send, with `plaintext` at the end.
    pub fn seal(&mut self, plaintext: &[u8]) -> Vec<u8> {
        self.connection.writer().write_all(plaintext).unwrap();
        let mut records = Vec::new();
        while self.connection.wants_write() {
            self.connection.write_tls(&mut records).unwrap();
        }
        records
    }

    pub fn take(&mut self, mut records: &[u8]) {
        while !records.is_empty() {
            assert!(self.connection.read_tls(&mut records).unwrap() > 0, "bytes came after close_notify");
            self.connection.process_new_packets().unwrap();
            match self.connection.reader().read_to_end(&mut self.received) {
                Ok(_) => self.has_close_notify = true,
                Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
            }
        }
    }
}

pub fn count_records(mut records: &[u8]) -> usize {
    std::iter::from_fn(|| {
        let [_, _, _, high, low, ..] = *records else { return None };
        records = &records[5 + usize::from(u16::from_be_bytes([high, low]))..];
        Some(())
    })
    .count()
}

pub fn has_openssl() -> bool {
    installed("openssl", "openssl").is_some()
}
