//! The built-in codecs: round trips, limits, skipping, and what they cost.

use std::sync::mpsc;
use std::time::Duration;

use ferrule::codec::*;
use ferrule::*;

use crate::support::*;

/// Writes each message through `codec`, feeds the bytes back, and returns them with what was decoded.
fn round_trip(codec: impl Handler, written: &[&[u8]]) -> (Vec<u8>, Vec<Vec<u8>>) {
    let mut test = test_channel!(codec);
    written.iter().for_each(|message| test.channel().write(message).unwrap());
    let wire = test.take_sent();
    test.receive(&wire);
    (wire, messages(&mut test))
}

#[track_caller]
fn assert_refuses(codec: impl Handler, message: &[u8], words: &[&str]) {
    let mut test = test_channel!(codec);
    let promise = test.channel().write_with_promise(message).unwrap();
    assert_eq!(test.take_sent(), b"");
    assert_fails(promise.result().unwrap(), ErrorKind::Unencodable, words);
}

fn length_field(options: LengthFieldOptions) -> LengthField {
    LengthField::new(options).unwrap()
}

#[test]
fn every_length_field_layout_writes_what_it_reads() {
    let fields = (1..=8).flat_map(|width| [(width, false), (width, true)]);
    for ((width, little_endian), offset) in fields.flat_map(|field| [(field, 0), (field, 2)]) {
        let header = offset + width;
        for (strip, adjustment) in (0..=header + 2).flat_map(|it| [(it, 0), (it, 2), (it, -(header as i64))])
        {
            let frame = |body: usize| {
                let value = (body as i64 - adjustment) as u64;
                let (little, big) = (value.to_le_bytes(), value.to_be_bytes());
                let field = if little_endian { &little[..width] } else { &big[8 - width..] };
                [&pattern(offset)[..], field, &pattern(body)].concat()
            };
            let frames = [frame(2), frame(200), frame(if width > 1 { 40_000 } else { 3 })];
            let around_field = [pattern(offset), pattern(2)].concat();
            let prefix = around_field[..strip - (header.min(strip) - offset.min(strip))].to_vec();
            let options = LengthFieldOptions {
                offset,
                width,
                adjustment,
                strip: Some(strip),
                little_endian,
                prefix,
                ..Default::default()
            };
            let written = frames.each_ref().map(|frame| &frame[strip..]);
            let (wire, read) = round_trip(length_field(options.clone()), &written);
            assert!(wire == frames.concat() && read == written, "{options:?}");
        }
    }
}

#[test]
fn lines_delimiters_and_fixed_frames_write_what_they_read() {
    let written: [&[u8]; 3] = [b"one", b"", b"three"];
    let crlf = Lines::new(LinesOptions { crlf: true, ..Default::default() }).unwrap();
    let delimiter = Delimiter::new(["$_", "#"], Default::default()).unwrap();
    let trips =
        [round_trip(Lines::default(), &written), round_trip(crlf, &written), round_trip(delimiter, &written)];
    for ((wire, read), expected) in
        trips.into_iter().zip(["one\n\nthree\n", "one\r\n\r\nthree\r\n", "one$_$_three$_"])
    {
        assert!(wire == expected.as_bytes() && read == written, "{expected:?}");
    }
    let whole_lines = Lines::new(LinesOptions { strip_delimiter: false, ..Default::default() }).unwrap();
    assert_eq!(round_trip(whole_lines, &[b"a\r\n"]), (b"a\r\n".to_vec(), vec![b"a\r\n".to_vec()]));
    let fixed = FixedLength::new(2, Default::default()).unwrap();
    assert_eq!(round_trip(fixed, &[b"ab", b"cd"]).1, [b"ab", b"cd"]);
}

#[test]
fn a_message_that_the_peer_would_misread_is_refused() {
    assert_refuses(
        length_field(LengthFieldOptions { width: 1, ..Default::default() }),
        &[0; 256],
        &["257", "width 1"],
    );
    assert_refuses(
        length_field(LengthFieldOptions { adjustment: 2, ..Default::default() }),
        b"x",
        &["adjustment 2"],
    );
    assert_refuses(length_field(LengthFieldOptions { offset: 2, ..Default::default() }), b"x", &["prefix"]);
    assert_refuses(Lines::default(), b"a\nb", &["LF"]);
    assert_refuses(FixedLength::new(2, Default::default()).unwrap(), b"abc", &["2 bytes, not 3"]);
    assert_refuses(Text::default(), b"\xff", &["UTF-8"]);
    for message in [&b"a#b"[..], b"ends in $"] {
        assert_refuses(Delimiter::new(["$$", "#"], Default::default()).unwrap(), message, &["delimiter"]);
    }
}

#[test]
fn wrong_codec_options_are_named() {
    let invalid = ErrorKind::InvalidArgument;
    let with = |options| LengthField::new(options);
    assert_fails(
        with(LengthFieldOptions { width: 9, ..Default::default() }),
        invalid,
        &["width", "1 to 8", "9"],
    );
    assert_fails(with(LengthFieldOptions { max_frame: 3, ..Default::default() }), invalid, &["max_frame"]);
    assert_fails(with(LengthFieldOptions { prefix: vec![1], ..Default::default() }), invalid, &["prefix"]);
    assert_fails(
        Lines::new(LinesOptions { max_frame: 0, ..Default::default() }),
        invalid,
        &["max_frame", "from 1"],
    );
    assert_fails(Delimiter::new([""], Default::default()), invalid, &["1 to 256 bytes"]);
    assert_fails(FixedLength::new(0, Default::default()), invalid, &["length", "from 1"]);
    assert_fails(Text::new(TextOptions { decode: false, encode: false }), invalid, &["decode", "encode"]);
}

#[test]
fn a_codec_can_work_in_one_direction_only() {
    let only =
        |decode: bool| Lines::new(LinesOptions { decode, encode: !decode, ..Default::default() }).unwrap();
    assert_eq!(round_trip(only(true), &[b"a\nb\n"]).1, [b"a", b"b"]);
    assert_eq!(round_trip(only(false), &[b"a", b"b"]).1, [b"a\nb\n"]);
}

#[test]
fn text_is_checked_after_framing_at_every_split() {
    for pieces in splits(b"gr\xc3\xbc\xc3\x9f\nbad \xff\nnever\n") {
        let mut test = test_channel!(Lines::default(), Text::default());
        pieces.iter().for_each(|piece| test.receive(piece));
        assert!(
            matches!(test.take_message(), Some(OwnedMessage::Text(text)) if text[..] == *"grüß".as_bytes())
        );
        assert_fails::<()>(Err(test.take_error().unwrap()), ErrorKind::CorruptFrame, &["UTF-8", "byte 4"]);
        assert!(test.take_message().is_none());
    }
}

#[test]
fn a_frame_at_the_limit_passes_and_a_longer_one_is_skipped_with_one_error() {
    fn check(codec: impl Handler + Clone, input: &[u8]) {
        for pieces in splits(input) {
            let log = Log::default();
            let mut test = test_channel!(codec.clone(), log.recorder());
            pieces.iter().for_each(|piece| test.receive(piece));
            assert_eq!(
                log.all()[2..],
                ["message 12345678", "error FrameTooLong", "message ok"],
                "{pieces:?}"
            );
        }
    }
    let lines = LinesOptions { max_frame: 8, skip_too_long: true, ..Default::default() };
    check(Lines::new(lines).unwrap(), b"12345678\r\n123456789012\nok\n");
    let delimiter = DelimiterOptions { max_frame: 8, skip_too_long: true, ..Default::default() };
    check(Delimiter::new(["<=>"], delimiter).unwrap(), b"12345678<=>123456789<=<012<=>ok<=>");
    let length = LengthFieldOptions { width: 1, max_frame: 9, skip_too_long: true, ..Default::default() };
    check(length_field(length), b"\x0812345678\x09123456789\x02ok");
}

#[test]
fn http_sent_to_a_length_decoder_fails_at_once_with_the_limit_and_the_size() {
    let mut test = test_channel!(LengthField::default());
    test.receive(b"GET ");
    assert_fails::<()>(Err(test.take_error().unwrap()), ErrorKind::FrameTooLong, &["1195725856", "1048576"]);
    assert_eq!(reason(&mut test), "error");
}

#[test]
fn a_decoder_gets_a_last_look_when_the_input_ends() {
    let mut test = test_channel!(Delimiter::new(["##", "#"], Default::default()).unwrap());
    test.receive(b"a#");
    test.end_input();
    assert_eq!(messages(&mut test), [b"a"]);
    assert!(test.take_error().is_none());
}

/// Checks that 16 times the input costs far less than 256 times the work.
#[track_caller]
fn assert_linear(small: usize, run: impl Fn(usize)) {
    let cost = |size| {
        let before = thread_time();
        run(size);
        thread_time() - before
    };
    let (small, large) = (cost(small).max(Duration::from_millis(1)), cost(small * 16));
    assert!(large < small * 80, "16 times the input took {large:?} and not {small:?}");
}

#[test]
fn one_long_frame_in_small_pieces_costs_linear_time() {
    fn check(codec: impl Handler + Clone, wrap: fn(&[u8]) -> Vec<u8>) {
        assert_linear(256 * KIB, |size| {
            let mut test = test_channel!(codec.clone());
            wrap(&vec![b'x'; size]).chunks(KIB).for_each(|piece| test.receive(piece));
            assert_eq!(messages(&mut test)[0].len(), size);
        });
    }
    let max_frame = 8 * MIB;
    check(Lines::new(LinesOptions { max_frame, ..Default::default() }).unwrap(), |it| [it, b"\n"].concat());
    let delimiter = Delimiter::new(["<=>"], DelimiterOptions { max_frame, ..Default::default() }).unwrap();
    check(delimiter, |it| [it, b"<=>"].concat());
    check(length_field(LengthFieldOptions { max_frame, ..Default::default() }), framed);
}

#[test]
fn many_short_lines_in_one_piece_cost_linear_time_even_with_a_pause_after_each() {
    for (lines, pauses) in [(500_000, false), (64_000, true)] {
        assert_linear(lines / 16, |count| {
            let reply = on_message(move |cx, line| {
                if pauses {
                    cx.channel().pause().and(cx.channel().resume())?;
                }
                cx.write(line)
            });
            let mut test = test_channel!(Lines::default(), reply);
            test.receive(&b"1234567\n".repeat(count));
            assert_eq!(test.take_sent().len(), 8 * count);
        });
    }
}

#[test]
fn a_large_frame_is_retained_without_a_copy_and_a_small_one_pins_nothing() {
    let (keep, kept) = mpsc::channel();
    let retain = on_message(move |_, frame| {
        keep.send((frame.bytes().as_ptr().addr(), frame.to_buffer())).map_err(Error::handler)
    });
    let mut test = test_channel!(LengthField::default(), retain);
    [framed(&pattern(900 * KIB)), framed(b"small")].concat().chunks(50 * KIB).for_each(|it| test.receive(it));
    let (address, large) = kept.try_recv().unwrap();
    assert!(large.as_ptr().addr() == address && large[..] == pattern(900 * KIB));
    let (address, small) = kept.try_recv().unwrap();
    assert!(small.as_ptr().addr() != address && small.capacity() < KIB && small[..] == *b"small");
}

#[test]
fn a_decoder_that_says_what_it_needs_is_not_asked_sooner() {
    let log = Log::default();
    let theirs = log.clone();
    let mut test = test_channel!(decoder(move |cx: &mut Context<'_>, input: &[u8]| {
        theirs.push(format_args!("{} of {}", cx.seen(), input.len()));
        cx.need(100_000);
        Ok(if input.len() < 100_000 { 0 } else { 100_000 })
    }));
    pattern(100_000).chunks(1000).for_each(|piece| test.receive(piece));
    assert_eq!(log.all(), ["0 of 1000", "1000 of 100000"]);
}

#[test]
fn frames_of_all_sizes_cross_a_socket_and_back() {
    let server = Server::start(|pipeline| add!(pipeline, LengthField::default(), echo()));
    let (client, _) = server.connect();
    let sizes = (0..20).flat_map(|power| [(1 << power) - 1, 1 << power, 3]).chain([MIB - 4, 0]);
    let stream = sizes.map(|size| framed(&pattern(size))).collect::<Vec<_>>().concat();
    std::thread::scope(|scope| {
        scope.spawn(|| std::io::Write::write_all(&mut &client, &stream).unwrap());
        assert!(read_exactly(&mut &client, stream.len()) == stream);
    });
}
