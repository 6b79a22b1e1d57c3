//! An MQTT client against a broker that sends anything and drops connections. No check depends on timing.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use ferrule::handlers::LinkOptions;
use ferrule::protocol::mqtt::*;
use ferrule::*;

use super::loopback::{self, Peer, Server};
use super::mqtt::frames;
use super::{Endings, Input, Shared};

const QOS: [QoS; 3] = [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce];
const MOST_STEPS: usize = 100;
const MOST_CONNECTIONS: usize = 4;

/// The bytes of one connection.
#[derive(Default)]
struct Transcript {
    from_broker: Vec<u8>,
    from_client: Vec<u8>,
}

struct Session {
    engine: Engine,
    client: Client,
    version: Version,
    peer: Peer,
    transcripts: Vec<Transcript>,
    /// Each message's payload is its index here.
    publishes: Vec<(QoS, Promise<()>)>,
    received: Shared<Vec<(Vec<u8>, Receipt)>>,
    endings: Endings,
    /// Last, so that no other program can have the port while the client may connect to it.
    server: Server,
}

pub fn run(mut input: Input<'_>) {
    let (mqtt5, manual_ack, has_callback) = (!input.flag(), input.flag(), input.flag());
    let (session_expiry, window) = (input.flag().then_some(Duration::from_secs(60)), input.pick(&[8, 1, 2]));
    let (max_unacknowledged, max_inbox_bytes) = (input.pick(&[8, 1, 2]), input.pick(&[1000, 1]));
    let limits = ClientOptions { max_unacknowledged, max_inbox_bytes, max_queued: 12, ..Default::default() };
    let options = ClientOptions { mqtt5, manual_ack, session_expiry, max_in_flight: Some(window), ..limits };
    let mut session = Session::start(options, has_callback);
    for _ in 0..MOST_STEPS {
        if !input.is_empty() {
            session.step(&mut input);
        }
    }
    session.finish(window);
}

impl Session {
    fn start(options: ClientOptions, has_callback: bool) -> Self {
        let (server, engine, received) = (Server::new(), loopback::engine(), Shared::<Vec<_>>::default());
        let (version, delay) =
            (if options.mqtt5 { Version::V5 } else { Version::V311 }, Duration::from_millis(1));
        let link = LinkOptions { min_delay: delay, max_delay: delay, ..Default::default() };
        let mut builder = Client::builder(&format!("mqtt://{}", server.address())).unwrap();
        if has_callback {
            let received = received.clone();
            builder = builder.on_message(move |_, message, receipt| {
                received.with(|it| it.push((message.payload.to_vec(), receipt)));
                Ok(())
            });
        }
        let client = builder.options(options).link(link).start(engine.next_loop()).unwrap();
        let (peer, (publishes, endings)) = (server.accept(&engine), Default::default());
        let transcripts = vec![Transcript::default()];
        Self { engine, client, version, peer, transcripts, publishes, received, endings, server }
    }

    fn step(&mut self, input: &mut Input<'_>) {
        let (client, properties) = (self.client.clone(), Properties::default());
        match input.below(10) {
            0 => {
                let (session_present, stated) = (input.flag(), input.field());
                let properties = Properties::new(stated).unwrap_or_default();
                self.say(Packet::ConnAck { code: 0, session_present, properties });
            }
            1 => {
                let (qos, payload) = (input.pick(&QOS), [self.publishes.len() as u8]);
                if let Ok(promise) = client.publish(&Publish::new("t", &payload, qos)) {
                    self.endings.watch(&promise);
                    self.publishes.push((qos, promise));
                }
            }
            2 => {
                let kinds = [Packet::PubAck, Packet::PubRec, Packet::PubRel, Packet::PubComp];
                let (kind, id, code) =
                    (input.pick(&kinds), input.below(10) as u16, input.pick(&[0, 0, 0x80]));
                self.say(kind(Ack { id, code, properties }));
            }
            3 => {
                let payload =
                    self.transcripts.iter().map(|it| it.from_broker.len()).sum::<usize>().to_string();
                let message = Publish::new("t", payload.as_bytes(), input.pick(&QOS));
                self.say(Packet::Publish(Publish { id: input.below(10) as u16, ..message }));
            }
            4 => {
                let (subscribes, filter) = (!input.flag(), input.pick(&["a", "b/#"]));
                let subscription = Subscription::new(filter, QoS::AtLeastOnce);
                let change =
                    if subscribes { client.subscribe(subscription) } else { client.unsubscribe(filter) };
                change.iter().for_each(|promise| self.endings.watch(promise));
            }
            5 => {
                let (index, codes) = (input.below(4), &[input.pick(&[1, 0, 0x80])]);
                let sent = self.peer.read().received.clone();
                let mut answers =
                    frames(&sent).filter_map(|it| match Packet::parse(it, self.version).unwrap() {
                        Packet::Subscribe { id, .. } => Some(Packet::SubAck { id, codes, properties }),
                        Packet::Unsubscribe { id, .. } => Some(Packet::UnsubAck { id, codes, properties }),
                        _ => None,
                    });
                answers.nth(index).into_iter().for_each(|answer| self.say(answer));
            }
            6 => {
                let taken = client.try_receive().ok().flatten();
                self.received
                    .with(|all| all.extend(taken.map(|it| (it.message().payload.to_vec(), it.receipt()))));
            }
            7 => {
                let (index, fails) = (input.below(10), input.below(4) == 1);
                match self.received.with(|all| all.get(index).map(|it| it.1)) {
                    Some(receipt) if fails => client.fail(receipt, Error::handler("no")).unwrap(),
                    receipt => receipt.into_iter().for_each(|it| _ = client.ack(it).unwrap()),
                }
            }
            8 if self.transcripts.len() < MOST_CONNECTIONS => {
                self.note_output();
                self.peer.reset();
                self.peer = self.server.accept(&self.engine);
                self.transcripts.push(Transcript::default());
            }
            _ => self.send(input.field()),
        }
        self.engine.turn(Duration::ZERO).unwrap();
    }

    fn say(&mut self, packet: Packet<'_>) {
        packet.to_bytes(self.version).iter().for_each(|bytes| self.send(bytes));
    }

    fn send(&mut self, bytes: &[u8]) {
        self.transcripts.last_mut().unwrap().from_broker.extend(bytes);
        self.peer.send(&self.engine, bytes);
    }

    fn note_output(&mut self) {
        self.transcripts.last_mut().unwrap().from_client = self.peer.read().received.clone();
    }

    fn finish(mut self, window: usize) {
        self.client.abort().unwrap();
        loopback::turn_until(&self.engine, || self.client.closed().result().is_some());
        self.engine.turn(Duration::ZERO).unwrap();
        self.note_output();
        self.endings.assert_each_came_once();
        let stats = self.client.stats().unwrap();
        let ended = stats.published + stats.refused + stats.not_sent + stats.outcome_unknown;
        assert_eq!((ended, stats.queued, stats.in_flight), (self.publishes.len() as u64, 0, 0));

        let (mut answered, mut offered, mut ids) = (HashSet::new(), Vec::new(), HashMap::new());
        for Transcript { from_broker, from_client } in &self.transcripts {
            for packet in frames(from_broker).filter_map(|it| Packet::parse(it, self.version).ok()) {
                match packet {
                    Packet::PubAck(ack)
                    | Packet::PubComp(ack)
                    | Packet::PubRec(ack @ Ack { code: 0x80.., .. }) => {
                        answered.insert(ack.id);
                    }
                    Packet::Publish(message) => offered.push(message.payload),
                    _ => {}
                }
            }
            let mut sent = Vec::new();
            for (index, frame) in frames(from_client).enumerate() {
                let packet = Packet::parse(frame, self.version).unwrap();
                assert_eq!(matches!(packet, Packet::Connect(_)), index == 0);
                if let Packet::Publish(message) = packet {
                    let earlier = ids.insert(message.payload[0], message.id);
                    assert!(earlier.is_none_or(|id| id == message.id && message.duplicate), "a bad repeat");
                    sent.push(message);
                }
            }
            assert!(sent.is_sorted_by(|earlier, later| earlier.payload < later.payload), "{sent:?}");
            assert!(sent.iter().filter(|it| it.id != 0 && !answered.contains(&it.id)).count() <= window);
        }
        for (index, (qos, promise)) in (0..).zip(&self.publishes) {
            match (promise.result().unwrap().map_err(|error| error.kind()), ids.get(&index)) {
                (Ok(()), Some(id)) => assert!(*qos == QoS::AtMostOnce || answered.contains(id)),
                (Err(ErrorKind::NotSent), id) => assert_eq!(id, None),
                _ => {}
            }
        }
        let mut offered = offered.into_iter();
        assert!(self.received.take().iter().all(|(payload, _)| offered.any(|it| it == payload)));
    }
}
