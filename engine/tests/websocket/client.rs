//! The client's URL, request, checks and masks.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ferrule::ErrorKind::{InvalidArgument, Protocol, TimedOut, TruncatedFrame};
use ferrule::protocol::websocket::{self, Client, WebSocketOptions};
use ferrule::*;
use sha1::{Digest, Sha1};

use crate::support::*;
use crate::wire::*;

fn client(url: &str) -> Result<Client> {
    Client::new(url, WebSocketOptions::default())
}

fn usual() -> Client {
    client("ws://example.org").unwrap()
}

/// The answer to the request that `test` has sent, with more header lines.
fn answer(test: &mut TestChannel, more: &str) -> String {
    let sent = test.take_sent();
    let (request, rest) = split_head(&sent);
    assert!(rest.is_empty());
    let key =
        [header(&request, "Sec-WebSocket-Key").unwrap(), "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"].concat();
    let accept = BASE64_STANDARD.encode(Sha1::digest(key));
    format!(
        "HTTP/1.1 101 OK\r\nupgrade: WebSocket\r\nconnection: upgrade\r\n\
         Sec-WebSocket-Accept: {accept}\r\n{more}\r\n"
    )
}

fn opened(more: &str) -> TestChannel {
    let mut test = test_channel!(usual(), echo());
    let answer = answer(&mut test, more);
    test.receive(answer.as_bytes());
    test
}

#[test]
fn a_url_gives_the_address_and_the_request() {
    for (url, address, target, host) in [
        ("ws://example.org", "example.org:80", "/", "example.org"),
        ("WS://example.org:81?a=b@c/d", "example.org:81", "/?a=b@c/d", "example.org:81"),
        ("ws://[::1]/a b/é%20\r\nc\n", "[::1]:80", "/a%20b/%C3%A9%20%0D%0Ac", "[::1]"),
        ("ws://u:p@[::1]:9/", "[::1]:9", "/", "[::1]:9"),
    ] {
        assert_eq!(client(url).unwrap().address().to_string(), address);
        let (head, _) = split_head(&test_channel!(client(url).unwrap()).take_sent());
        assert!(head.starts_with(&format!("GET {target} HTTP/1.1\r\n")), "{head}");
        assert_eq!(header(&head, "Host"), Some(host));
        assert_eq!(header(&head, "Authorization"), url.contains("u:p").then_some("Basic dTpw"));
    }
    for wrong in
        ["http://a/", "a", "ws://", "ws://a:0/", "ws://a:x/", "ws://::1/", "ws://a b/", "ws://é/", "ws://a/#"]
    {
        let error = assert_fails(client(&format!("{wrong}?token=secret")), InvalidArgument, &["URL"]);
        assert!(!error.message().contains("secret"));
    }
    assert!(!format!("{:?}", client("ws://u:secret@a/?secret").unwrap()).contains("secret"));
    assert_fails(usual().header("X", "a\r\nb"), InvalidArgument, &[]);
    assert_fails(usual().header("upgrade", "h2c"), InvalidArgument, &["itself"]);
}

#[test]
fn a_frame_behind_the_101_comes_once_after_open_at_every_split() {
    for at in 0..170 {
        let log = Log::default();
        let mut test = test_channel!(usual().subprotocols(["a", "b"]).unwrap(), log.recorder());
        test.channel().write("early").unwrap();
        let input = [answer(&mut test, "Sec-WebSocket-Protocol: b\r\n").as_bytes(), b"\x81\x02hi"].concat();
        let (front, back) = input.split_at(at.min(input.len()));
        test.receive(front);
        test.receive(back);
        assert_eq!(log.all(), ["added", "open", "message hi"]);
        assert_eq!(sent(&mut test), [(TEXT, b"early".into())]);
        assert_eq!(websocket::subprotocol(test.channel()).unwrap(), "b");
        assert_eq!(test.channel().pipeline().names().unwrap(), ["websocket", "Recorder"]);
    }
}

#[test]
fn a_wrong_answer_opens_nothing() {
    for (from, to, words) in [
        ("101 OK", "401 Unauthorized", "status 401"),
        ("upgrade: WebSocket", "upgrade: h2c", "not WebSocket"),
        ("Accept: ", "Accept: x", "wrong Sec-WebSocket-Accept"),
        ("\r\n\r\n", "\r\nSec-WebSocket-Protocol: chat\r\n\r\n", "subprotocol"),
        ("\r\n\r\n", "\r\nSec-WebSocket-Extensions: x-other\r\n\r\n", "extension"),
        (
            "\r\n\r\n",
            "\r\nSec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n\r\n",
            "extension",
        ),
    ] {
        let log = Log::default();
        let mut test = test_channel!(usual(), log.recorder());
        let answer = answer(&mut test, "").replace(from, to);
        test.receive(&[answer.as_bytes(), b"\x81\x02hi"].concat());
        assert_fails(Err::<(), _>(test.close_reason().unwrap().error().unwrap().clone()), Protocol, &[words]);
        assert_eq!(log.all(), ["added", "removed"]);
    }
    let mut test = test_channel!(usual());
    test.advance(ms(10_000));
    assert_eq!(test.close_reason().unwrap().error().unwrap().kind(), TimedOut);
}

#[test]
fn every_frame_has_a_new_mask_and_the_server_must_have_none() {
    let (mut test, mut keys) = (opened(""), std::collections::HashSet::new());
    for size in (0..300).chain([70_000]) {
        test.receive(&[plain(BINARY, &pattern(size)), plain(PING, b"p")].concat());
        let bytes = test.take_sent();
        assert!(bytes[1] & 0x80 != 0 && frames(&bytes) == [(BINARY, pattern(size)), (PONG, b"p".into())]);
        keys.insert(bytes[bytes.len() - 5..][..4].to_vec());
    }
    assert!(keys.len() > 290);
    test.receive(&masked(TEXT, b"a"));
    assert_eq!(sent_code(&mut test), 1002);
}

#[test]
fn a_window_that_zlib_cannot_keep_to_means_no_compression() {
    for (bits, first) in [(8, BINARY), (9, BINARY | COMPRESSED)] {
        let mut test = opened(&format!(
            "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits={bits}\r\n"
        ));
        test.receive(&plain(BINARY | COMPRESSED, &crate::deflate::compress(&[0; 1000])));
        assert_eq!(sent(&mut test)[0].0, first);
    }
}

#[test]
fn a_server_that_leaves_without_a_close_frame_is_reported() {
    let mut test = opened("");
    test.end_input();
    assert_eq!(test.take_error().unwrap().kind(), TruncatedFrame);
}
