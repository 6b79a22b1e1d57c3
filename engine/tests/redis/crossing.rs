//! What reaches whom.

use std::io::{BufRead, BufReader};

use ferrule::protocol::redis::*;
use ferrule::*;

use crate::cluster::*;
use crate::support::*;

#[test]
fn every_member_gets_each_broadcast_once_and_in_its_senders_order() {
    let redis = redis!();
    let nodes = [(); 3].map(|()| Node::ready(&redis));
    let members: Vec<_> = nodes[1..].iter().flat_map(|it| [it.join("room"), it.join("room")]).collect();
    let numbered = |sender: usize| (0..2000).map(move |it| format!("{sender} {it}"));
    std::thread::scope(|scope| {
        for (sender, group) in nodes.iter().map(|it| it.group("room")).enumerate() {
            scope.spawn(move || numbered(sender).for_each(|it| group.send(it, PATIENCE).unwrap()));
        }
    });
    for member in &members {
        let all = member.take(6000);
        for sender in 0..3 {
            assert!(
                numbered(sender).eq(all.iter().filter(|it| it.starts_with(&sender.to_string())).cloned())
            );
        }
    }
    eventually("Redis had answered", || nodes.iter().all(|it| it.stats().published == 2000));
    assert_eq!(redis.publish("ferrule:group:room", b"last"), 2);
    members.iter().for_each(|it| it.gets(&["last"]));
    assert_eq!(nodes.each_ref().map(|it| it.stats().received), [0, 4001, 4001]);
    assert!(nodes.iter().all(|it| it.gaps().is_empty() && it.stats().pending_bytes == 0));
}

#[test]
fn a_broadcast_keeps_its_place_among_local_calls_and_may_leave_one_out() {
    let redis = redis!();
    let (here, there) = (Node::ready(&redis), Node::ready(&redis));
    let (near, far, room) = (here.join("room"), there.join("room"), here.group("room"));
    near.channel.write("before").unwrap();
    room.broadcast("all").unwrap();
    near.channel.write("after").unwrap();
    room.broadcast_except("others", &near.channel).unwrap();
    room.broadcast_locally("here").unwrap();
    // Another node's channel may have the same id.
    room.broadcast_except_id("same id", far.channel.id()).unwrap();
    near.gets(&["before", "all", "after", "here", "same id"]);
    far.gets(&["all", "others", "same id"]);
}

#[test]
fn kinds_and_marks_cross_and_objects_do_not() {
    let redis = redis!();
    let (here, there) = (Node::ready(&redis), Node::ready(&redis));
    let name = "a room\r\n*é";
    let (near, far, room) = (here.join(name), there.join(name), here.group(name));
    let object = Object::new(7_u8);
    assert_fails(room.broadcast(&object), ErrorKind::Unencodable, &["spans nodes", "u8"]);
    assert_fails(room.broadcast(Marked::urgent(&object)), ErrorKind::Unencodable, &["spans nodes", "u8"]);
    room.broadcast("é text").unwrap();
    room.broadcast(b"ascii").unwrap();
    room.broadcast("").unwrap();
    room.broadcast(Marked::droppable("d")).unwrap();
    room.broadcast(Marked::urgent(b"u")).unwrap();
    room.broadcast(Marked::latest(b" :\xff", "l")).unwrap();
    room.broadcast(pattern(5 * MIB)).unwrap();
    let latest = "Latest(Key([32, 58, 255])) l";
    let all = ["é text", "b'ascii'", "", "Droppable d", "Urgent b'u'", latest, "5242880 true"];
    near.gets(&all);
    far.gets(&all);

    let unnamed = Group::new();
    unnamed.add(&near.channel).unwrap();
    unnamed.subscribed().unwrap().wait(PATIENCE).unwrap();
    unnamed.broadcast(&object).unwrap();
    room.broadcast_locally(&object).unwrap();
    near.gets(&["an object", "an object"]);
}

#[test]
fn any_client_publishes_and_reads() {
    let redis = redis!();
    let node = Node::ready(&redis);
    let member = node.join("room");
    let mut reader = redis.client(&["SUBSCRIBE", "ferrule:nodes:room"]);
    let mut lines = BufReader::new(reader.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.nth(2).unwrap(), "1");
    node.group("room").broadcast("from a node").unwrap();
    let envelope = lines.nth(2).unwrap();
    let _ = (reader.kill(), reader.wait());
    assert_eq!(&envelope[16..], ":t from a node");

    for payload in ["é".as_bytes(), b"\xff\0", envelope.as_bytes()] {
        redis.publish("ferrule:group:room", payload);
    }
    for payload in [&b"no header"[..], b"", b"me:t \xff", b"me:t:l1 odd key", b"me:b bytes", b"me:t:new:x t"]
    {
        redis.publish("ferrule:nodes:room", payload);
    }
    member.gets(&["from a node", "é", r"b'\xff\x00'", &envelope, "b'bytes'", "t"]);
    assert_eq!(node.stats().ignored, 4);
}

#[test]
fn prefixes_and_names_keep_groups_apart() {
    let redis = redis!();
    let node = Node::ready(&redis);
    let apart = Node::ready_with(&redis, BridgeOptions { prefix: "test:".into(), ..patient_options() });
    let (one, other, stranger) = (node.join("room"), node.join("nodes:room"), apart.join("room"));
    node.group("room").broadcast("one").unwrap();
    eventually("Redis had answered", || node.stats().published == 1);
    redis.publish("ferrule:group:nodes:room", b"other");
    redis.publish("test:group:room", b"stranger");
    one.gets(&["one"]);
    other.gets(&["other"]);
    stranger.gets(&["stranger"]);
}

#[test]
fn a_stop_sends_what_is_queued_and_what_closing_members_say() {
    struct Leaver(Group);
    impl Handler for Leaver {
        fn on_closed(&mut self, _: &mut Context<'_>, _: &CloseReason) -> Result<()> {
            self.0.broadcast("left")
        }
    }
    let redis = redis!();
    let (there, here) = (Node::ready(&redis), Node::ready(&redis));
    // The listener and the bridge are on the first loop, so one of two members shares it.
    let (far, room, both) = (there.join("room"), here.group("room"), [here.join("room"), here.join("room")]);
    for member in &both {
        member.channel.pipeline().add(Leaver(room.clone())).unwrap();
    }
    redis.freeze(true);
    (0..500).for_each(|_| room.broadcast(pattern(4 * KIB)).unwrap());
    here.server.engine.request_stop(PATIENCE).unwrap();
    both.iter().for_each(|it| _ = closed(&it.channel));
    redis.freeze(false);
    assert_eq!(here.server.engine.stop_within(PATIENCE).unwrap(), DrainReport::default());
    assert_eq!(far.take(502)[499..], ["4096 true", "left", "left"]);
    assert!(here.gaps().is_empty());
    assert_eq!(kind(here.wait()), ErrorKind::Closed);
}
