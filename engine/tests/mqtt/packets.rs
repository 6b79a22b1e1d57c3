//! Packets and topics, with no connection.

use ferrule::protocol::mqtt::*;
use ferrule::*;
use proptest::prelude::*;

use crate::peers::*;
use crate::support::*;

fn one_of_each(properties: Properties<'_>) -> Vec<Packet<'_>> {
    let message = Publish {
        id: 9,
        retain: true,
        duplicate: true,
        properties,
        ..Publish::new("é/b", &[7; 200], QOS[2])
    };
    let (id, ack, codes) = (3, Ack { properties, ..Ack::new(3) }, &[1, 0x80]);
    vec![
        Packet::ConnAck { code: 0x86, session_present: false, properties },
        Packet::Publish(message),
        Packet::PubAck(ack),
        Packet::PubRec(ack),
        Packet::PubRel(ack),
        Packet::PubComp(ack),
        Packet::Subscribe { id, subscriptions: vec![Subscription::new("a/+/#", QOS[1]); 2], properties },
        Packet::SubAck { id, codes, properties },
        Packet::Unsubscribe { id, filters: vec!["a", "#"], properties },
        Packet::PingReq,
        Packet::PingResp,
        Packet::Disconnect { code: 0, properties },
    ]
}

#[test]
fn every_packet_comes_back_as_it_was_written() {
    let mut list = numbers(&[(PropertyId::MESSAGE_EXPIRY, 70_000), (PropertyId::SUBSCRIPTION_ID, 300)]);
    PropertyId::USER_PROPERTY.append(&mut list, PropertyValue::Pair("k", "v")).unwrap();
    for (version, list) in [(Version::V311, &[][..]), (Version::V5, &[]), (Version::V5, &list)] {
        let properties = Properties::new(list).unwrap();
        let will = Some(Publish { retain: true, properties, ..Publish::new("w", b"gone", QOS[1]) });
        let (username, password) = (Some("u"), Some(&b"p"[..]));
        let connect = Connect {
            version,
            client_id: "c",
            clean_start: true,
            keepalive: 5,
            username,
            password,
            will,
            properties,
        };
        for packet in one_of_each(properties).into_iter().chain([Packet::Connect(connect)]) {
            assert_eq!(Packet::parse(&packet.to_bytes(version).unwrap(), version).unwrap(), packet);
        }
    }
}

#[test]
fn malformed_packets_are_refused() {
    for frame in [
        &b"\x00\x00"[..],
        b"\x36\x06\x00\x01a\x00\x01\x00",
        b"\x32\x06\x00\x01a\x00\x00\x00",
        b"\x30\x03\x00\x00\x00",
        b"\x30\x04\x00\x01\x00\x00",
        b"\x30\x04\x00\x01\xff\x00",
        b"\x30\x04\x00\x09a\x00",
        b"\x30\x07\x00\x01a\x03\x23\x00\x01",
        b"\x30\x08\x00\x01a\x04\x01\x00\x01\x00",
        b"\x30\x06\x00\x01a\x02\x7f\x00",
        b"\x30\x80\x80\x80\x80\x00",
        b"\x60\x02\x00\x01",
        b"\x82\x03\x00\x01\x00",
        b"\x82\x08\x00\x01\x00\x00\x02a#\x00",
        b"\x82\x07\x00\x01\x00\x00\x01a\x30",
        b"\xc0\x01\x00",
        b"\x10\x0c\x00\x04MQTT\x04\x01\x00\x00\x00\x00",
    ] {
        assert_eq!(kind(Packet::parse(frame, Version::V5)), ErrorKind::Protocol, "{frame:?}");
    }
}

#[test]
fn filters_match_as_the_specification_says() {
    for (filter, topic) in
        [("a/#", "a"), ("a/#", "a/b/c"), ("a/+", "a/"), ("+/+", "/a"), ("$S/#", "$S/a"), ("$share/g/a", "a")]
    {
        assert!(matches(filter, topic), "{filter} {topic}");
    }
    for (filter, topic) in
        [("a/+", "a"), ("a/+", "a/b/c"), ("+", "/a"), ("#", "$S"), ("+/a", "$S/a"), ("a", "A")]
    {
        assert!(!matches(filter, topic), "{filter} {topic}");
    }
}

proptest! {
    #[test]
    fn any_text_becomes_exactly_one_level(text in "([/+#$%\\x00\\n\\u{85}\\u{FFFF}a2F]|\\PC){0,6}") {
        let level = escape_level(&text);
        prop_assert!(matches("+", &level) && Packet::Publish(Publish::new(&level, b"", QOS[0])).to_message().is_ok());
        prop_assert_eq!(unescape_level(&level), &text[..]);
    }

    #[test]
    fn a_damaged_packet_is_read_or_refused(which in 0..12usize, at in 0..16usize, byte: u8) {
        let mut frame = bytes(one_of_each(Properties::default()).swap_remove(which));
        let at = at % frame.len();
        frame[at] = byte;
        for version in [Version::V311, Version::V5] {
            prop_assert!(Packet::parse(&frame, version).err().is_none_or(|it| it.kind() == ErrorKind::Protocol));
        }
    }
}
