//! Timed batching.

use ferrule::codec::Lines;
use ferrule::handlers::{Batching, BatchingOptions, Outbox, OutboxOptions};

use super::support::*;
use super::*;

fn batching() -> Batching {
    Batching::new(BatchingOptions { delay: ms(10), max_bytes: 100 }).unwrap()
}

/// The handler in front of the encoder, and behind it.
fn either_side() -> [TestChannel; 2] {
    [test_channel!(batching(), Lines::default()), test_channel!(Lines::default(), batching())]
}

#[test]
fn writes_leave_together_when_the_first_has_waited_its_time() {
    for mut test in either_side() {
        for _ in 0..2 {
            test.channel().write("a").unwrap();
            test.advance(ms(6));
            test.channel().write("").unwrap();
            test.advance(ms(3));
            assert_eq!(test.take_sent(), b"");
            test.advance(ms(1));
            assert_eq!(test.take_sent(), b"a\n\n");
        }
    }
}

#[test]
fn a_full_batch_or_a_large_write_does_not_wait() {
    for mut test in either_side() {
        (0..5).for_each(|_| test.channel().write([b'x'; 30]).unwrap());
        assert_eq!(sent_lines(&mut test).len(), 4);
        test.channel().write([b'y'; 1000]).unwrap();
        assert_eq!(sent_lines(&mut test), ["x".repeat(30), "y".repeat(1000)]);
    }
}

#[test]
fn a_flush_a_close_and_an_edit_send_the_batch() {
    let calls: [fn(&Channel) -> Result<()>; 5] = [
        Channel::flush,
        Channel::close,
        Channel::half_close,
        |channel| channel.pipeline().remove("batching"),
        |channel| {
            let cipher = encoder(|cx: &mut Context<'_>, _: &Message<'_>| cx.write("encrypted"));
            channel.pipeline().insert(Place::First, None, Box::new(cipher)).map(drop)
        },
    ];
    for call in calls {
        for mut test in either_side() {
            test.channel().write("a").unwrap();
            call(test.channel()).unwrap();
            assert_eq!(test.take_sent(), b"a\n");
        }
    }
}

#[test]
fn a_promise_is_kept_only_when_all_of_its_write_has_left() {
    let in_pieces = encoder(|cx: &mut Context<'_>, message: &Message<'_>| {
        message.bytes().chunks(1).try_for_each(|piece| cx.write(piece))
    });
    let mut test = test_channel!(batching(), in_pieces);
    test.set_send_window(Some(4));
    test.channel().write("ab").unwrap();
    let promise = test.channel().write_with_promise("cde").unwrap();
    test.advance(HOUR);
    assert_eq!((test.take_sent(), outcome(&promise)), (b"abcd".into(), None));
    test.set_send_window(Some(1));
    assert_eq!(outcome(&promise), Some(Ok(())));

    test.set_send_window(Some(2));
    test.channel().write("fg").unwrap();
    let promise = test.channel().write_with_promise("h").unwrap();
    test.channel().abort().unwrap();
    test.run();
    assert!(!promise.result().unwrap().unwrap_err().partly_sent());
}

#[test]
fn a_mark_never_spreads_to_the_writes_before_it() {
    let outbox = Outbox::new(OutboxOptions { max_messages: 3, ..Default::default() }).unwrap();
    let mut test = test_channel!(Lines::default(), outbox, batching());
    test.set_send_window(Some(0));
    test.channel().write(vec![b'x'; 100 * KIB]).unwrap();
    test.channel().write("kept").unwrap();
    (0..3).for_each(|_| test.channel().write(Marked::droppable([b'y'; 200])).unwrap());
    assert_eq!(reason(&mut test), "slow_consumer");
}
