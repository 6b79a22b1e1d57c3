//! Files as people save them, and reloading.

use std::fs;

use ferrule::ErrorKind;
use ferrule::protocol::tls::*;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use crate::peers::*;
use crate::support::*;

fn shown(certificate: Certificate, ca: impl Into<Pem>) -> Vec<Vec<u8>> {
    let info = Pair::with(serving(vec![certificate]), trusting(ca), "a.test").seen_by_client().unwrap();
    info.peer_chain().map(Vec::from).collect()
}

#[test]
fn every_usual_spelling_of_a_file_is_read() {
    let spellings: [fn(&str) -> Vec<u8>; 10] = [
        |it| it.replace('\n', "\r\n").into(),
        |it| it.replace('\n', "\r").into(),
        |it| format!("\u{feff}{it}").into(),
        |it| format!("\u{feff}{it}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |it| format!("Bag Attributes\n  localKeyID: 01\n-----\nsubject=CN = é\n{it}\nregards\n").into(),
        |it| it.lines().map(|line| format!("    {line} \t\n\n")).collect::<String>().into(),
        |it| it.replace("-\n-", "--").trim_end().into(),
        |it| it.replace('\n', " ").into(),
        |it| format!("KEY=\"{}\"", it.replace('\n', "\\n")).into(),
        |it| it.repeat(2).into(),
    ];
    let ca = Issued::ca(None, "ca");
    let own = ca.issue("a.test");
    for spell in spellings {
        let both = Pem::bytes(spell(&[&*own.pem, &own.key].concat()));
        assert_eq!(shown(Certificate::bundle(both), Pem::bytes(spell(&ca.pem))), [own.der()]);
    }
    let key = PrivateKeyDer::from_pem_slice(own.key.as_bytes()).unwrap();
    let in_der = Certificate::new(Pem::bytes(own.der()), Pem::bytes(key.secret_der()));
    assert_eq!(shown(in_der, Pem::bytes(ca.der())), [own.der()]);
    assert_eq!(shown(Certificate::new(&*own.key, &*own.pem), &*ca.pem), [own.der()]);
}

#[test]
fn a_chain_is_sent_in_order_however_the_file_has_it() {
    let root = Issued::ca(None, "root");
    let upper = Issued::ca(Some(&root), "upper");
    let lower = Issued::ca(Some(&upper), "lower");
    let own = lower.issue("a.test");
    let parts = [&*own.pem, &lower.pem, &upper.pem, &own.key];
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1], [1, 3, 0, 2]] {
        let both = order.map(|index| parts[index]).concat();
        assert_eq!(shown(Certificate::bundle(both), &*root.pem), [own.der(), lower.der(), upper.der()]);
    }
}

#[test]
fn each_refusal_names_its_cause_and_shows_no_key() {
    let (chain, key) = (text_of("server.pem"), text_of("server-key.pem"));
    let secret = key.lines().nth(1).unwrap();
    let with_key = |key: &str| Certificate::new(&*chain, key);
    let cases: [(Certificate, &[&str]); _] = [
        (
            Certificate::new(data("server.pem"), data("client-key.pem")),
            &["client-key.pem", "not match", "localhost"],
        ),
        (Certificate::bundle(data("server.pem")), &["no private key", "key's file"]),
        (Certificate::bundle(&*key), &["no certificate"]),
        (
            Certificate::new(chain.replace("CERTIFICATE", "CERTIFICATE REQUEST"), &*key),
            &["certificate request"],
        ),
        (Certificate::new(Pem::bytes("\n"), &*key), &["no certificate", "empty"]),
        (Certificate::new(Pem::bytes("<html>"), &*key), &["no certificate", "BEGIN"]),
        (with_key(&key[..100]), &["line 1", "no END line"]),
        (with_key(&key.replace(secret, &format!("{secret}!"))), &["base64"]),
        (with_key(&key.replace(secret, &"A".repeat(64))), &["damaged"]),
        (
            Certificate::new(chain.replace(chain.lines().nth(2).unwrap(), ""), &*key),
            &["certificate 1", "damaged"],
        ),
    ];
    for (certificate, words) in cases {
        let options = serving(vec![certificate]);
        let error = assert_fails(TlsServer::new(options.clone()), ErrorKind::Tls, words);
        assert!(!format!("{error} {options:?}").contains(&secret[20..40]));
    }
    let bare = serving(vec![with_key(&key.lines().filter(|it| !it.starts_with('-')).collect::<String>())]);
    assert!(!assert_fails(TlsServer::new(bare), ErrorKind::Io, &["BEGIN"]).message().contains(secret));
    assert_fails(TlsClient::new(trusting(data("none.pem"))), ErrorKind::Io, &["none.pem"]);
    assert_fails(TlsClient::new(trusting(data("client-key.pem"))), ErrorKind::Tls, &["no CA certificate"]);
    assert_fails(TlsClient::new(trusting(Pem::bytes(""))), ErrorKind::Tls, &["no CA certificate"]);
}

#[test]
fn a_reload_spares_open_connections_and_a_bad_one_changes_nothing() {
    let (ca, directory) = (Issued::ca(None, "ca"), tempfile::tempdir().unwrap());
    let [chain, key] = ["chain.pem", "key.pem"].map(|name| directory.path().join(name));
    let save =
        |own: &Issued, keyed: &Issued| fs::write(&chain, &own.pem).and(fs::write(&key, &keyed.key)).unwrap();
    let (first, second) = (ca.issue("a.test"), ca.issue("a.test"));
    save(&first, &first);
    let server = TlsServer::new(serving(vec![Certificate::new(&*chain, &*key)])).unwrap();
    let client = || TlsClient::new(trusting(&*ca.pem)).unwrap();
    let shows = |own: &Issued| {
        let info = Pair::new(&server, &client(), "a.test").seen_by_client().unwrap();
        assert_eq!(info.peer_chain().next().unwrap(), own.der());
    };
    let regular = client();
    let mut old = Pair::new(&server, &regular, "a.test");

    save(&second, &second);
    shows(&first);
    server.reload().unwrap();
    shows(&second);
    save(&first, &second);
    assert_fails(server.reload(), ErrorKind::Tls, &["does not match"]);
    shows(&second);

    old.client.channel().write("still here").unwrap();
    old.pump();
    assert_eq!(messages(&mut old.server), [b"still here"]);
    assert!(Pair::new(&server, &regular, "a.test").seen_by_server().unwrap().is_resumed());
}

#[test]
fn a_session_does_not_outlive_the_ca_that_let_it_in() {
    let options = |ca: Pem| TlsServerOptions { client_ca: Some(ca), ..server_options() };
    let server = TlsServer::new(options(data("ca.pem").into())).unwrap();
    let client = TlsClient::new(TlsClientOptions { certificate: device(), ..client_options() }).unwrap();
    Pair::new(&server, &client, "localhost").seen_by_server().unwrap();
    server.reconfigure(options(Issued::ca(None, "new").pem.into())).unwrap();
    assert_fails(Pair::new(&server, &client, "localhost").seen_by_server(), ErrorKind::Tls, &["unknown CA"]);
}
