//! The closing handshake.

use std::time::Duration;

use ferrule::ErrorKind::InvalidArgument;
use ferrule::protocol::websocket::{self, WebSocketOptions};
use ferrule::*;

use crate::support::*;
use crate::wire::*;

/// Notes the peer's Close frame as its closed event finds it.
struct Mourner(Log);

impl Handler for Mourner {
    fn on_closed(&mut self, cx: &mut Context<'_>, reason: &CloseReason) -> Result<()> {
        let close = websocket::peer_close(cx.channel()).unwrap();
        self.0.push(format_args!("{} {} {}", reason.name(), close.code, close.reason));
        Ok(())
    }
}

#[test]
fn the_peers_close_is_answered_once_and_can_be_read() {
    for (payload, answer, heard) in [
        (close_payload(1000, ""), close_payload(1000, ""), "peer_closed 1000 "),
        (close_payload(4321, "adiós"), close_payload(4321, ""), "peer_closed 4321 adiós"),
        (vec![], vec![], "peer_closed 1005 "),
    ] {
        let log = Log::default();
        let mut test = upgraded(WebSocketOptions::default(), "", Mourner(log.clone()));
        assert_eq!(said_by_peer(&test), None);
        test.receive(&[masked(CLOSE, &payload), masked(TEXT, b"late"), masked(CLOSE, b"")].concat());
        assert_eq!(sent(&mut test), [(CLOSE, answer)]);
        assert_eq!((log.all(), messages(&mut test)), (vec![heard.to_owned()], vec![]));
    }
}

#[test]
fn a_bare_fin_gets_no_frame() {
    let log = Log::default();
    let mut test = upgraded(WebSocketOptions::default(), "", Mourner(log.clone()));
    test.end_input();
    assert_eq!((sent(&mut test), log.all()), (vec![], vec!["peer_closed 1006 ".to_owned()]));
    assert!(test.take_error().is_none());
}

#[test]
fn our_close_follows_our_writes_and_waits_for_the_answer() {
    let mut test = test_channel!(server(WebSocketOptions::default()));
    test.receive(&request("/", ""));
    test.take_sent();
    test.channel().pause().unwrap();
    test.channel().write("last").unwrap();
    websocket::close(test.channel(), 4000, "done").unwrap();
    websocket::close(test.channel(), 4001, "again").unwrap();
    assert_eq!(sent(&mut test), [(TEXT, b"last".into()), (CLOSE, close_payload(4000, "done"))]);
    test.receive(
        &[masked(TEXT, b"crossed"), masked(0x02, b"a"), masked(0x80, b"b"), masked(PING, b"")].concat(),
    );
    assert!(!test.has_ended_output());
    test.receive(&masked(CLOSE, &close_payload(1001, "me too")));
    assert_eq!((sent(&mut test), reason(&mut test), messages(&mut test)), (vec![], "user", vec![]));
    assert_eq!(said_by_peer(&test), Some((1001, "me too".into())));
}

#[test]
fn both_sides_at_once_send_one_frame_each() {
    let closing = on_message(|cx, _| websocket::close(cx.channel(), 1008, ""));
    let mut test = upgraded(WebSocketOptions::default(), "", closing);
    test.receive(
        &[masked(TEXT, b"quit"), masked(TEXT, b"more"), masked(CLOSE, &close_payload(1000, ""))].concat(),
    );
    assert_eq!((sent_code(&mut test), reason(&mut test)), (1008, "user"));
    assert_eq!(said_by_peer(&test), Some((1000, String::new())));
}

#[test]
fn an_unanswered_close_has_a_deadline() {
    let mut test = echoing();
    test.channel().close().unwrap();
    test.advance(ms(4999));
    assert_eq!((sent_code(&mut test), reason(&mut test)), (1000, "still open"));
    test.advance(ms(1));
    assert_eq!((sent(&mut test), reason(&mut test)), (vec![], "local"));
    assert_eq!(said_by_peer(&test), Some((1006, String::new())));
}

#[test]
fn each_reason_has_its_code_and_an_error_stays_secret() {
    use CloseReason::*;
    let secret = Error(ferrule::Error::handler("the password is wrong"));
    for (why, code) in [
        (EngineStopped, 1001),
        (Drained, 1001),
        (LoginTimeout, 1008),
        (secret, 1011),
        (User(4999), 4999),
        (User(1006), 1000),
        (User(7), 1000),
    ] {
        let mut test = echoing();
        test.channel().close_with(why).unwrap();
        assert_eq!(sent(&mut test), [(CLOSE, close_payload(code, ""))]);
    }
}

#[test]
fn a_code_or_reason_that_cannot_be_sent_closes_nothing() {
    let test = echoing();
    for code in [0, 999, 1004, 1005, 1006, 1015, 2999, 5000] {
        assert_fails(websocket::close(test.channel(), code, ""), InvalidArgument, &["3000 to 4999"]);
    }
    assert_fails(websocket::close(test.channel(), 1000, &"é".repeat(62)), InvalidArgument, &["123", "124"]);
    assert!(test.channel().is_open());
}

#[test]
fn a_held_reply_goes_before_the_answer_but_cannot_delay_it_for_long() {
    for is_quick in [true, false] {
        let mut test = echoing();
        let hold = test.channel().hold().unwrap();
        test.receive(&masked(CLOSE, &close_payload(1000, "")));
        test.advance(ms(999));
        test.channel().write("reply").unwrap();
        assert_eq!(sent(&mut test), [(TEXT, b"reply".into())]);
        if is_quick {
            drop(hold)
        } else {
            test.advance(Duration::from_millis(1))
        }
        assert_eq!((sent_code(&mut test), reason(&mut test)), (1000, "peer_closed"));
    }
}

#[test]
fn after_a_half_close_messages_come_until_the_peers_close() {
    let log = Log::default();
    let mut test = upgraded(WebSocketOptions::default(), "", log.recorder());
    test.channel().half_close().unwrap();
    assert_eq!(sent_code(&mut test), 1000);
    test.receive(&[masked(TEXT, b"reply"), masked(CLOSE, b"")].concat());
    assert_eq!(sent(&mut test), []);
    assert_eq!(
        log.all(),
        ["added", "open", "message reply", "input closed", "closed peer_closed", "removed"]
    );
}
