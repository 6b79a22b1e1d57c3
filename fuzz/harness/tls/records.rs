//! Whatever happens to the records on the way, each side reads a prefix of what the other wrote. If nothing
//! does, it reads all.

use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use ferrule::protocol::tls::*;
use ferrule::*;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};

use super::super::input::{Split, assert_memory_is_bounded};
use super::super::{Endings, Input};
use super::{CA, CERTIFICATE, KEY};

const MOST_STEPS: usize = 40;
/// rustls takes only so many messages in a row that are no data.
const MOST_KEY_UPDATES: usize = 4;

static SERVER: LazyLock<TlsServer> = LazyLock::new(|| {
    let certificates = vec![Certificate::new(Pem::bytes(CERTIFICATE), Pem::bytes(KEY))];
    TlsServer::new(TlsServerOptions { certificates, ..Default::default() }).unwrap()
});
static CLIENT: LazyLock<TlsClient> = LazyLock::new(|| {
    TlsClient::new(TlsClientOptions { ca: Some(Pem::bytes(CA)), resumption: false, ..Default::default() })
        .unwrap()
});

struct Link {
    test: TestChannel,
    peer: Connection,
    /// Records from the peer that have not arrived yet.
    on_the_way: Vec<u8>,
    is_tampered: bool,
    key_updates: usize,
    /// By Ferrule, and by the peer.
    written: [Vec<u8>; 2],
    read_by_peer: Vec<u8>,
    peer_saw_close: bool,
    endings: Endings,
}

pub(super) fn run(mut input: Input<'_>) {
    let (is_client, is_old, split) = (input.flag(), input.flag(), input.split());
    let tls = if is_client { CLIENT.handler_for("localhost").unwrap() } else { SERVER.handler() };
    let mut link = Link {
        test: TestChannel::new(|pipeline| pipeline.add(tls).map(drop)).unwrap(),
        peer: peer(is_client, is_old, input.pick(&[None, Some(100), Some(1000)])),
        on_the_way: Vec::new(),
        is_tampered: false,
        key_updates: 0,
        written: Default::default(),
        read_by_peer: Vec::new(),
        peer_saw_close: false,
        endings: Endings::default(),
    };
    for _ in 0..MOST_STEPS {
        if !input.is_empty() {
            link.step(&mut input, split);
        }
    }
    link.finish(split);
}

fn peer(is_server: bool, is_old: bool, max_fragment_size: Option<usize>) -> Connection {
    let version = [if is_old { &rustls::version::TLS12 } else { &rustls::version::TLS13 }];
    let certificate = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut peer: Connection = if is_server {
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let builder = builder.with_protocol_versions(&version).unwrap().with_no_client_auth();
        let key = PrivateKeyDer::from_pem_slice(KEY.as_bytes()).unwrap();
        let mut config = builder.with_single_cert(vec![certificate(CERTIFICATE)], key).unwrap();
        config.max_fragment_size = max_fragment_size;
        ServerConnection::new(Arc::new(config)).unwrap().into()
    } else {
        let mut roots = RootCertStore::empty();
        roots.add(certificate(CA)).unwrap();
        let builder = ClientConfig::builder_with_provider(default_provider().into());
        let builder = builder.with_protocol_versions(&version).unwrap();
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.max_fragment_size = max_fragment_size;
        ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap().into()
    };
    peer.set_buffer_limit(None);
    peer
}

impl Link {
    fn step(&mut self, input: &mut Input<'_>, split: Split) {
        self.hear_peer();
        let channel = self.test.channel().clone();
        match input.below(10) {
            0 => self.exchange(split),
            1 => {
                let (bytes, has_promise) = (self.next_bytes(0, input.size()), input.flag());
                let _ = match has_promise {
                    true => channel.write_with_promise(bytes).map(|promise| self.endings.watch(&promise)),
                    false => channel.write(bytes),
                };
            }
            2 => {
                let bytes = self.next_bytes(1, input.size());
                assert!(self.peer.writer().write_all(&bytes).is_ok() || self.is_tampered);
            }
            3 => {
                let piece: Vec<_> =
                    self.on_the_way.drain(..input.size().min(self.on_the_way.len())).collect();
                self.test.receive(&piece);
            }
            4 => self.tell_peer(),
            5 => _ = if input.flag() { channel.pause() } else { channel.resume() },
            6 => self.test.set_send_window(input.flag().then(|| input.size())),
            7 if self.key_updates < MOST_KEY_UPDATES => {
                self.key_updates += 1;
                let _ = self.peer.refresh_traffic_keys();
            }
            8 => {
                let at = input.size().min(self.on_the_way.len());
                let end = self.on_the_way.len().min(at + input.number());
                self.on_the_way.splice(at..end, input.field().iter().copied());
                self.is_tampered = true;
            }
            9 if self.on_the_way.len() < 1 << 16 => {
                self.on_the_way.extend_from_within(..);
                self.is_tampered = true;
            }
            _ => {}
        }
    }

    fn next_bytes(&mut self, side: usize, size: usize) -> Vec<u8> {
        let start = self.written[side].len();
        let size = if start > 1 << 17 { size % 100 } else { size };
        self.written[side].extend((start..start + size).map(|at| (at % 251) as u8));
        self.written[side][start..].to_vec()
    }

    fn hear_peer(&mut self) {
        while self.peer.wants_write() {
            self.peer.write_tls(&mut self.on_the_way).unwrap();
        }
    }

    fn tell_peer(&mut self) {
        let sent = self.test.take_sent();
        let mut records = &sent[..];
        while !records.is_empty() {
            let is_taken = self.peer.read_tls(&mut records).is_ok_and(|count| count > 0);
            let processed = self.peer.process_new_packets();
            if !is_taken || processed.is_err() {
                return assert!(self.is_tampered, "{processed:?}");
            }
            self.peer_saw_close |= self.peer.reader().read_to_end(&mut self.read_by_peer).is_ok();
        }
    }

    fn exchange(&mut self, split: Split) {
        self.hear_peer();
        split.feed(&mut self.test, &std::mem::take(&mut self.on_the_way));
        self.tell_peer();
    }

    fn finish(mut self, split: Split) {
        let _ = self.test.channel().resume();
        self.test.set_send_window(None);
        (0..4).for_each(|_| self.exchange(split));
        self.peer.send_close_notify();
        self.exchange(split);
        assert_memory_is_bounded();
        self.test.end_input();
        self.tell_peer();
        assert!(self.test.close_reason().is_some());
        self.endings.assert_each_came_once();

        let messages = std::iter::from_fn(|| self.test.take_message());
        let read = messages.map(|it| it.as_message().bytes().to_vec()).collect::<Vec<_>>().concat();
        assert!(self.written[1].starts_with(&read) && self.written[0].starts_with(&self.read_by_peer));
        let is_clean = TlsInfo::of(self.test.channel()).is_some_and(|it| it.peer_closed_cleanly());
        assert!(!is_clean || read == self.written[1], "a cut stream passed for a whole one");
        if !self.is_tampered {
            assert!(is_clean && self.peer_saw_close && self.read_by_peer == self.written[0]);
        }
    }
}
