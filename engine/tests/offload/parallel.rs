//! Messages side by side: the window, timeouts and keys.

use super::*;

fn with(stage: Offload, window: usize, timeout: u64) -> TestChannel {
    lines(
        stage
            .with_options(OffloadOptions { window, timeout: Some(ms(timeout)), ..Default::default() })
            .unwrap(),
    )
}

#[test]
fn replies_are_put_back_in_order_within_the_window() {
    let ((_engine, pool), script) = (start(8, 100), Script::default());
    let mut test = with(script.parallel(&pool), 3, 1000);
    test.receive(b"slow1\nslow2\ntwice\nlast\n");
    eventually("the window was full", || script.log.all().len() == 3);
    script.gate.open("slow2");
    eventually("only the first was running", || pool.stats().running == 1);
    assert_eq!((test.take_sent(), script.log.count("last")), (vec![], 0));
    script.gate.open("slow1");
    assert_sends(&mut test, "slow1\nslow2\nonce\ntwice\nlast\n");
}

#[test]
fn many_messages_keep_their_order() {
    let ((_engine, pool), script) = (start(4, 50), Script::default());
    let mut test = lines(script.parallel(&pool));
    test.receive(numbered(2000).as_bytes());
    test.end_input();
    assert_sends(&mut test, &numbered(2000));
    assert_eq!((await_close(&mut test), pool.stats().queued), ("peer_closed", 0));
}

#[test]
fn a_timeout_is_an_error_in_the_messages_place_and_the_late_reply_is_dropped() {
    let ((_engine, pool), script) = (start(2, 100), Script { takes_errors: true, ..Script::default() });
    let mut test = with(script.parallel(&pool), 4, 100);
    test.receive(b"slow1\na\n");
    eventually("one was stuck", || script.log.all().len() == 2 && pool.stats().running == 1);
    test.advance(ms(60));
    test.receive(b"slow2\n");
    script.log.wait_for("slow2");
    test.receive(b"unrun\n");
    test.advance(ms(39));
    assert_eq!(test.take_sent(), b"");
    test.advance(ms(1));
    assert_sends(&mut test, "TimedOut\na\n");
    test.advance(ms(60));
    assert_sends(&mut test, "TimedOut\nTimedOut\n");
    assert_eq!((pool.stats().timed_out, pool.stats().queued), (3, 0));

    script.gate.open("slow1");
    test.receive(b"b\n");
    assert_sends(&mut test, "b\n");
    test.end_input();
    await_close(&mut test);
    eventually("only the straggler was running", || pool.stats().running == 1);
    assert_eq!((script.log.count("closed"), script.log.count("unrun")), (0, 0));
    script.gate.open("slow2");
    script.log.wait_for("closed");
}

#[test]
fn a_timeout_that_nobody_takes_closes_the_channel() {
    let ((_engine, pool), script) = (start(2, 100), Script::default());
    let mut test = with(script.parallel(&pool), 4, 100);
    test.receive(b"slow\na\n");
    script.log.wait_for("slow");
    eventually("the other had finished", || script.log.count("a") == 1 && pool.stats().running == 1);
    test.advance(ms(100));
    assert_eq!((await_close(&mut test), test.take_sent()), ("error", vec![]));
    assert_fails(Err::<(), _>(test.take_error().unwrap()), ErrorKind::TimedOut, &["still running", "100ms"]);
    script.gate.open("*");
}

#[test]
fn one_key_runs_one_at_a_time_across_channels_while_others_go_on() {
    let ((_engine, pool), script) = (start(4, 100), Script::default());
    let by_last_byte = |message: &Message<'_>| Ok(message.bytes().last().copied().unwrap_or(0).into());
    let [mut first, mut second] =
        [(); 2].map(|()| lines(script.parallel(&pool).by_key(by_last_byte).unwrap()));
    eventually("both had opened", || pool.stats().running == 0);
    first.receive(b"slow x\n");
    script.log.wait_for("slow x");
    second.receive(b"1 x\n2 x\n3 y\n");
    script.log.wait_for("3 y");
    assert_eq!((script.log.all().len(), second.take_sent()), (2, vec![]));
    script.gate.open("*");
    assert_sends(&mut second, "1 x\n2 x\n3 y\n");
    assert_eq!(script.log.all(), ["slow x", "3 y", "1 x", "2 x"]);
}

#[test]
fn an_event_waits_for_the_messages_before_it() {
    let ((_engine, pool), script, log) = (start(4, 100), Script::default(), Log::default());
    let mut test = test_channel!(codec::Lines::default(), script.parallel(&pool), log.recorder());
    test.receive(b"slow\npass\n");
    test.channel().fire(&Object::new("news")).unwrap();
    test.receive(b"after\n");
    script.log.wait_for("pass");
    script.gate.open("slow");
    assert_sends(&mut test, "slow\nafter\n");
    assert_eq!(log.all()[2..], ["message pass", "event news"]);
}
