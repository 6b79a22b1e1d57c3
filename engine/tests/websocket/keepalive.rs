//! Pings, on the test channel's clock.

use std::time::Duration;

use ferrule::protocol::websocket::WebSocketOptions;

use crate::support::*;
use crate::wire::*;

const SECOND: Duration = Duration::from_secs(1);

fn ping() -> [Frame; 1] {
    [(PING, vec![])]
}

fn impatient() -> WebSocketOptions {
    WebSocketOptions { ping_interval: Some(SECOND), ping_timeout: Some(SECOND), ..Default::default() }
}

#[test]
fn a_peer_that_answers_lives_and_a_silent_one_is_given_up() {
    let mut test = echoing();
    for _ in 0..5 {
        test.advance(19 * SECOND);
        assert_eq!(sent(&mut test), []);
        test.advance(SECOND);
        assert_eq!(sent(&mut test), ping());
        test.receive(&masked(PONG, b""));
    }
    test.advance(39 * SECOND);
    assert_eq!((sent(&mut test), reason(&mut test)), (ping().into(), "still open"));
    test.advance(SECOND);
    assert_eq!((reason(&mut test), said_by_peer(&test)), ("idle", Some((1006, String::new()))));
}

#[test]
fn traffic_both_ways_needs_no_ping() {
    let mut test = upgraded(impatient(), "", echo());
    for _ in 0..10 {
        test.advance(ms(900));
        test.receive(&masked(TEXT, b"a"));
        assert_eq!(sent(&mut test), [(TEXT, b"a".into())]);
    }
}

#[test]
fn our_own_pushes_keep_no_dead_peer_alive() {
    let mut test = upgraded(impatient(), "", echo());
    for _ in 0..4 {
        test.channel().write("news").unwrap();
        test.advance(ms(500));
    }
    assert_eq!(reason(&mut test), "idle");
}

#[test]
fn our_own_pause_stops_the_clock_and_not_the_pings() {
    let mut test = upgraded(impatient(), "", echo());
    test.channel().pause().unwrap();
    for _ in 0..3 {
        test.advance(SECOND);
        assert_eq!(sent(&mut test), ping());
    }
    test.channel().resume().unwrap();
    test.advance(ms(900));
    assert_eq!(reason(&mut test), "still open");
}

#[test]
fn a_peer_that_takes_nothing_and_sends_nothing_is_given_up() {
    let mut test = upgraded(impatient(), "", echo());
    test.set_send_window(Some(0));
    test.channel().write(pattern(2 * MIB)).unwrap();
    test.advance(2 * SECOND);
    assert_eq!(reason(&mut test), "idle");
}

#[test]
fn pings_and_the_timeout_can_each_be_turned_off() {
    let mut test = upgraded(WebSocketOptions { ping_timeout: None, ..impatient() }, "", echo());
    test.advance(60 * SECOND);
    assert_eq!((sent(&mut test).len(), reason(&mut test)), (60, "still open"));
    let mut test = upgraded(WebSocketOptions { ping_interval: None, ..impatient() }, "", echo());
    test.advance(HOUR);
    assert_eq!((sent(&mut test), reason(&mut test)), (vec![], "still open"));
}
