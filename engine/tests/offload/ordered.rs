//! One message at a time, and what holds in both modes.

use std::io::Write;
use std::net::Shutdown;

use ferrule::codec::{LengthField, Lines};

use super::*;

#[test]
fn a_half_close_waits_for_the_answer_from_a_worker() {
    let ((_engine, pool), script) = (start(2, 100), Script::default());
    let theirs = script.clone();
    let server = Server::start(move |pipeline| add!(pipeline, Lines::default(), theirs.ordered(&pool)));
    let (mut client, channel) = server.connect();
    client.write_all(b"slow\n").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    script.log.wait_for("slow");
    std::thread::sleep(ms(200));
    script.gate.open("slow");
    assert_eq!(read_all(&mut client), b"slow\n");
    assert_eq!(closed(&channel), "peer_closed");
}

#[test]
fn events_keep_their_place_and_closed_comes_last() {
    let ((_engine, pool), log) = (start(4, 100), Log::default());
    let mut test = lines(Offload::new(&pool, log.recorder()).unwrap());
    test.receive(b"a\n");
    test.channel().fire(&Object::new("news")).unwrap();
    test.receive(b"b\nc");
    test.end_input();
    assert_eq!(await_close(&mut test), "peer_closed");
    log.wait_for("removed");
    let wanted = "added, open, message a, event news, message b, error TruncatedFrame, input closed, \
                  closed peer_closed, removed";
    assert_eq!(log.all().join(", "), wanted);
}

#[test]
fn a_reply_does_not_wait_for_a_slow_message_in_its_batch() {
    let ((_engine, pool), script) = (start(1, 100), Script::default());
    let theirs = script.clone();
    let server = Server::start(move |pipeline| add!(pipeline, Lines::default(), theirs.ordered(&pool)));
    let (mut client, _) = server.connect();
    for round in 0..20 {
        client.write_all(format!("a\nb\nslow{round:02}\nc\nd\ne\n").as_bytes()).unwrap();
        assert_eq!(read_exactly(&mut client, 4), b"a\nb\n");
        script.gate.open(&format!("slow{round:02}"));
        assert_eq!(read_exactly(&mut client, 13), format!("slow{round:02}\nc\nd\ne\n").as_bytes());
    }
}

#[test]
fn handlers_may_write_several_messages_or_none_and_close() {
    let ((_engine, pool), script) = (start(4, 100), Script::default());
    for stage in script.each_way(&pool) {
        let mut test = lines(stage);
        test.receive(b"a\nsilent\ntwice\nb\nbye\nlost\n");
        assert_sends(&mut test, "a\nonce\ntwice\nb\nbye\n");
        assert_eq!((await_close(&mut test), test.take_sent()), ("local", vec![]));
    }
}

#[test]
fn a_close_ends_the_messages_but_a_reset_does_not() {
    let (_engine, pool) = start(1, 100);
    for (is_reset, wanted) in [(false, "slow closed"), (true, "slow silent silent closed")] {
        let script = Script { takes_errors: true, ..Script::default() };
        let quiet = on_error(|_, _| Ok(()));
        let mut test = test_channel!(Lines::default(), script.ordered(&pool), quiet);
        test.receive(b"slow\n");
        script.log.wait_for("slow");
        test.receive(b"silent\nsilent\n");
        if is_reset {
            test.reset()
        } else {
            test.channel().close().unwrap()
        }
        await_close(&mut test);
        script.gate.open("slow");
        script.log.wait_for("closed");
        assert_eq!(script.log.all().join(" "), wanted);
    }
}

#[test]
fn a_failure_goes_to_the_handlers_own_error_callback_in_its_place() {
    let ((_engine, pool), script) = (start(4, 100), Script { takes_errors: true, ..Script::default() });
    for stage in script.each_way(&pool) {
        let mut test = lines(stage);
        test.receive(b"a\nfail\nb\npanic\nc\n");
        assert_sends(&mut test, "a\nHandler\nb\nHandler\nc\n");
    }
}

#[test]
fn later_replies_wait_until_a_failure_has_been_taken() {
    let ((_engine, pool), script) = (start(4, 100), Script::default());
    for stage in script.each_way(&pool) {
        let mut test =
            test_channel!(Lines::default(), stage, on_error(|cx, error| cx.write(error.message())));
        test.receive(b"a\nfail\nb\nc\nd\nfail\ne\n");
        assert_sends(&mut test, "a\nit failed\nb\nc\nd\nit failed\ne\n");
    }
}

#[test]
fn a_failure_that_nobody_takes_closes_with_no_later_reply() {
    let ((_engine, pool), script) = (start(4, 100), Script::default());
    for stage in script.each_way(&pool) {
        let mut test = lines(stage);
        test.receive(b"a\nfail\nb\nc\nd\n");
        assert_eq!((await_close(&mut test), test.take_sent()), ("error", b"a\n".to_vec()));
        assert_eq!(test.take_error().unwrap().message(), "it failed");
    }
}

#[test]
fn what_is_passed_on_comes_before_events_and_the_end_of_input() {
    let ((_engine, pool), gate, log) = (start(2, 100), Gate::default(), Log::default());
    let theirs = gate.clone();
    let pass_slowly = on_message(move |cx, message| {
        theirs.pass("*");
        cx.pass(message);
        Ok(())
    });
    let mut test = test_channel!(Lines::default(), Offload::new(&pool, pass_slowly)?, log.recorder());
    test.receive(b"a\nb\n");
    test.channel().fire(&Object::new("news")).unwrap();
    test.end_input();
    gate.open("*");
    await_close(&mut test);
    assert_eq!(log.all()[2..6], ["message a", "message b", "event news", "input closed"]);
}

#[test]
fn objects_text_and_large_messages_arrive_as_they_were() {
    let (_engine, pool) = start(2, 100);
    let pass_on = || {
        Ok(on_message(|cx, message| {
            cx.pass(message);
            Ok(())
        }))
    };
    for stage in [Offload::new(&pool, pass_on().unwrap()), Offload::parallel(&pool, pass_on)] {
        let vary = on_message(|cx, _| {
            cx.pass(Object::new(7u8));
            cx.pass("text");
            cx.pass(pattern(100 * KIB));
            cx.pass(b"");
            Ok(())
        });
        let (mut test, mut got) = (test_channel!(vary, stage?), Vec::new());
        test.receive(b"go");
        run_until(&mut test, "all had come", |test| {
            got.extend(test.take_message());
            got.len() == 4
        });
        let [object, text, large, empty] = [0, 1, 2, 3].map(|index| got[index].as_message());
        assert_eq!(object.object().unwrap().get(), Some(&7u8));
        assert_eq!((text.kind(), text.bytes()), (MessageKind::Text, &b"text"[..]));
        assert!(large.bytes() == pattern(100 * KIB) && empty.bytes().is_empty());
    }
}

#[test]
fn timers_run_on_a_worker_in_turn_and_do_not_pile_up() {
    struct Ticking(Script);
    impl Handler for Ticking {
        fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
            cx.schedule(Schedule::every(ms(10)), |this: &mut Self, cx| {
                this.0.on_message(cx, &"tick".into())
            })?;
            self.0.on_message(cx, message)
        }
    }
    let ((_engine, pool), script) = (start(2, 100), Script::default());
    let mut test = lines(Offload::new(&pool, Ticking(script.clone())).unwrap());
    test.receive(b"slow\n");
    script.log.wait_for("slow");
    test.advance(ms(100));
    script.gate.open("slow");
    assert_sends(&mut test, "slow\ntick\n");
    eventually("the worker was idle", || pool.stats().running == 0);
    test.advance(ms(10));
    assert_sends(&mut test, "tick\n");
}

#[test]
fn a_successor_gets_the_messages_that_had_not_begun() {
    let ((_engine, pool), script) = (start(1, 100), Script { takes_errors: true, ..Script::default() });
    let mut test = lines(script.ordered(&pool));
    test.receive(b"slow\na\nb\n");
    script.log.wait_for("slow");
    test.channel().pipeline().insert(Place::InsteadOf("Script"), None, Box::new(echo())).unwrap();
    assert_sends(&mut test, "a\nb\n");
    script.gate.open("slow");
    test.end_input();
    await_close(&mut test);
    assert_eq!((script.log.all(), pool.stats().queued), (vec!["slow".to_owned()], 0));
}

#[test]
fn a_promise_from_a_worker_is_kept() {
    let ((_engine, pool), log) = (start(2, 100), Log::default());
    let theirs = log.clone();
    let make = move || {
        let log = theirs.clone();
        Ok(on_message(move |cx, line| {
            let log = log.clone();
            cx.write_with_promise(line)?.on_done(move |sent| log.push(sent.is_ok()))
        }))
    };
    for stage in [Offload::new(&pool, make().unwrap()), Offload::parallel(&pool, make)] {
        let mut test = lines(stage.unwrap());
        test.receive(b"a\n");
        run_until(&mut test, "the promise had ended", |_| log.take() == ["true"]);
    }
}

#[test]
fn codecs_and_wrong_options_are_refused() {
    let ((_engine, pool), script) = (start(1, 1), Script::default());
    assert_fails(Offload::new(&pool, LengthField::default()), ErrorKind::InvalidArgument, &["length_field"]);
    assert_fails(script.ordered(&pool).by_key(|_| Ok(0)), ErrorKind::InvalidArgument, &["parallel"]);
    let options = OffloadOptions { window: 0, ..Default::default() };
    assert_fails(script.ordered(&pool).with_options(options), ErrorKind::InvalidArgument, &["window"]);
}
