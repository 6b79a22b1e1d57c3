//! What travels once the keys are there, and how it ends.

use ferrule::codec::{LengthField, Lines};
use ferrule::protocol::tls::*;
use ferrule::*;
use rustls::version::TLS13;

use crate::peers::*;
use crate::support::*;

fn recorded(log: &Log) -> TestChannel {
    test_channel!(server().handler(), Lines::default(), log.recorder())
}

fn closed_cleanly(test: &TestChannel) -> bool {
    TlsInfo::of(test.channel()).unwrap().peer_closed_cleanly()
}

/// Cuts a flight into pieces, given how many bytes came before it.
type Cut<'a> = dyn Fn(usize, &[u8]) -> Vec<Vec<u8>> + 'a;

/// With TLS 1.3 the last flight holds Finished, the requests and close_notify.
#[test]
fn a_whole_session_is_the_same_at_every_split() {
    let server = server();
    for version in VERSIONS {
        let run = |cut: &Cut<'_>| {
            let (log, mut peer, mut total) = (Log::default(), Peer::new(version), 0);
            let mut test = test_channel!(server.handler(), Lines::default(), log.recorder());
            while !peer.has_close_notify {
                let mut flight = peer.seal(b"");
                if !peer.connection.is_handshaking() {
                    flight.extend([peer.seal(b"one\ntw"), peer.seal(b"o\n")].concat());
                    peer.connection.send_close_notify();
                    flight.extend(peer.seal(b""));
                }
                assert!(!flight.is_empty(), "stuck after {:?}", log.all());
                cut(total, &flight).iter().for_each(|piece| test.receive(piece));
                total += flight.len();
                peer.take(&test.take_sent());
            }
            assert_eq!(log.all()[..5], ["added", "open", "message one", "message two", "input closed"]);
            assert!(closed_cleanly(&test) && test.take_error().is_none());
            test.end_input();
            assert_eq!(reason(&mut test), "peer_closed");
            total
        };
        let total = run(&|_, flight| flight.chunks(1).map(Vec::from).collect());
        for at in 0..total {
            run(&|before, flight| {
                let (front, back) = flight.split_at(at.saturating_sub(before).min(flight.len()));
                vec![front.into(), back.into()]
            });
        }
    }
}

#[test]
fn a_hello_in_many_records_is_put_together() {
    let mut test = test_channel!(server().handler(), echo());
    let mut peer = Peer::new(&TLS13);
    let hello = peer.seal(b"");
    for byte in &hello[5..] {
        test.receive(&[22, 3, 1, 0, 1, *byte]);
    }
    peer.seal(b"hi");
    peer.exchange(&mut test);
    assert_eq!(peer.received, b"hi");
    assert_eq!(TlsInfo::of(test.channel()).unwrap().server_name(), Some("localhost"));
}

#[test]
fn a_handshake_without_end_is_refused() {
    let mut test = test_channel!(server().handler());
    test.receive(&[22, 3, 1, 0, 4, 1, 0, 0xff, 0xff]);
    test.receive(&[22, 3, 1, 0, 1, 0].repeat(30_000));
    assert_eq!(test.take_error().unwrap().kind(), ErrorKind::Tls);
}

#[test]
fn small_writes_share_records_and_keep_their_order() {
    let mut test = test_channel!(server().handler(), LengthField::default(), echo());
    let mut peer = Peer::connected(&TLS13, &mut test);
    let small: Vec<u8> = (0..1000u32).flat_map(|it| framed(&it.to_be_bytes())).collect();
    test.receive(&peer.seal(&small));
    let sent = test.take_sent();
    peer.take(&sent);
    assert_eq!((count_records(&sent), &peer.received), (1, &small));

    let sizes = [0, 1, 16_375, 3, 16_380, 16_384, 2, 40_000, 7, 300_000, 16_379, 1];
    let mixed: Vec<u8> = sizes.into_iter().flat_map(|size| framed(&pattern(size))).collect();
    test.receive(&peer.seal(&mixed));
    peer.take(&test.take_sent());
    assert!(peer.received == [small, mixed].concat());
}

#[test]
fn a_promise_waits_until_the_kernel_has_the_whole_record() {
    let mut test = test_channel!(server().handler());
    let mut peer = Peer::connected(&TLS13, &mut test);
    test.set_send_window(Some(10));
    let promise = test.channel().write_with_promise("hello").unwrap();
    test.run();
    assert!(promise.result().is_none() && test.channel().backlog().unwrap() > 0);
    test.set_send_window(None);
    peer.take(&test.take_sent());
    assert!(promise.result().unwrap().is_ok() && peer.received == b"hello");
}

#[test]
fn records_that_come_during_a_pause_are_all_delivered_after_it() {
    let log = Log::default();
    let mut test = recorded(&log);
    let mut peer = Peer::connected(&TLS13, &mut test);
    test.channel().pause().unwrap();
    test.receive(&peer.seal(&[&[b'x'; 1023][..], b"\n"].concat().repeat(100)));
    peer.connection.send_close_notify();
    test.receive(&peer.seal(b""));
    assert_eq!(log.all(), ["added", "open"]);
    test.channel().resume().unwrap();
    test.run();
    assert_eq!((log.count("message"), log.count("input closed")), (100, 1));
}

#[test]
fn a_large_write_counts_as_backlog_and_close_notify_follows_it() {
    for version in VERSIONS {
        let mut test = test_channel!(server().handler());
        let mut peer = Peer::connected(version, &mut test);
        test.set_send_window(Some(0));
        test.channel().write(pattern(4 * MIB)).unwrap();
        test.run();
        assert!(test.channel().backlog().unwrap() > 4 * MIB && !test.channel().is_writable());
        test.channel().close().unwrap();
        while !test.has_ended_output() {
            assert!(!peer.has_close_notify);
            test.set_send_window(Some(300 * KIB));
            peer.take(&test.take_sent());
        }
        assert!(peer.has_close_notify && peer.received == pattern(4 * MIB));
    }
}

#[test]
fn one_write_may_pass_the_hard_limit_but_many_may_not() {
    let options = ConnectionOptions { pause_mark: 128 * KIB, hard_limit: 256 * KIB, ..Default::default() };
    let stalled = || {
        let mut test = TestChannel::with_options(options.clone(), |it| add!(it, server().handler())).unwrap();
        let peer = Peer::connected(&TLS13, &mut test);
        test.set_send_window(Some(0));
        (test, peer)
    };
    let (mut test, mut peer) = stalled();
    for size in [2 * MIB, 10] {
        test.channel().write(pattern(size)).unwrap();
        test.run();
    }
    test.set_send_window(None);
    peer.take(&test.take_sent());
    assert_eq!(peer.received.len(), 2 * MIB + 10);

    let (mut test, _) = stalled();
    let accepted = (0..1000).take_while(|_| (test.run(), test.channel().write([0; KIB])).1.is_ok()).count();
    assert!(accepted < 260, "{accepted}");
    assert_eq!(reason(&mut test), "slow_consumer");
}

#[test]
fn a_reply_may_follow_close_notify_but_no_input() {
    for version in VERSIONS {
        let log = Log::default();
        let mut test = recorded(&log);
        let (mut peer, hold) = (Peer::connected(version, &mut test), test.channel().hold().unwrap());
        peer.connection.send_close_notify();
        test.receive(&[peer.seal(b""), b"stray\n".to_vec()].concat());
        test.channel().write("late").unwrap();
        drop(hold);
        peer.take(&test.take_sent());
        assert!(peer.has_close_notify && peer.received == b"late\n" && test.take_error().is_none());
        assert_eq!(log.all()[..3], ["added", "open", "input closed"]);
    }
}

#[test]
fn a_bare_fin_is_quiet_after_a_message_and_an_error_inside_one() {
    for (plaintext, missing, is_error) in [("whole\n", 0, false), ("half", 0, true), ("whole\n", 3, true)] {
        let log = Log::default();
        let mut test = recorded(&log);
        let records = Peer::connected(&TLS13, &mut test).seal(plaintext.as_bytes());
        test.receive(&records[..records.len() - missing]);
        test.end_input();
        assert_eq!(log.count("message"), usize::from(!is_error));
        assert_eq!(log.count("error TruncatedFrame"), usize::from(is_error));
        assert!(reason(&mut test) == "peer_closed" && !closed_cleanly(&test));
    }
}

#[test]
fn a_damaged_record_closes_the_channel_even_if_the_error_is_taken() {
    let log = Log::default();
    let mut test = test_channel!(server().handler(), on_error(|cx, _| cx.write("plain")), log.recorder());
    let mut peer = Peer::connected(&TLS13, &mut test);
    let mut records = [peer.seal(b"good"), peer.seal(b"bad")].concat();
    *records.last_mut().unwrap() ^= 1;
    test.receive(&[records, peer.seal(b"later")].concat());
    assert_eq!(log.all()[2..], ["message good", "error Closed", "closed error", "removed"]);

    let sent = test.take_sent();
    peer.connection.read_tls(&mut &sent[..]).unwrap();
    let alert = rustls::Error::AlertReceived(rustls::AlertDescription::BadRecordMac);
    assert_eq!((count_records(&sent), peer.connection.process_new_packets().unwrap_err()), (1, alert));
    test.end_input();
    assert!(test.close_reason().unwrap().to_string().contains("does not decrypt"));
}

#[test]
fn the_peer_may_update_its_keys() {
    let mut test = test_channel!(server().handler(), echo());
    let mut peer = Peer::connected(&TLS13, &mut test);
    for _ in 0..3 {
        peer.connection.refresh_traffic_keys().unwrap();
        test.receive(&peer.seal(b"x"));
        peer.exchange(&mut test);
    }
    assert_eq!(peer.received, b"xxx");
}

#[test]
fn an_object_never_gets_past_tls() {
    let mut test = test_channel!(server().handler());
    Peer::connected(&TLS13, &mut test);
    test.channel().write(Object::new(7u8)).unwrap();
    assert_fails::<()>(Err(test.take_error().unwrap()), ErrorKind::Unencodable, &["u8", "tls"]);
}

#[test]
fn one_session_can_run_inside_another() {
    let (server, client) = (server(), client().with_server_name("localhost").unwrap());
    let mut pair = Pair {
        server: test_channel!(server.handler(), server.handler(), echo()),
        client: test_channel!(client.handler(), client.handler()),
    };
    pair.client.channel().write("twice").unwrap();
    pair.pump();
    assert_eq!(messages(&mut pair.client), [b"twice"]);
}

#[test]
fn handshakes_that_use_up_a_turns_share_do_not_hang_a_test_channel() {
    let (server, client) = (server(), client().with_server_name("localhost").unwrap());
    let mut pair = Pair { server: test_channel!(server.handler()), client: test_channel!(client.handler()) };
    for _ in 0..20 {
        pair.pump();
        pair.server.channel().pipeline().add(server.handler()).unwrap();
        pair.client.channel().pipeline().add(client.handler()).unwrap();
    }
    pair.client.channel().write("deep").unwrap();
    pair.pump();
    assert_eq!(messages(&mut pair.server), [b"deep"]);
}

#[test]
fn a_join_sends_close_notify_only_for_one_that_came() {
    for (version, is_clean) in VERSIONS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let [mut near, mut far] = [(); 2].map(|()| test_channel!(server().handler()));
        near.channel().join(far.channel()).unwrap();
        let [mut sender, mut receiver] = [&mut near, &mut far].map(|it| Peer::connected(version, it));
        near.receive(&sender.seal(b"perhaps all"));
        if is_clean {
            sender.connection.send_close_notify();
            near.receive(&sender.seal(b""));
        }
        near.end_input();
        receiver.take(&far.take_sent());
        assert_eq!((&receiver.received[..], receiver.has_close_notify), (&b"perhaps all"[..], is_clean));
        assert!(far.has_ended_output());
    }
}
