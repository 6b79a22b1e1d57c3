//! Timers of loops, channels and handlers.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ferrule::*;

use crate::support::*;

#[test]
fn a_loops_timers_run_by_deadline_and_never_early() {
    let (engine, log) = (Engine::start(on_caller()).unwrap(), Log::default());
    let started = Instant::now();
    for delay in [0, 0, 1, 10, 30] {
        let log = log.clone();
        let note = move || log.push(format_args!("{delay} {}", started.elapsed() >= ms(delay)));
        engine.next_loop().schedule(ms(delay), note).unwrap();
    }
    assert_eq!(engine.stats().timers, 5);
    turn_until(&engine, "all had run", || engine.stats().timers == 0);
    assert_eq!(log.all(), ["0 true", "0 true", "1 true", "10 true", "30 true"]);
}

#[test]
fn an_earlier_timer_wakes_a_sleeping_loop() {
    let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
    let late = engine.next_loop().schedule(HOUR, || ()).unwrap();
    let theirs = log.clone();
    let ticks = engine.next_loop().schedule(Schedule::every(ms(1)), move || theirs.push("tick")).unwrap();
    eventually("it had repeated", || log.count("tick") >= 3);
    assert!(ticks.cancel() && late.cancel() && !late.cancel());
    drop(hold_up(engine.next_loop()));
    let count = log.count("tick");
    std::thread::sleep(ms(20));
    assert_eq!((log.count("tick"), engine.stats().timers), (count, 0));
}

#[test]
fn a_channels_timers_run_at_their_times_and_equal_ones_in_order() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    for (when, text) in
        [(Schedule::once(ms(25)), "b"), (Schedule::once(ms(25)), "c"), (Schedule::every(ms(10)), "a")]
    {
        test.channel().schedule(when, move |cx| cx.write(text)).unwrap();
    }
    test.advance(ms(9));
    assert_eq!(test.take_sent(), b"");
    test.advance(ms(31));
    assert_eq!(test.take_sent(), b"aabcaa");
}

#[test]
fn cancelling_drops_the_callback_at_once() {
    let (mut test, log) = (TestChannel::new(no_handlers).unwrap(), Log::default());
    let guard = log.on_drop("dropped");
    let timer = test.channel().schedule(HOUR, move |cx| cx.write(size_of_val(&guard).to_string())).unwrap();
    test.run();
    assert!(timer.cancel());
    assert_eq!(log.all(), ["dropped"]);
    test.advance(2 * HOUR);
    assert_eq!(test.take_sent(), b"");
}

#[test]
fn a_repeating_timer_can_cancel_itself() {
    let (mut test, own) = (TestChannel::new(no_handlers).unwrap(), Arc::new(OnceLock::<Timer>::new()));
    let theirs = own.clone();
    let once = move |cx: &mut Context<'_>| cx.write(theirs.get().unwrap().cancel().to_string());
    own.set(test.channel().schedule(Schedule::every(ms(1)), once).unwrap()).unwrap();
    test.advance(ms(10));
    assert_eq!(test.take_sent(), b"true");
}

#[test]
fn a_handlers_timer_gets_its_state_and_ends_when_it_is_removed() {
    struct Counter(u8);
    impl Handler for Counter {
        fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
            let tick = |this: &mut Self, cx: &mut Context<'_>| {
                this.0 += 1;
                cx.write([this.0])
            };
            cx.schedule(Schedule::every(ms(10)), tick).map(drop)
        }
    }
    let mut test = test_channel!(Counter(0));
    test.advance(ms(30));
    test.channel().pipeline().remove("Counter").unwrap();
    test.advance(ms(30));
    assert_eq!(test.take_sent(), [1, 2, 3]);
}

#[test]
fn removing_a_handler_frees_its_timers_at_once() {
    let log = Log::default();
    let mut guard = Some(log.on_drop("dropped"));
    let start_timer = on_message(move |cx, _| {
        let guard = guard.take();
        cx.handle().schedule(HOUR, move |cx| cx.write(guard.is_some().to_string())).map(drop)
    });
    let mut test = test_channel!(start_timer);
    test.channel().schedule(HOUR, |cx| cx.write("the channel's own")).unwrap();
    test.receive(b"!");
    test.channel().pipeline().remove("on_message").unwrap();
    test.run();
    assert_eq!(log.all(), ["dropped"]);
    test.advance(HOUR);
    assert_eq!(test.take_sent(), b"the channel's own");
}

#[test]
fn timers_end_with_their_channel_and_with_their_engine() {
    let server = Server::start(no_handlers);
    let (client, channel) = server.connect();
    let timers = [channel.schedule(HOUR, |_| Ok(())), server.engine.next_loop().schedule(HOUR, || ())];
    drop(client);
    closed(&channel);
    assert_eq!(server.engine.stats().timers, 1);
    server.engine.stop().unwrap();
    assert_eq!(server.engine.stats().timers, 0);
    assert!(timers.into_iter().all(|timer| !timer.unwrap().cancel()));
}

#[test]
fn a_failing_timer_closes_its_channel() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    test.channel().schedule(Schedule::every(ms(1)), |_| panic!("in a timer")).unwrap();
    test.advance(ms(5));
    assert!(test.take_error().unwrap().message().contains("in a timer"));
    assert_eq!(reason(&mut test), "error");
}

#[test]
fn impossible_times_are_refused() {
    let engine = Engine::start(on_caller()).unwrap();
    for when in [Schedule::every(Duration::ZERO), Schedule::once(Duration::MAX)] {
        assert_fails(engine.next_loop().schedule(when, || ()), ErrorKind::InvalidArgument, &["1ms"]);
    }
    assert_eq!(engine.stats().timers, 0);
}

#[test]
fn timers_that_callbacks_start_keep_their_order_and_end_with_their_handler() {
    let start = on_message(|cx, line| {
        let text = line.text()?.to_owned();
        if text == "queued" {
            cx.channel().write("mail")?;
        }
        let timer = cx.run_later(ms(10), move |cx| cx.write(&text))?;
        assert!(line.bytes() != b"cancelled" || timer.cancel() && !timer.cancel());
        Ok(())
    });
    let mut test = test_channel!(codec::Lines::default(), start);
    test.receive(b"direct\ncancelled\nqueued\nlast\n");
    test.advance(ms(9));
    assert_eq!(test.take_sent(), b"mail\n");
    test.advance(ms(1));
    assert_eq!(test.take_sent(), b"direct\nqueued\nlast\n");

    test.receive(b"never\n");
    test.channel().pipeline().remove("on_message").unwrap();
    test.advance(HOUR);
    assert_eq!(test.take_sent(), b"");
}
