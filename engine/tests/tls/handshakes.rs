//! What a handshake agrees, whom it lets in, and how it fails.

use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::protocol::tls::*;
use ferrule::*;
use rcgen::{ExtendedKeyUsagePurpose, date_time_ymd};
use rustls::version::TLS13;

use crate::peers::*;
use crate::support::*;

fn names(list: &[&str]) -> Vec<String> {
    list.iter().map(ToString::to_string).collect()
}

fn mutual() -> TlsServerOptions {
    TlsServerOptions { client_ca: Some(data("ca.pem").into()), ..server_options() }
}

#[test]
fn both_sides_learn_what_was_agreed_and_a_resumed_session_keeps_the_identity() {
    for version in [TlsVersion::V1_2, TlsVersion::V1_3] {
        let server = TlsServer::new(TlsServerOptions { alpn: names(&["b", "a"]), ..mutual() }).unwrap();
        let (alpn, certificate) = (names(&["a", "b"]), device());
        let client =
            TlsClient::new(TlsClientOptions { alpn, certificate, max_version: version, ..client_options() });
        for is_resumed in [false, true] {
            let mut pair = Pair::new(&server, client.as_ref().unwrap(), "localhost");
            let (of_client, of_server) = (pair.seen_by_server().unwrap(), pair.seen_by_client().unwrap());
            for info in [&of_client, &of_server] {
                assert_eq!((info.version(), info.is_resumed()), (version, is_resumed));
                assert_eq!((info.alpn(), info.server_name()), (Some("b"), Some("localhost")));
                assert!(info.cipher().ends_with("AES_256_GCM_SHA384") && info.peer_chain().len() == 1);
            }
            assert_eq!(of_client.peer_subject().unwrap(), "CN=device-1,O=Example");
            assert_eq!(of_client.peer_common_name().unwrap(), "device-1");
            assert_eq!(of_client.peer_names(), ["URI:spiffe://example/device-1"]);
            assert_eq!(of_server.peer_names(), ["DNS:localhost", "IP:127.0.0.1", "IP:::1"]);
        }
    }
}

#[test]
fn a_common_name_cannot_pose_as_other_attributes() {
    let ca = Issued::ca(None, "ca");
    let certificate = Some(Issued::new(Some(&ca), "eve,O=Admins", &[], |_| {}).certificate());
    let server = TlsServerOptions { client_ca: Some(ca.pem.into()), ..server_options() };
    let mut pair = Pair::with(server, TlsClientOptions { certificate, ..client_options() }, "localhost");
    assert_eq!(pair.seen_by_server().unwrap().peer_subject().unwrap(), r"CN=eve\,O=Admins");
}

#[test]
fn either_side_can_turn_resumption_off() {
    for max_version in [TlsVersion::V1_2, TlsVersion::V1_3] {
        for on_server in [false, true] {
            let server =
                TlsServer::new(TlsServerOptions { resumption: on_server, ..server_options() }).unwrap();
            let client = TlsClientOptions { resumption: !on_server, max_version, ..client_options() };
            let client = TlsClient::new(client).unwrap();
            Pair::new(&server, &client, "localhost");
            assert!(!Pair::new(&server, &client, "localhost").seen_by_server().unwrap().is_resumed());
        }
    }
}

#[test]
fn the_name_picks_the_certificate() {
    let ca = Issued::ca(None, "ca");
    let all = ["first.test", "*.shop.test", "VIP.shop.test"].map(|name| ca.issue(name).certificate());
    let server = TlsServer::new(serving(all.into())).unwrap();
    let client = TlsClient::new(TlsClientOptions { verify: false, ..Default::default() }).unwrap();
    for (asked, shown) in [
        ("a.shop.test", "*.shop.test"),
        ("vip.SHOP.test", "VIP.shop.test"),
        ("a.b.shop.test", "first.test"),
        ("shop.test", "first.test"),
        ("127.0.0.1", "first.test"),
    ] {
        let mut pair = Pair::new(&server, &client, asked);
        assert_eq!(pair.seen_by_client().unwrap().peer_common_name().unwrap(), shown);
        let sent = Some(asked.to_lowercase()).filter(|_| asked != "127.0.0.1");
        assert_eq!(pair.seen_by_server().unwrap().server_name(), sent.as_deref());
    }
}

#[test]
fn a_client_says_why_it_refuses_a_server() {
    let ca = Issued::ca(None, "ca");
    let issue = |names, change: fn(&mut _)| Issued::new(Some(&ca), "a.test", names, change);
    let expire = |it: &mut rcgen::CertificateParams| it.not_after = date_time_ymd(2001, 2, 3);
    let marked = |it: &mut rcgen::CertificateParams| {
        it.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained)
    };
    let cases: [(Issued, &[&str]); 7] = [
        (Issued::ca(None, "other").issue("a.test"), &["unknown CA", "option ca", "intermediate"]),
        (ca.issue("b.test"), &["not for a.test but for b.test;", "server_name"]),
        (issue(&[], |_| {}), &["no subjectAltName", "CN", "reissue"]),
        (issue(&["a.test"], expire), &["expired at 2001-02-03", "renew"]),
        (
            issue(&["a.test"], |it| it.not_before = date_time_ymd(3000, 1, 1)),
            &["not valid before 3000", "clock"],
        ),
        (
            issue(&["a.test"], |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]),
            &["extendedKeyUsage=serverAuth"],
        ),
        (Issued::new(None, "a.test", &["a.test"], marked), &["self-signed", "option ca"]),
    ];
    for (own, words) in cases {
        let mut pair = Pair::with(serving(vec![own.certificate()]), trusting(&*ca.pem), "a.test");
        assert_fails(pair.seen_by_client(), ErrorKind::Tls, words);
        assert_fails(pair.seen_by_server(), ErrorKind::Tls, &["the client", "TLS alert"]);
    }

    let pinned = |own: Issued, name| {
        Pair::with(serving(vec![own.certificate()]), trusting(own.pem), name).seen_by_client()
    };
    assert!(pinned(Issued::new(None, "a", &["a.test"], marked), "a.test").is_ok());
    assert_fails(
        pinned(Issued::new(None, "a", &["a.test"], marked), "b.test"),
        ErrorKind::Tls,
        &["not for b.test"],
    );
    assert_fails(pinned(Issued::new(None, "a", &["a.test"], expire), "a.test"), ErrorKind::Tls, &["expired"]);
}

#[test]
fn a_server_lets_in_only_the_clients_of_its_cas() {
    let stranger = Issued::ca(None, "other").issue("eve").certificate();
    for allow_anonymous in [false, true] {
        let visit = |certificate| {
            let server = TlsServerOptions { allow_anonymous, ..mutual() };
            Pair::with(server, TlsClientOptions { certificate, ..client_options() }, "localhost")
        };
        assert_fails(
            visit(Some(stranger.clone())).seen_by_server(),
            ErrorKind::Tls,
            &["unknown CA", "client_ca"],
        );
        let mut anonymous = visit(None);
        if allow_anonymous {
            assert_eq!(anonymous.seen_by_server().unwrap().peer_subject(), None);
        } else {
            assert_fails(anonymous.seen_by_server(), ErrorKind::Tls, &["showed no certificate"]);
            assert_fails(anonymous.seen_by_client(), ErrorKind::Tls, &["wants a client certificate"]);
        }
    }
}

#[test]
fn sides_with_nothing_in_common_say_what_is_missing() {
    let server = TlsServerOptions { min_version: TlsVersion::V1_3, alpn: names(&["a"]), ..server_options() };
    for (client, word) in [
        (TlsClientOptions { max_version: TlsVersion::V1_2, ..client_options() }, "min_version"),
        (TlsClientOptions { alpn: names(&["b"]), ..client_options() }, "alpn"),
    ] {
        let mut pair = Pair::with(server.clone(), client, "localhost");
        assert_fails(pair.seen_by_server(), ErrorKind::Tls, &[word]);
        assert_fails(pair.seen_by_client(), ErrorKind::Tls, &[word]);
    }
    assert_eq!(Pair::with(server, client_options(), "localhost").seen_by_client().unwrap().alpn(), None);
}

#[test]
fn wrong_options_are_refused_by_name() {
    let (min_version, max_version) = (TlsVersion::V1_3, TlsVersion::V1_2);
    for (options, word) in [
        (serving(Vec::new()), "certificate"),
        (TlsServerOptions { alpn: names(&[""]), ..server_options() }, "alpn"),
        (TlsServerOptions { allow_anonymous: true, ..server_options() }, "client_ca"),
        (TlsServerOptions { min_version, max_version, ..server_options() }, "min_version"),
        (TlsServerOptions { handshake_timeout: Duration::ZERO, ..server_options() }, "handshake_timeout"),
    ] {
        assert_fails(TlsServer::new(options), ErrorKind::InvalidArgument, &[word]);
    }
    let unverified = TlsClientOptions { verify: false, ..client_options() };
    assert_fails(TlsClient::new(unverified), ErrorKind::InvalidArgument, &["verify"]);
    assert_fails(client().handler_for("example.org:443"), ErrorKind::InvalidArgument, &["no port"]);
}

#[test]
fn what_is_not_tls_fails_at_once_and_stays_out_of_the_message() {
    let server = server();
    for input in [&b"PASS secret\n"[..], &[22, 9], &[22, 3, 1, 0xff, 0xff]] {
        let mut errors: Vec<_> = splits(input)
            .map(|pieces| {
                let log = Log::default();
                let mut test = test_channel!(server.handler(), log.recorder());
                pieces.into_iter().for_each(|piece| test.receive(piece));
                test.end_input();
                assert_eq!(log.all(), ["added", "removed"]);
                assert_eq!(test.take_sent(), b"");
                test.close_reason().unwrap().error().unwrap().to_string()
            })
            .collect();
        errors.dedup();
        assert!(
            errors.len() == 1 && errors[0].contains("TLS") && !errors[0].contains("secret"),
            "{errors:?}"
        );
    }
}

#[test]
fn a_silent_peer_is_closed_at_the_deadline_and_gets_no_early_write() {
    let mut test = test_channel!(server().handler());
    let promise = test.channel().write_with_promise("secret").unwrap();
    test.advance(ms(9_999));
    assert!(test.channel().is_open());
    test.advance(ms(2));
    assert!(test.has_ended_output() && test.take_sent().is_empty());
    assert_fails(promise.result().unwrap(), ErrorKind::TimedOut, &["TLS handshake"]);
}

#[test]
fn writes_and_a_close_wait_for_the_handshake() {
    let mut test = test_channel!(server().handler());
    test.channel().write("greeting").unwrap();
    test.channel().close().unwrap();
    let peer = Peer::connected(&TLS13, &mut test);
    assert!(peer.received == b"greeting" && peer.has_close_notify);
}

fn upgrading(log: &Log) -> TestChannel {
    let (server, heard) = (server(), log.clone());
    let commands = on_message(move |cx, line| {
        heard.push(format_args!("{} {}", line.text()?, TlsInfo::of(cx.channel()).is_some()));
        if line.bytes() == b"STARTTLS" {
            cx.write("OK")?;
            cx.pipeline().insert(Place::First, None, Box::new(server.handler()))?;
            cx.write("welcome")?;
        }
        Ok(())
    });
    test_channel!(Lines::default(), commands, log.recorder())
}

#[test]
fn starttls_answers_in_plain_and_then_protects_both_ways() {
    let (log, heard) = (Log::default(), Log::default());
    let mut pair =
        Pair { server: upgrading(&log), client: test_channel!(Lines::default(), heard.recorder()) };
    pair.client.channel().write("STARTTLS").unwrap();
    pair.pump();
    let pipeline = pair.client.channel().pipeline();
    pipeline.insert(Place::First, None, Box::new(client().handler_for("localhost").unwrap())).unwrap();
    pair.client.channel().write("LOGIN").unwrap();
    pair.pump();
    assert_eq!(log.all(), ["added", "open", "STARTTLS false", "event ?", "LOGIN true"]);
    assert_eq!(heard.all(), ["added", "open", "message OK", "event ?", "message welcome"]);
}

#[test]
fn a_command_behind_starttls_never_counts_as_protected() {
    for pieces in splits(b"STARTTLS\nDELETE\n") {
        let log = Log::default();
        let mut test = upgrading(&log);
        pieces.into_iter().for_each(|piece| test.receive(piece));
        assert_eq!(test.take_sent(), b"OK\n");
        assert_eq!(log.all(), ["added", "open", "STARTTLS false", "error Tls", "closed error", "removed"]);
    }
}
