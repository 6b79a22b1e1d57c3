//! The server's opening handshake, authentication, and a port that also serves HTTP.

use std::sync::mpsc;

use ferrule::ErrorKind::{Closed, InvalidArgument};
use ferrule::protocol::http::{self, Request};
use ferrule::protocol::websocket::{self, Handshake, Server, WebSocketOptions};
use ferrule::*;

use crate::support::*;
use crate::wire::*;

fn usual() -> Server {
    server(WebSocketOptions::default())
}

/// The status that `input` gets. After a refusal the channel is closed, and the handlers have heard nothing.
#[track_caller]
fn status(server: &Server, input: &[u8]) -> u16 {
    let log = Log::default();
    let mut test = test_channel!(server.clone(), log.recorder());
    test.receive(input);
    let status = split_head(&test.take_sent()).0[9..12].parse().unwrap();
    let is_in = status == 101;
    assert_eq!((log.count("open"), log.count("closed"), test.has_ended_output()), (is_in.into(), 0, !is_in));
    status
}

fn edited(from: &str, to: &str) -> Vec<u8> {
    String::from_utf8(request("/ws", "")).unwrap().replacen(from, to, 1).into()
}

fn waiting() -> (Server, mpsc::Receiver<Handshake>) {
    let (ask, asked) = mpsc::channel();
    (usual().authenticate(move |handshake| ask.send(handshake.clone()).map_err(Error::handler)), asked)
}

fn pages() -> impl Handler {
    on_message(|_, message| Request::of(message).map_or(Ok(()), |it| it.response(200).send(it.path())))
}

#[test]
fn a_frame_behind_the_request_comes_once_after_open_at_every_split() {
    for pieces in splits(&[&request("/", "")[..], b"\x81\x82\0\0\0\0hi"].concat()) {
        let log = Log::default();
        let mut test = test_channel!(usual(), log.recorder());
        pieces.iter().for_each(|piece| test.receive(piece));
        let (head, _) = split_head(&test.take_sent());
        assert_eq!(header(&head, "Sec-WebSocket-Accept"), Some("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="));
        assert_eq!(log.all(), ["added", "open", "message hi"]);
        assert_eq!(test.channel().pipeline().names().unwrap(), ["websocket", "Recorder"]);
    }
}

#[test]
fn requests_as_clients_send_them_pass_and_others_get_their_status() {
    let server = usual().path("/ws").unwrap();
    for (from, to, expected) in [
        ("/ws", "/ws?room=1", 101),
        ("/ws", "/%77s", 101),
        ("Connection: Upgrade", "connection: keep-alive, upgrade", 101),
        ("Upgrade: websocket", "UPGRADE: WebSocket", 101),
        ("/ws", "/ws/", 404),
        ("GET", "POST", 405),
        ("Upgrade: websocket", "Upgrade: h2c", 426),
        ("Connection: Upgrade", "Connection: keep-alive", 426),
        ("HTTP/1.1", "HTTP/1.0", 426),
        ("Version: 13", "Version: 8", 426),
        ("Sec-WebSocket-Key", "Key", 400),
        ("dGhlIHNhbXBsZSBub25jZQ==", "c2hvcnQ=", 400),
        ("Host: example.org\r\n", "", 400),
    ] {
        assert_eq!(status(&server, &edited(from, to)), expected, "{to}");
    }
    assert_fails(usual().path("ws"), InvalidArgument, &["starts with /"]);
}

#[test]
fn a_page_must_come_from_the_same_host_or_a_listed_origin() {
    let from =
        |server: &Server, origin: &str| status(server, &request("/", &format!("Origin: {origin}\r\n")));
    for origin in ["http://example.org", "https://EXAMPLE.org", "https://example.org:443"] {
        assert_eq!(from(&usual(), origin), 101, "{origin}");
    }
    for origin in ["https://example.org.evil", "http://example.org:81", "http://example.org:443", "null", ""]
    {
        assert_eq!(from(&usual(), origin), 403, "{origin}");
    }
    let listed = usual().origins(["https://app.example", "null"]).unwrap();
    let origins = ["https://app.example", "null", "http://app.example", "https://example.org"];
    assert_eq!(origins.map(|origin| from(&listed, origin)), [101, 101, 403, 403]);
    assert_eq!(status(&listed, &request("/", "")), 101);
    assert_eq!(from(&usual().origins(["*"]).unwrap(), "https://anyone.example"), 101);
    for wrong in ["app.example", "https://app.example/", "https://*.example"] {
        assert_fails(usual().origins([wrong]), InvalidArgument, &["scheme://host", wrong]);
    }
}

#[test]
fn the_servers_favourite_subprotocol_is_chosen() {
    for (offers, chosen) in [("v1, v2", Some("v2")), ("v1", Some("v1")), ("V2, v3", None)] {
        let mut test = test_channel!(usual().subprotocols(["v2", "v1"]).unwrap());
        test.receive(&request("/", &format!("Sec-WebSocket-Protocol: {offers}\r\n")));
        assert_eq!(header(&split_head(&test.take_sent()).0, "Sec-WebSocket-Protocol"), chosen);
        assert_eq!(websocket::subprotocol(test.channel()).as_deref(), chosen);
    }
    assert_fails(usual().subprotocols(["a", "b\r\nc"]), InvalidArgument, &["subprotocol 1"]);
}

#[test]
fn nothing_moves_until_another_thread_accepts() {
    let ((server, asked), log) = (waiting(), Log::default());
    let mut test = test_channel!(server, log.recorder());
    test.channel().write("early").unwrap();
    test.receive(&[request("/?token=abc", "Cookie: id=7\r\n"), masked(TEXT, b"hi")].concat());
    assert_eq!((test.take_sent(), log.take()), (vec![], vec!["added".to_owned()]));

    let handshake = asked.try_recv().unwrap();
    assert!(handshake.request().query().eq([("token".into(), "abc".into())]));
    assert!(handshake.request().cookies().eq([(&b"id"[..], &b"7"[..])]));
    std::thread::scope(|scope| _ = scope.spawn(|| handshake.accept(Some(Object::new("alice"))).unwrap()));
    assert_fails(handshake.refuse(401), InvalidArgument, &["already"]);
    assert_eq!(frames(split_head(&test.take_sent()).1), [(TEXT, b"early".into())]);
    assert_eq!(log.all(), ["open", "message hi"]);
    assert_eq!(test.channel().identity().unwrap().unwrap().get(), Some(&"alice"));
}

#[test]
fn a_hook_that_refuses_fails_or_forgets_lets_nobody_in() {
    let input = [request("/", ""), masked(TEXT, b"hi")].concat();
    let with = |hook: fn(&Handshake) -> Result<()>| status(&usual().authenticate(hook), &input);
    assert_eq!(with(|it| it.accept(None)), 101);
    assert_eq!(with(|it| it.refuse(401)), 401);
    assert_eq!(with(|it| it.request().response(307).header("Connection", "close").send("")), 307);
    assert_eq!(with(|it| it.refuse(101)), 500);
    assert_eq!(with(|_| panic!("in the hook")), 500);
    assert_eq!(with(|_| Ok(())), 500);
    let foreign = request("/", "Origin: https://evil.example\r\n");
    assert_eq!(status(&usual().authenticate(|it| it.accept(None)), &foreign), 403);
}

#[test]
fn a_silent_peer_and_a_slow_hook_meet_the_deadline() {
    for input in [vec![], request("/", "")] {
        let (server, asked) = waiting();
        let mut test = test_channel!(server);
        test.receive(&input);
        test.advance(ms(9999));
        assert_eq!(reason(&mut test), "still open");
        test.advance(ms(1));
        assert!(test.close_reason().is_some());
        asked.try_iter().for_each(|late| assert_eq!(kind(late.accept(None)), Closed));
    }
}

#[test]
fn one_port_serves_pages_and_then_upgrades_at_every_split() {
    let page = b"GET /ws HTTP/1.1\r\nHost: example.org\r\n\r\n";
    for pieces in
        splits(&[&page[..], &request("/other", ""), &request("/ws", ""), &masked(TEXT, b"hi")].concat())
    {
        let (log, its_log) = (Log::default(), Log::default());
        let upgrade = usual().path("/ws").unwrap().upgrade({
            let log = its_log.clone();
            move |pipeline| add!(pipeline, log.recorder())
        });
        let mut test = test_channel!(http::Server::default(), upgrade, pages(), log.recorder());
        pieces.iter().for_each(|piece| test.receive(piece));
        let sent = String::from_utf8(test.take_sent()).unwrap();
        assert!(sent.split("HTTP/1.1 ").skip(1).map(|it| &it[..3]).eq(["200", "200", "101"]), "{sent}");
        assert_eq!(log.all(), ["added", "open", "removed"]);
        assert_eq!(its_log.all(), ["added", "open", "message hi"]);
        assert_eq!(test.channel().pipeline().names().unwrap(), ["websocket", "Recorder"]);
    }
}

#[test]
fn on_a_shared_port_a_hook_may_answer_later_but_not_too_late() {
    for (delay, expected) in [(ms(9999), "HTTP/1.1 101"), (ms(10_000), "HTTP/1.1 503")] {
        let (server, asked) = waiting();
        let upgrade = server.upgrade(|pipeline| add!(pipeline, echo()));
        let mut test = test_channel!(http::Server::default(), upgrade, pages());
        test.receive(&[request("/", ""), masked(TEXT, b"hi")].concat());
        test.advance(delay);
        let is_in = asked.try_recv().unwrap().accept(None).is_ok();
        test.advance(ms(100));
        let sent = test.take_sent();
        assert!(sent.starts_with(expected.as_bytes()));
        assert_eq!((sent.ends_with(&plain(TEXT, b"hi")), test.channel().is_open()), (is_in, is_in));
    }
}

#[test]
fn a_set_up_that_fails_after_the_upgrade_says_1011() {
    let upgrade = usual().upgrade(|_| Err(Error::handler("no room")));
    let mut test = test_channel!(http::Server::default(), upgrade);
    test.receive(&request("/", ""));
    assert_eq!(frames(split_head(&test.take_sent()).1), [(CLOSE, close_payload(1011, ""))]);
}

#[test]
fn a_server_behind_an_http_server_is_told_to_use_its_upgrade() {
    let mut test = test_channel!(http::Server::default(), usual());
    let words = ["upgrade instead", "head > http > websocket_server > tail"];
    assert_fails::<()>(Err(test.take_error().unwrap()), InvalidArgument, &words);
    assert_eq!((test.take_sent(), test.channel().is_open()), (vec![], false));
}

#[test]
fn a_426_names_the_protocol_and_its_version() {
    for (from, to, version) in [("Version: 13", "Version: 8", Some("13")), ("websocket", "other", None)] {
        let mut test = test_channel!(usual());
        test.receive(&edited(from, to));
        let (head, _) = split_head(&test.take_sent());
        let values = ["Upgrade", "Connection", "Sec-WebSocket-Version"].map(|name| header(&head, name));
        assert_eq!(values, [Some("websocket"), Some("Upgrade, close"), version]);
    }
}
