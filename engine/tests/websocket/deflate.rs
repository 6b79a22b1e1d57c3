//! permessage-deflate.

use ferrule::ErrorKind::{CorruptFrame, FrameTooLong};
use ferrule::protocol::websocket::WebSocketOptions;
use ferrule::*;
use zlib_rs::{Deflate, DeflateFlush, Inflate, InflateFlush};

use crate::support::*;
use crate::wire::*;

const TAIL: &[u8] = b"\0\0\xff\xff";

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    let (mut stream, mut output) = (Deflate::new(1, false, 15), vec![0; bytes.len() * 2 + 64]);
    stream.compress(bytes, &mut output, DeflateFlush::SyncFlush).unwrap();
    output[..stream.total_out() as usize].strip_suffix(TAIL).unwrap().into()
}

fn inflate(stream: &mut Inflate, payload: &[u8]) -> Vec<u8> {
    let (before, mut output) = (stream.total_out(), vec![0; 2 * MIB]);
    stream.decompress(&[payload, TAIL].concat(), &mut output, InflateFlush::SyncFlush).unwrap();
    output[..(stream.total_out() - before) as usize].into()
}

fn with_takeover() -> WebSocketOptions {
    WebSocketOptions { context_takeover: true, ..Default::default() }
}

#[test]
fn the_first_offer_that_can_be_kept_to_is_taken() {
    let answer = |options: &WebSocketOptions, offers: &str| {
        let mut test = test_channel!(server(options.clone()));
        test.receive(&request("/", &format!("Sec-WebSocket-Extensions: {offers}\r\n")));
        let (head, _) = split_head(&test.take_sent());
        assert!(head.starts_with("HTTP/1.1 101"));
        header(&head, "Sec-WebSocket-Extensions").map(|it| it.replace("permessage-deflate", "pd"))
    };
    let (usual, takeover) = (&WebSocketOptions::default(), &with_takeover());
    let no_context = "pd; server_no_context_takeover; client_no_context_takeover";
    assert_eq!(answer(usual, "permessage-deflate; client_max_window_bits").unwrap(), no_context);
    assert_eq!(answer(takeover, "x-other, permessage-deflate").unwrap(), "pd");
    let offers = "permessage-deflate; server_max_window_bits=8, \
                  permessage-deflate;server_max_window_bits=\"10\";server_no_context_takeover";
    assert_eq!(
        answer(takeover, offers).unwrap(),
        "pd; server_no_context_takeover; server_max_window_bits=10"
    );
    for wrong in [
        "new_one",
        "server_max_window_bits",
        "server_max_window_bits=16",
        "client_max_window_bits=09",
        "client_no_context_takeover=10",
        "server_no_context_takeover; server_no_context_takeover",
    ] {
        assert_eq!(answer(usual, &format!("permessage-deflate; {wrong}")), None, "{wrong}");
    }
    assert_eq!(answer(&WebSocketOptions { compression: false, ..usual.clone() }, "permessage-deflate"), None);
}

#[test]
fn the_examples_of_rfc_7692_inflate_at_every_split() {
    let input = [
        masked(TEXT | COMPRESSED, b"\xf2\x48\xcd\xc9\xc9\x07\x00"),
        // This one refers to the first.
        masked(TEXT | COMPRESSED, b"\xf2\x00\x11\x00\x00"),
        masked(0x01 | COMPRESSED, b"\xf2\x48\xcd"),
        masked(0x80, b"\xc9\xc9\x07\x00"),
        masked(TEXT, b"Hello"),
        masked(TEXT | COMPRESSED, b"\x00\x05\x00\xfa\xff\x48\x65\x6c\x6c\x6f\x00"),
        // A final block, with and without the byte that should follow it.
        masked(TEXT | COMPRESSED, b"\xf3\x48\xcd\xc9\xc9\x07\x00\x00"),
        masked(TEXT | COMPRESSED, b"\xf3\x48\xcd\xc9\xc9\x07\x00"),
        masked(TEXT | COMPRESSED, b"\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00"),
    ];
    assert_eq!(
        at_every_split(&with_takeover(), DEFLATE, &input.concat()),
        (vec![(TEXT, b"Hello".into()); 8], None)
    );
}

/// One final block, which may refer to `earlier`, and the byte that follows it.
fn finished(earlier: &[u8], message: &[u8]) -> Vec<u8> {
    let (mut stream, mut output) = (Deflate::new(6, false, 15), vec![0; message.len() + 64]);
    stream.set_dictionary(earlier).unwrap();
    stream.compress(message, &mut output, DeflateFlush::Finish).unwrap();
    [&output[..stream.total_out() as usize], &[0]].concat()
}

#[test]
fn the_window_outlasts_a_final_block() {
    let mut test = upgraded(WebSocketOptions { compress_from: MIB, ..with_takeover() }, DEFLATE, echo());
    let mut all = vec![0; 40 * KIB];
    fastrand::Rng::with_seed(1).fill(&mut all);
    test.receive(&masked(BINARY | COMPRESSED, &compress(&all)));
    assert!(sent(&mut test) == [(BINARY, all.clone())]);
    for _ in 0..20 {
        let message = all[all.len() - 30_000..][..5000].to_vec();
        let payload = finished(&all, &message);
        test.receive(&masked(BINARY | COMPRESSED, &payload));
        all.extend(&message);
        assert!(payload.len() < 1000 && sent(&mut test) == [(BINARY, message)]);
    }
}

#[test]
fn a_message_may_refer_across_its_final_blocks_and_have_only_so_many() {
    let run = |payload: &[u8]| {
        at_every_split(&WebSocketOptions::default(), DEFLATE, &masked(TEXT | COMPRESSED, payload))
    };
    let twice = b"\xf3\x48\xcd\xc9\xc9\x07\x00\xf2\x00\x11\x00\x00";
    assert_eq!(run(twice), (vec![(TEXT, b"HelloHello".into())], None));
    assert_eq!([8, 9].map(|count| run(&b"\x03\x00".repeat(count)).1), [None, Some(CorruptFrame)]);
}

#[test]
fn no_message_can_refer_to_another_connections() {
    let mut first = upgraded(WebSocketOptions::default(), DEFLATE, echo());
    first.receive(&masked(TEXT | COMPRESSED, b"\xf2\x48\xcd\xc9\xc9\x07\x00"));
    assert_eq!(sent(&mut first), [(TEXT, b"Hello".into())]);
    let mut second = upgraded(with_takeover(), DEFLATE, echo());
    second.receive(&masked(TEXT | COMPRESSED, b"\xf2\x00\x11\x00\x00"));
    assert_eq!((sent_code(&mut second), second.take_error().unwrap().kind()), (1007, CorruptFrame));
}

#[test]
fn the_inflated_size_is_bounded_and_text_is_checked() {
    let options = WebSocketOptions { max_message: 1000, compress_from: MIB, ..Default::default() };
    let run = |first, bytes: &[u8]| {
        at_every_split(&options, DEFLATE, &masked(first | COMPRESSED, &compress(bytes)))
    };
    assert_eq!(run(BINARY, &[0; 1000]), (vec![(BINARY, vec![0; 1000])], None));
    assert_eq!(run(BINARY, &[0; 1001]).1, Some(FrameTooLong));
    assert_eq!(run(TEXT, "€".repeat(5000).as_bytes()).1, Some(FrameTooLong));
    assert_eq!(run(TEXT, &[b"\xff", &[0; 5000][..]].concat()).1, Some(CorruptFrame));
    assert_eq!(at_every_split(&options, DEFLATE, &masked(PING | COMPRESSED, b"")).1, Some(CorruptFrame));
}

#[test]
fn what_is_long_enough_and_shrinks_is_compressed() {
    let mut test = upgraded(WebSocketOptions::default(), DEFLATE, echo());
    let mut noise = vec![0; 100 * KIB];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    for (message, shrinks) in
        [(vec![0; 255], false), (vec![0; 256], true), (noise, false), (pattern(MIB), true)]
    {
        test.receive(&masked(BINARY | COMPRESSED, &compress(&message)));
        let (first, payload) = sent(&mut test).remove(0);
        assert_eq!(first & COMPRESSED != 0, shrinks);
        assert!(message == if shrinks { inflate(&mut Inflate::new(false, 15), &payload) } else { payload });
    }
}

#[test]
fn with_context_takeover_a_repeat_is_short() {
    let mut test = upgraded(WebSocketOptions { compress_from: 0, ..with_takeover() }, DEFLATE, echo());
    let mut stream = Inflate::new(false, 15);
    let sizes = [&pattern(1000)[..], b"", b"", &pattern(1000)].map(|message| {
        test.channel().write(message).unwrap();
        let (first, payload) = sent(&mut test).remove(0);
        assert_eq!((first, &inflate(&mut stream, &payload)[..]), (BINARY | COMPRESSED, message));
        payload.len()
    });
    assert!(sizes[3] < sizes[0] / 10, "{sizes:?}");
}

#[test]
fn each_member_of_a_group_gets_a_burst_in_the_form_that_it_agreed() {
    let (group, texts) =
        (Group::new(), [1, 1000, 20, 1, 20, 2].map(|count| "a long message. ".repeat(count)));
    let small_window = "Sec-WebSocket-Extensions: permessage-deflate; server_max_window_bits=9\r\n";
    let usual = WebSocketOptions::default;
    let kinds = [
        (usual(), "", 15, usize::MAX),
        (usual(), DEFLATE, 15, 256),
        (usual(), small_window, 9, 256),
        (WebSocketOptions { compress_from: 1000, ..usual() }, DEFLATE, 15, 1000),
        (with_takeover(), DEFLATE, 15, 256),
    ];
    let twice = kinds.iter().chain(&kinds);
    let mut members: Vec<_> = twice.map(|kind| (upgraded(kind.0.clone(), kind.1, echo()), kind)).collect();
    members.iter().for_each(|(test, _)| _ = group.add(test.channel()).unwrap());
    texts.iter().for_each(|text| group.broadcast(text).unwrap());
    for (test, (options, _, bits, compress_from)) in &mut members {
        let (frames, mut stream) = (sent(test), Inflate::new(false, *bits));
        assert_eq!(frames.len(), texts.len());
        for ((first, payload), text) in frames.into_iter().zip(&texts) {
            if !options.context_takeover {
                stream = Inflate::new(false, *bits);
            }
            assert_eq!(first, if text.len() < *compress_from { TEXT } else { TEXT | COMPRESSED });
            assert!(text.as_bytes() == if first == TEXT { payload } else { inflate(&mut stream, &payload) });
        }
    }
}
