//! The server's codec, on a test channel.

use std::time::Duration;

use ferrule::protocol::mqtt::*;
use ferrule::*;

use crate::peers::*;
use crate::support::*;

/// Refuses only the password "wrong", acknowledges each message, and welcomes each subscriber.
pub fn device_server(log: &Log) -> impl Fn(&Pipeline) -> Result<()> + Send + Sync + use<> {
    let log = log.clone();
    move |pipeline| {
        let log = log.clone();
        pipeline.add(Codec::default())?;
        let answer = on_message(move |cx, message| {
            let packet = Packet::of(message).unwrap();
            log.push(describe(&packet));
            let reply = match packet {
                Packet::Connect(it) => Packet::conn_ack(if it.password == Some(b"wrong") { 0x86 } else { 0 }),
                Packet::Publish(it) if it.qos == QOS[1] => Packet::PubAck(Ack::new(it.id)),
                Packet::Publish(it) if it.qos == QOS[2] => Packet::PubRec(Ack::new(it.id)),
                Packet::PubRel(it) => Packet::PubComp(Ack::new(it.id)),
                Packet::Subscribe { id, subscriptions, .. } => {
                    cx.write(
                        Packet::SubAck { id, codes: &[0], properties: Default::default() }.to_message()?,
                    )?;
                    Packet::Publish(Publish::new(subscriptions[0].filter, b"welcome", QOS[0]))
                }
                _ => return Ok(()),
            };
            cx.write(reply.to_message()?)
        });
        pipeline.add(answer).map(drop)
    }
}

fn connect(version: Version, password: &[u8]) -> Vec<u8> {
    let (username, password) = (Some("u"), Some(password));
    bytes(Packet::Connect(Connect { version, keepalive: 10, username, password, ..Default::default() }))
}

#[test]
fn a_conversation_is_the_same_at_every_split() {
    for (version, accepted) in [(Version::V311, &b"\x20\x02\0\0"[..]), (Version::V5, b"\x20\x03\0\0\0")] {
        let packets = [
            Packet::Publish(Publish { id: 1, ..Publish::new("a", &[1; 130], QOS[1]) }),
            Packet::PingReq,
            Packet::Publish(Publish::new("b", b"", QOS[0])),
            Packet::Disconnect { code: 0, properties: Default::default() },
            Packet::Publish(Publish::new("late", b"", QOS[0])),
        ];
        let input =
            [connect(version, b""), packets.map(|it| it.to_bytes(version).unwrap()).concat()].concat();
        for pieces in splits(&input) {
            let log = Log::default();
            let mut test = TestChannel::new(device_server(&log)).unwrap();
            pieces.iter().for_each(|piece| test.receive(piece));
            assert_eq!(log.all(), ["CONNECT", "a 1", "b 0", "DISCONNECT"]);
            assert_eq!(test.take_sent(), [accepted, b"\x40\x02\0\x01\xd0\0"].concat());
            assert!(test.has_ended_output() && test.take_error().is_none());
        }
    }
}

#[test]
fn nothing_follows_connect_until_it_is_accepted() {
    for (code, delivered) in [(0, 1), (0x86, 0)] {
        let mut test = TestChannel::new(|it| it.add(Codec::default()).map(drop)).unwrap();
        test.receive(&[connect(Version::V5, b""), message("early", 0, 0)].concat());
        assert_eq!(messages(&mut test).len(), 1);
        test.channel().write(Packet::conn_ack(code).to_message().unwrap()).unwrap();
        assert_eq!(test.take_sent(), [0x20, 3, 0, code, 0]);
        assert_eq!((messages(&mut test).len(), test.has_ended_output()), (delivered, code != 0));
    }
}

#[test]
fn a_client_that_breaks_the_rules_is_closed() {
    let after_connect = |bytes: &[u8]| [&connect(Version::V5, b""), bytes].concat();
    for (input, words, sent) in [
        (b"GET / HTTP/1.1".to_vec(), "start with CONNECT", 0),
        (b"\x10\x0e\x00\x06MQIsdp\x03\x02\x00\x00\x00\x00".to_vec(), "neither", 4),
        (after_connect(&connect(Version::V5, b"")), "out of turn", 5),
        (after_connect(b"\x30\xff\xff\x7f"), "max_packet", 5),
    ] {
        let mut test = TestChannel::new(device_server(&Log::default())).unwrap();
        test.receive(&input);
        assert!(test.take_error().unwrap().message().contains(words), "{words}");
        assert!(test.take_sent().len() == sent && !test.channel().is_open(), "{words}");
    }
}

#[test]
fn silence_is_timed() {
    let seconds = Duration::from_secs;
    let mut test = TestChannel::new(device_server(&Log::default())).unwrap();
    test.advance(seconds(11));
    assert_eq!(reason(&mut test), "login_timeout");

    let mut test = TestChannel::new(device_server(&Log::default())).unwrap();
    test.receive(&connect(Version::V311, b""));
    test.advance(seconds(14));
    test.receive(b"\xc0\0");
    test.advance(seconds(14));
    assert_eq!(reason(&mut test), "still open");
    test.advance(seconds(2));
    assert_eq!(reason(&mut test), "idle");
}

#[test]
fn a_packet_past_the_clients_limit_is_skipped() {
    let list = numbers(&[(PropertyId::MAXIMUM_PACKET_SIZE, 20)]);
    let mut test = TestChannel::new(device_server(&Log::default())).unwrap();
    test.receive(&bytes(Packet::Connect(Connect {
        properties: Properties::new(&list).unwrap(),
        ..Default::default()
    })));
    test.take_sent();
    for payload in [&[0; 20][..], b""] {
        test.channel()
            .write(Packet::Publish(Publish::new("t", payload, QOS[0])).to_message().unwrap())
            .unwrap();
    }
    assert_eq!(test.take_sent(), message("t", 0, 0));
    assert!(test.take_error().unwrap().message().contains("skipped") && test.channel().is_open());
}
