//! The client, with the test as the server.

use std::sync::Arc;
use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::protocol::http::{BodyEnd, Client, ClientOptions, ClientRequest, ClientResponse};
use ferrule::*;

use crate::support::*;
use crate::wire::{sent, text};

type Reply = Promise<Arc<ClientResponse>>;

const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

fn connected(options: ClientOptions) -> TestChannel {
    test_channel!(Client::new("h:1", options).unwrap())
}

fn call(test: &mut TestChannel, method: &str) -> Reply {
    let reply = ClientRequest::new(method, "/").send(test.channel(), "").unwrap();
    test.run();
    reply
}

fn summary(reply: &Reply) -> String {
    match reply.result() {
        Some(Ok(it)) => format!("{} {} {}", it.status(), text(it.reason()), text(it.body())),
        Some(Err(error)) => format!("{:?}", error.kind()),
        None => "pending".into(),
    }
}

#[test]
fn a_request_gets_its_host_length_and_type() {
    let mut test = connected(Default::default());
    let channel = test.channel().clone();
    ClientRequest::new("GET", "/a?b").header("X", "y").send(&channel, "").unwrap();
    ClientRequest::new("POST", "/").header("host", "other").send(&channel, "").unwrap();
    ClientRequest::new("PUT", "/").send(&channel, b"ab").unwrap();
    ClientRequest::new("PUT", "/").header("Content-Type", "a/b").start(&channel).unwrap();
    channel.write("ab").and(channel.write("")).and(channel.write(BodyEnd::object())).unwrap();
    assert_eq!(
        sent(&mut test).replace("\r\n", "|"),
        "GET /a?b HTTP/1.1|Host: h:1|X: y||POST / HTTP/1.1|host: other|Content-Length: 0||\
         PUT / HTTP/1.1|Host: h:1|Content-Type: application/octet-stream|Content-Length: 2||ab\
         PUT / HTTP/1.1|Host: h:1|Content-Type: a/b|Transfer-Encoding: chunked||2|ab|0||"
    );
}

#[test]
fn a_mistake_sends_nothing() {
    let mut test = connected(Default::default());
    for request in [
        ClientRequest::new("GET /secret", "/"),
        ClientRequest::new("CONNECT", "h:1"),
        ClientRequest::new("GET", ""),
        ClientRequest::new("GET", "/?secret HTTP/1.1\r\n"),
        ClientRequest::new("GET", "/").header("A", "secret\n"),
        ClientRequest::new("GET", "/").header("Content-Length", "1"),
    ] {
        let error = assert_fails(request.send(test.channel(), ""), ErrorKind::InvalidArgument, &[]);
        assert!(!error.message().contains("secret"));
    }
    assert_eq!(kind(Client::new("h\r\nA: b", Default::default())), ErrorKind::InvalidArgument);
    test.channel().write("GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!((test.take_error().unwrap().kind(), sent(&mut test)), (ErrorKind::Unencodable, String::new()));
}

#[test]
fn responses_are_the_same_at_every_split() {
    let input = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n\
        HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab\
        HTTP/1.1 200\r\nContent-Length: 99\r\n\r\n\
        HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n\
        HTTP/1.1 404 Not Found\nTransfer-Encoding: chunked\n\n1\r\nc\r\n1\r\nd\r\n0\r\n\r\n\
        HTTP/1.0 200 OK\r\n\r\nthe rest";
    for (pieces, stream_bodies) in splits(input.as_bytes()).flat_map(|it| [(it.clone(), false), (it, true)]) {
        let mut test = connected(ClientOptions { stream_bodies, ..Default::default() });
        let replies = ["GET", "HEAD", "GET", "GET", "GET", "GET"].map(|method| call(&mut test, method));
        pieces.iter().for_each(|piece| test.receive(piece));
        test.end_input();
        let streamed: String =
            messages(&mut test).iter().map(|it| if it.is_empty() { "|".into() } else { text(it) }).collect();
        let expected = match stream_bodies {
            true => "200 OK ,200  ,304 Not Modified ,404 Not Found ,200 OK ,OutcomeUnknown,ab|||cd|the rest|",
            false => "200 OK ab,200  ,304 Not Modified ,404 Not Found cd,200 OK the rest,OutcomeUnknown,",
        };
        assert_eq!(format!("{},{streamed}", replies.each_ref().map(summary).join(",")), expected);
        assert_eq!(summary(&call(&mut test, "GET")), "NotSent");
    }
}

#[test]
fn a_response_has_at_most_a_thousand_headers() {
    let mut test = connected(Default::default());
    let reply = call(&mut test, "GET");
    test.receive(format!("HTTP/1.1 204 No Content\r\n{}\r\n", "A: b\r\n".repeat(1001)).as_bytes());
    assert_eq!(summary(&reply), "FrameTooLong");
}

#[test]
fn a_bad_response_fails_its_request_and_closes() {
    for (response, kind) in [
        ("SSH-2.0-OpenSSH\r\n", "Protocol"),
        ("HTTP/1.1 20 OK\r\n\r\n", "Protocol"),
        ("HTTP/1.1 101 Switching Protocols\r\n\r\n", "Protocol"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "Protocol"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", "FrameTooLong"),
        ("HTTP/1.1 200 OK\r\n\r\nhello", "FrameTooLong"),
        (&format!("HTTP/1.1 200 OK\r\nA: {}", "a".repeat(100)), "FrameTooLong"),
    ] {
        for pieces in splits(response.as_bytes()) {
            let mut test = connected(ClientOptions { max_head: 100, max_body: 4, ..Default::default() });
            let replies = [call(&mut test, "GET"), call(&mut test, "GET")];
            pieces.iter().for_each(|piece| test.receive(piece));
            assert_eq!(replies.each_ref().map(summary), [kind, "OutcomeUnknown"]);
            assert_eq!(reason(&mut test), "error");
        }
    }
}

#[test]
fn a_response_that_is_cut_off_does_not_look_whole() {
    for length in 0..OK.len() {
        let mut test = connected(Default::default());
        let reply = call(&mut test, "GET");
        test.receive(&OK[..length]);
        test.end_input();
        assert_eq!(summary(&reply), "OutcomeUnknown");
    }
    let mut test = connected(ClientOptions { stream_bodies: true, ..Default::default() });
    call(&mut test, "GET");
    test.receive(&OK[..OK.len() - 1]);
    test.end_input();
    assert_eq!((messages(&mut test), reason(&mut test)), (vec![b"o".into()], "error"));
}

#[test]
fn requests_are_refused_unsent_past_the_limit_and_after_the_last() {
    let mut test = connected(ClientOptions { max_outstanding: 1, ..Default::default() });
    let replies = [call(&mut test, "GET"), call(&mut test, "GET")];
    test.receive(b"HTTP/1.1 204 None\r\nConnection: close\r\n\r\n");
    assert_eq!(replies.each_ref().map(summary), ["204 None ", "Overloaded"]);
    assert_eq!(summary(&call(&mut test, "GET")), "NotSent");
    assert_eq!(sent(&mut test).matches("GET").count(), 1);
    assert_eq!(summary(&call(&mut TestChannel::new(no_handlers).unwrap(), "GET")), "NotSent");
}

#[test]
fn a_server_may_be_slow_but_not_silent() {
    let mut test = connected(Default::default());
    test.advance(HOUR);
    let reply = call(&mut test, "GET");
    for byte in &OK[..3] {
        test.advance(Duration::from_secs(59));
        test.receive(&[*byte]);
    }
    assert_eq!(summary(&reply), "pending");
    test.advance(Duration::from_secs(61));
    assert_eq!((summary(&reply), reason(&mut test)), ("TimedOut".into(), "error"));
}

#[test]
fn after_a_101_the_client_hands_its_bytes_over() {
    for pieces in splits(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: lines\r\n\r\nhi\nho\n") {
        let switch = on_message(|cx, message| {
            let response = ClientResponse::of(message).unwrap();
            assert!(response.headers().has_token("upgrade", "lines"));
            cx.pipeline().replace("on_message", Lines::default()).map(drop)
        });
        let mut test = test_channel!(Client::new("h", Default::default()).unwrap(), switch);
        let request =
            ClientRequest::new("GET", "/").header("Upgrade", "lines").header("Connection", "upgrade");
        test.channel().write(request.to_message("").unwrap()).unwrap();
        test.run();
        pieces.iter().for_each(|piece| test.receive(piece));
        assert_eq!(messages(&mut test), [b"hi", b"ho"]);
        assert_eq!(test.channel().pipeline().names().unwrap(), ["on_message"]);
    }
}

#[test]
fn empty_lines_between_responses_are_skipped_at_every_split() {
    for pieces in splits(&[OK, b"\r\n", OK, b"\n\r\n"].concat()) {
        let mut test = connected(Default::default());
        let [first, second] = [(); 2].map(|()| call(&mut test, "GET"));
        pieces.iter().for_each(|piece| test.receive(piece));
        let third = call(&mut test, "GET");
        test.receive(OK);
        assert_eq!([first, second, third].each_ref().map(summary), ["200 OK ok"; 3]);
    }
}
