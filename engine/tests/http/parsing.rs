//! What the server accepts and refuses, however the input is split.

use std::time::Instant;

use ferrule::protocol::http::ServerOptions;
use proptest::prelude::*;

use crate::support::*;
use crate::wire::*;

fn small() -> ServerOptions {
    ServerOptions { max_head: 128, max_body: 16, ..Default::default() }
}

/// The replies, and "closed" if the server then closed.
fn outcome(pieces: &[&[u8]]) -> Vec<String> {
    let mut test = serving(small(), describe());
    pieces.iter().for_each(|piece| test.receive(piece));
    let mut all = replies(&mut test);
    all.extend(test.has_ended_output().then(|| "closed".into()));
    assert!(test.take_error().is_none());
    all
}

#[track_caller]
fn assert_outcome(input: impl AsRef<[u8]>, expected: &[&str]) {
    let input = [input.as_ref(), &get("/next")].concat();
    for pieces in splits(&input) {
        assert_eq!(outcome(&pieces), expected, "{:?}", pieces.iter().map(|it| text(it)).collect::<Vec<_>>());
    }
}

#[track_caller]
fn assert_accepted(input: impl AsRef<[u8]>, summary: &str) {
    assert_outcome(input, &[&format!("200 {summary}"), "200 GET /next"]);
}

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, status: &str) {
    assert_outcome(input, &[status, "closed"]);
}

#[test]
fn requests_as_clients_send_them_are_accepted() {
    assert_accepted("\r\n\r\nGET / HTTP/1.1\r\nhOsT:h\r\nEmpty:\r\nTab:\ta\tb \r\n\r\n", "GET /");
    assert_accepted("GET /lf HTTP/1.1\nHost: [::1]:80\n\n", "GET /lf");
    assert_accepted("M-SEARCH /x?y HTTP/1.2\r\nHost:\r\nX_1.y: é\r\n\r\n", "M-SEARCH /x");
    assert_accepted("OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n", "OPTIONS *");
    assert_accepted("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", "GET /");
    assert_accepted(get("HTTP://example.com:80/a?b"), "GET /a");
    assert_accepted(get("http://example.com?b/c"), "GET /");
    assert_accepted(get("/a%20b+c/%C3%A9é/%zz%/%E9/..a/..."), "GET /a b+c/éé/%zz%/\u{fffd}/..a/...");
    assert_accepted(post("content-length: 5", "hello\r\n"), "POST /p hello");
    assert_accepted(post("Content-Length: 02\r\nContent-Length: 2", "hi"), "POST /p hi");
    assert_accepted(post("Content-Length: 16", "0123456789abcdef"), "POST /p 0123456789abcdef");
    assert_accepted(post("Content-Length: 0\r\nExpect: 100-continue", ""), "POST /p");
    let chunks = "2\r\nhe\r\n00B ;a=\"b\"\r\nllo, world!\r\n0\r\nContent-Length: 9\r\n\r\n";
    assert_accepted(post("Transfer-Encoding: Chunked", chunks), "POST /p hello, world!");
    assert_accepted(post("Transfer-Encoding: chunked", "0\r\n\r\n"), "POST /p");
}

#[test]
fn the_last_request_is_answered_and_nothing_after_it() {
    assert_outcome("GET / HTTP/1.0\r\n\r\n", &["200 GET /", "closed"]);
    assert_outcome(post("Connection: te, CLOSE\r\nContent-Length: 2", "hi"), &["200 POST /p hi", "closed"]);
}

#[test]
fn malformed_heads_are_refused() {
    for line in [
        "GET /",
        "GET  / HTTP/1.1",
        " GET / HTTP/1.1",
        "GET / HTTP/1.1 ",
        "GET /a b HTTP/1.1",
        "GET\t/ HTTP/1.1",
        "GET /\ta HTTP/1.1",
        "G@T / HTTP/1.1",
        "GET / http/1.1",
        "GET / HTTP/1.10",
        "GET a HTTP/1.1",
        "GET * HTTP/1.1",
        "GET http://user@h/ HTTP/1.1",
        "GET /a/../b HTTP/1.1",
        "GET /%2e%2E%2fb HTTP/1.1",
        "GET /%00 HTTP/1.1",
        "\x16\x03\x01\x02",
    ] {
        assert_refused(format!("{line}\r\nHost: h\r\n\r\n"), "400");
    }
    for header in
        ["A : b", " A: b", "A: b\r\n c", ": b", "A", "A: b\rc", "A: \0", "A: \x7f", "Ä: b", "Host: h"]
    {
        assert_refused(post(header, ""), "400");
    }
    assert_refused("GET / HTTP/1.1\r\n\r\n", "400");
    assert_refused("GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", "400");
    assert_refused("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "505");
    assert_refused("CONNECT h:443 HTTP/1.1\r\nHost: h:443\r\n\r\n", "501");
    assert_refused(post("Expect: miracles", ""), "417");
}

#[test]
fn only_whole_line_endings_may_come_before_a_request() {
    assert_refused("\rGET / HTTP/1.1\r\nHost: h\r\n\r\n", "400");
}

#[test]
fn a_path_has_one_leading_slash() {
    for target in ["/etc//passwd", "///etc//passwd", "/%2Fetc//passwd"] {
        let mut test = bare(Default::default());
        test.receive(&get(target));
        assert_eq!(take(&mut test).path(), "/etc//passwd");
    }
}

#[test]
fn ambiguous_framing_is_refused() {
    for headers in [
        "Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 0",
        "Content-Length: 5\r\nContent-Length: 6",
        "Content-Length: 5, 5",
        "Content-Length: +5",
        "Content-Length: -0",
        "Content-Length: 0x5",
        "Content-Length:",
        "Content-Length: 18446744073709551621",
        "Transfer-Encoding : chunked",
        "Transfer-Encoding:",
        "Transfer-Encoding: identity",
        "Transfer-Encoding: xchunked",
        "Transfer-Encoding: \x0bchunked",
        "Transfer-Encoding: chunked, gzip",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
    ] {
        assert_refused(post(headers, "0\r\n\r\n"), "400");
    }
    assert_refused(post("Transfer-Encoding: gzip, chunked", "0\r\n\r\n"), "501");
    assert_refused("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400");
    for chunks in [
        "2\nhi\r\n0\r\n\r\n",
        "2;a\nb\r\nhi\r\n0\r\n\r\n",
        "2\r\nhi\n0\r\n\r\n",
        "1\r\nhi\r\n0\r\n\r\n",
        " 2\r\nhi\r\n0\r\n\r\n",
        "+2\r\nhi\r\n0\r\n\r\n",
        "0x2\r\nhi\r\n0\r\n\r\n",
        "\r\n\r\n",
        "10000000000000002\r\nhi\r\n0\r\n\r\n",
        "0\r\n\n",
        "0\r\n",
    ] {
        assert_refused(post("Transfer-Encoding: chunked", chunks), "400");
    }
}

#[test]
fn limits_are_exact_and_need_no_more_input() {
    let path = format!("/{}", "a".repeat(128 - get("/").len()));
    assert_accepted(get(&path), &format!("GET {path}"));
    assert_refused(get(&format!("{path}a")), "431");
    assert_refused(get(&"/".repeat(128)), "414");
    assert_eq!(outcome(&[&post("Content-Length: 17", "")]), ["413", "closed"]);
    assert_eq!(outcome(&[&post("Transfer-Encoding: chunked", "1\r\na\r\n10\r\n")]), ["413", "closed"]);
    assert_refused(post("Transfer-Encoding: chunked", "1\r\na\r\nffffffffffffffff\r\n"), "413");

    let chunked = |chunks: String| outcome(&[&post("Transfer-Encoding: chunked", &chunks)]);
    assert_eq!(chunked(format!("1;{}", "a".repeat(5000))), ["400", "closed"]);
    assert_eq!(chunked(format!("0\r\n{}", "A: b\r\n".repeat(5000))), ["431", "closed"]);
    let mut test = serving(ServerOptions { max_body: 100, ..small() }, describe());
    test.receive(&post("Transfer-Encoding: chunked", &format!("1;{}\r\na\r\n", "x".repeat(4000)).repeat(20)));
    assert_eq!(replies(&mut test), ["413"]);
}

#[test]
fn expect_gets_a_prompt_100_or_413() {
    let mut test = serving(small(), describe());
    test.receive(&post("Expect: 100-Continue\r\nContent-Length: 2", ""));
    assert_eq!(replies(&mut test), ["100"]);
    test.receive(b"hi");
    test.receive(&post("Expect: 100-continue\r\nContent-Length: 17", ""));
    assert_eq!(replies(&mut test), ["200 POST /p hi", "413"]);
    assert_outcome(
        "POST / HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\nhi",
        &["200 POST / hi", "closed"],
    );
}

#[test]
fn a_request_that_is_cut_off_is_never_passed_on() {
    for whole in [post("Content-Length: 2", "hi"), post("Transfer-Encoding: chunked", "2\r\nhi\r\n0\r\n\r\n")]
    {
        for length in 1..whole.len() {
            let mut test = serving(small(), describe());
            test.receive(&whole[..length]);
            test.end_input();
            assert_eq!(replies(&mut test), ["400"], "{:?}", text(&whole[..length]));
            assert_eq!(reason(&mut test), "error");
        }
    }
}

#[test]
fn a_request_shows_its_query_headers_and_cookies_but_no_error_does() {
    let mut test = bare(Default::default());
    test.receive(b"GET http://real/p?a=secret+1&b=%26&a&=c HTTP/1.1\r\nHost: h\r\nList: x, Y\r\nLIST:,z\r\n");
    test.receive(b"Cookie: id=secret; flag; q=\"a=b\"\r\ncookie: e=\r\n\r\n");
    let request = take(&mut test);
    let query: Vec<_> = request.query().map(|(name, value)| format!("{name}:{value}")).collect();
    assert_eq!(query, ["a:secret 1", "b:&", "a:", ":c"]);
    assert_eq!(request.query_string(), b"a=secret+1&b=%26&a&=c");
    assert_eq!(request.host(), Some(&b"real"[..]));
    let cookies: Vec<_> = request.cookies().map(|(name, value)| text(name) + ":" + &text(value)).collect();
    assert_eq!(cookies, ["id:secret", "q:a=b", "e:"]);
    let headers = request.headers();
    assert_eq!((headers.get("list"), headers.get("lis")), (Some(&b"x, Y"[..]), None));
    assert_eq!(headers.elements("list").map(text).collect::<Vec<_>>(), ["x", "Y", "z"]);
    assert!(headers.has_token("list", "y") && !headers.has_token("list", "x, y"));
    assert_eq!(
        format!("{:?} {headers:?}", *request),
        r#"Request(GET "/p") ["Host", "List", "LIST", "Cookie", "cookie"]"#
    );

    for input in [get("secret?secret"), post("secret secret", ""), post("Content-Length: secret", "")] {
        let mut test = bare(Default::default());
        test.receive(&input);
        assert!(!format!("{} {}", sent(&mut test), test.close_reason().unwrap()).contains("secret"));
    }
}

#[test]
fn slow_heads_and_small_chunks_cost_linear_time() {
    // Done again from the start for each piece, either would take hours.
    let started = Instant::now();
    let mut test = serving(ServerOptions { max_head: 4 * MIB, ..Default::default() }, describe());
    let headers = format!("Long: {}\r\nTransfer-Encoding: chunked", "v".repeat(MIB));
    let request = post(&headers, &("1\r\nx\r\n".repeat(200_000) + "0\r\n\r\n"));
    request.chunks(61).for_each(|piece| test.receive(piece));
    assert_eq!(replies(&mut test), [format!("200 POST /p {}", "x".repeat(200_000))]);
    post(&"A: b\r\n".repeat(200_000), "").chunks(61).for_each(|piece| test.receive(piece));
    assert_eq!(replies(&mut test), ["431"]);
    assert!(started.elapsed() < PATIENCE);
}

#[test]
fn a_head_has_at_most_a_thousand_headers() {
    for (count, reply) in [(1000, "200 GET /"), (1001, "431")] {
        let mut test = serving(Default::default(), describe());
        test.receive(format!("GET / HTTP/1.0\n{}\n", "a:\n".repeat(count)).as_bytes());
        assert_eq!(replies(&mut test), [reply]);
    }
}

fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), proptest::sample::select(b"\r\n\t :;,0%".as_slice())];
    proptest::collection::vec((any::<prop::sample::Index>(), byte, 0..3), 0..4).prop_map(|changes| {
        let mut input = [
            post("X-Name: a value\r\nContent-Length: 2", "hi"),
            post("Transfer-Encoding: chunked", "2;e\r\nhi\r\n0\r\nT: v\r\n\r\n"),
            get("/a%20b?c"),
        ]
        .concat();
        for (index, byte, change) in changes {
            let at = index.index(input.len());
            match change {
                0 => input[at] = byte,
                1 => input.insert(at, byte),
                _ => _ = input.remove(at),
            }
        }
        input
    })
}

proptest! {
    #[test]
    fn damaged_input_gives_the_same_result_in_any_pieces(input in damaged(), size in 1..40usize) {
        prop_assert_eq!(outcome(&input.chunks(size).collect::<Vec<_>>()), outcome(&[&input]));
    }

    #[test]
    fn an_accepted_head_reads_the_same_to_another_parser(input in damaged()) {
        let mut test = bare(Default::default());
        test.receive(&input);
        let requests = take_all(&mut test);
        drop(test);
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut other = httparse::Request::new(&mut headers);
        // It alone refuses a later minor version, and a target that is not UTF-8.
        if let Some(ours) = requests.first()
            && let parsed = other.parse(&input)
            && parsed != Err(httparse::Error::Version)
            && str::from_utf8(ours.target()).is_ok()
        {
            prop_assert!(parsed.unwrap().is_complete());
            prop_assert_eq!((ours.method(), ours.target()), (other.method.unwrap(), other.path.unwrap().as_bytes()));
            prop_assert!(ours.headers().iter().eq(other.headers.iter().map(|it| (it.name, it.value))));
        }
    }
}
