//! Requests on which a broker ends the connection.

use ferrule::protocol::mqtt::*;
use ferrule::*;

use crate::peers::*;
use crate::support::*;

/// The next connection, once the ping before a suspect has had its answer.
fn pinged(script: &Script) -> Peer {
    let mut peer = script.accept(false);
    peer.expect(&["PINGREQ"]);
    peer.expect_nothing();
    peer.send(&bytes(Packet::PingResp));
    peer
}

fn topics(peer: &mut Peer, count: usize) -> Vec<String> {
    (0..count).map(|_| peer.next().split(' ').next().unwrap().into()).collect()
}

#[test]
fn a_publish_that_ends_every_connection_fails_and_the_others_go_on() {
    for farewell in [&b""[..], b"\xe0\x01\x95"] {
        let script = Script::new();
        let client = script.client(Default::default());
        let [before, bad, after] = ["before", "bad", "after"].map(|topic| publish(&client, topic, 1));
        for _ in 0..3 {
            let mut peer = script.accept(false);
            assert_eq!(topics(&mut peer, 3), ["before", "bad", "after"]);
            peer.send(farewell);
        }
        for is_first in [true, false] {
            let mut peer = pinged(&script);
            if is_first {
                peer.expect(&["before 1 again"]);
                peer.expect_nothing();
                peer.ack(Packet::PubAck, 1);
            }
            peer.expect(&["bad 2 again"]);
            peer.expect_nothing();
            assert!(bad.result().is_none());
            peer.send(farewell);
        }
        assert_fails(bad.wait(PATIENCE), ErrorKind::Protocol, &["\"bad\"", "ended the connection"]);
        let mut peer = script.accept(false);
        peer.expect(&["after 3 again"]);
        peer.ack(Packet::PubAck, 3);
        [before, after].iter().for_each(|it| it.wait(PATIENCE).unwrap());
        assert_eq!(client.stats().unwrap(), ClientStats { published: 2, refused: 1, ..Default::default() });
    }
}

#[test]
fn a_broker_that_drops_every_connection_costs_no_publish() {
    let script = Script::new();
    let client = script.client(Default::default());
    let published = publish(&client, "t", 1);
    for _ in 0..6 {
        let mut peer = script.accept(false);
        assert_eq!(topics(&mut peer, 1), ["t"]);
        // The session has been taken over.
        peer.send(b"\xe0\x01\x8e");
    }
    for wanted in [&["t"; 3][..], &["PINGREQ"; 6]].concat() {
        assert_eq!(topics(&mut script.accept(false), 1), [wanted]);
    }
    let mut peer = pinged(&script);
    peer.expect(&["t 1 again"]);
    peer.ack(Packet::PubAck, 1);
    published.wait(PATIENCE).unwrap();
    publish(&client, "later", 0);
    peer.expect(&["later 0"]);
}

#[test]
fn a_subscription_that_ends_every_connection_is_given_up() {
    for is_renewal in [false, true] {
        let script = Script::new();
        let client = script.client(Default::default());
        let subscribed = client.subscribe(Subscription::new("bad", QOS[0])).unwrap();
        if is_renewal {
            script.accept(false).confirm("SUBSCRIBE bad", 0);
        }
        (0..3).for_each(|_| script.accept(false).expect(&["SUBSCRIBE bad"]));
        pinged(&script).expect(&["SUBSCRIBE bad"]);
        publish(&client, "behind", 1);
        pinged(&script).expect(&["SUBSCRIBE bad"]);
        script.accept(false).expect(&["behind 1"]);
        assert_eq!(subscribed.wait(PATIENCE).is_ok(), is_renewal);
    }
}
