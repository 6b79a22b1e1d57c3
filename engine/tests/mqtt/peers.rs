//! A broker whose every packet the test reads and writes itself.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use ferrule::handlers::LinkOptions;
use ferrule::protocol::mqtt::*;
use ferrule::*;

use crate::support::*;

pub const QOS: [QoS; 3] = [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce];

pub fn eager(url: &str, options: ClientOptions) -> ClientBuilder {
    let link =
        LinkOptions { min_delay: ms(1), max_delay: ms(20), login_timeout: PATIENCE, ..Default::default() };
    Client::builder(url).unwrap().options(options).link(link).on_state(|_, _| ())
}

pub fn persistent() -> ClientOptions {
    ClientOptions { client_id: Some("kept".into()), session_expiry: Some(HOUR), ..Default::default() }
}

pub fn by_hand() -> ClientOptions {
    ClientOptions { manual_ack: true, ..persistent() }
}

pub fn publish(client: &Client, topic: &str, qos: usize) -> Promise<()> {
    client.publish(&Publish::new(topic, b"", QOS[qos])).unwrap()
}

pub fn next_topic(client: &Client) -> String {
    client.receive(PATIENCE).unwrap().message().topic.into()
}

pub fn numbers(properties: &[(PropertyId, u32)]) -> Vec<u8> {
    let mut list = Vec::new();
    properties.iter().for_each(|(id, it)| id.append(&mut list, PropertyValue::Number(*it)).unwrap());
    list
}

pub fn bytes(packet: Packet<'_>) -> Vec<u8> {
    packet.to_bytes(Version::V5).unwrap()
}

pub fn message(topic: &str, qos: usize, id: u16) -> Vec<u8> {
    bytes(Packet::Publish(Publish { id, ..Publish::new(topic, b"", QOS[qos]) }))
}

pub fn conn_ack(session_present: bool, stated: &[(PropertyId, u32)]) -> Vec<u8> {
    bytes(Packet::ConnAck {
        code: 0,
        session_present,
        properties: Properties::new(&numbers(stated)).unwrap(),
    })
}

pub fn describe(packet: &Packet<'_>) -> String {
    let name = packet.name();
    match packet {
        Packet::Publish(it) => format!("{} {}{}", it.topic, it.id, if it.duplicate { " again" } else { "" }),
        Packet::PubAck(it) | Packet::PubRec(it) | Packet::PubRel(it) | Packet::PubComp(it) => {
            format!("{name} {}", it.id)
        }
        Packet::Subscribe { subscriptions, .. } => format!("{name} {}", subscriptions[0].filter),
        _ => name.into(),
    }
}

pub struct Script {
    pub engine: Engine,
    listener: TcpListener,
}

impl Script {
    pub fn new() -> Self {
        let options = EngineOptions { stop_timeout: ms(100), ..loops(1) };
        Self { engine: Engine::start(options).unwrap(), listener: plain_listener().0 }
    }

    pub fn builder(&self, options: ClientOptions) -> ClientBuilder {
        eager(&format!("mqtt://{}", self.listener.local_addr().unwrap()), options)
    }

    pub fn client(&self, options: ClientOptions) -> Client {
        self.builder(options).start(self.engine.next_loop()).unwrap()
    }

    /// The next connection, once its CONNECT has had this answer.
    pub fn answer(&self, answer: &[u8]) -> Peer {
        let mut peer = Peer(patient(self.listener.accept().unwrap().0));
        peer.expect(&["CONNECT"]);
        peer.send(answer);
        peer
    }

    pub fn accept(&self, session_present: bool) -> Peer {
        self.answer(&conn_ack(session_present, &[]))
    }
}

pub struct Peer(pub TcpStream);

impl Peer {
    pub fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    pub fn ack(&mut self, kind: fn(Ack<'static>) -> Packet<'static>, id: u16) {
        self.send(&bytes(kind(Ack::new(id))));
    }

    /// `None` at the connection's end.
    pub fn frame(&mut self) -> Option<Vec<u8>> {
        let (mut frame, mut byte, mut length) = (Vec::new(), [0x80], 0);
        while frame.len() < 2 || byte[0] >= 0x80 {
            self.0.read_exact(&mut byte).ok()?;
            length |= frame.len().checked_sub(1).map_or(0, |at| usize::from(byte[0] & 0x7F) << (7 * at));
            frame.push(byte[0]);
        }
        frame.extend(read_exactly(&mut self.0, length));
        Some(frame)
    }

    pub fn next(&mut self) -> String {
        self.frame().map_or("end".into(), |it| describe(&Packet::parse(&it, Version::V5).unwrap()))
    }

    #[track_caller]
    pub fn expect(&mut self, wanted: &[&str]) {
        assert_eq!(wanted.iter().map(|_| self.next()).collect::<Vec<_>>(), wanted);
    }

    /// Shows that the client has dealt with all that was sent, and had nothing to say.
    #[track_caller]
    pub fn expect_nothing(&mut self) {
        for _ in 0..2 {
            self.ack(Packet::PubRel, 9999);
            self.expect(&["PUBCOMP 9999"]);
        }
    }

    /// Answers a SUBSCRIBE or an UNSUBSCRIBE.
    #[track_caller]
    pub fn confirm(&mut self, wanted: &str, code: u8) {
        let frame = self.frame().unwrap();
        let (packet, codes) = (Packet::parse(&frame, Version::V5).unwrap(), &[code]);
        assert_eq!(describe(&packet), wanted);
        self.send(&bytes(match packet {
            Packet::Subscribe { id, properties, .. } => Packet::SubAck { id, codes, properties },
            Packet::Unsubscribe { id, properties, .. } => Packet::UnsubAck { id, codes, properties },
            _ => unreachable!(),
        }));
    }
}
