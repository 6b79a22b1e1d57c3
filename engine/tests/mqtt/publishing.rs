//! The window, the queue, and the ways in which a publish ends.

use std::io::BufReader;
use std::thread;

use ferrule::protocol::mqtt::*;
use ferrule::*;

use crate::peers::*;
use crate::support::*;

#[test]
fn unacknowledged_publishes_are_sent_again_in_order_within_the_new_window() {
    let script = Script::new();
    let client = script.client(ClientOptions { max_in_flight: Some(2), ..persistent() });
    let promises = ["a", "b", "c", "d", "e"].map(|topic| publish(&client, topic, 1));
    let mut peer = script.accept(false);
    peer.expect(&["a 1", "b 2"]);
    peer.expect_nothing();
    drop(peer);

    let mut peer = script.answer(&conn_ack(true, &[(PropertyId::RECEIVE_MAXIMUM, 1)]));
    for (id, wanted) in (1..).zip(["a 1 again", "b 2 again", "c 3", "d 4", "e 5"]) {
        peer.expect(&[wanted]);
        peer.expect_nothing();
        assert!(promises[usize::from(id) - 1].result().is_none());
        peer.ack(Packet::PubAck, id);
    }
    promises.iter().for_each(|it| it.wait(PATIENCE).unwrap());
    assert_eq!(client.stats().unwrap(), ClientStats { published: 5, ..Default::default() });
}

#[test]
fn an_identifier_is_not_used_again_while_it_is_live() {
    const COUNT: usize = 70_000;
    let script = Script::new();
    let client = script.client(ClientOptions { max_queued: 2 * COUNT, ..Default::default() });
    let stuck = publish(&client, "t", 1);
    (0..COUNT).for_each(|_| client.publish_untracked(&Publish::new("t", b"", QOS[1])).unwrap());
    let mut peer = script.accept(false);
    peer.expect(&["t 1"]);
    let mut input = BufReader::new(peer.0.try_clone().unwrap());
    for _ in 0..COUNT / 500 {
        let frames = read_exactly(&mut input, 8 * 500);
        let ids: Vec<_> = frames.chunks(8).map(|it| u16::from_be_bytes([it[5], it[6]])).collect();
        assert!(ids.iter().all(|id| *id > 1));
        peer.send(&ids.iter().flat_map(|id| bytes(Packet::PubAck(Ack::new(*id)))).collect::<Vec<_>>());
    }
    assert!(stuck.result().is_none());
    peer.ack(Packet::PubAck, 1);
    stuck.wait(PATIENCE).unwrap();
}

#[test]
fn qos_2_goes_on_where_it_was_and_is_never_repeated_into_a_new_session() {
    let script = Script::new();
    let client = script.client(persistent());
    let [released, unanswered, repeatable] =
        [("a", 2), ("b", 2), ("c", 1)].map(|it| publish(&client, it.0, it.1));
    let mut peer = script.accept(false);
    peer.expect(&["a 40001", "b 40002", "c 1"]);
    peer.ack(Packet::PubRec, 40001);
    peer.expect(&["PUBREL 40001"]);
    drop(peer);

    let mut peer = script.accept(true);
    peer.expect(&["PUBREL 40001", "b 40002 again", "c 1 again"]);
    peer.send(&bytes(Packet::PubComp(Ack { code: 0x92, ..Ack::new(40001) })));
    released.wait(PATIENCE).unwrap();
    drop(peer);

    let mut peer = script.accept(false);
    peer.expect(&["c 1 again"]);
    peer.ack(Packet::PubAck, 1);
    assert_eq!(kind(unanswered.wait(PATIENCE)), ErrorKind::OutcomeUnknown);
    repeatable.wait(PATIENCE).unwrap();
}

#[test]
fn a_refusal_or_a_stated_limit_ends_only_that_publish() {
    let script = Script::new();
    let client = script.client(Default::default());
    let retained = client.publish(&Publish { retain: true, ..Publish::new("r", b"", QOS[0]) }).unwrap();
    let (large, strict) = (publish(&client, &"x".repeat(100), 1), publish(&client, "s", 2));
    let (denied, plain) = (publish(&client, "d", 1), publish(&client, "p", 0));
    let limits = [
        (PropertyId::MAXIMUM_PACKET_SIZE, 64),
        (PropertyId::MAXIMUM_QOS, 1),
        (PropertyId::RETAIN_AVAILABLE, 0),
    ];
    let mut peer = script.answer(&conn_ack(false, &limits));
    peer.expect(&["d 1", "p 0"]);
    peer.send(&bytes(Packet::PubAck(Ack { code: 0x87, ..Ack::new(1) })));
    for (promise, word) in
        [(retained, "retains"), (large, "64 bytes"), (strict, "QoS"), (denied, "not authorized")]
    {
        assert_fails(promise.wait(PATIENCE), ErrorKind::Protocol, &[word]);
    }
    plain.wait(PATIENCE).unwrap();
    assert_eq!(client.stats().unwrap(), ClientStats { published: 1, refused: 4, ..Default::default() });
}

#[test]
fn a_full_queue_pushes_back() {
    for options in [
        ClientOptions { max_queued: 2, ..Default::default() },
        ClientOptions { max_queued_bytes: 16, ..Default::default() },
    ] {
        let script = Script::new();
        let (client, third) = (script.client(options), Publish::new("c", b"", QOS[1]));
        let _ = ["a", "b"].map(|topic| publish(&client, topic, 1));
        let mut peer = script.accept(false);
        assert_fails(client.publish(&third), ErrorKind::Overloaded, &["max_queued"]);
        assert_eq!(kind(client.send(&third, ms(5))), ErrorKind::TimedOut);
        let room = client.writable().unwrap();
        peer.expect(&["a 1", "b 2"]);
        assert!(room.result().is_none());
        peer.ack(Packet::PubAck, 1);
        room.wait(PATIENCE).unwrap();
        client.publish(&third).unwrap();
        peer.expect(&["c 3"]);
        thread::scope(|scope| {
            scope.spawn(|| client.send(&third, PATIENCE).unwrap());
            peer.ack(Packet::PubAck, 2);
            peer.expect(&["c 4"]);
        });
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(kind(client.send(&third, PATIENCE)), ErrorKind::NotSent));
            client.abort().unwrap();
        });
    }
}

#[test]
fn a_broker_that_stops_reading_fills_the_queue_and_loses_nothing() {
    let script = Script::new();
    let client = script.client(ClientOptions { max_queued_bytes: 64 * KIB, ..Default::default() });
    let (mut peer, payload) = (script.accept(false), pattern(4 * KIB));
    let send =
        |index: &usize| client.send_untracked(&Publish::new(&index.to_string(), &payload, QOS[0]), ms(100));
    let count = (0..20_000).take_while(|index| send(index).is_ok()).count();
    assert!(count < 20_000);
    (0..count).for_each(|index| peer.expect(&[&format!("{index} 0")]));
}

#[test]
fn a_close_drains_to_its_deadline_and_reports_what_is_left() {
    let script = Script::new();
    let client = script.client(ClientOptions { max_in_flight: Some(30), ..Default::default() });
    let mut peer = script.accept(false);
    let promises: Vec<_> = (0..100).map(|_| publish(&client, "t", 1)).collect();
    (1..=30).for_each(|id| peer.expect(&[&format!("t {id}")]));
    (1..=10).for_each(|id| peer.ack(Packet::PubAck, id));
    (31..=40).for_each(|id| peer.expect(&[&format!("t {id}")]));
    let closed = client.close(ms(50)).unwrap();
    assert_eq!(kind(client.publish(&Publish::new("late", b"", QOS[0]))), ErrorKind::NotSent);
    peer.expect(&["DISCONNECT", "end"]);
    assert_fails(
        closed.wait(PATIENCE),
        ErrorKind::OutcomeUnknown,
        &["60 publishes unsent", "30 unacknowledged"],
    );
    let kinds: Vec<_> = promises.iter().map(|it| it.result().unwrap().err().map(|it| it.kind())).collect();
    assert_eq!(
        kinds,
        [vec![None; 10], vec![Some(ErrorKind::OutcomeUnknown); 30], vec![Some(ErrorKind::NotSent); 60]]
            .concat()
    );
}

#[test]
fn a_close_connects_again_for_what_is_left() {
    let script = Script::new();
    let client = script.client(Default::default());
    publish(&client, "t", 1);
    let closed = client.close(HOUR).unwrap();
    script.accept(false).expect(&["t 1"]);
    let mut peer = script.accept(false);
    peer.expect(&["t 1 again"]);
    peer.ack(Packet::PubAck, 1);
    peer.expect(&["DISCONNECT", "end"]);
    closed.wait(PATIENCE).unwrap();
}

#[test]
fn an_engine_that_stops_waits_for_publishes_and_for_messages_in_hand() {
    let script = Script::new();
    let client = script.client(by_hand());
    let mut peer = script.answer(&[conn_ack(false, &[]), message("in", 1, 7)].concat());
    let (received, promise) = (client.receive(PATIENCE).unwrap(), publish(&client, "out", 1));
    peer.expect(&["out 1"]);
    script.engine.request_stop(HOUR).unwrap();
    assert_eq!(kind(client.receive(PATIENCE)), ErrorKind::Closed);
    peer.ack(Packet::PubAck, 1);
    promise.wait(PATIENCE).unwrap();
    peer.expect_nothing();
    assert!(client.ack(received.receipt()).unwrap());
    peer.expect(&["PUBACK 7", "DISCONNECT", "end"]);
    assert_eq!(script.engine.stop_within(PATIENCE).unwrap().cuts, []);
    client.closed().wait(PATIENCE).unwrap();
}

#[test]
fn an_engine_that_stops_does_not_wait_for_a_broker_that_has_left() {
    let script = Script::new();
    let client = script.client(Default::default());
    let (promise, mut peer) = (publish(&client, "t", 1), script.accept(false));
    peer.expect(&["t 1"]);
    script.engine.request_stop(HOUR).unwrap();
    assert_eq!(kind(client.receive(PATIENCE)), ErrorKind::Closed);
    drop(peer);
    assert_eq!(kind(promise.wait(PATIENCE)), ErrorKind::OutcomeUnknown);
}

#[test]
fn an_engine_reports_the_publishes_that_it_has_cut() {
    let script = Script::new();
    let client = script.client(Default::default());
    let promises = ["a", "b"].map(|topic| publish(&client, topic, 1));
    let mut peer = script.accept(false);
    peer.expect(&["a 1", "b 2"]);
    let cuts = script.engine.stop_within(ms(200)).unwrap().cuts;
    assert!(cuts.iter().any(|it| it.what == "MQTT publishes" && it.count == 2), "{cuts:?}");
    promises.iter().for_each(|it| assert_eq!(kind(it.wait(PATIENCE)), ErrorKind::OutcomeUnknown));
}

#[test]
fn a_bad_message_is_refused_at_the_call() {
    let script = Script::new();
    let client = script.client(Default::default());
    for topic in ["", "a/+", "#", "a\0b", "a\nb", "\u{FFFF}", &"x".repeat(65_536)] {
        assert_eq!(kind(client.publish(&Publish::new(topic, b"", QOS[1]))), ErrorKind::InvalidArgument);
    }
    for filter in ["", "a+", "#/a", "a/b#", "a\0"] {
        assert_eq!(kind(client.subscribe(Subscription::new(filter, QOS[0]))), ErrorKind::InvalidArgument);
    }
    assert_fails(
        client.publish(&Publish::new("t", &pattern(MIB), QOS[0])),
        ErrorKind::FrameTooLong,
        &["max_packet"],
    );
    let list = numbers(&[(PropertyId::SESSION_EXPIRY, 1)]);
    let misplaced = Publish { properties: Properties::new(&list).unwrap(), ..Publish::new("t", b"", QOS[0]) };
    assert_fails(client.publish(&misplaced), ErrorKind::InvalidArgument, &["session_expiry"]);
    assert_eq!(client.stats().unwrap(), ClientStats::default());
}

#[test]
fn a_pubrec_from_the_connection_before_releases_nothing_that_is_then_repeated() {
    let script = Script::new();
    let client = script.client(persistent());
    let published = publish(&client, "once", 2);
    script.accept(false).expect(&["once 40001"]);
    let mut peer = script.answer(&[conn_ack(true, &[]), bytes(Packet::PubRec(Ack::new(40001)))].concat());
    peer.expect(&["once 40001 again"]);
    peer.ack(Packet::PubRec, 40001);
    peer.expect(&["PUBREL 40001"]);
    peer.ack(Packet::PubComp, 40001);
    published.wait(PATIENCE).unwrap();
}

#[test]
fn what_would_end_every_connection_is_refused_at_the_call() {
    let script = Script::new();
    let client = script.client(Default::default());
    for (id, value) in [
        (PropertyId::USER_PROPERTY, PropertyValue::Pair("note", "two\nlines")),
        (PropertyId::USER_PROPERTY, PropertyValue::Pair("\u{FFFF}", "")),
        (PropertyId::CONTENT_TYPE, PropertyValue::Text("text/plain\r")),
        (PropertyId::PAYLOAD_FORMAT, PropertyValue::Number(1)),
    ] {
        let mut list = Vec::new();
        id.append(&mut list, value).unwrap();
        let properties = Properties::new(&list).unwrap();
        let message = Publish { properties, ..Publish::new("t", b"\xff", QOS[1]) };
        assert_eq!(kind(client.publish(&message)), ErrorKind::InvalidArgument);
    }
    let shared = Subscription { no_local: true, ..Subscription::new("$share/all/t", QOS[1]) };
    assert_eq!(kind(client.subscribe(shared)), ErrorKind::InvalidArgument);
}

#[test]
fn in_an_inherited_session_an_identifier_is_released_before_its_first_use() {
    let script = Script::new();
    let client = script.client(persistent());
    let promises = [("a", 2), ("b", 2), ("c", 1)].map(|it| publish(&client, it.0, it.1));
    script.accept(true).expect(&["PUBREL 40001"]);
    let mut peer = script.accept(true);
    for (id, wanted) in [(40001, &["PUBREL 40001"][..]), (40002, &["a 40001", "PUBREL 40002"])] {
        peer.expect(wanted);
        peer.expect_nothing();
        peer.ack(Packet::PubComp, id);
    }
    peer.expect(&["b 40002", "c 1"]);
    assert!(promises.iter().all(|it| it.result().is_none()));
    peer.ack(Packet::PubRec, 40001);
    peer.expect(&["PUBREL 40001"]);
    peer.ack(Packet::PubComp, 40001);
    promises[0].wait(PATIENCE).unwrap();
    publish(&client, "d", 2);
    peer.expect(&["d 40001"]);
}

#[test]
fn large_payloads_keep_their_place_among_small_ones_and_are_sent_again() {
    let script = Script::new();
    let client = script.client(Default::default());
    let all = [(10, 0), (4096, 0), (4095, 0), (300 * KIB, 1), (0, 1), (20 * KIB, 0), (5000, 1), (7, 0)];
    for (size, qos) in all {
        client.publish_untracked(&Publish::new("t", &pattern(size), QOS[qos])).unwrap();
    }
    for lowest in [0, 1] {
        let mut peer = script.accept(false);
        for (size, _) in all.iter().filter(|it| it.1 >= lowest) {
            let frame = peer.frame().unwrap();
            let Packet::Publish(got) = Packet::parse(&frame, Version::V5).unwrap() else { panic!() };
            assert!(got.payload == pattern(*size) && got.duplicate == (lowest == 1), "{size}");
        }
    }
}
