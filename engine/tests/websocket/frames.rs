//! Frames, fragments and UTF-8.

use ferrule::ErrorKind::{CorruptFrame, FrameTooLong, TruncatedFrame};
use ferrule::protocol::websocket::WebSocketOptions;
use ferrule::*;
use proptest::prelude::*;

use crate::support::*;
use crate::wire::*;

#[test]
fn messages_of_every_size_come_back_with_their_kind() {
    let mut test = echoing();
    for size in (0..300).chain([4096, 16383, 16384, 32768, 32769, 65535, 65536, MIB]) {
        let (bytes, text) = (pattern(size), ["é".repeat(size / 2), "x".repeat(size % 2)].concat());
        test.receive(&[masked(BINARY, &bytes), masked(TEXT, text.as_bytes())].concat());
        assert!(sent(&mut test) == [(BINARY, bytes), (TEXT, text.into())], "{size} bytes");
    }
}

#[test]
fn large_frames_come_whole_wherever_a_read_ends_and_across_pauses() {
    // Each looks like a frame from its second byte on, in case a read that starts there is taken for one.
    let payloads = [32 * KIB + 5, 70 * KIB, 10, 40 * KIB]
        .map(|size| [&[0][..], &masked(BINARY, &pattern(size))].concat());
    let in_clear = |payload: &Vec<u8>| {
        let mut frame = masked(BINARY, payload);
        frame.truncate(frame.len() - payload.len() - 4);
        [&frame[..], &[0; 4], payload].concat()
    };
    let input =
        [in_clear(&payloads[0]), payloads[1..].iter().flat_map(|it| masked(BINARY, it)).collect()].concat();
    for cut in (0..20).chain([payloads[0].len() + 8, payloads[0].len() + 9, 100 * KIB]) {
        let pausing = on_message(|cx, message| cx.write(message).and_then(|()| cx.channel().pause()));
        let mut test = upgraded(WebSocketOptions::default(), "", pausing);
        for piece in [&input[..cut], &input[cut..]] {
            test.receive(piece);
            for _ in &payloads {
                test.channel().resume().unwrap();
                test.run();
            }
        }
        assert!(sent(&mut test) == payloads.clone().map(|payload| (BINARY, payload)), "cut at {cut}");
    }
}

#[test]
fn fragments_are_joined_and_pings_between_them_answered_at_every_split() {
    let text = "aé€😀".as_bytes();
    let input = [
        masked(BINARY, b"one"),
        masked(0x01, &text[..2]),
        masked(PING, b"there?"),
        masked(0x00, b""),
        masked(0x00, &text[2..8]),
        masked(PONG, b"unasked"),
        masked(0x80, &text[8..]),
        masked(BINARY, &pattern(200)),
        masked(TEXT, b""),
    ];
    let expected =
        [(BINARY, &b"one"[..]), (PONG, b"there?"), (TEXT, text), (BINARY, &pattern(200)), (TEXT, b"")];
    let expected = expected.map(|(first, payload)| (first, payload.to_vec())).into();
    assert_eq!(at_every_split(&WebSocketOptions::default(), "", &input.concat()), (expected, None));
}

#[test]
fn a_breach_gets_its_code_after_the_earlier_replies_at_every_split() {
    let breaches = [
        (plain(TEXT, b"unmasked"), 1002),
        (masked(TEXT | 0x40, b"not agreed"), 1002),
        (masked(TEXT | 0x20, b""), 1002),
        (masked(PING | 0x10, b""), 1002),
        (masked(0x83, b""), 1002),
        (masked(0x8b, b""), 1002),
        (masked(0x80, b"continues nothing"), 1002),
        ([masked(0x01, b"a"), masked(TEXT, b"b")].concat(), 1002),
        (masked(0x09, b"fragmented"), 1002),
        (masked(PING, &[0; 126]), 1002),
        (masked(CLOSE, b"x"), 1002),
        (masked(CLOSE, &close_payload(1005, "")), 1002),
        (masked(CLOSE, &close_payload(2999, "")), 1002),
        (masked(CLOSE, b"\x03\xe8\xff"), 1007),
        (masked(TEXT, b"a surrogate: \xed\xa0\x80"), 1007),
        (masked(TEXT, b"cut off: \xe2\x82"), 1007),
        (masked(0x01, b"before the end: \xf4\x90"), 1007),
        (masked(BINARY, &[0; 21]), 1009),
        ([masked(0x02, &[0; 20]), masked(0x80, b"x")].concat(), 1009),
        (b"\x82\xff\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0".into(), 1009),
    ];
    let options = WebSocketOptions { max_message: 20, ..Default::default() };
    for (breach, code) in breaches {
        let input = [&masked(BINARY, &[7; 20])[..], &breach, &masked(PING, b"late")].concat();
        let (sent, error) = at_every_split(&options, "", &input);
        let [(BINARY, _), (CLOSE, payload)] = &sent[..] else { panic!("{breach:?} gave {sent:?}") };
        assert_eq!(payload[..2], u16::to_be_bytes(code), "{breach:?}");
        assert_eq!(error, Some(if code == 1009 { FrameTooLong } else { CorruptFrame }));
    }
}

#[test]
fn a_message_that_is_cut_off_is_reported_and_not_delivered() {
    let log = Log::default();
    let mut test = upgraded(WebSocketOptions::default(), "", log.recorder());
    test.receive(&masked(BINARY, &vec![0; 16 * MIB])[..100]);
    test.end_input();
    assert_fails(test.take_error().map_or(Ok(()), Err), TruncatedFrame, &["86 bytes into a message"]);
    assert_eq!(log.count("message"), 0);
}

#[test]
fn a_pause_takes_effect_before_the_very_next_message() {
    let pausing = on_message(|cx, message| cx.write(message).and_then(|()| cx.channel().pause()));
    let mut test = upgraded(WebSocketOptions::default(), "", pausing);
    test.receive(&[masked(TEXT, b"a"), masked(TEXT, b"b"), masked(BINARY, b"c")].concat());
    for (first, payload) in [(TEXT, b"a"), (TEXT, b"b"), (BINARY, b"c")] {
        assert_eq!(sent(&mut test), [(first, payload.to_vec())]);
        test.channel().resume().unwrap();
    }
}

#[test]
fn a_decoder_after_the_websocket_reads_across_messages() {
    let mut test = test_channel!(server(WebSocketOptions::default()), codec::Lines::default());
    test.receive(&[request("/", ""), masked(BINARY, b"a\nb"), masked(BINARY, b"c\nd\n")].concat());
    assert_eq!(messages(&mut test), [&b"a"[..], b"bc", b"d"]);
}

#[test]
fn a_file_is_one_message() {
    let (mut test, mut file) = (echoing(), tempfile::NamedTempFile::new().unwrap());
    std::io::Write::write_all(&mut file, &pattern(200 * KIB)).unwrap();
    test.channel().write(FileRegion::open(file.path()).unwrap()).unwrap();
    test.channel().write("after").unwrap();
    assert!(sent(&mut test) == [(BINARY, pattern(200 * KIB)), (TEXT, b"after".into())]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_frames_give_the_same_whole_and_in_pieces(
        parts in prop::collection::vec(
            (
                prop::sample::select(vec![TEXT, BINARY, BINARY, PING, 0x02, 0x00, 0x80, BINARY | COMPRESSED]),
                prop::collection::vec(prop_oneof![9 => 0..128u8, 1 => any::<u8>()], 0..40),
            ),
            1..8,
        ),
        piece in 1..30usize,
    ) {
        let input: Vec<u8> = parts.iter().flat_map(|(first, payload)| masked(*first, payload)).collect();
        let run = |piece| {
            let options = WebSocketOptions { max_message: 60, ..Default::default() };
            let mut test = upgraded(options, DEFLATE, echo());
            input.chunks(piece).for_each(|piece| test.receive(piece));
            (sent(&mut test), reason(&mut test))
        };
        prop_assert_eq!(run(input.len()), run(piece));
    }
}
