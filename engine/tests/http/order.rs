//! Responses leave in order, whoever gives them and when, and only so much may wait.

use ferrule::protocol::http::{Request, ServerOptions};
use ferrule::*;

use crate::support::*;
use crate::wire::*;

/// Shelves /slow, fails on /fail, drops /drop, and answers the rest at once.
fn mixed(options: ServerOptions) -> (TestChannel, Shelf) {
    let shelf = Shelf::default();
    let kept = shelf.clone();
    let handler = on_message(move |cx, message| match Request::of(message).unwrap() {
        request if request.path() == "/slow" => {
            kept.lock().unwrap().push(Kept::of(message));
            Ok(())
        }
        request if request.path() == "/fail" => Err(Error::handler("on purpose")),
        request if request.path() == "/drop" => Ok(()),
        request => request.response(200).via(cx).send(request.path()),
    });
    (serving(options, handler), shelf)
}

fn answer_oldest(shelf: &Shelf) {
    shelf.lock().unwrap().remove(0).answer();
}

#[test]
fn slow_fast_and_malformed_are_answered_in_that_order() {
    let input = [get("/slow"), get("/fast"), b"nonsense\r\n".into(), get("/never")].concat();
    for pieces in splits(&input) {
        let (mut test, shelf) = mixed(Default::default());
        pieces.iter().for_each(|piece| test.receive(piece));
        test.end_input();
        assert_eq!((sent(&mut test), reason(&mut test)), (String::new(), "still open"));
        answer_oldest(&shelf);
        assert_eq!(replies(&mut test), ["200 /slow", "200 /fast", "400"]);
        assert_eq!(test.close_reason().unwrap().error().unwrap().kind(), ErrorKind::Protocol);
    }
}

#[test]
fn answers_in_every_order_leave_in_one_and_outlast_a_half_close() {
    for choices in 0..24 {
        let mut test = bare(Default::default());
        test.receive(&["/0", "/1", "/2", "/3"].map(get).concat());
        test.end_input();
        let (mut requests, mut choices) = (take_all(&mut test), choices);
        while let left @ 1.. = requests.len() {
            assert_eq!(reason(&mut test), "still open");
            requests.remove(choices % left).answer();
            choices /= left;
        }
        assert_eq!(replies(&mut test), ["200 /0", "200 /1", "200 /2", "200 /3"]);
        assert_eq!(reason(&mut test), "peer_closed");
    }
}

#[test]
fn a_100_waits_for_its_turn() {
    let (mut test, shelf) = mixed(Default::default());
    test.receive(&[get("/slow"), post("Expect: 100-continue\r\nContent-Length: 1", "")].concat());
    test.advance(HOUR);
    assert_eq!(sent(&mut test), "");
    answer_oldest(&shelf);
    assert_eq!(replies(&mut test), ["200 /slow", "100"]);
    test.receive(b"x");
    assert_eq!(replies(&mut test), ["200 /p"]);
}

#[test]
fn a_dropped_request_gets_a_500_in_order() {
    let (mut test, shelf) = mixed(Default::default());
    test.receive(&["/drop", "/a", "/slow", "/drop", "/b", "/drop"].map(get).concat());
    assert_eq!(replies(&mut test), ["500", "200 /a"]);
    shelf.lock().unwrap().clear();
    assert_eq!(replies(&mut test), ["500", "500", "200 /b", "500"]);
    assert_eq!(reason(&mut test), "still open");
}

#[test]
fn a_failure_gets_a_500_in_order_and_then_closes() {
    let (mut test, _) = mixed(Default::default());
    test.receive(&["/a", "/fail", "/never"].map(get).concat());
    assert_eq!((replies(&mut test), reason(&mut test)), (vec!["200 /a".into(), "500".into()], "error"));

    let (mut test, shelf) = mixed(Default::default());
    test.receive(&["/slow", "/a", "/fail", "/slow"].map(get).concat());
    assert_eq!(test.take_error().unwrap().message(), "on purpose");
    answer_oldest(&shelf);
    assert_eq!(replies(&mut test), ["200 /slow", "200 /a", "500"]);
    assert_eq!(test.close_reason().unwrap().error().unwrap().message(), "on purpose");
    assert!(shelf.lock().unwrap().is_empty());
}

#[test]
fn a_failure_that_a_handler_takes_leaves_the_connection_open() {
    let (mut test, _) = mixed(Default::default());
    test.channel().pipeline().add(on_error(|_, _| Ok(()))).unwrap();
    test.receive(&["/fail", "/a"].map(get).concat());
    assert_eq!(replies(&mut test), ["500", "200 /a"]);
    assert_eq!(reason(&mut test), "still open");
}

#[test]
fn a_close_answers_the_oldest_request_unless_its_response_has_begun() {
    for has_begun in [false, true] {
        let mut test = bare(Default::default());
        test.receive(&get("/").repeat(2));
        let requests = take_all(&mut test);
        if has_begun {
            requests[0].response(200).start().unwrap();
        }
        let room = requests[1].writable().unwrap();
        test.channel().raise(Error::handler("a worker failed")).unwrap();
        let output = sent(&mut test);
        assert_eq!((output.contains(" 500 "), output.contains(" 200 ")), (!has_begun, has_begun));
        assert_eq!(kind(requests[1].response(200).send("late")), ErrorKind::Closed);
        assert_eq!(kind(room.result().unwrap()), ErrorKind::Closed);
    }
}

#[test]
fn a_close_answers_the_oldest_request_while_another_thread_writes_earlier_responses() {
    for _ in 0..50 {
        let mut test = bare(ServerOptions { max_outstanding: 300, ..Default::default() });
        test.receive(&get("/").repeat(300));
        let mut requests = take_all(&mut test);
        let (_failing, first, second) = (requests.pop(), requests.remove(0), requests.remove(0));
        second.response(200).send("/").unwrap();
        requests.into_iter().for_each(Kept::answer);
        let writer = std::thread::spawn(|| first.answer());
        while !second.is_writable() && !writer.is_finished() {
            std::hint::spin_loop();
        }
        test.channel().raise(Error::handler("a worker failed")).unwrap();
        test.run();
        writer.join().unwrap();
        let mut replies = replies(&mut test);
        replies.dedup();
        assert_eq!(replies, ["200 /", "500"]);
        assert!(test.has_ended_output());
    }
}

#[test]
fn reading_pauses_while_too_many_requests_wait() {
    for most in [1, 4] {
        let mut test = bare(ServerOptions { max_outstanding: most, ..Default::default() });
        test.receive(&(0..20).flat_map(|it| get(&format!("/{it}"))).collect::<Vec<_>>());
        test.end_input();
        let mut waiting = take_all(&mut test);
        assert_eq!(waiting.len(), most);
        while !waiting.is_empty() {
            waiting.remove(0).answer();
            waiting.extend(take_all(&mut test));
            assert!(waiting.len() <= most);
        }
        assert_eq!(replies(&mut test), (0..20).map(|it| format!("200 /{it}")).collect::<Vec<_>>());
        assert_eq!(reason(&mut test), "peer_closed");
    }
}

#[test]
fn reading_pauses_while_large_bodies_or_responses_wait() {
    let mut test = bare(Default::default());
    test.receive(&post("Content-Length: 600000", &"x".repeat(600_000)).repeat(3));
    let waiting = take_all(&mut test);
    assert_eq!(waiting.len(), 2);
    waiting.into_iter().for_each(Kept::answer);
    take(&mut test).answer();

    test.receive(&get("/").repeat(2));
    let (first, second) = (take(&mut test), take(&mut test));
    second.response(200).send(vec![0; 2 * MIB]).unwrap();
    test.receive(&get("/"));
    assert!(test.take_message().is_none());
    first.answer();
    take(&mut test).answer();
}

#[test]
fn a_kept_request_is_not_used_again() {
    let shelf = Shelf::default();
    let kept = shelf.clone();
    let keep = on_message(move |cx, message| {
        kept.lock().unwrap().push(Kept::of(message));
        Request::of(message).unwrap().response(204).via(cx).send("")
    });
    let mut test = serving(Default::default(), keep);
    test.receive(&[get("/a"), post("Content-Length: 1", "x"), get("/%62")].concat());
    drop(test);
    let seen: Vec<_> =
        shelf.lock().unwrap().iter().map(|it| format!("{}{}", it.path(), text(it.body()))).collect();
    assert_eq!(seen, ["/a", "/px", "/b"]);
}
