//! OpenSSL as the peer, and as the maker of files.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use ferrule::codec::Lines;
use ferrule::protocol::tls::*;
use ferrule::*;

use crate::peers::*;
use crate::support::*;

fn openssl(directory: &Path, arguments: &str) -> Command {
    let mut command = Command::new("openssl");
    command.args(arguments.split(' ')).current_dir(directory);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(directory: &Path, arguments: &str) {
    let output = openssl(directory, arguments).output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", output.stderr.escape_ascii());
}

/// `s_server` on a free port, for one test.
struct Reverser(Child, u16);

impl Reverser {
    fn start(directory: &Path, arguments: &str) -> Self {
        let mut child =
            openssl(directory, &format!("s_server -accept 127.0.0.1:0 -rev {arguments}")).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.filter_map(|line| line.strip_prefix("ACCEPT 127.0.0.1:")?.parse().ok()).next();
        Self(child, port.expect("s_server did not start"))
    }

    fn connect(&self, engine: &Engine, client: &TlsClient, log: &Log) -> Result<Channel> {
        let setup = |it: &Pipeline| add!(it, client.handler(), Lines::default(), log.recorder());
        engine.connect(Address::tcp("localhost", self.1)?, setup)?.wait(PATIENCE)
    }
}

impl Drop for Reverser {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn s_client_talks_to_the_server_and_resumes() {
    if !has_openssl() {
        return;
    }
    let options = TlsServerOptions {
        alpn: vec!["chat".into()],
        client_ca: Some(data("ca.pem").into()),
        ..server_options()
    };
    let tls = TlsServer::new(options).unwrap();
    let server = Server::start(move |it| {
        let answer = on_message(|cx, line| {
            let info = TlsInfo::of(cx.channel()).unwrap();
            let (name, alpn, sni) =
                (info.peer_common_name().unwrap(), info.alpn().unwrap(), info.server_name().unwrap());
            cx.write(format!(
                "{} {name} {alpn} {sni} {} {}",
                line.text()?,
                info.version(),
                info.is_resumed()
            ))?;
            cx.channel().close()
        });
        add!(it, tls.handler(), Lines::default(), answer)
    });
    let directory = tempfile::tempdir().unwrap();
    let session = directory.path().join("session");
    for (flags, version) in
        [("-tls1_2", "1.2"), ("-tls1_3", "1.3"), ("-groups X448:P-256 -max_send_frag 512", "1.3")]
    {
        for (keep, is_resumed) in [("-sess_out", false), ("-sess_in", true)] {
            let arguments = format!(
                "s_client -quiet -connect {} -servername localhost -alpn chat -CAfile ca.pem -verify_return_error \
                 -cert client.pem -key client-key.pem {flags} {keep}",
                server.listener.address()
            );
            let mut child = openssl(&data(""), &arguments).arg(&session).spawn().unwrap();
            child.stdin.as_mut().unwrap().write_all(b"hello\n").unwrap();
            let output = child.wait_with_output().unwrap();
            assert!(output.status.success(), "{}", output.stderr.escape_ascii());
            assert_eq!(
                output.stdout,
                format!("hello device-1 chat localhost {version} {is_resumed}\n").as_bytes()
            );
        }
    }
}

#[test]
fn the_client_talks_to_s_server_and_resumes() {
    if !has_openssl() {
        return;
    }
    let engine = Engine::start(loops(1)).unwrap();
    for flags in ["-tls1_2", "-tls1_3", "-groups P-384 -max_send_frag 512"] {
        let files = "-cert server.pem -key server-key.pem -CAfile ca.pem -Verify 1 -verify_return_error";
        let server = Reverser::start(&data(""), &format!("{files} -alpn chat {flags}"));
        let options =
            TlsClientOptions { certificate: device(), alpn: vec!["chat".into()], ..client_options() };
        let client = TlsClient::new(options).unwrap();
        for is_resumed in [false, true] {
            let log = Log::default();
            let channel = server.connect(&engine, &client, &log).unwrap();
            channel.write("hello").unwrap();
            log.wait_for("message olleh");
            channel.close().unwrap();
            assert_eq!(closed(&channel), "local");
            let info = TlsInfo::of(&channel).unwrap();
            assert_eq!((info.alpn(), info.server_name()), (Some("chat"), Some("localhost")));
            assert_eq!(info.is_resumed(), is_resumed, "{flags}");
        }
    }
}

#[test]
fn keys_of_every_form_work_and_the_rest_name_their_remedy() {
    if !has_openssl() {
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let (here, file) = (directory.path(), |name: &str| directory.path().join(name));
    let load = |chain, key| TlsServer::new(serving(vec![Certificate::new(file(chain), file(key))]));
    let certify = "req -x509 -key key -out cert -subj /CN=localhost -addext subjectAltName=DNS:localhost";
    for (make, label) in [
        ("genrsa -traditional -out key 2048", "RSA PRIVATE KEY"),
        ("genpkey -algorithm rsa -out key", "BEGIN PRIVATE KEY"),
        ("genpkey -algorithm ed25519 -out key", "BEGIN PRIVATE KEY"),
        ("ecparam -genkey -name secp384r1 -out key", "EC PARAMETERS"),
        ("ecparam -genkey -noout -name prime256v1 -out key", "EC PRIVATE KEY"),
    ] {
        run(here, make);
        run(here, certify);
        assert!(std::fs::read_to_string(file("key")).unwrap().contains(label));
        let client = TlsClient::new(trusting(file("cert"))).unwrap();
        Pair::new(&load("cert", "key").unwrap(), &client, "localhost").seen_by_client().unwrap();
    }
    for (make, remedy) in [
        ("pkey -in key -aes128 -passout pass:word -out bad", "is encrypted; decrypt it"),
        ("ec -in key -aes128 -passout pass:word -out bad", "is encrypted; decrypt it"),
        ("pkcs12 -export -in cert -inkey key -passout pass: -out bad", "convert PKCS#12"),
        ("pkey -in key -pubout -out bad", "has a public key"),
        ("genrsa -out bad 1024", "2048"),
    ] {
        run(here, make);
        assert_fails(load("cert", "bad"), ErrorKind::Tls, &[remedy]);
    }
}

#[test]
fn a_client_gets_a_certificate_whose_key_it_can_use() {
    if !has_openssl() {
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let here = directory.path();
    run(
        here,
        "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=rsa -addext subjectAltName=DNS:localhost",
    );
    let mut options = server_options();
    options.certificates.push(Certificate::new(here.join("cert"), here.join("key")));
    let tls = TlsServer::new(options).unwrap();
    let server = Server::start(move |it| add!(it, tls.handler()));
    for (scheme, shown) in
        [("rsa_pss_rsae_sha256", "subject=CN=rsa"), ("ecdsa_secp256r1_sha256", "subject=CN=localhost")]
    {
        let to = server.listener.address();
        let arguments =
            format!("s_client -connect {to} -servername localhost -nameopt RFC2253 -sigalgs {scheme}");
        let output = openssl(here, &arguments).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(shown), "{scheme}");
    }
}

#[test]
fn a_version_1_certificate_is_refused_on_either_side() {
    if !has_openssl() {
        return;
    }
    let (chain, key) = (data("version-1.pem"), data("server-key.pem"));
    let words = ["version 1", "subjectAltName"];
    assert_fails(TlsServer::new(serving(vec![Certificate::new(chain, key)])), ErrorKind::Tls, &words);
    let server = Reverser::start(&data(""), "-cert version-1.pem -key server-key.pem");
    let engine = Engine::start(loops(1)).unwrap();
    assert_fails(server.connect(&engine, &client(), &Log::default()), ErrorKind::Tls, &words);
}
