//! Edits of a running pipeline, and the undecoded bytes that move with them.

use std::io::Write;

use ferrule::codec::{LengthField, LengthFieldOptions, Lines};
use ferrule::*;

use crate::support::*;

fn short_frames() -> Box<dyn Handler> {
    Box::new(LengthField::new(LengthFieldOptions { width: 2, ..Default::default() }).unwrap())
}

/// Runs `edit` for the line `trigger`, and passes every other message on.
fn editor(trigger: &'static str, edit: fn(&mut Context<'_>) -> Result<()>) -> impl Handler {
    on_message(move |cx, message| {
        if message.bytes() == trigger.as_bytes() {
            return edit(cx);
        }
        cx.pass(message);
        Ok(())
    })
}

#[test]
fn handlers_go_where_they_are_told_and_the_order_can_be_printed() {
    let test = test_channel!(Lines::default(), echo(), echo());
    let pipeline = test.channel().pipeline();
    let places = [
        Place::First,
        Place::Last,
        Place::Before("lines"),
        Place::After("lines"),
        Place::InsteadOf("on_message"),
    ];
    let ids = std::iter::zip(places, ["a", "b", "c", "d", "e"])
        .map(|(place, name)| pipeline.insert(place, Some(name), Box::new(echo())).unwrap())
        .collect::<Vec<_>>();
    pipeline.remove("b").unwrap();
    assert_eq!(pipeline.to_string(), "head > a > c > lines > d > e > on_message#2 > tail");
    assert_eq!((pipeline.name_of(ids[0]), pipeline.name_of(ids[1])), (Some("a".into()), None));
}

#[test]
fn a_wrong_edit_fails_at_the_call_and_changes_nothing() {
    let log = Log::default();
    let mut test = test_channel!(Lines::default());
    let pipeline = test.channel().pipeline();
    assert_fails(pipeline.remove("nope"), ErrorKind::NotFound, &["nope", "head > lines > tail"]);
    assert_fails(pipeline.replace("nope", log.recorder()), ErrorKind::NotFound, &["nope"]);
    assert_fails(pipeline.add_named("lines", log.recorder()), ErrorKind::InvalidArgument, &["lines"]);
    test.run();
    assert_eq!((pipeline.names().unwrap(), log.all()), (vec!["lines".to_owned()], vec![]));
}

#[test]
fn handlers_hear_when_they_come_and_go() {
    let (mut test, log) = (TestChannel::new(no_handlers).unwrap(), Log::default());
    let pipeline = test.channel().pipeline();
    pipeline.add_named("log", log.recorder()).unwrap();
    test.receive(b"a");
    pipeline.replace("log", log.recorder()).unwrap();
    pipeline.remove("log").unwrap();
    test.receive(b"b");
    assert_eq!(log.all(), ["added", "message a", "removed", "added", "removed"]);
    assert_eq!(messages(&mut test), [b"b"]);
}

#[test]
fn edits_keep_their_order_with_writes() {
    let mut test = test_channel!(editor("go", |cx| {
        cx.write("a")?;
        cx.pipeline().insert(Place::First, Some("framing"), Box::new(Lines::default()))?;
        cx.write("b")?;
        cx.pipeline().remove("on_message")?;
        cx.write("c")?;
        cx.pipeline().remove("framing")?;
        cx.write("d")
    }));
    test.receive(b"go");
    assert_eq!(test.take_sent(), b"ab\nc\nd");
}

#[test]
fn a_new_decoder_takes_over_the_undecoded_bytes_at_every_split() {
    fn put(cx: &Context<'_>, place: Place<'_>) -> Result<()> {
        cx.pipeline().insert(place, None, short_frames()).map(drop)
    }
    let swaps: [fn(&mut Context<'_>) -> Result<()>; 5] = [
        |cx| put(cx, Place::InsteadOf("lines")),
        |cx| put(cx, Place::Before("lines")).and(cx.pipeline().remove("lines")),
        |cx| put(cx, Place::After("lines")).and(cx.pipeline().remove("lines")),
        |cx| cx.pipeline().remove("lines").and(put(cx, Place::First)),
        |cx| cx.pipeline().remove("lines").and(put(cx, Place::Before("on_message"))),
    ];
    for (number, swap) in swaps.into_iter().enumerate() {
        for pieces in splits(b"text\nBIN\n\x00\x02hi\x00\x03a\nb") {
            let mut test = test_channel!(Lines::default(), editor("BIN", swap));
            pieces.iter().for_each(|piece| test.receive(piece));
            assert_eq!(messages(&mut test), [&b"text"[..], b"hi", b"a\nb"], "swap {number}, {pieces:?}");
        }
    }
}

#[test]
fn a_decoder_swap_works_on_a_socket() {
    let server = Server::start(|pipeline| {
        let swap = editor("BIN", |cx| {
            cx.pipeline().insert(Place::InsteadOf("lines"), None, short_frames()).map(drop)
        });
        add!(pipeline, Lines::default(), swap, echo())
    });
    let (mut client, _) = server.connect();
    client.write_all(b"BIN\n\x00\x02hi").unwrap();
    client.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(read_all(&mut client), b"\x00\x02hi");
}

#[test]
fn a_removed_decoders_bytes_go_on_with_no_new_input() {
    let mut test = test_channel!(Lines::default());
    test.receive(b"whole\nunfinished");
    test.channel().pipeline().remove("lines").unwrap();
    assert_eq!(messages(&mut test), [&b"whole"[..], b"unfinished"]);
}

#[test]
fn a_decoder_put_in_from_outside_looks_at_an_unfinished_frame_afresh() {
    let mut test = test_channel!(LengthField::default());
    test.receive(b"\x00\x01\x00\x00 is a line\nrest");
    test.channel().pipeline().replace("length_field", Lines::default()).unwrap();
    test.receive(b"\n");
    assert_eq!(messages(&mut test), [&b"\x00\x01\x00\x00 is a line"[..], b"rest"]);
}

#[test]
fn what_a_replaced_handler_passed_on_does_not_go_through_its_successor() {
    let log = Log::default();
    let theirs = log.clone();
    let once = on_message(move |cx, line| {
        cx.pass(line);
        cx.pipeline().replace("on_message", theirs.recorder()).map(drop)
    });
    let mut test = test_channel!(Lines::default(), once);
    test.receive(b"first\nsecond\n");
    assert_eq!(messages(&mut test), [b"first"]);
    assert_eq!(log.all(), ["added", "message second"]);
}

/// A stand-in for TLS: numbered records of at most three bytes, and an empty one to acknowledge each.
#[derive(Default)]
struct Records {
    received: u8,
    sent: u8,
}

impl Records {
    fn emit(&mut self, cx: &mut Context<'_>, body: &[u8]) {
        cx.emit_framed(&[self.sent, body.len() as u8], &body.into(), &[]);
        self.sent += 1;
    }
}

impl Handler for Records {
    fn interests(&self) -> Interests {
        Interests::DECODE | Interests::WRITE
    }
    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let [number, size, ref rest @ ..] = *input else { return Ok(0) };
        let Some(body) = rest.get(..size.into()) else { return Ok(0) };
        assert_eq!(number, self.received);
        self.received += 1;
        self.emit(cx, &[]);
        cx.pass(body.to_ascii_lowercase());
        Ok(2 + body.len())
    }
    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        message.bytes().chunks(3).for_each(|body| self.emit(cx, body));
        Ok(())
    }
}

#[test]
fn a_record_layer_added_ahead_keeps_both_directions_in_order_at_every_split() {
    for pieces in splits(b"plain\nSTART\n\x00\x03ONE\x01\x03\nTW\x02\x03O\n3\x03\x01\n") {
        let start = editor("START", |cx| {
            cx.write("OK")?;
            cx.pipeline().insert(Place::First, None, Box::new(Records::default()))?;
            cx.write("hello")
        });
        let queued_echo = on_message(|cx, line| cx.channel().write(line));
        let mut test = test_channel!(Lines::default(), start, queued_echo);
        pieces.iter().for_each(|piece| test.receive(piece));

        let sent = test.take_sent();
        let mut records = sent.strip_prefix(b"plain\nOK\n").expect("the reply must go out plain");
        let (mut text, mut count) = (Vec::new(), 0);
        while let [number, size, rest @ ..] = records {
            assert_eq!(*number, count, "{pieces:?}");
            text.extend(&rest[..*size as usize]);
            (records, count) = (&rest[*size as usize..], count + 1);
        }
        assert_eq!(String::from_utf8(text).unwrap(), "hello\none\ntwo\n3\n");
    }
}

#[test]
fn bytes_that_a_layer_has_unwrapped_are_not_given_to_it_again_when_another_is_added_ahead() {
    for pieces in splits(b"\x00\x04a\nWR\x01\x04AP\nb\x00\x05\x02\x03c\nd") {
        let wrap = editor("wrap", |cx| cx.pipeline().insert(Place::First, None, short_frames()).map(drop));
        let mut test = test_channel!(Records::default(), Lines::default(), wrap);
        pieces.iter().for_each(|piece| test.receive(piece));
        assert_eq!(messages(&mut test), [&b"a"[..], b"bc"], "{pieces:?}");
    }
}

#[test]
fn a_decoder_can_be_swapped_again_within_one_packet() {
    for pieces in splits(b"BIN\n\x00\x04TEXTa\nb\n") {
        let binary = editor("BIN", |cx| {
            cx.pipeline().insert(Place::InsteadOf("lines"), None, short_frames()).map(drop)
        });
        let text = editor("TEXT", |cx| {
            cx.pipeline().remove("length_field")?;
            cx.pipeline().insert(Place::First, None, Box::new(Lines::default())).map(drop)
        });
        let mut test = test_channel!(Lines::default(), binary, text);
        pieces.iter().for_each(|piece| test.receive(piece));
        assert_eq!(messages(&mut test), [b"a", b"b"], "{pieces:?}");
    }
}
