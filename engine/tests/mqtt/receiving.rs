//! Delivery, acknowledgements, and the limits on what has come.

use std::sync::{Mutex, mpsc};

use ferrule::protocol::mqtt::*;
use ferrule::*;

use crate::peers::*;
use crate::support::*;

#[test]
fn a_message_behind_connack_is_acknowledged_only_after_its_handler() {
    let (script, log, (finish, may_finish)) = (Script::new(), Log::default(), mpsc::channel::<()>());
    let (noted, may_finish) = (log.clone(), Mutex::new(may_finish));
    let builder = script.builder(persistent()).on_message(move |_, message, _| {
        noted.push(message.topic);
        may_finish.lock().unwrap().recv().map_err(Error::handler)
    });
    builder.start(script.engine.next_loop()).unwrap();
    let mut peer = script.answer(&[conn_ack(true, &[]), message("stored", 1, 5)].concat());
    log.wait_for("stored");
    peer.0.set_read_timeout(Some(ms(300))).unwrap();
    assert!(peer.0.peek(&mut [0]).is_err());
    peer.0.set_read_timeout(Some(PATIENCE)).unwrap();
    finish.send(()).unwrap();
    peer.expect(&["PUBACK 5"]);
}

#[test]
fn acknowledgements_by_hand_leave_in_the_order_of_their_messages() {
    let script = Script::new();
    let client = script.client(by_hand());
    let mut peer = script.accept(false);
    peer.send(&[message("a", 1, 30), message("b", 2, 20), message("c", 1, 10)].concat());
    let [a, b, c] = [(); 3].map(|()| client.receive(PATIENCE).unwrap().receipt());
    assert!(client.ack(c).unwrap() && client.ack(b).unwrap() && !client.ack(b).unwrap());
    peer.expect_nothing();
    assert!(client.ack(a).unwrap());
    peer.expect(&["PUBACK 30", "PUBREC 20", "PUBACK 10"]);
}

#[test]
fn an_old_receipt_does_not_acknowledge_a_new_message_with_its_identifier() {
    let script = Script::new();
    let client = script.client(by_hand());
    let mut peer = script.accept(false);
    peer.send(&message("old", 1, 1));
    let old = client.receive(PATIENCE).unwrap().receipt();
    drop(peer);
    let mut peer = script.accept(true);
    peer.send(&message("new", 1, 1));
    assert_eq!(next_topic(&client), "new");
    assert!(!client.ack(old).unwrap());
    peer.expect_nothing();
}

#[test]
fn qos_2_is_delivered_once_across_a_reconnect() {
    let script = Script::new();
    let client = script.client(by_hand());
    let both = [message("done", 2, 1), message("in hand", 2, 2)].concat();
    let mut peer = script.answer(&[conn_ack(false, &[]), both.clone()].concat());
    let [done, in_hand] = [(); 2].map(|()| client.receive(PATIENCE).unwrap().receipt());
    client.ack(done).unwrap();
    peer.expect(&["PUBREC 1"]);
    drop(peer);

    let mut peer = script.answer(&[conn_ack(true, &[]), both].concat());
    peer.expect(&["PUBREC 1"]);
    peer.expect_nothing();
    assert!(client.ack(in_hand).unwrap());
    peer.expect(&["PUBREC 2"]);
    peer.ack(Packet::PubRel, 1);
    peer.send(&message("after the release", 2, 1));
    peer.expect(&["PUBCOMP 1"]);
    assert_eq!(next_topic(&client), "after the release");
    drop(peer);

    let _peer = script.answer(&[conn_ack(false, &[]), message("in a new session", 2, 2)].concat());
    assert_eq!(next_topic(&client), "in a new session");
}

#[test]
fn a_handler_that_fails_gets_its_message_again() {
    let (script, log) = (Script::new(), Log::default());
    let noted = log.clone();
    let builder = script.builder(persistent()).on_message(move |_, message, _| {
        noted.push(message.topic);
        if noted.count(message.topic) == 1 && message.topic != "good" {
            Err(Error::handler("not yet"))
        } else {
            Ok(())
        }
    });
    builder.start(script.engine.next_loop()).unwrap();
    let first = [conn_ack(false, &[]), message("lost", 0, 0), message("good", 1, 1), message("bad", 2, 2)];
    script.answer(&first.concat()).expect(&["PUBACK 1", "end"]);
    script.answer(&[conn_ack(true, &[]), message("bad", 2, 2)].concat()).expect(&["PUBREC 2"]);
    assert_eq!(log.all(), ["lost", "good", "bad", "bad"]);
}

#[test]
fn receive_acknowledges_the_message_before_and_close_the_last() {
    let script = Script::new();
    let client = script.client(persistent());
    let mut peer = script.accept(false);
    peer.send(&[message("a", 1, 1), message("b", 1, 2), message("c", 1, 3)].concat());
    assert_eq!(next_topic(&client), "a");
    peer.expect_nothing();
    assert_eq!(next_topic(&client), "b");
    peer.expect(&["PUBACK 1"]);
    client.close(PATIENCE).unwrap();
    peer.expect(&["PUBACK 2", "DISCONNECT"]);
    assert_eq!(kind(client.receive(PATIENCE)), ErrorKind::Closed);
}

#[test]
fn reading_stops_at_max_unacknowledged() {
    let script = Script::new();
    let client = script.client(ClientOptions { max_unacknowledged: 2, ..by_hand() });
    let mut peer = script.accept(false);
    peer.send(&(1..=5).flat_map(|id| message("t", 1, id)).collect::<Vec<_>>());
    let mut receipts = vec![client.receive(PATIENCE).unwrap().receipt()];
    for id in 1..=4 {
        receipts.push(client.receive(PATIENCE).unwrap().receipt());
        assert_eq!(kind(client.receive(ms(10))), ErrorKind::TimedOut);
        client.ack(receipts[id - 1]).unwrap();
        peer.expect(&[&format!("PUBACK {id}")]);
    }
}

#[test]
fn a_full_inbox_pauses_and_drops_only_to_reach_an_answer() {
    let script = Script::new();
    let client = script.client(ClientOptions { max_inbox_bytes: 4 * KIB, ..Default::default() });
    let flood: Vec<_> = (0..1000).flat_map(|index| message(&index.to_string(), 0, 0)).collect();
    let mut peer = script.accept(false);
    peer.send(&flood);
    (0..1000).for_each(|index| assert_eq!(next_topic(&client), index.to_string()));
    assert_eq!(client.stats().unwrap().dropped, 0);

    peer.send(&flood);
    assert_eq!(next_topic(&client), "0");
    let reply = publish(&client, "reply", 1);
    peer.expect(&["reply 1"]);
    peer.send(&message("never dropped", 1, 1));
    peer.ack(Packet::PubAck, 1);
    reply.wait(PATIENCE).unwrap();
    let kept = std::iter::from_fn(|| client.try_receive().unwrap()).count() as u64;
    assert!(kept < 100 && kept + client.stats().unwrap().dropped == 1000);
}

#[test]
fn a_client_gets_the_same_at_every_split() {
    let script = Script::new();
    let client = script.client(by_hand());
    let input = [conn_ack(false, &[]), message("a", 0, 0), vec![0xD0, 0], message("b", 1, 1)].concat();
    for pieces in splits(&input) {
        let mut peer = script.answer(&[]);
        for piece in pieces {
            peer.send(piece);
            std::thread::sleep(ms(1));
        }
        assert_eq!([next_topic(&client), next_topic(&client)], ["a", "b"]);
    }
}

#[test]
fn a_broker_with_a_window_of_one_gets_every_acknowledgement() {
    let script = Script::new();
    let _client = script
        .builder(Default::default())
        .on_message(|_, _, _| Ok(()))
        .start(script.engine.next_loop())
        .unwrap();
    let mut peer = script.accept(false);
    for id in 1..=5000u16 {
        peer.send(&message("t", 1, id));
        assert_eq!(peer.frame().unwrap(), [[0x40, 2], id.to_be_bytes()].concat());
    }
}
