//! Bodies in pieces, in both directions.

use ferrule::protocol::http::{BodyEnd, Request, ServerOptions};
use ferrule::*;

use crate::support::*;
use crate::wire::*;

fn streamed() -> ServerOptions {
    ServerOptions { stream_bodies: true, max_body: 1, ..Default::default() }
}

/// Sends each body back as it comes.
fn relay() -> impl Handler {
    let mut current = None;
    on_message(move |_, message| match Request::of(message) {
        Some(_) => current.insert(Kept::of(message)).response(200).start(),
        None if BodyEnd::is(message) => current.take().unwrap().finish(),
        None => current.as_ref().unwrap().write(message),
    })
}

#[test]
fn streamed_bodies_are_the_same_at_every_split() {
    let chunked = post("Transfer-Encoding: chunked", "2\r\nab\r\n3;x\r\ncde\r\n0\r\nT: v\r\n\r\n");
    let input = [post("Content-Length: 5", "hello"), get("/"), chunked].concat();
    for pieces in splits(&input) {
        let mut test = serving(streamed(), relay());
        pieces.iter().for_each(|piece| test.receive(piece));
        assert_eq!(replies(&mut test), ["200 hello", "200 ", "200 abcde"]);
    }
}

#[test]
fn a_pause_holds_a_streamed_body_back() {
    let mut test = bare(streamed());
    test.receive(&post("Content-Length: 4", "ab"));
    let request = take(&mut test);
    assert_eq!(messages(&mut test), [b"ab"]);
    test.channel().pause().unwrap();
    test.receive(b"cd");
    test.advance(HOUR);
    assert!(test.take_message().is_none());
    test.channel().resume().unwrap();
    assert_eq!(test.take_message().unwrap().as_message().bytes(), b"cd");
    assert!(BodyEnd::is(&test.take_message().unwrap().as_message()));
    test.end_input();
    request.answer();
    assert_eq!(replies(&mut test), ["200 /p"]);
}

#[test]
fn a_broken_streamed_body_has_no_end() {
    for rest in ["zz\r\n", "5\r\nab", "2"] {
        let mut test = bare(streamed());
        test.receive(
            &[get("/first"), post("Transfer-Encoding: chunked", &format!("1\r\na\r\n{rest}"))].concat(),
        );
        test.end_input();
        let (first, _end, second) = (take(&mut test), test.take_message(), take(&mut test));
        assert!(std::iter::from_fn(|| test.take_message()).all(|it| !BodyEnd::is(&it.as_message())));
        first.answer();
        assert!(second.is_answered());
        assert_eq!(
            (replies(&mut test), reason(&mut test)),
            (vec!["200 /first".into(), "400".into()], "error")
        );
    }
    let mut test = serving(streamed(), relay());
    test.receive(&post("Transfer-Encoding: chunked", "1\r\na\r\nzz\r\n"));
    assert!(sent(&mut test).ends_with("\r\n\r\n1\r\na\r\n"));
    assert_eq!(reason(&mut test), "error");
}

#[test]
fn a_response_is_writable_in_its_turn_and_while_the_peer_reads() {
    let mut test = bare(Default::default());
    test.receive(&get("/").repeat(2));
    let (first, second) = (take(&mut test), take(&mut test));
    second.response(200).start().and(second.write("early")).and(second.write("")).unwrap();
    let room = second.writable().unwrap();
    test.set_send_window(Some(0));
    first.response(200).send("x".repeat(100 * KIB)).unwrap();
    test.run();
    assert!(!second.is_writable() && room.result().is_none());
    test.set_send_window(None);
    assert!(second.is_writable() && room.result().unwrap().is_ok());
    second.send(" late", PATIENCE).and(second.finish()).unwrap();
    assert_eq!(replies(&mut test)[1], "200 early late");
    assert_eq!(kind(second.write("more")), ErrorKind::InvalidArgument);
}

#[test]
fn a_response_cannot_pile_up_before_its_turn() {
    let mut test = bare(Default::default());
    test.receive(&get("/").repeat(2));
    let (_first, second) = (take(&mut test), take(&mut test));
    second.response(200).start().unwrap();
    let send = || kind(second.send("a", ms(1)));
    assert_eq!(std::thread::scope(|scope| scope.spawn(send).join().unwrap()), ErrorKind::TimedOut);
    let piece = buffer::Buffer::copy_from(&[0; MIB]);
    assert_eq!(kind((0..18).try_for_each(|_| second.write(&piece))), ErrorKind::Overloaded);
}

#[test]
fn a_content_length_is_held_to() {
    let mut test = bare(Default::default());
    test.receive(&get("/").repeat(3));
    let requests = take_all(&mut test);
    for request in &requests {
        request.response(200).header("Content-Length", "3").start().and(request.write("ab")).unwrap();
        assert_fails(request.write("cd"), ErrorKind::InvalidArgument, &["leaves 1 bytes"]);
    }
    assert_fails(requests[1].finish(), ErrorKind::InvalidArgument, &["1 bytes short"]);
    requests[0].write("c").and(requests[0].finish()).unwrap();
    let output = sent(&mut test);
    assert!(output.contains("\r\n\r\nabcHTTP") && output.ends_with("\r\n\r\nab"));
    assert_eq!((output.matches("200 OK").count(), reason(&mut test)), (2, "error"));
}

#[test]
fn a_response_that_is_dropped_unfinished_does_not_look_whole() {
    let mut test = bare(Default::default());
    test.receive(&get("/"));
    let request = take(&mut test);
    request.response(200).start().and(request.write("ab")).unwrap();
    drop(request);
    assert!(sent(&mut test).ends_with("2\r\nab\r\n") && test.has_ended_output());

    // Without chunks, only a reset can show it.
    let mut test = bare(Default::default());
    test.receive(b"GET / HTTP/1.0\r\n\r\n");
    take(&mut test).response(200).start().unwrap();
    assert_eq!((reason(&mut test), test.has_ended_output()), ("error", false));
}

#[test]
fn a_producer_hears_that_the_peer_has_gone() {
    for method in ["GET", "HEAD"] {
        let mut test = bare(Default::default());
        test.receive(format!("{method} / HTTP/1.1\r\nHost: h\r\n\r\n").as_bytes());
        let request = take(&mut test);
        request.response(200).start().unwrap();
        test.reset();
        assert_eq!([kind(request.write("a")), kind(request.send("a", PATIENCE))], [ErrorKind::Closed; 2]);
    }
}

#[test]
fn an_offer_of_http_2_is_an_ordinary_request() {
    let mut test = bare(streamed());
    test.receive(&post(
        "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk",
        "",
    ));
    let request = take(&mut test);
    assert!(!request.is_upgrade());
    assert!(BodyEnd::is(&test.take_message().unwrap().as_message()));
}

#[test]
fn an_offer_of_tls_is_an_ordinary_request() {
    let mut test = bare(streamed());
    test.receive(&post("Connection: Upgrade\r\nUpgrade: TLS/1.2", ""));
    assert!(!take(&mut test).is_upgrade());
}
