//! How messages, objects, events and writes travel, and in which order.

use ferrule::buffer::{Buffer, Composite};
use ferrule::codec::{LengthField, Lines};
use ferrule::*;

use crate::support::*;

/// Appends its letter to messages in both directions.
struct Stamp(&'static str);

impl Handler for Stamp {
    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.pass(format!("{}{}", message.text()?, self.0));
        Ok(())
    }
    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.write(format!("{}{}", message.text()?, self.0))
    }
}

#[test]
fn messages_run_to_the_tail_and_writes_from_their_place_to_the_head() {
    let reply = on_message(|cx, message| {
        cx.write("context:")?;
        cx.handle().write(" handle:")?;
        cx.channel().write(" channel:")?;
        cx.write(" context:")?;
        cx.pass(message);
        Ok(())
    });
    let mut test = test_channel!(Stamp("a"), Stamp("b"), reply, Stamp("c"));
    test.receive(b"in:");
    assert_eq!(messages(&mut test), [b"in:abc"]);
    assert_eq!(test.take_sent(), b"context:ba handle:ba channel:cba context:ba");
}

#[test]
fn a_channels_events_come_in_order() {
    let log = Log::default();
    let mut test = TestChannel::new(|pipeline| {
        pipeline.channel().fire(&Object::new("early"))?;
        add!(pipeline, Lines::default(), log.recorder())
    })
    .unwrap();
    test.receive(b"one\ntwo\n");
    test.channel().fire(&Object::new("late")).unwrap();
    test.end_input();
    let expected = "added, open, event early, message one, message two, event late, input closed, closed peer_closed, removed";
    assert_eq!(log.all().join(", "), expected);
}

#[test]
fn open_and_closed_come_together_or_not_at_all_whatever_the_setup_does() {
    type Step<'a> = &'a dyn Fn(&Pipeline) -> Result<()>;
    let calls: [fn(&Channel) -> Result<()>; 5] =
        [Channel::close, Channel::abort, Channel::half_close, Channel::flush, |it| {
            it.raise(Error::handler("no"))
        }];
    for (call, call_first) in calls.into_iter().flat_map(|call| [(call, true), (call, false)]) {
        let log = Log::default();
        let steps: [Step<'_>; 2] = [&|it| call(it.channel()), &|it| add!(it, log.recorder())];
        let [first, second] = if call_first { steps } else { [steps[1], steps[0]] };
        drop(TestChannel::new(|pipeline| first(pipeline).and_then(|()| second(pipeline))).unwrap());
        let all = log.all();
        assert!(
            all.is_empty() || all[..2] == ["added", "open"] && all[all.len() - 1] == "removed",
            "{all:?}"
        );
        assert_eq!(log.count("open"), log.count("closed"));
    }
}

#[test]
fn read_complete_follows_each_batch() {
    struct Batches(usize);
    impl Handler for Batches {
        fn on_message(&mut self, _: &mut Context<'_>, _: &Message<'_>) -> Result<()> {
            self.0 += 1;
            Ok(())
        }
        fn on_read_complete(&mut self, cx: &mut Context<'_>) -> Result<()> {
            cx.write(std::mem::take(&mut self.0).to_string())
        }
    }
    let mut test = test_channel!(Lines::default(), Batches(0));
    test.receive(b"a\nb\nc\n");
    test.receive(b"d\n");
    assert_eq!(test.take_sent(), b"3\n1\n");
}

#[test]
fn what_a_handler_causes_travels_after_it_has_returned() {
    let log = Log::default();
    let theirs = log.clone();
    let busy = on_message(move |cx, message| {
        cx.pass(message);
        cx.fire(&Object::new("fired"));
        cx.pass("second");
        cx.report(Error::handler("reported"));
        cx.write(pattern(100 * KIB))?;
        theirs.push("returned");
        Ok(())
    });
    let mut test = test_channel!(busy, log.recorder());
    test.set_send_window(Some(0));
    test.receive(b"first");
    let all = log.all();
    assert_eq!((&*all[2], log.count("unwritable")), ("returned", 1));
    let passed: Vec<_> = all[3..].iter().filter(|it| *it != "unwritable").collect();
    assert_eq!(passed, ["message first", "event fired", "message second", "error Handler"]);
    assert_eq!(reason(&mut test), "still open");
}

#[test]
fn events_and_reports_do_not_overtake_messages_that_a_pause_holds_back() {
    let log = Log::default();
    let source = on_message(|cx, message| {
        cx.pass(message);
        cx.fire(&Object::new("after"));
        cx.report(Error::handler("after"));
        Ok(())
    });
    let pauser = on_message(|cx, message| {
        cx.pass(message);
        cx.channel().pause()
    });
    let mut test = test_channel!(source, pauser, log.recorder());
    test.receive(b"first");
    test.channel().resume().unwrap();
    test.run();
    assert_eq!(log.all()[2..], ["message first", "event after", "error Handler"]);
}

#[test]
fn events_reach_a_paused_channel() {
    let log = Log::default();
    let mut test = test_channel!(Lines::default(), log.recorder());
    test.channel().pause().unwrap();
    test.receive(b"waits\n");
    test.channel().fire(&Object::new("now")).unwrap();
    test.run();
    assert_eq!(log.all()[2..], ["event now"]);
}

#[derive(Debug, PartialEq)]
struct Point(u8, u8);

#[test]
fn handlers_pass_objects_of_their_own_both_ways() {
    let decode = decoder(|cx: &mut Context<'_>, input: &[u8]| {
        let [x, y, ..] = *input else { return Ok(0) };
        cx.pass(Object::new(Point(x, y)));
        Ok(2)
    });
    let encode =
        encoder(|cx: &mut Context<'_>, message: &Message<'_>| match message.object().and_then(Object::get) {
            Some(&Point(x, y)) => cx.write([y, x]),
            None => cx.write(message),
        });
    let both = on_message(|cx, point| cx.write(point).inspect(|()| cx.pass(point)));
    let mut test = test_channel!(decode, encode, Lines::default(), both);
    test.receive(&[1, 2, 3]);
    test.receive(&[4]);
    assert_eq!(test.take_sent(), [2, 1, 4, 3]);
    assert_eq!(test.take_message().unwrap().as_message().object().unwrap().get(), Some(&Point(1, 2)));
}

#[test]
fn an_unencoded_object_names_its_type_and_the_pipeline() {
    let mut test = test_channel!(Lines::default(), echo());
    test.channel().write("before").unwrap();
    let promise = test.channel().write_with_promise(Object::new(Point(1, 2))).unwrap();
    test.channel().write("after").unwrap();
    let words = ["Point", "head > lines > on_message > tail"];
    assert_fails::<()>(Err(test.take_error().unwrap()), ErrorKind::Unencodable, &words);
    assert_fails(promise.result().unwrap(), ErrorKind::Unencodable, &words);
    assert_eq!((test.take_sent(), reason(&mut test)), (b"before\n".to_vec(), "error"));
}

#[test]
fn a_composite_is_one_message() {
    for size in [3, 100 * KIB] {
        let mut composite = Composite::default();
        (0..100).for_each(|_| composite.push(Buffer::copy_from(&pattern(size / 3))).unwrap());
        let whole = pattern(size / 3).repeat(100);
        let (mut bare, mut framing) =
            (TestChannel::new(no_handlers).unwrap(), test_channel!(LengthField::default()));
        bare.channel().write(&composite).unwrap();
        framing.channel().write(&composite).unwrap();
        assert!(bare.take_sent() == whole && framing.take_sent() == framed(&whole));
    }
}

#[test]
fn a_kept_context_acts_from_its_place_until_its_handler_is_removed() {
    let (log, (keep, kept)) = (Log::default(), std::sync::mpsc::channel());
    let keeper = on_message(move |cx, _| keep.send(cx.handle()).map_err(Error::handler));
    let mut test = test_channel!(Stamp("a"), keeper, Stamp("b"), log.recorder());
    test.receive(b"!");
    let place = kept.try_recv().unwrap();
    place.write("out:").unwrap();
    place.pass("in:").unwrap();
    place.fire(&Object::new("fired")).unwrap();
    place.report(Error::handler("reported")).unwrap();
    place.write("last:").unwrap();
    test.channel().pipeline().remove("on_message").unwrap();
    let kinds = [kind(place.write("x")), kind(place.pass("x")), kind(place.schedule(ms(0), |_| Ok(())))];
    assert_eq!(kinds, [ErrorKind::NotFound; 3]);
    assert_eq!(test.take_sent(), b"out:alast:a");
    assert_eq!(log.all()[2..], ["message in:b", "event fired", "error Handler"]);
}

#[test]
fn user_data_is_kept_by_key_and_ends_after_the_closed_event() {
    struct ReadsAtClose(Log);
    impl Handler for ReadsAtClose {
        fn on_closed(&mut self, cx: &mut Context<'_>, _: &CloseReason) -> Result<()> {
            self.0.push(cx.channel().data_keys()?.join(" "));
            Ok(())
        }
    }
    let log = Log::default();
    let mut test = test_channel!(ReadsAtClose(log.clone()));
    let channel = test.channel().clone();
    let number = |value: Result<Option<Object>>| value.unwrap().map(|it| *it.get::<i32>().unwrap());
    assert_eq!(number(channel.set_data("count", Object::new(1))), None);
    assert_eq!(number(channel.set_data("count", Object::new(2))), Some(1));
    assert_eq!((number(channel.data("count")), number(channel.data("other"))), (Some(2), None));
    assert_eq!([(); 2].map(|()| number(channel.remove_data("count"))), [Some(2), None]);
    channel.set_data("session", Object::new(log.on_drop("dropped"))).unwrap();
    test.end_input();
    assert_eq!(log.all(), ["session", "dropped"]);
    assert_eq!(kind(channel.set_data("late", Object::new(()))), ErrorKind::Closed);
}

#[test]
fn writes_are_gathered_until_the_turn_ends_or_the_high_mark_is_passed() {
    let (peer, log) =
        (std::sync::Arc::new(std::sync::OnceLock::<std::net::TcpStream>::new()), Log::default());
    let (theirs, noted) = (peer.clone(), log.clone());
    let options = ConnectionOptions { low_water_mark: 0, high_water_mark: 10, ..Default::default() };
    let server = Server::with(loops(1), options, move |pipeline| {
        let (peer, log) = (theirs.clone(), noted.clone());
        let look_and_write = on_message(move |cx, line| {
            let mut peer = peer.get().unwrap();
            if line.bytes() == b"peek" {
                peer.set_nonblocking(true)?;
                log.push(format_args!("arrived: {}", peer.peek(&mut [0]).is_ok()));
                peer.set_nonblocking(false)?;
            } else if let Ok(size) = line.text()?.parse() {
                log.push(read_exactly(&mut peer, size).escape_ascii());
            } else if line.bytes() == b"flush" {
                // The pause and resume make the loop run the flush before the next line.
                cx.channel().flush().and(cx.channel().pause()).and(cx.channel().resume())?;
            } else {
                cx.write(line)?;
            }
            Ok(())
        });
        add!(pipeline, Lines::default(), look_and_write)
    });
    let mut client = peer.get_or_init(|| server.connect().0);
    std::io::Write::write_all(&mut client, b"a\npeek\nflush\n2\nbcdef\nghijk\n12\nend\n").unwrap();
    eventually("the handler had looked", || log.count("") == 3);
    assert_eq!(log.all(), ["arrived: false", "a\\n", "bcdef\\nghijk\\n"]);
    assert_eq!(read_exactly(&mut client, 4), b"end\n");
}

#[test]
fn events_from_the_channel_and_from_timers_pass_messages_that_a_pause_holds_back() {
    let log = Log::default();
    let source = on_message(|cx, _| {
        cx.pass("held");
        cx.handle().schedule(ms(5), |cx| {
            cx.fire(&Object::new("timer"));
            Ok(())
        })?;
        cx.channel().pause()
    });
    let mut test = test_channel!(source, on_error(|_, _| Ok(())), log.recorder());
    test.receive(b"first");
    test.channel().fire(&Object::new("channel")).unwrap();
    test.advance(ms(5));
    assert_eq!(log.all()[2..], ["event channel", "event timer"]);
    test.channel().resume().unwrap();
    test.run();
    assert_eq!(log.count("message held"), 1);
}

#[test]
fn an_error_raised_on_the_channel_closes_it_while_messages_are_held_back() {
    let source = on_message(|cx, message| {
        cx.pass(message);
        cx.channel().pause()
    });
    let mut test = test_channel!(source, Log::default().recorder());
    test.receive(b"held");
    test.channel().raise(Error::handler("from outside")).unwrap();
    assert_eq!(reason(&mut test), "error");
}
