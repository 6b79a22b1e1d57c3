//! A Redis that goes away.

use std::time::SystemTime;

use ferrule::protocol::redis::*;
use ferrule::*;

use crate::cluster::*;
use crate::support::*;

#[test]
fn a_restart_is_one_gap_and_nothing_is_replayed() {
    let mut redis = redis!();
    let (here, there) = (Node::ready(&redis), Node::ready(&redis));
    let (near, far, room) = (here.join("room"), there.join("room"), here.group("room"));
    let killed_at = SystemTime::now();
    redis.kill();
    assert!(here.gap(0).ended.is_none() && !here.stats().is_connected && there.gap(0).ended.is_none());
    (0..3).for_each(|_| room.send("lost", PATIENCE).unwrap());
    near.gets(&["lost"; 3]);
    let late = there.member();
    there.group("late").add(&late.channel).unwrap();
    let (subscribed, restarted_at) = (there.group("late").subscribed().unwrap(), SystemTime::now());
    redis.run();

    let gap = here.gap(1);
    assert!(gap.began < killed_at && gap.ended > Some(restarted_at));
    assert_eq!((gap.unsent, gap.unconfirmed, there.gap(1).unsent), (3, 0, 0));
    subscribed.result().unwrap().unwrap();
    room.broadcast("again").unwrap();
    here.group("late").broadcast("late").unwrap();
    near.gets(&["again"]);
    far.gets(&["again"]);
    late.gets(&["late"]);

    eventually("Redis had answered", || here.stats().published == 2);
    redis.cli(&["CLIENT", "KILL", "TYPE", "pubsub"], b"");
    assert_eq!((here.gap(3).unsent, here.stats().gaps), (0, 2));
}

#[test]
fn a_silent_redis_is_noticed() {
    let redis = redis!();
    let options = BridgeOptions { ping_interval: ms(10), timeout: ms(1000), ..patient_options() };
    let node = Node::ready_with(&redis, options);
    let (member, joined_at) = (node.join("room"), SystemTime::now());
    let pings = redis.calls_of("ping");
    eventually("pings went on", || redis.calls_of("ping") > pings + 2);
    redis.freeze(true);
    node.group("room").broadcast("unknown").unwrap();
    member.gets(&["unknown"]);
    let gap = node.gap(0);
    assert_fails(Err::<(), _>(gap.error), ErrorKind::TimedOut, &["silent for 1s"]);
    assert!(gap.began > joined_at && (gap.unsent, gap.unconfirmed) == (0, 1));
    redis.freeze(false);
    assert_eq!(node.gap(1).unconfirmed, 1);
}

#[test]
fn a_stop_reports_what_redis_never_answered() {
    let redis = redis!();
    let node = Node::ready(&redis);
    redis.freeze(true);
    node.group("room").broadcast("unknown").unwrap();
    let report = node.server.engine.stop_within(ms(500)).unwrap();
    assert_eq!(report.cuts[0].what, "broadcasts to Redis");
    assert_eq!((node.gap(1).unsent, node.gap(1).unconfirmed), (0, 1));
}

#[test]
fn a_stopped_engine_lets_go_of_the_callback() {
    let redis = redis!();
    let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
    let owned = log.on_drop("dropped");
    let builder = Bridge::builder(&redis.url()).unwrap().on_gap(move |_| _ = &owned);
    let bridge = builder.options(patient_options()).start(engine.next_loop()).unwrap();
    bridge.ready().unwrap().wait(PATIENCE).unwrap();
    engine.stop().unwrap();
    assert_eq!(log.all(), ["dropped"]);
}
