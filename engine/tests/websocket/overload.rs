//! WebSocket in a drain, within a quota, and under a frame timeout.

use ferrule::*;

use crate::support::*;
use crate::wire::*;

#[test]
fn a_drain_sends_the_last_reply_and_then_1001() {
    let mut test = echoing();
    let work = test.channel().hold_for("work").unwrap();
    test.channel().drain(HOUR).unwrap();
    test.channel().write("reply").unwrap();
    assert_eq!(sent(&mut test), [(TEXT, b"reply".to_vec())]);
    drop(work);
    assert_eq!(sent_code(&mut test), 1001);
    test.receive(&masked(CLOSE, &close_payload(1001, "")));
    assert_eq!(reason(&mut test), "drained");
}

#[test]
fn a_message_rate_counts_whole_messages() {
    let mut test = echoing();
    test.channel().set_limits(QuotaOptions { messages_per_second: Some(100), ..Default::default() }).unwrap();
    test.receive(&[masked(TEXT, b"a"), masked(2, b"b"), masked(0x80, b"c")].concat().repeat(200));
    test.advance(ms(1000));
    let first = sent(&mut test).len();
    assert!((105..=112).contains(&first), "{first}");
    test.advance(ms(3000));
    assert_eq!(first + sent(&mut test).len(), 400);
}

#[test]
fn a_message_has_the_frame_timeout_which_its_end_and_a_pause_renew() {
    let options = ConnectionOptions { frame_timeout: Some(ms(1000)), ..Default::default() };
    let mut test = TestChannel::with_options(options, |it| add!(it, server(Default::default()))).unwrap();
    test.receive(&request("/", ""));
    let (first, more, last) = (masked(2, b"a"), masked(0, b"b"), masked(0x80, b"c"));
    test.receive(&first);
    for _ in 0..3 {
        test.advance(ms(600));
        test.receive(&[&last[..], &first].concat());
    }
    test.channel().pause().unwrap();
    test.advance(ms(5000));
    test.channel().resume().unwrap();
    test.advance(ms(600));
    test.receive(&more);
    assert!(test.channel().is_open());
    test.advance(ms(600));
    assert!(!test.channel().is_open());
}
