//! The queues of MQTT clients, which no close would free.

use ferrule::protocol::mqtt::{Packet, Publish, QoS};

use super::*;

#[allow(dead_code)]
#[path = "../mqtt/peers.rs"]
mod peers;

use peers::{Script, bytes};

static PAYLOAD: [u8; 64 * KIB] = [0; _];

#[test]
fn together_the_publishes_take_a_quarter_of_the_budget() {
    let script = Script::new();
    script.engine.set_memory_budget(8 * MIB).unwrap();
    let (client, large) = (script.client(Default::default()), Publish::new("t", &PAYLOAD, QoS::AtMostOnce));
    let refusal = (0..64).try_for_each(|_| client.publish_untracked(&large));
    assert_fails(refusal, ErrorKind::Overloaded, &["memory_budget"]);
    await_buffered(&script.engine, 2 * MIB..2 * MIB + 80 * KIB);
    let (room, mut broker) = (client.writable().unwrap(), script.accept(false));
    std::thread::spawn(move || while broker.frame().is_some() {});
    room.wait(PATIENCE).unwrap();
    await_buffered(&script.engine, ..=0);
}

#[test]
fn inboxes_pause_at_a_quarter_of_the_budget_and_lose_nothing() {
    let script = Script::new();
    script.engine.set_memory_budget(8 * MIB).unwrap();
    let (client, mut broker) = (script.client(Default::default()), script.accept(false));
    let packet = bytes(Packet::Publish(Publish::new("t", &PAYLOAD, QoS::AtMostOnce)));
    let sending = std::thread::spawn(move || {
        broker.send(&packet.repeat(100));
        broker
    });
    let paused = || script.engine.snapshot().unwrap().value("ferrule_channels_paused", &[]).unwrap();
    eventually("reading paused", || paused() > 0.0);
    await_buffered(&script.engine, 2 * MIB..4 * MIB);
    (0..100).for_each(|_| _ = client.receive(PATIENCE).unwrap());
    let _broker = sending.join().unwrap();
    await_buffered(&script.engine, ..=0);
}

#[test]
fn room_is_not_offered_while_the_budget_refuses_publishes() {
    let script = Script::new();
    script.engine.set_memory_budget(8 * MIB).unwrap();
    let (client, large) = (script.client(Default::default()), Publish::new("t", &PAYLOAD, QoS::AtLeastOnce));
    let queued = (0..64).take_while(|_| client.publish_untracked(&large).is_ok()).count() as u16;
    let (room, mut broker) = (client.writable().unwrap(), script.accept(false));
    (0..queued).for_each(|_| _ = broker.frame().unwrap());
    broker.expect_nothing();
    assert!(room.result().is_none());
    (1..=queued).for_each(|id| broker.ack(Packet::PubAck, id));
    room.wait(PATIENCE).unwrap();
    client.publish_untracked(&large).unwrap();
}
