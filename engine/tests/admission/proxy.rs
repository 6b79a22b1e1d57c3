//! The PROXY protocol.

use std::io::Write;
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr as UnixAddr, UnixStream};
use std::process::{Command, Stdio};

use super::*;

const LINE: &[u8] = b"PROXY TCP4 192.0.2.1 198.51.100.1 5000 443\r\n";

fn binary(command: u8, family: u8, rest: &[u8]) -> Vec<u8> {
    [b"\r\n\r\n\0\r\nQUIT\n", &[command, family][..], &(rest.len() as u16).to_be_bytes(), rest].concat()
}

fn behind_proxy() -> ListenerOptions {
    ListenerOptions { trusted_proxies: networks("127.0.0.1"), ..polite() }
}

/// Answers each line with the peer's address as the set-up saw it.
fn tell_address(pipeline: &Pipeline) -> Result<()> {
    let peer = pipeline.channel().peer_address()?;
    let tell = on_message(move |cx, line| cx.write(format!("{peer} {}", line.text()?)));
    add!(pipeline, codec::Lines::default(), tell)
}

fn ask(mut client: TcpStream, header: &[u8]) -> String {
    client.write_all(&[header, b"hi\n"].concat()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    String::from_utf8(read_all(&mut client)).unwrap()
}

#[test]
fn every_kind_of_header_at_every_split() {
    let v4 = [192, 0, 2, 1, 198, 51, 100, 1, 0x13, 0x88, 1, 187];
    let v6 = |source: &str| {
        [&source.parse::<std::net::Ipv6Addr>().unwrap().octets()[..], &[0; 16], &v4[8..]].concat()
    };
    let longest = format!("PROXY UNKNOWN {0} {0} 65535 65535\r\n", ["ffff"; 8].join(":"));
    let cases = [
        (LINE.to_vec(), Some("192.0.2.1:5000")),
        (b"PROXY TCP6 2001:db8::1 ::1 5000 443\r\n".to_vec(), Some("[2001:db8::1]:5000")),
        (b"PROXY UNKNOWN\r\n".to_vec(), None),
        (longest.into_bytes(), None),
        (binary(0x21, 0x11, &v4), Some("192.0.2.1:5000")),
        (binary(0x21, 0x11, &[&v4[..], &[4, 0, 3, b'\n', b'\r', 0]].concat()), Some("192.0.2.1:5000")),
        (binary(0x21, 0x21, &v6("2001:db8::1")), Some("[2001:db8::1]:5000")),
        (binary(0x21, 0x21, &v6("::ffff:192.0.2.1")), Some("192.0.2.1:5000")),
        (binary(0x21, 0x00, &[]), None),
        (binary(0x20, 0x00, &[]), None),
        (binary(0x20, 0x11, &v4), None),
    ];
    let options = ListenerOptions { proxy_timeout: HOUR, ..behind_proxy() };
    let server = Guarded::start("127.0.0.1:0", on_caller(), options, tell_address);
    for (header, client_address) in cases {
        for pieces in splits(&[&header[..], b"hi\n"].concat()) {
            let mut client = server.dial();
            for piece in pieces {
                server.settle();
                client.write_all(piece).unwrap();
            }
            client.shutdown(Shutdown::Write).unwrap();
            let mut channel = None;
            turn_until(&server.engine, "it had come and gone", || {
                channel = channel.take().or_else(|| server.accepted.try_recv().ok());
                channel.as_ref().is_some_and(|it: &Channel| it.close_reason().is_some())
            });
            let own = client.local_addr().unwrap();
            let wanted = client_address.map_or(own.to_string(), String::from);
            assert_eq!(read_all(&mut client), format!("{wanted} hi\n").as_bytes());
            assert_eq!(channel.unwrap().proxy_address().unwrap(), client_address.map(|_| Address::Ip(own)));
        }
    }
    assert_eq!(server.listener.refusals(), Refusals::default());
}

#[test]
fn an_untrusted_peers_header_is_just_data() {
    let server = Guarded::start("127.0.0.1:0", loops(1), behind_proxy(), tell_address);
    let client = server.dial_from("127.0.0.2");
    let own = client.local_addr().unwrap();
    assert_eq!(ask(client, LINE), format!("{own} PROXY TCP4 192.0.2.1 198.51.100.1 5000 443\n{own} hi\n"));
    assert_eq!(server.accept().proxy_address().unwrap(), None);
}

#[test]
fn a_bad_header_is_refused_without_waiting_and_frees_its_place() {
    let options = ListenerOptions { proxy_timeout: HOUR, max_connections: Some(1), ..behind_proxy() };
    let server = Guarded::echo(options);
    let bad = [
        b"G".to_vec(),
        b"PROXY TCP4 192.0.2.1 198.51.100.1 5000 443\n".to_vec(),
        b"PROXY TCP4 192.0.2.1 198.51.100.1 5000 70000\r\n".to_vec(),
        b"PROXY TCP4 ::1 ::1 5000 443\r\n".to_vec(),
        b"PROXY TCP4 192.0.2.1\r\n".to_vec(),
        b"PROXY \xff\r\n".to_vec(),
        [&b"PROXY UNKNOWN "[..], &[b'x'; 93]].concat(),
        binary(0x11, 0x11, &[0; 12]),
        binary(0x22, 0x11, &[0; 12]),
        binary(0x21, 0x21, &[0; 12]),
        binary(0x21, 0x41, &[0; 12]),
        binary(0x21, 0x11, &[0; 4081])[..16].to_vec(),
    ];
    for header in &bad {
        let mut client = server.dial();
        client.write_all(header).unwrap();
        assert_reset(&mut client);
    }
    assert_eq!(server.listener.refusals(), Refusals { proxy_header: bad.len() as u64, ..Default::default() });
    assert!(server.accepted.try_recv().is_err());
    assert_eq!(ask(server.dial(), &binary(0x21, 0x11, &[0; 4080])), "hi\n");
}

#[test]
fn a_late_header_is_refused_and_a_silent_health_check_is_not() {
    let server = Guarded::echo(ListenerOptions { proxy_timeout: ms(30), ..behind_proxy() });
    assert_reset(&mut server.dial());
    let mut client = server.dial();
    let _ = client.write_all(&LINE[..20]);
    assert!(!matches!(client.read(&mut [0]), Ok(1)));
    assert_eq!(server.listener.refusals().proxy_header, 2);

    let server = Guarded::echo(ListenerOptions { proxy_timeout: HOUR, ..behind_proxy() });
    let mut check = server.dial();
    check.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_all(&mut check), b"");
    assert_eq!(server.listener.refusals(), Refusals::default());
}

#[test]
fn limits_and_lists_apply_to_the_real_client_and_to_its_whole_prefix() {
    let (allow, deny) = (networks("192.0.2.0/24, 2001:db8::/32"), networks("192.0.2.66"));
    let server = Guarded::echo(ListenerOptions { max_per_address: Some(1), allow, deny, ..behind_proxy() });
    let mut kept = Vec::new();
    let mut is_served = |source: &str| {
        let (mut client, family) = (server.dial(), if source.contains(':') { "TCP6" } else { "TCP4" });
        write!(client, "{}", format_args!("PROXY {family} {source} {source} 1 2\r\nhello there\n")).unwrap();
        let is_served = read_exactly(&mut client, BUSY.len()) != BUSY;
        kept.push(client);
        is_served
    };
    assert!(is_served("192.0.2.1") && is_served("192.0.2.2"));
    assert!(!is_served("192.0.2.1") && !is_served("::ffff:192.0.2.2"));
    assert!(is_served("2001:db8:0:1::1") && is_served("2001:db8:0:2::1"));
    assert!(!is_served("2001:db8:0:1:ffff::2"));
    assert!(!is_served("192.0.2.66") && !is_served("198.51.100.1"));
    assert_eq!(ask(server.dial(), b"PROXY UNKNOWN\r\n").as_bytes(), BUSY);
    assert_eq!(server.listener.refusals(), Refusals { max_per_address: 3, denied: 3, ..Default::default() });
}

#[test]
fn many_headers_that_come_at_once_are_all_read() {
    let options = ListenerOptions { proxy_timeout: HOUR, ..behind_proxy() };
    let server = Guarded::start("127.0.0.1:0", on_caller(), options, line_echo);
    let mut clients: Vec<_> = (0..200).map(|_| server.dial()).collect();
    (0..3).for_each(|_| server.settle());
    clients.iter_mut().for_each(|client| client.write_all(LINE).unwrap());
    turn_until(&server.engine, "all were open", || server.engine.stats().open_channels == 200);
}

#[test]
fn a_proxy_on_a_unix_socket() {
    let name = format!("ferrule-proxy-{}", std::process::id());
    let options = ListenerOptions { trusted_proxies: networks("unix"), ..Default::default() };
    let _server = Guarded::start(&format!("unix:@{name}"), loops(1), options, tell_address);
    let mut client = UnixStream::connect_addr(&UnixAddr::from_abstract_name(&name).unwrap()).unwrap();
    client.write_all(&[LINE, b"hi\n"].concat()).unwrap();
    assert_eq!(read_exactly(&mut client, 18), b"192.0.2.1:5000 hi\n");
}

#[test]
fn behind_a_real_haproxy() {
    let Some(program) = installed("haproxy", "haproxy") else { return };
    let server = Guarded::start("127.0.0.1:0", loops(1), behind_proxy(), tell_address);
    for version in ["send-proxy", "send-proxy-v2 proxy-v2-options crc32c,unique-id"] {
        // HAProxy gets its listening socket as standard input, so no port has to be guessed.
        let ((front, front_address), mut config) =
            (plain_listener(), tempfile::NamedTempFile::new().unwrap());
        let back = server.listener.address();
        let timeouts = "timeout connect 60s\n timeout client 60s\n timeout server 60s";
        let relay = format!("bind fd@0\n unique-id-format %ci\n server ferrule {back} check {version}");
        writeln!(config, "global\n maxconn 50\nlisten relay\n mode tcp\n {timeouts}\n {relay}").unwrap();
        let mut command = Command::new(&program);
        command.args(["-db", "-f"]).arg(config.path()).stdin(Stdio::from(std::os::fd::OwnedFd::from(front)));
        let mut haproxy = command.spawn().unwrap();
        let _ends = OnDrop(move || drop((haproxy.kill(), haproxy.wait())));

        let client = patient(TcpStream::connect(front_address).unwrap());
        let own = client.local_addr().unwrap();
        assert_eq!(ask(client, b""), format!("{own} hi\n"));
    }
    assert_eq!(server.listener.refusals(), Refusals::default());
}
