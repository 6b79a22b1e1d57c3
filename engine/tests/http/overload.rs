//! HTTP in a drain, and within a quota.

use std::time::Duration;

use ferrule::protocol::http::{Client, ClientRequest, Server, ServerOptions};
use ferrule::*;

use crate::support::{add, ms, reason, test_channel};
use crate::wire::*;

const LIMIT: Duration = Duration::from_secs(10);

fn drain(test: &mut TestChannel) -> Promise<DrainReport> {
    let drained = test.channel().drain(LIMIT).unwrap();
    test.run();
    drained
}

#[test]
fn an_idle_connection_closes_at_once() {
    for input in [&b""[..], &get("/"), b"GET / HT"] {
        let mut test = serving(Default::default(), describe());
        test.receive(input);
        drain(&mut test);
        assert_eq!(reason(&mut test), "drained");
    }
}

#[test]
fn outstanding_requests_are_answered_and_the_last_response_says_so() {
    let mut test = bare(Default::default());
    test.receive(&[get("/a"), get("/b")].concat());
    let (requests, drained) = (take_all(&mut test), drain(&mut test));
    test.receive(&get("/late"));
    requests.into_iter().rev().for_each(Kept::answer);
    let sent = sent(&mut test);
    let (first, last) = sent.split_once("/a").unwrap();
    assert!(!first.contains("close") && last.contains("Connection: close") && last.ends_with("/b"), "{sent}");
    assert_eq!((reason(&mut test), take_all(&mut test).len()), ("drained", 0));
    assert_eq!(drained.result().unwrap().unwrap().cuts, []);
}

#[test]
fn no_response_follows_one_that_ends_the_connection() {
    let mut test = bare(Default::default());
    test.receive(&[get("/a"), get("/b")].concat());
    let (first, second) = (take(&mut test), take(&mut test));
    drain(&mut test);
    second.answer();
    first.response(200).header("Connection", "close").send("last").unwrap();
    assert_eq!((replies(&mut test), reason(&mut test)), (vec!["200 last".into()], "drained"));
}

#[test]
fn a_body_in_progress_may_finish() {
    for stream_bodies in [false, true] {
        let mut test = bare(ServerOptions { stream_bodies, ..Default::default() });
        test.receive(&post("Content-Length: 4", "ab"));
        drain(&mut test);
        test.receive(&[&b"cd"[..], &get("/late")].concat());
        let mut messages = take_all_messages(&mut test);
        // Streamed: the request, two pieces and the end.
        assert_eq!(messages.len(), if stream_bodies { 4 } else { 1 });
        Kept::of(&messages.remove(0).as_message()).answer();
        assert_eq!((replies(&mut test), reason(&mut test)), (vec!["200 /p".into()], "drained"));
    }
}

fn take_all_messages(test: &mut TestChannel) -> Vec<OwnedMessage> {
    std::iter::from_fn(|| test.take_message()).collect()
}

#[test]
fn a_request_that_is_cut_gets_a_503_and_is_reported() {
    let mut test = bare(Default::default());
    test.receive(&get("/"));
    let (_stuck, drained) = (take(&mut test), drain(&mut test));
    test.advance(LIMIT);
    assert_eq!(replies(&mut test), ["503"]);
    assert_eq!(drained.result().unwrap().unwrap().cuts[0].what, "HTTP request");
}

#[test]
fn a_client_waits_for_its_responses_and_sends_no_more() {
    let mut test = test_channel!(Client::new("h", Default::default()).unwrap());
    let call = |test: &TestChannel| ClientRequest::new("GET", "/").send(test.channel(), "").unwrap();
    let early = call(&test);
    drain(&mut test);
    let late = call(&test);
    test.receive(b"HTTP/1.1 204 No Content\r\n\r\n");
    assert_eq!(early.result().unwrap().unwrap().status(), 204);
    assert_eq!(late.result().unwrap().unwrap_err().kind(), ErrorKind::NotSent);
    assert_eq!(reason(&mut test), "drained");
}

#[test]
fn a_message_rate_counts_requests() {
    let mut test = serving(Default::default(), describe());
    test.channel().set_limits(QuotaOptions { messages_per_second: Some(100), ..Default::default() }).unwrap();
    test.receive(&[get("/"), post("Content-Length: 2", "ab")].concat().repeat(200));
    test.advance(ms(1000));
    let first = replies(&mut test).len();
    assert!((105..=112).contains(&first), "{first}");
    test.advance(ms(3000));
    assert_eq!(first + replies(&mut test).len(), 400);
}

#[test]
fn a_head_and_a_gathered_body_are_frames() {
    for start in
        [b"GET / HT".to_vec(), post("Content-Length: 9", "a"), post("Transfer-Encoding: chunked", "9\r\na")]
    {
        let options = ConnectionOptions { frame_timeout: Some(ms(1000)), ..Default::default() };
        let mut test = TestChannel::with_options(options, |it| add!(it, Server::default())).unwrap();
        test.receive(&start);
        test.advance(ms(600));
        test.receive(b"T");
        assert_eq!(reason(&mut test), "still open");
        test.advance(ms(600));
        assert_eq!(reason(&mut test), "error", "{}", text(&start));
    }
}
