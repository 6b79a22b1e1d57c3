//! Bounded memory, in both directions.

use std::io::Write;

use ferrule::protocol::redis::*;
use ferrule::*;

use crate::cluster::*;
use crate::support::*;

#[test]
fn a_slow_redis_holds_up_senders_and_then_refuses_broadcasts() {
    let redis = redis!();
    let here = Node::ready_with(&redis, BridgeOptions { max_pending: 3 * MIB, ..patient_options() });
    let there = Node::ready(&redis);
    let (far, room, block) = (there.join("room"), here.group("room"), pattern(64 * KIB));
    redis.freeze(true);
    assert_eq!((0..100).take_while(|_| room.try_send(&block).unwrap()).count(), 16);
    assert_eq!(kind(room.send(&block, ms(10))), ErrorKind::TimedOut);
    assert_eq!((0..100).take_while(|_| room.broadcast(&block).is_ok()).count(), 32);
    assert_fails(room.broadcast(&block), ErrorKind::Overloaded, &["wait for Redis", "send"]);
    let writable = room.writable().unwrap();
    assert!(writable.result().is_none());
    redis.freeze(false);
    writable.wait(PATIENCE).unwrap();
    room.send(&block, PATIENCE).unwrap();
    far.gets(&["65536 true"; 49]);
    assert!(here.gaps().is_empty());
}

#[test]
fn a_slow_redis_pauses_a_channel_that_broadcasts_until_it_is_back_or_gone() {
    let mut redis = redis!();
    let node = Node::ready_with(&redis, BridgeOptions { max_pending: 64 * KIB, ..patient_options() });
    let (mut member, room, log) = (node.member(), node.group("room"), Log::default());
    let noted = log.clone();
    let relay = on_message(move |_, _| room.broadcast([0; 10 * KIB]).inspect(|()| noted.push("sent")));
    member.channel.pipeline().add(codec::Lines::default()).unwrap();
    member.channel.pipeline().add(relay).unwrap();
    for is_killed in [false, true] {
        eventually("Redis had answered", || node.stats().pending_bytes == 0);
        redis.freeze(true);
        member.peer.write_all(&b"\n".repeat(100)).unwrap();
        eventually("the limit was reached", || log.count("") >= 5);
        std::thread::sleep(ms(50));
        assert_eq!(log.count(""), 5);
        if is_killed {
            redis.kill()
        } else {
            redis.freeze(false)
        }
        eventually("the channel had read on", || log.count("") == 100);
        log.take();
    }
    let stats = node.stats();
    assert_eq!((stats.published, stats.unsent + stats.unconfirmed), (100, 100));
}

#[test]
fn a_flood_into_a_busy_group_waits_in_redis() {
    let redis = redis!();
    let (here, there) = (Node::ready(&redis), Node::ready(&redis));
    let members = [there.join("room"), there.join("room")];
    let busy = hold_up(&there.server.engine.loops()[1]);
    (0..96).for_each(|_| here.group("room").send(pattern(64 * KIB), PATIENCE).unwrap());
    eventually("Redis had it all", || here.stats().published == 96 && there.stats().received >= 17);
    std::thread::sleep(ms(50));
    assert_eq!(there.stats().received, 17);
    drop(busy);
    members.iter().for_each(|it| it.gets(&["65536 true"; 96]));
    assert!(there.gaps().is_empty());
}

#[test]
fn a_message_or_a_name_past_its_limit_harms_no_other() {
    let redis = redis!();
    let node = Node::ready_with(&redis, BridgeOptions { max_message: 2000, ..patient_options() });
    let (member, room) = (node.join("room"), node.group("room"));
    assert_fails(room.broadcast(pattern(2001)), ErrorKind::FrameTooLong, &["2001", "max_message of 2000"]);
    room.broadcast(pattern(2000)).unwrap();
    for size in [2001, 4 * MIB, 2000] {
        redis.publish("ferrule:group:room", &pattern(size));
    }
    member.gets(&["2000 true", "2000 true"]);

    let (longest, too_long) = ("n".repeat(4096), node.group(&"n".repeat(100_000)));
    too_long.add(&member.channel).unwrap();
    assert_fails(too_long.broadcast("x"), ErrorKind::InvalidArgument, &["4096"]);
    assert_fails(too_long.subscribed(), ErrorKind::InvalidArgument, &["4096"]);
    let other = node.join(&longest);
    redis.publish(&format!("ferrule:group:{longest}"), b"long");
    other.gets(&["long"]);
    assert_eq!((node.stats().ignored, node.stats().gaps), (2, 0));
}
