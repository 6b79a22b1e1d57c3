//! The admin endpoint, asked over plain sockets.

use std::net::TcpStream;

use ferrule::*;
use serde_json::Value;

use crate::support::*;
use crate::{ask, get, value};

#[test]
fn it_answers_while_every_loop_is_blocked() {
    let server = Server::with(loops(2), Default::default(), line_echo);
    let (engine, mut ends) = (&server.engine, [server.connect(), server.connect()]);
    ends.iter_mut().for_each(|(peer, _)| assert_echoes(peer));
    let _releases: Vec<_> = engine.loops().iter().map(hold_up).collect();
    ends[1].1.write(&[0; 5000][..]).unwrap();
    let admin = engine.serve_admin(0).unwrap();
    let admin = admin.address();
    assert!(ip(admin).ip().is_loopback());

    assert!(get(admin, "/metrics").1.contains("\nferrule_channels_open{origin=\"accepted\"} 2\n"));
    let metrics: Value = serde_json::from_str(&get(admin, "/metrics.json").1).unwrap();
    let turn = &metrics["ferrule_loop_current_turn_seconds"]["series"][1];
    assert!(turn["labels"]["loop"] == "1" && turn["value"].as_f64().unwrap() > 0.0, "{turn}");
    let channels: Value = serde_json::from_str(&get(admin, "/channels?limit=1").1).unwrap();
    assert_eq!(channels.as_array().unwrap().len(), 1);
    assert!(channels[0]["id"] == ends[1].1.id() && channels[0]["backlog"] == 5000, "{channels}");
    assert_eq!(channels[0]["pipeline"][0]["name"], "lines");
    assert_eq!(value(engine, "channels_opened_total"), 2.0);
}

#[test]
fn health_follows_the_phase_and_the_endpoint_ends_with_the_engine() {
    let server = Server::start(line_echo);
    let (engine, (mut peer, channel)) = (&server.engine, server.connect());
    let admin = engine.serve_admin(0).unwrap();
    let health = || get(admin.address(), "/healthz");
    assert_eq!(health(), (200, "serving\n".into()));
    engine.set_ready(false);
    assert_eq!(health(), (503, "unready\n".into()));

    assert_echoes(&mut peer);
    let (work, mut idle) = (channel.hold_for("work").unwrap(), dial(admin.address()));
    engine.request_stop(HOUR).unwrap();
    assert_eq!(health(), (503, "draining\n".into()));
    assert!(get(admin.address(), "/channels").1.contains(r#""holds":{"work":1}"#));
    assert_eq!(kind(engine.serve_admin(0)), ErrorKind::Closed);
    drop((work, peer));
    assert_eq!(read_all(&mut idle), b"");
    assert!(engine.wait(PATIENCE).unwrap());
    assert_eq!(value(engine, "phase phase=stopped"), 1.0);
}

#[test]
fn closing_its_listener_ends_it_alone() {
    let server = Server::start(line_echo);
    let admin = server.engine.serve_admin(0).unwrap();
    assert_fails(server.engine.serve_admin_on(admin.address()), ErrorKind::Io, &["in use"]);
    admin.close().unwrap().wait(PATIENCE).unwrap();
    assert!(TcpStream::connect(ip(admin.address())).is_err());
    assert_echoes(&mut server.connect().0);
    assert!(server.engine.is_ready());
}

#[test]
fn on_loopback_the_host_has_to_be_local() {
    let engine = Engine::start(loops(1)).unwrap();
    let admin = engine.serve_admin(0).unwrap();
    let status = |host: &str| ask(admin.address(), &format!("GET /healthz HTTP/1.1\r\nHost: {host}")).0;
    for host in ["localhost", "LocalHost:80", "localhost.", "127.0.0.1:9", "127.1.2.3", "[::1]", "[::1]:80"] {
        assert_eq!(status(host), 200, "{host}");
    }
    for host in
        ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "192.0.2.1", "[2001:db8::1]"]
    {
        assert_eq!(status(host), 403, "{host}");
    }
    assert_eq!(ask(admin.address(), "GET /healthz HTTP/1.0").0, 200);
    assert_eq!(ask(admin.address(), "GET http://example.com/healthz HTTP/1.1\r\nHost: localhost").0, 403);
}

#[test]
fn other_requests_are_refused_and_never_quoted() {
    let engine = Engine::start(loops(1)).unwrap();
    let admin = engine.serve_admin(0).unwrap();
    for (line, expected) in [
        ("GET /<script>", 404),
        ("GET /channels?sort=<script>", 400),
        ("GET /channels?<script>=1", 400),
        ("GET /channels?limit=1001", 400),
        ("GET /channels?sort=age&limit=0", 200),
        ("DELETE /metrics", 405),
        ("<script>", 400),
    ] {
        let (status, body) = ask(admin.address(), &format!("{line} HTTP/1.0"));
        assert!(status == expected && !body.contains("script"), "{line}: {status} {body}");
    }
    assert_eq!(ask(admin.address(), "HEAD /metrics HTTP/1.0"), (200, String::new()));
}
