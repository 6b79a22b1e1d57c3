//! Handlers that have to agree something with the peer before the rest of the pipeline goes on.

use std::io::Write;
use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

const LIMIT: Duration = Duration::from_secs(10);

/// Says `word` and waits to hear it back. It marks what it writes afterwards, and may say goodbye.
struct Greeting {
    word: &'static str,
    says_goodbye: bool,
    is_waiting: bool,
}

fn greeting(word: &'static str) -> Greeting {
    Greeting { word, says_goodbye: false, is_waiting: true }
}

impl Handler for Greeting {
    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.begin_handshake(self.word, LIMIT);
        Ok(())
    }

    fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.emit(self.word);
        Ok(())
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        match (self.is_waiting, message.bytes()) {
            (false, _) => cx.pass(message),
            (true, b"no") => return Err(Error::new(ErrorKind::Protocol, "refused")),
            (true, heard) if heard == self.word.as_bytes() || heard == b"bye" => {
                self.is_waiting = false;
                cx.end_handshake();
            }
            (true, _) => {}
        }
        Ok(())
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        assert!(!self.is_waiting, "a write got past the handshake");
        cx.emit_framed(b">", message, &[]);
        Ok(())
    }

    fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
        if self.says_goodbye {
            self.is_waiting = true;
            cx.emit("bye");
            cx.begin_handshake("goodbye", LIMIT);
        }
        Ok(())
    }
}

#[test]
fn later_handlers_open_after_it_at_every_split() {
    for pieces in splits(b"hello\nfirst\n") {
        let log = Log::default();
        let mut test = test_channel!(Lines::default(), greeting("hello"), log.recorder());
        test.channel().fire(&Object::new("early")).unwrap();
        assert_eq!(test.take_sent(), b"hello\n");
        assert_eq!(log.all(), ["added"]);
        pieces.iter().for_each(|piece| test.receive(piece));
        assert_eq!(log.all()[..2], ["added", "open"]);
        assert_eq!((log.count("event early"), log.count("message first")), (1, 1));
    }
}

#[test]
fn writes_wait_with_their_promises_and_count_as_backlog() {
    let mut test = test_channel!(Lines::default(), greeting("hello"));
    let channel = test.channel().clone();
    let promise = channel.write_with_promise("one").unwrap();
    channel.write(vec![b'x'; 100 * KIB]).unwrap();
    assert_eq!(test.take_sent(), b"hello\n");
    assert!(promise.result().is_none() && !channel.is_writable());
    assert!(channel.backlog().unwrap() >= 100 * KIB);

    test.receive(b"hello\n");
    channel.write("last").unwrap();
    assert_eq!(test.take_sent(), [b">one\n>", &[b'x'; 100 * KIB][..], b"\n>last\n"].concat());
    assert!(promise.result().unwrap().is_ok() && channel.is_writable());
    assert_eq!(channel.backlog().unwrap(), 0);
}

#[test]
fn waiting_writes_are_held_to_the_hard_limit() {
    let mut test = test_channel!(Lines::default(), greeting("hello"));
    let written = (0..100).take_while(|_| {
        test.run();
        test.channel().write(vec![b'x'; MIB]).is_ok()
    });
    assert_eq!(written.count(), 17);
    assert_eq!(reason(&mut test), "slow_consumer");
}

#[test]
fn handshakes_nest() {
    let log = Log::default();
    let mut test = test_channel!(Lines::default(), greeting("outer"), greeting("inner"), log.recorder());
    let promise = test.channel().write_with_promise("data").unwrap();
    test.receive(b"outer\n");
    assert_eq!(test.take_sent(), b"outer\n>inner\n");
    assert!(promise.result().is_none() && log.count("open") == 0);
    test.receive(b"inner\n");
    assert_eq!(test.take_sent(), b">>data\n");
    assert!(promise.result().unwrap().is_ok() && log.count("open") == 1);
}

#[test]
fn a_failed_one_is_never_heard_of_and_sends_nothing() {
    type Failure = (fn(&mut TestChannel), ErrorKind, &'static str);
    let failures: [Failure; 3] = [
        (|test| test.receive(b"no\n"), ErrorKind::Protocol, "refused"),
        (|test| test.advance(LIMIT), ErrorKind::TimedOut, "hello did not end"),
        (TestChannel::end_input, ErrorKind::Protocol, "left during the hello"),
    ];
    for ((fail, kind, words), closes_first) in failures.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let log = Log::default();
        let mut test = test_channel!(Lines::default(), greeting("hello"), log.recorder());
        let promise = test.channel().write_with_promise("secret").unwrap();
        if closes_first {
            test.channel().close().unwrap();
        }
        test.run();
        fail(&mut test);
        assert_eq!(test.take_sent(), b"hello\n");
        assert!(!assert_fails(promise.result().unwrap(), kind, &[words]).partly_sent());
        assert_eq!(test.close_reason().unwrap().error().unwrap().kind(), kind);
        assert_eq!(log.all(), ["added", "removed"]);
    }
}

#[test]
fn a_close_waits_only_for_writes() {
    let mut test = test_channel!(Lines::default(), greeting("hello"));
    test.channel().close().unwrap();
    assert_eq!(reason(&mut test), "local");

    let log = Log::default();
    let mut test = test_channel!(Lines::default(), greeting("hello"), log.recorder());
    test.channel().pause().unwrap();
    test.channel().write("kept").unwrap();
    test.channel().close().unwrap();
    assert!(!test.has_ended_output());
    test.receive(b"hello\nlate\n");
    assert_eq!(test.take_sent(), b"hello\n>kept\n");
    assert_eq!(log.all(), ["added", "open", "closed local", "removed"]);
}

#[test]
fn a_goodbye_is_awaited_during_a_pause_and_not_for_ever() {
    let endings: [fn(&mut TestChannel); 3] =
        [|test| test.receive(b"ignored\nbye\n"), |test| test.advance(LIMIT), TestChannel::end_input];
    for end in endings {
        let log = Log::default();
        let mut test = test_channel!(
            Lines::default(),
            Greeting { says_goodbye: true, ..greeting("hi") },
            log.recorder()
        );
        test.receive(b"hi\n");
        test.channel().pause().unwrap();
        test.channel().close().unwrap();
        assert_eq!(test.take_sent(), b"hi\nbye\n");
        assert!(!test.has_ended_output());
        end(&mut test);
        assert_eq!(log.all(), ["added", "open", "closed local", "removed"]);
    }
}

#[test]
fn removing_the_handler_ends_it() {
    let log = Log::default();
    let mut test = test_channel!(Lines::default(), greeting("hello"), log.recorder());
    test.channel().write("plain").unwrap();
    test.channel().pipeline().remove("Greeting").unwrap();
    assert_eq!(test.take_sent(), b"hello\nplain\n");
    assert_eq!(log.all(), ["added", "open"]);
}

#[test]
fn a_connect_ends_with_it_and_can_be_cancelled_meanwhile() {
    let engine = Engine::start(loops(1)).unwrap();
    let (listener, address) = plain_listener();
    for answer in ["hello\n", "no\n", ""] {
        let log = Log::default();
        let setup = |pipeline: &Pipeline| add!(pipeline, Lines::default(), greeting("hello"), log.recorder());
        let connecting = engine.connect(address, setup).unwrap();
        let mut peer = patient(listener.accept().unwrap().0);
        assert_eq!(read_exactly(&mut peer, 6), b"hello\n");
        assert!(connecting.promise().result().is_none());
        peer.write_all(answer.as_bytes()).unwrap();
        match answer {
            "hello\n" => assert!(connecting.wait(PATIENCE).is_ok() && log.count("open") == 1),
            "no\n" => _ = assert_fails(connecting.wait(PATIENCE), ErrorKind::Protocol, &["refused"]),
            _ => {
                eventually("it could be cancelled", || connecting.cancel());
                assert_eq!(closed(connecting.channel()), "aborted");
                assert_eq!(log.all(), ["added", "removed"]);
            }
        }
    }
}

#[test]
fn answers_that_a_handler_emits_are_held_to_the_hard_limit() {
    let options = ConnectionOptions { pause_mark: MIB, hard_limit: MIB, ..Default::default() };
    let mut test = TestChannel::with_options(options, no_handlers).unwrap();
    test.set_send_window(Some(0));
    let emit = |cx: &mut Context<'_>| {
        (0..100).for_each(|_| cx.emit(vec![0; 100 * KIB]));
        Ok(())
    };
    test.channel().schedule(ms(1), emit).unwrap();
    test.advance(ms(1));
    assert_eq!(reason(&mut test), "slow_consumer");
}

#[test]
fn a_replacement_takes_over_the_writes_that_wait() {
    let log = Log::default();
    let mut test = test_channel!(Lines::default(), greeting("hello"), log.recorder());
    let promise = test.channel().write_with_promise("secret").unwrap();
    assert_eq!(test.take_sent(), b"hello\n");
    test.channel().pipeline().replace("Greeting", greeting("next")).unwrap();
    assert_eq!(test.take_sent(), b"next\n");
    assert!(promise.result().is_none() && log.count("open") == 0);
    test.receive(b"next\n");
    assert_eq!(test.take_sent(), b">secret\n");
    assert!(promise.result().unwrap().is_ok() && log.count("open") == 1);
}

#[test]
fn one_that_begins_while_a_half_close_waits_is_no_goodbye() {
    struct Login;
    impl Handler for Login {
        fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
            cx.begin_handshake("login", LIMIT);
            Ok(())
        }
    }

    let mut test = test_channel!(Lines::default(), greeting("hello"), Login);
    test.channel().half_close().unwrap();
    test.run();
    test.receive(b"hello\n");
    test.advance(LIMIT);
    assert_eq!(reason(&mut test), "error");
    assert!(test.close_reason().unwrap().to_string().contains("login did not end"));
}

#[test]
fn a_handler_that_closes_gives_up_its_own() {
    let refuse = on_message(|cx, _| {
        cx.close();
        Ok(())
    });
    struct Login<H>(H);
    impl<H: Handler> Handler for Login<H> {
        fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
            cx.begin_handshake("login", LIMIT);
            Ok(())
        }
        fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
            cx.emit("wrong");
            self.0.on_message(cx, message)
        }
    }
    let mut test = test_channel!(Lines::default(), Login(refuse));
    test.channel().write("secret").unwrap();
    test.receive(b"guess\nanother guess\n");
    assert_eq!(test.take_sent(), b"wrong\n");
    assert_eq!(reason(&mut test), "local");
}
