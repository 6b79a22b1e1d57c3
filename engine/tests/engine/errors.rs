//! Errors and panics: who hears of them, and what they close.

use std::io::Write;

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

/// Fails in the one callback that it names, after passing a message on.
struct Fails {
    callback: &'static str,
    panics: bool,
}

impl Fails {
    fn at(&self, callback: &str, cx: &mut Context<'_>) -> Result<()> {
        if callback != self.callback {
            return Ok(());
        }
        cx.pass("leaked");
        if self.panics {
            // Unlike `panic!`, this does not print.
            std::panic::resume_unwind(Box::new(format!("failed in {callback}")));
        }
        Err(Error::handler(format_args!("failed in {callback}")))
    }
}

macro_rules! fail_in {
    ($($callback:ident($($argument:ty)?)),*) => {$(
        fn $callback(&mut self, cx: &mut Context<'_> $(, _: $argument)?) -> Result<()> {
            self.at(stringify!($callback), cx)
        }
    )*};
}

impl Handler for Fails {
    fn interests(&self) -> Interests {
        if self.callback == "decode" { Interests::all() } else { Interests::all() - Interests::DECODE }
    }
    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        self.at("decode", cx).map(|()| input.len())
    }
    fn on_error(&mut self, cx: &mut Context<'_>, error: &Error) -> Result<()> {
        self.at("on_error", cx).and_then(|()| Err(error.clone()))
    }
    fail_in!(on_added(), on_open(), on_message(&Message<'_>), on_read_complete(), on_writability(bool));
    fail_in!(on_event(&Object), on_input_closed(), on_write(&Message<'_>), on_flush(), on_closing());
    fail_in!(on_closed(&CloseReason), on_removed());
}

#[test]
fn a_failure_in_any_callback_is_reported_closes_the_channel_and_passes_nothing_on() {
    let callbacks = "on_added on_open decode on_message on_read_complete on_writability on_event on_error \
        on_input_closed on_write on_flush on_closing on_closed on_removed";
    for (callback, panics) in callbacks.split(' ').flat_map(|it| [(it, false), (it, true)]) {
        let log = Log::default();
        let mut test = test_channel!(Fails { callback, panics }, log.recorder());
        let channel = test.channel().clone();
        test.receive(b"input");
        let _ = (channel.write(pattern(100 * KIB)), channel.flush(), channel.fire(&Object::new(())));
        test.run();
        if callback == "on_error" {
            channel.raise(Error::handler("first")).unwrap();
        }
        test.end_input();
        let error = test.take_error().unwrap_or_else(|| panic!("nobody heard of {callback}"));
        assert!(error.message().ends_with(&format!("failed in {callback}")), "{callback}: {error}");
        let was_ending = ["on_closing", "on_closed", "on_removed"].contains(&callback);
        assert_eq!(reason(&mut test), if was_ending { "peer_closed" } else { "error" }, "{callback}");
        assert_eq!(log.count("message"), 0, "{callback}");
        assert_eq!([log.count("open"), log.count("closed")], [usize::from(callback != "on_added"); 2]);
    }
}

#[test]
fn a_failed_write_passes_nothing_on_even_if_its_error_is_taken() {
    for callback in ["on_write", "on_flush"] {
        let mut test = test_channel!(Fails { callback, panics: false }, on_error(|_, _| Ok(())));
        test.channel().write("x").and(test.channel().flush()).unwrap();
        assert!(test.take_message().is_none(), "{callback}");
        assert_eq!(reason(&mut test), "still open");
    }
}

#[test]
fn a_panic_closes_only_its_own_channel() {
    let server = Server::start(|pipeline| {
        let fragile = on_message(|cx, line| {
            cx.write(line)?;
            assert_ne!(line.bytes(), b"boom");
            Ok(())
        });
        add!(pipeline, Lines::default(), fragile)
    });
    let ((mut victim, channel), (mut bystander, _)) = (server.connect(), server.connect());
    victim.write_all(b"fine\nboom\nnever\n").unwrap();
    assert_eq!(read_all(&mut victim), b"fine\nboom\n");
    assert_eq!(closed(&channel), "error");
    assert_echoes(&mut bystander);
}

#[test]
fn an_error_goes_to_the_handlers_after_its_source_until_one_takes_it() {
    let (before, after, behind) = (Log::default(), Log::default(), Log::default());
    let watch =
        |log: Log| on_error(move |_, error| Err(Error::handler("replaced")).inspect_err(|_| log.push(error)));
    let picky = on_message(
        |cx, line| if line.bytes() == b"bad" { Err(Error::handler("bad")) } else { cx.write(line) },
    );
    let answer = on_error(|cx, error| cx.write(error.message()));
    let mut test = test_channel!(
        Lines::default(),
        watch(before.clone()),
        picky,
        watch(after.clone()),
        answer,
        watch(behind.clone())
    );
    test.receive(b"bad\ngood\n");
    assert_eq!((test.take_sent(), reason(&mut test)), (b"replaced\ngood\n".to_vec(), "still open"));
    assert_eq!([before.all(), after.all(), behind.all()], [&[][..], &["bad"], &[]]);
}

#[test]
fn a_decoders_error_closes_even_if_taken_and_the_answer_to_it_goes_out() {
    let broken = decoder(|_: &mut Context<'_>, _: &[u8]| Err(Error::new(ErrorKind::CorruptFrame, "garbage")));
    let mut test = test_channel!(broken, on_error(|cx, error| cx.write(error.message())));
    test.receive(b"???");
    assert_eq!(test.take_sent(), b"garbage");
    assert_eq!(test.close_reason().unwrap().to_string(), "error: garbage");
}

#[test]
fn a_decoder_that_misreports_its_progress_fails() {
    for used in [0, 4] {
        let mut test = test_channel!(decoder(move |cx: &mut Context<'_>, input: &[u8]| {
            cx.pass(input);
            Ok(used)
        }));
        test.receive(b"abc");
        assert!(test.take_error().unwrap().message().contains("a decoder"));
        assert_eq!((messages(&mut test).len(), reason(&mut test)), (0, "error"));
    }
}

#[test]
fn writes_after_a_failed_one_go_out_only_if_the_error_is_taken() {
    for (takes, expected) in [(true, &b"before\nafter\n"[..]), (false, b"before\n")] {
        let writer =
            on_message(|cx, _| ["before", "two\nlines", "after"].iter().try_for_each(|it| cx.write(it)));
        let decide = on_error(move |_, error| if takes { Ok(()) } else { Err(error.clone()) });
        let mut test = test_channel!(Lines::default(), writer, decide);
        test.receive(b"\n");
        assert_eq!((&test.take_sent()[..], test.channel().is_open()), (expected, takes));
    }
}

#[test]
fn an_error_callback_whose_own_write_keeps_failing_does_not_loop_for_ever() {
    let mut test = test_channel!(Lines::default(), on_error(|cx, _| cx.write("two\nlines")));
    test.channel().raise(Error::handler("first")).unwrap();
    assert_eq!(reason(&mut test), "error");
}

#[test]
fn any_number_of_separate_failed_writes_can_be_taken() {
    let mut test = test_channel!(Lines::default(), on_error(|_, _| Ok(())));
    for _ in 0..3000 {
        test.channel().write("two\nlines").unwrap();
        test.run();
    }
    (0..3000).for_each(|_| test.channel().write("two\nlines").unwrap());
    test.channel().write("fine").unwrap();
    assert_eq!((test.take_sent(), reason(&mut test)), (b"fine\n".to_vec(), "still open"));
}

#[test]
fn panics_in_destructors_do_not_cut_a_close_short() {
    let bomb = || OnDrop(|| std::panic::resume_unwind(Box::new("in a destructor")));
    let (log, in_handler, in_timer) = (Log::default(), bomb(), bomb());
    let handler = on_message(move |cx, _| cx.write(size_of_val(&in_handler).to_string()));
    let mut test = test_channel!(handler, log.recorder());
    test.channel().set_data("bomb", Object::new(bomb())).unwrap();
    test.channel().schedule(HOUR, move |cx| cx.write(size_of_val(&in_timer).to_string())).unwrap();
    test.channel().fire(&Object::new(bomb())).unwrap();
    test.end_input();
    assert_eq!(closed(test.channel()), "peer_closed");
    assert_eq!(log.count("removed"), 1);
}

#[test]
fn the_rest_of_a_failed_write_goes_out_only_if_the_error_is_taken() {
    for (is_taken, expected) in [(false, "a\n"), (true, "a\nc\nsorry\n")] {
        let split = |cx: &mut Context<'_>, message: &Message<'_>| {
            message.bytes().split(|byte| *byte == b',').try_for_each(|part| cx.write(part))
        };
        let take = move |cx: &mut Context<'_>, error: &Error| {
            if is_taken { cx.write("sorry") } else { Err(error.clone()) }
        };
        let mut test =
            TestChannel::new(|it| add!(it, Lines::default(), encoder(split), on_error(take))).unwrap();
        test.channel().write("a,b\nb,c").unwrap();
        assert_eq!(test.take_sent(), expected.as_bytes());
    }
}

#[test]
fn a_close_that_drops_writes_after_a_failed_one_gives_the_error_as_its_reason() {
    let mut test = TestChannel::new(|it| add!(it, Lines::default())).unwrap();
    ["a", "b\nb", "c"].into_iter().for_each(|line| test.channel().write(line).unwrap());
    test.channel().close().unwrap();
    assert_eq!((test.take_sent(), reason(&mut test)), (b"a\n".to_vec(), "error"));
}

/// Passes its writes on, asks for a flush, and fails in the first.
struct FailsToFlush(bool);

impl Handler for FailsToFlush {
    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.flush_later();
        cx.write(message)
    }

    fn on_flush(&mut self, _: &mut Context<'_>) -> Result<()> {
        if std::mem::take(&mut self.0) { Err(Error::handler("cannot flush")) } else { Ok(()) }
    }
}

#[test]
fn a_flush_that_fails_when_the_budget_is_spent_closes_no_other_channel() {
    let options = EngineOptions { messages_per_turn: 8, ..on_caller() };
    let server = Server::with(options, Default::default(), no_handlers);
    let ((_first, failing), (mut second, other)) = (server.connect(), server.connect());
    failing.pipeline().add(FailsToFlush(true)).unwrap();
    (0..20).for_each(|_| failing.write("x").unwrap());
    other.write("mine").unwrap();
    turn_until(&server.engine, "one was closing", || !failing.is_open() || !other.is_open());
    assert!(other.is_open());
    assert_eq!(read_exactly(&mut second, 4), b"mine");
}

#[test]
fn a_write_behind_a_failed_flush_never_claims_that_nothing_left() {
    let mut test = test_channel!(FailsToFlush(true), on_error(|_, _| Ok(())));
    test.channel().write("a").unwrap();
    let promise = test.channel().write_with_promise("b").unwrap();
    assert_eq!(test.take_sent(), b"ab");
    assert!(promise.result().unwrap().unwrap_err().partly_sent());
}
