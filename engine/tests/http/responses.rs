//! The bytes of a response.

use std::io::Write;
use std::time::{Duration, SystemTime};

use ferrule::protocol::http::Request;
use ferrule::*;

use crate::support::*;
use crate::wire::*;

const HEAD: &str = "HEAD / HTTP/1.1\r\nHost: h\r\n\r\n";

/// What is sent when `answer` is given `request`, and "<end>" if the connection then ends.
fn response_to(request: impl AsRef<[u8]>, answer: impl FnOnce(&Request) -> Result<()>) -> String {
    let mut test = bare(Default::default());
    test.receive(request.as_ref());
    answer(&take(&mut test)).unwrap();
    sent(&mut test).replace("\r\n", "|") + if test.has_ended_output() { "<end>" } else { "" }
}

#[test]
fn a_response_gets_its_length_type_and_date() {
    assert_eq!(
        response_to(get("/"), |it| it.response(404).header("X", "é\t1").send("<b>")),
        "HTTP/1.1 404 Not Found|X: é\t1|Content-Type: text/plain; charset=utf-8|Content-Length: 3||<b>"
    );
    assert_eq!(
        response_to(get("/"), |it| it
            .response_with_reason(299, "Fine")
            .header("content-length", "1")
            .send(b"a")),
        "HTTP/1.1 299 Fine|Content-Type: application/octet-stream|Content-Length: 1||a"
    );
    assert_eq!(
        response_to(get("/"), |it| it
            .response(599)
            .header("date", "x")
            .header("CONTENT-TYPE", "a/b")
            .send("a")),
        "HTTP/1.1 599 |date: x|CONTENT-TYPE: a/b|Content-Length: 1||a"
    );

    let mut test = serving(Default::default(), describe());
    let before = SystemTime::now() - Duration::from_secs(1);
    test.receive(&get("/"));
    let response = text(&test.take_sent());
    let date = response.lines().find_map(|line| line.strip_prefix("Date: ")).unwrap();
    assert!((before..=SystemTime::now()).contains(&httpdate::parse_http_date(date).unwrap()));
}

#[test]
fn head_204_and_304_have_no_body() {
    let typed = "Content-Type: text/plain; charset=utf-8";
    assert_eq!(
        response_to(HEAD, |it| it.response(200).send("abc")),
        format!("HTTP/1.1 200 OK|{typed}|Content-Length: 3||")
    );
    let with_length = |status| move |it: &Request| it.response(status).header("Content-Length", "7").send("");
    assert_eq!(response_to(HEAD, with_length(200)), "HTTP/1.1 200 OK|Content-Length: 7||");
    assert_eq!(response_to(get("/"), with_length(204)), "HTTP/1.1 204 No Content||");
    assert_eq!(response_to(get("/"), with_length(304)), "HTTP/1.1 304 Not Modified|Content-Length: 7||");
    assert_eq!(response_to(get("/"), |it| it.response(304).send("abc")), "HTTP/1.1 304 Not Modified||");
    let stream = |status| {
        move |it: &Request| {
            it.response(status).header("Content-Type", "a/b").start().and(it.write("a")).and(it.finish())
        }
    };
    assert_eq!(
        response_to(HEAD, stream(200)),
        "HTTP/1.1 200 OK|Content-Type: a/b|Transfer-Encoding: chunked||"
    );
    assert_eq!(response_to(get("/"), stream(204)), "HTTP/1.1 204 No Content|Content-Type: a/b||");
    assert!(response_to(HEAD, |_| Ok(())).ends_with("Content-Length: 29||"));
}

#[test]
fn each_side_can_end_the_connection() {
    let empty = |it: &Request| it.response(200).send("");
    assert_eq!(
        response_to("GET / HTTP/1.0\r\n\r\n", empty),
        "HTTP/1.1 200 OK|Content-Length: 0|Connection: close||<end>"
    );
    let kept = "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n";
    assert_eq!(response_to(kept, empty), "HTTP/1.1 200 OK|Content-Length: 0|Connection: keep-alive||");
    assert_eq!(
        response_to(kept, |it| it
            .response(200)
            .header("Content-Type", "a/b")
            .start()
            .and(it.write("a"))
            .and(it.finish())),
        "HTTP/1.1 200 OK|Content-Type: a/b|Connection: close||a<end>"
    );

    let log = Log::default();
    let seen = log.clone();
    let close = on_request(move |cx, request| {
        seen.push(request.path());
        request.response(200).via(cx).header("connection", "Close").send("")
    });
    let mut test = serving(Default::default(), close);
    test.receive(&[get("/a"), get("/b")].concat());
    assert_eq!(sent(&mut test), "HTTP/1.1 200 OK\r\nconnection: Close\r\nContent-Length: 0\r\n\r\n");
    assert_eq!((log.all(), reason(&mut test)), (vec!["/a".into()], "local"));
}

#[test]
fn a_mistake_sends_nothing_and_leaves_the_request_open() {
    let mut test = bare(Default::default());
    test.receive(&get("/"));
    let request = take(&mut test);
    let with = |name, value| request.response(200).header(name, value);
    let long = format!("secret{}\n", "-".repeat(40));
    for refused in [
        with("A", "secret\r\nB: c").send(""),
        with("A", &long).start(),
        with("A", "secret\0").send(""),
        with("A: secret\r\nB", "c").send(""),
        with("", "c").send(""),
        with("Transfer-Encoding", "chunked").start(),
        with("Content-Length", "secret").start(),
        with("Content-Length", "2").send("abc"),
        with("Upgrade", "x").switch_protocols(|_, _| Ok(())),
        request.response_with_reason(200, "secret\r\nA: b").send(""),
        request.response(101).send(""),
        request.response(1000).start(),
        request.response(200).send(Object::new(1)),
        request.write("a"),
        request.finish(),
    ] {
        assert!(!assert_fails(refused, ErrorKind::InvalidArgument, &[]).message().contains("secret"));
    }
    assert!(!request.is_answered() && test.take_sent().is_empty());
    request.response(200).send("one").unwrap();
    assert_fails(request.response(200).send("two"), ErrorKind::InvalidArgument, &["answered already"]);
    assert_eq!(replies(&mut test), ["200 one"]);
}

#[test]
fn large_bodies_and_files_keep_their_place() {
    let content = "0123456789".repeat(20_000);
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_bytes()).unwrap();
    let region = FileRegion::open(file.path()).unwrap();

    let mut test = bare(Default::default());
    test.receive(&get("/").repeat(4));
    let requests = take_all(&mut test);
    requests[3].response(200).start().unwrap();
    requests[3].write(region.slice(2..5).unwrap()).and(requests[3].write(&content)).unwrap();
    requests[3].finish().unwrap();
    requests[2].response(200).send(region.slice(..3).unwrap()).unwrap();
    requests[1].response(200).send(&content).unwrap();
    requests[0].response(200).send(&region).unwrap();
    let expected = [&content, &content, "012", &format!("234{content}")].map(|body| format!("200 {body}"));
    assert!(replies(&mut test) == expected);
}

#[test]
fn later_handlers_do_not_see_responses_and_earlier_ones_do() {
    let upper = encoder(|cx: &mut Context<'_>, it: &Message<'_>| cx.write(it.bytes().to_ascii_uppercase()));
    let fail = encoder(|_: &mut Context<'_>, _: &Message<'_>| Err(Error::handler("seen")));
    let mut test = test_channel!(upper, protocol::http::Server::default(), fail, describe());
    test.receive(&get("/a"));
    assert!(sent(&mut test).ends_with("GET /A"));
}
