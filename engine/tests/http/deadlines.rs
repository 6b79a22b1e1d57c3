//! The server's timeouts, on the test channel's clock.

use std::time::Duration;

use ferrule::TestChannel;

use crate::support::*;
use crate::wire::*;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[track_caller]
fn assert_closes_after(test: &mut TestChannel, time: Duration, why: &str, last_replies: &[&str]) {
    test.advance(time - ms(50));
    assert_eq!(reason(test), "still open");
    test.advance(ms(100));
    assert_eq!(reason(test), why);
    assert_eq!(replies(test), last_replies);
}

#[test]
fn a_silent_peer_is_closed_at_the_deadline() {
    assert_closes_after(&mut bare(Default::default()), seconds(10), "idle", &[]);
}

#[test]
fn a_dripping_head_gets_a_408() {
    for is_first in [true, false] {
        let mut test = serving(Default::default(), describe());
        if !is_first {
            test.receive(&get("/"));
            test.advance(seconds(30));
            test.take_sent();
        }
        for byte in b"GET / HTT" {
            test.receive(&[*byte]);
            test.advance(seconds(1));
        }
        assert_closes_after(&mut test, seconds(1), "error", &["408"]);
    }
}

#[test]
fn an_idle_connection_is_closed_and_empty_lines_do_not_keep_it() {
    let mut test = serving(Default::default(), describe());
    for _ in 0..3 {
        test.receive(&get("/"));
        test.advance(seconds(70));
    }
    assert_eq!(replies(&mut test).len(), 3);
    test.receive(b"\r\n");
    assert_closes_after(&mut test, seconds(5), "idle", &[]);
}

#[test]
fn a_body_may_be_slow_but_not_silent() {
    let mut test = bare(Default::default());
    test.receive(&post("Content-Length: 9", ""));
    for _ in 0..8 {
        test.advance(seconds(29));
        test.receive(b"x");
    }
    assert_closes_after(&mut test, seconds(30), "error", &["408"]);
}

#[test]
fn no_clock_runs_while_the_peer_waits_for_us() {
    let mut test = bare(Default::default());
    test.receive(&get("/"));
    test.advance(HOUR);
    take(&mut test).answer();
    test.take_sent();
    assert_closes_after(&mut test, seconds(75), "idle", &[]);

    let mut test = serving(Default::default(), describe());
    test.receive(b"GET / HT");
    test.channel().pause().unwrap();
    test.receive(b"TP/1.1\r\nHost: h\r\n\r\n");
    test.advance(HOUR);
    test.channel().resume().unwrap();
    assert_eq!(replies(&mut test), ["200 GET /"]);
}
