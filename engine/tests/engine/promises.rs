//! Promises end exactly once, and say what became of their bytes.

use std::sync::mpsc;
use std::thread;

use ferrule::buffer::Buffer;
use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

#[test]
fn a_writes_promise_is_kept_when_its_last_byte_has_left() {
    let mut test = test_channel!(Lines::default());
    test.set_send_window(Some(3));
    let promise = test.channel().write_with_promise("abc").unwrap();
    test.run();
    assert!(promise.result().is_none() && !promise.cancel());
    test.set_send_window(Some(1));
    assert!(promise.result().unwrap().is_ok());
}

#[test]
fn a_failed_write_says_whether_any_of_it_had_left() {
    let ends: [fn(&mut TestChannel); 2] = [|it| it.channel().abort().unwrap(), TestChannel::reset];
    for (window, expected) in [(4, [Ok(()), Err(false), Err(false)]), (5, [Ok(()), Err(true), Err(false)])] {
        for end in ends {
            let mut test = TestChannel::new(no_handlers).unwrap();
            test.set_send_window(Some(window));
            let promises = [(); 3].map(|()| test.channel().write_with_promise("1234").unwrap());
            test.run();
            end(&mut test);
            test.run();
            assert_eq!(promises.map(|it| it.result().unwrap().map_err(|it| it.partly_sent())), expected);
        }
    }
}

#[test]
fn thousands_of_tiny_and_empty_writes_arrive_exactly_and_complete_in_order() {
    let options = ConnectionOptions { send_buffer_size: Some(1), ..Default::default() };
    let server = Server::with(loops(1), options, no_handlers);
    let (mut client, channel) = server.connect();
    let (source, log) = (Buffer::copy_from(&pattern(5000)), Log::default());
    let held = hold_up(&server.engine.loops()[0]);
    channel.write(pattern(512 * KIB)).unwrap();
    for number in 0..10_000 {
        let (piece, log) = (source.slice(number / 2..number / 2 + number % 2).unwrap(), log.clone());
        let note = move |result: Result<()>| log.push(result.map(|()| number).unwrap());
        channel.write_with_promise(piece).unwrap().on_done(note).unwrap();
    }
    channel.close().unwrap();
    drop(held);
    assert!(read_all(&mut client) == [pattern(512 * KIB), pattern(5000)].concat());
    closed(&channel);
    assert!(log.all() == (0..10_000).map(|it| it.to_string()).collect::<Vec<_>>());
}

#[test]
fn a_completion_runs_after_the_handler_that_wrote_has_returned() {
    let log = Log::default();
    let theirs = log.clone();
    let handler = on_message(move |cx, _| {
        for payload in ["", "small", "two\nlines", &"large".repeat(100 * KIB)] {
            let log = theirs.clone();
            cx.write_with_promise(payload)?.on_done(move |result| log.push(result.is_ok()))?;
        }
        theirs.push("returned");
        Ok(())
    });
    test_channel!(Lines::default(), handler, on_error(|_, _| Ok(()))).receive(b"\n");
    assert_eq!((&*log.all()[0], log.count("true"), log.count("false")), ("returned", 3, 1));
}

#[test]
fn a_channels_promise_calls_back_on_its_loop_even_when_it_has_ended() {
    let server = Server::start(no_handlers);
    let (_client, channel) = server.connect();
    let promise = channel.write_with_promise("x").unwrap();
    promise.wait(PATIENCE).unwrap();
    let (tell, told) = mpsc::channel();
    let again = tell.clone();
    promise.on_done(move |_| tell.send(is_loop_thread()).unwrap()).unwrap();
    assert_eq!(told.recv_timeout(PATIENCE), Ok(true));
    server.engine.stop().unwrap();
    promise.on_done(move |_| again.send(is_loop_thread()).unwrap()).unwrap();
    assert_eq!(told.try_recv(), Ok(false));
}

#[test]
fn writes_that_race_with_an_abort_all_end() {
    let server = Server::start(no_handlers);
    for _ in 0..20 {
        let (_client, channel) = server.connect();
        let write =
            || std::iter::from_fn(|| channel.write_with_promise("x").ok()).take(2000).collect::<Vec<_>>();
        let promises = thread::scope(|scope| {
            let writer = scope.spawn(write);
            let mut promises = vec![channel.write_with_promise("x").unwrap()];
            promises[0].wait(PATIENCE).unwrap();
            channel.abort().unwrap();
            promises.extend(writer.join().unwrap());
            promises
        });
        closed(&channel);
        assert!(promises.iter().all(|promise| promise.result().is_some()));
    }
}

#[test]
fn the_closed_promise_is_kept_after_the_last_callback() {
    let log = Log::default();
    let mut test = test_channel!(log.recorder());
    let theirs = log.clone();
    test.channel().closed().unwrap().on_done(move |reason| theirs.push(reason.unwrap())).unwrap();
    test.end_input();
    assert_eq!(log.all()[3..], ["closed peer_closed", "removed", "peer_closed"]);
    assert_eq!(closed(test.channel()), "peer_closed");
}

#[test]
fn a_users_promise_ends_once() {
    let ((promise, completer), log) = (Promise::pair(), Log::default());
    let note = |log: Log| move |result: Result<u32>| log.push(result.unwrap());
    promise.on_done(|_| panic!("this must not cost the other callbacks their turn")).unwrap();
    promise.on_done(note(log.clone())).unwrap();
    assert_eq!(kind(promise.wait(ms(1))), ErrorKind::TimedOut);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| promise.wait(PATIENCE));
        assert!(completer.complete(Ok(7)) && !completer.complete(Ok(8)) && !promise.cancel());
        assert_eq!(waiter.join().unwrap().unwrap(), 7);
    });
    promise.on_done(note(log.clone())).unwrap();
    assert_eq!(log.all(), ["7", "7"]);
}

#[test]
fn a_users_promise_fails_when_cancelled_or_abandoned() {
    let (promise, completer) = Promise::pair();
    assert!(promise.cancel() && !promise.cancel() && !completer.complete(Ok(())));
    assert_eq!(kind(promise.wait(PATIENCE)), ErrorKind::Cancelled);
    let (promise, _) = Promise::<()>::pair();
    assert_eq!(kind(promise.wait(PATIENCE)), ErrorKind::Cancelled);
}
