//! When a node subscribes.

use ferrule::protocol::redis::*;
use ferrule::*;

use crate::cluster::*;
use crate::support::*;

#[test]
fn a_node_subscribes_only_while_it_has_members() {
    let redis = redis!();
    let node = Node::ready_with(&redis, BridgeOptions { linger: ms(1), ..patient_options() });
    let room = node.group("room");
    assert_fails(room.subscribed().unwrap().wait(PATIENCE), ErrorKind::NotFound, &["no members"]);
    assert_eq!(redis.channels(), 0);
    let member = node.member();
    for round in 0..100 {
        room.add(&member.channel).unwrap();
        if round % 10 == 0 {
            room.subscribed().unwrap().wait(PATIENCE).unwrap();
            assert_eq!(redis.publish("ferrule:group:room", b"in force"), 1);
            member.gets(&["in force"]);
        }
        room.remove(&member.channel).unwrap();
        std::thread::sleep(ms(round % 3));
    }
    drop((room, node.join("other")));
    eventually("the node had unsubscribed", || redis.channels() == 0 && node.stats().subscriptions == 0);
}

#[test]
fn churn_costs_no_commands() {
    let redis = redis!();
    let node = Node::ready_with(&redis, BridgeOptions { linger: HOUR, ..patient_options() });
    let member = node.join("room");
    for _ in 0..10_000 {
        node.group("room").remove(&member.channel).unwrap();
        node.group("room").add(&member.channel).unwrap();
    }
    redis.publish("ferrule:group:room", b"still");
    member.gets(&["still"]);
    assert_eq!((redis.calls_of("subscribe"), redis.calls_of("unsubscribe")), (1, 0));
}

#[test]
fn groups_from_before_the_bridge_span_nodes_and_an_engine_has_one_bridge() {
    let redis = redis!();
    let (server, there) = (Server::start(no_handlers), Node::ready(&redis));
    let ((mut peer, channel), room, far) =
        (server.connect(), server.engine.group("room").unwrap(), there.join("room"));
    room.add(&channel).unwrap();
    let start = || Bridge::builder(&redis.url())?.options(patient_options()).start(server.engine.next_loop());
    let bridge = start().unwrap();
    room.broadcast("early").unwrap();
    assert_fails(start(), ErrorKind::InvalidArgument, &["already"]);
    bridge.ready().unwrap().wait(PATIENCE).unwrap();
    assert_eq!(redis.publish("ferrule:group:room", b"!"), 2);
    assert_eq!(read_exactly(&mut peer, 6), b"early!");
    far.gets(&["early", "!"]);
}

#[test]
fn a_wait_for_a_subscription_ends_with_the_last_member_or_the_engine() {
    let (_reserved, nowhere) = refusing_port();
    let node = Node::start(Bridge::builder(&format!("redis://{nowhere}")).unwrap());
    let (member, room, ready) = (node.member(), node.group("room"), node.bridge.ready().unwrap());
    room.add(&member.channel).unwrap();
    let subscribed = room.subscribed().unwrap();
    assert_eq!(node.gap(0).error.kind(), ErrorKind::Io);
    room.broadcast("local").unwrap();
    assert!(subscribed.result().is_none() && ready.result().is_none());
    room.remove(&member.channel).unwrap();
    assert_eq!(kind(subscribed.wait(PATIENCE)), ErrorKind::NotFound);
    node.server.engine.stop().unwrap();
    assert_eq!(kind(ready.wait(PATIENCE)), ErrorKind::Closed);
    assert_eq!((node.gap(1).ended.is_some(), node.gap(1).unsent), (true, 1));
}
