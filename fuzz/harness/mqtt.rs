//! MQTT packets survive a round trip in both versions, and the server's codec passes on just those in turn.

use ferrule::protocol::mqtt::*;
use ferrule::*;

use super::input::Split;
use super::{Input, Shared};

pub fn run(mut input: Input<'_>) {
    let (split, max_packet, code) =
        (input.split(), input.pick(&[100_000, 16, 40]), input.pick(&[0, 0, 0x87]));
    let stream = input.stream();
    for frame in frames(&stream).chain([&stream[..]]) {
        [Version::V311, Version::V5].into_iter().for_each(|version| check_round_trip(frame, version));
    }
    let (heard, sent) = serve(&stream, Split::WHOLE, max_packet, code);
    assert_eq!(serve(&stream, split, max_packet, code), (heard.clone(), sent.clone()));

    let (version, expected) = in_turn(&stream, max_packet, code == 0);
    assert_eq!(heard, expected);
    assert_eq!(
        frames(&sent).inspect(|it| _ = Packet::parse(it, version).unwrap()).flatten().count(),
        sent.len()
    );
}

/// The whole packets at the start of `rest`, by their fixed headers alone.
pub(super) fn frames(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let width = rest.iter().skip(1).take(4).position(|byte| *byte < 0x80)? + 1;
        let length = rest[1..=width].iter().rfold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
        rest.split_off(..1 + width + length)
    })
}

fn check_round_trip(frame: &[u8], version: Version) {
    let Ok(mut packet) = Packet::parse(frame, version) else { return };
    if let Packet::Publish(Publish { properties, .. }) | Packet::Connect(Connect { properties, .. }) = packet
    {
        let mut list = Vec::new();
        properties.iter().for_each(|(id, value)| id.append(&mut list, value).unwrap());
        assert!(Properties::new(&list).unwrap().iter().eq(properties.iter()));
    }
    // Writing is stricter than reading, since a broker may be.
    let Ok(bytes) = packet.to_bytes(version) else { return };
    match &mut packet {
        Packet::Publish(message) => message.duplicate &= message.qos != QoS::AtMostOnce,
        Packet::ConnAck { code: 0, .. } => {}
        Packet::ConnAck { session_present, .. } if version == Version::V5 => *session_present = false,
        // MQTT 3.1.1 has fewer codes.
        Packet::ConnAck { .. } | Packet::SubAck { .. } | Packet::UnsubAck { .. }
            if version == Version::V311 =>
        {
            return assert_eq!(Packet::parse(&bytes, version).unwrap().to_bytes(version).unwrap(), bytes);
        }
        _ => {}
    }
    assert_eq!(Packet::parse(&bytes, version).unwrap(), packet);
}

fn describe(packet: &Packet<'_>) -> String {
    format!("{packet:?} {:?}", packet.to_bytes(Version::V5).ok())
}

/// What a server hears and sends that answers CONNECT with `code`, and echoes every other packet.
fn serve(stream: &[u8], split: Split, max_packet: usize, code: u8) -> (Vec<String>, Vec<u8>) {
    let heard = Shared::<Vec<_>>::default();
    let theirs = heard.clone();
    let echo = on_message(move |cx, message| {
        let packet = Packet::of(message).unwrap();
        theirs.with(|it| it.push(describe(&packet)));
        let reply = if let Packet::Connect(_) = packet { Packet::conn_ack(code) } else { packet };
        reply.to_message().map_or(Ok(()), |reply| cx.write(reply))
    });
    let mut test = TestChannel::new(|pipeline| {
        pipeline.add(Codec::new(CodecOptions { max_packet, ..Default::default() })?)?;
        pipeline.add(echo).map(drop)
    })
    .unwrap();
    split.feed(&mut test, stream);
    test.end_input();
    assert!(test.close_reason().is_some());
    (heard.take(), test.take_sent())
}

fn in_turn(stream: &[u8], max_packet: usize, accepts: bool) -> (Version, Vec<String>) {
    let (mut version, mut heard) = (Version::V311, Vec::new());
    for frame in frames(stream).take_while(|frame| frame.len() <= max_packet) {
        let Ok(packet) = Packet::parse(frame, version) else { break };
        match (&packet, heard.is_empty()) {
            (Packet::Connect(connect), true) => version = connect.version,
            (_, true) | (Packet::Connect(_) | Packet::ConnAck { .. } | Packet::PingResp, _) => break,
            (Packet::SubAck { .. } | Packet::UnsubAck { .. }, _) => break,
            (Packet::PingReq, _) => continue,
            _ => {}
        }
        heard.push(describe(&packet));
        if !accepts || matches!(packet, Packet::Disconnect { .. }) {
            break;
        }
    }
    (version, heard)
}
