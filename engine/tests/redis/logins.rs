//! URLs, passwords, permissions and TLS.

use std::io::Write;

use ferrule::protocol::redis::*;
use ferrule::*;

use crate::cluster::*;
use crate::support::*;

fn node_as(login: &str, port: u16) -> Node {
    Node::start(
        Bridge::builder(&format!("redis://{login}127.0.0.1:{port}/3")).unwrap().options(patient_options()),
    )
}

#[test]
fn a_password_is_decoded_and_never_shown() {
    let redis = redis!("--requirepass", "s3cret/@:é");
    for login in [":s3cret%2F%40%3A%C3%A9@", "default:s3cret/@:é@", "s3cret%2f%40%3aé@"] {
        let node = node_as(login, redis.port);
        node.wait().unwrap();
        assert_eq!(format!("{:?}", node.bridge), format!("the bridge to Redis at 127.0.0.1:{}", redis.port));
    }
    assert_fails(node_as("", redis.port).wait(), ErrorKind::Protocol, &["needs a password"]);

    let wrong = node_as(":s3cret@", redis.port);
    assert_fails(wrong.wait(), ErrorKind::Protocol, &["127.0.0.1", "refused the user name or the password"]);
    assert!(!format!("{:?}", wrong.gap(0)).contains("s3c"));
    redis.cli(&["--no-auth-warning", "-a", "s3cret/@:é", "CONFIG", "SET", "requirepass", "s3cret"], b"");
    assert!(wrong.gap(1).ended.is_some());
    wrong.wait().unwrap();
}

#[test]
fn a_server_that_quotes_the_password_is_not_repeated() {
    let redis = redis!("--rename-command", "HELLO", "");
    let error = assert_fails(node_as(":s3cret@", redis.port).wait(), ErrorKind::Protocol, &["Redis 6"]);
    assert!(!error.message().contains("s3c"));
}

#[test]
fn a_server_of_another_kind_is_named_so() {
    let (listener, address) = plain_listener();
    let node = node_as("", address.port());
    let (mut peer, _) = listener.accept().unwrap();
    peer.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
    assert_fails(Err::<(), _>(node.gap(0).error), ErrorKind::Protocol, &["not RESP"]);
}

#[test]
fn a_bad_url_is_refused_without_a_quote() {
    for rest in
        ["s3cret:s3cret", ":s3cret@", ":s3cret@h:0", "h/s3cret", "h?password=s3cret", "u:s3cret/1", ""]
    {
        for url in [format!("redis://{rest}"), format!("http://{rest}"), rest.into()] {
            let error = assert_fails(Bridge::builder(&url), ErrorKind::InvalidArgument, &["URL"]);
            assert!(!error.message().contains("s3c"), "{error}");
        }
    }
    for url in ["REDIS://h", "rediss://u:p@[::1]:1/", " redis://@h/0\n"] {
        assert!(Bridge::builder(url).is_ok(), "{url}");
    }
}

#[test]
fn a_missing_permission_concerns_its_group_only() {
    let redis = redis!();
    let rules = "ACL SETUSER n@de on >pw resetchannels &ferrule:*:open +publish +subscribe +unsubscribe";
    assert_eq!(redis.cli(&rules.split(' ').collect::<Vec<_>>(), b""), "OK");
    let node = node_as("n%40de:pw@", redis.port);
    let (member, shut) = (node.join("open"), node.group("shut"));
    shut.add(&member.channel).unwrap();
    assert_fails(shut.subscribed().unwrap().wait(PATIENCE), ErrorKind::Protocol, &["NOPERM"]);
    shut.broadcast("local").unwrap();
    assert_fails(Err::<(), _>(node.gap(0).error), ErrorKind::Protocol, &["NOPERM"]);
    redis.publish("ferrule:group:open", b"open");
    member.gets(&["local", "open"]);
    assert_eq!((node.gap(1).unsent, redis.calls_of("hello")), (1, 1));
}

#[cfg(feature = "tls")]
#[test]
fn tls_verifies_the_server() {
    use ferrule::protocol::tls::{TlsClient, TlsClientOptions};

    let file = |name: &str| tls_file(&format!("{name}.pem")).display().to_string();
    let (certificate, key) = (file("server"), file("server-key"));
    #[rustfmt::skip]
    let redis = redis!(
        "--port", "0", "--tls-port", "PORT", "--tls-auth-clients", "no", "--requirepass", "pw",
        "--tls-cert-file", &certificate, "--tls-key-file", &key
    );
    let trusting =
        |ca: &str| TlsClient::new(TlsClientOptions { ca: Some(file(ca).into()), ..Default::default() });
    let builder = |scheme: &str, ca: &str| {
        let builder = Bridge::builder(&format!("{scheme}://:pw@127.0.0.1:{}", redis.port)).unwrap();
        builder.options(patient_options()).tls(trusting(ca).unwrap())
    };
    let (here, there) =
        (Node::start(builder("rediss", "ca").unwrap()), Node::start(builder("rediss", "ca").unwrap()));
    let far = there.join("room");
    here.group("room").broadcast("secret").unwrap();
    here.group("room").broadcast(pattern(3 * MIB)).unwrap();
    here.wait().unwrap();
    here.server.engine.stop_within(PATIENCE).unwrap();
    far.gets(&["secret", "3145728 true"]);

    assert_eq!(kind(Node::start(builder("rediss", "client").unwrap()).wait()), ErrorKind::Tls);
    assert_fails(builder("redis", "ca"), ErrorKind::InvalidArgument, &["rediss://"]);
}
