//! What each kind of work in flight does in a drain.

use std::io::{Read, Write};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::handlers::{Link, LinkOptions, Outbox, Requests, RequestsOptions};
use ferrule::*;

use crate::support::*;

const LIMIT: Duration = Duration::from_secs(10);

fn cuts(drained: &Promise<DrainReport>) -> Vec<String> {
    drained.result().unwrap().unwrap().cuts.into_iter().map(|cut| cut.what).collect()
}

fn requests(pipeline: &Pipeline) -> Result<()> {
    let options = RequestsOptions { id_length: 1, window: 1, ..Default::default() };
    add!(pipeline, Lines::default(), Requests::new(pipeline, options)?)
}

#[test]
fn a_queue_delays_a_drain_only_if_it_has_a_label() {
    for is_labelled in [true, false] {
        let queue = Arc::new(OnceLock::new());
        let theirs = queue.clone();
        let mut test = test_channel!(on_message(move |cx, _| {
            let make = || match is_labelled {
                true => MessageQueue::labelled(cx.handle(), "a coroutine"),
                false => MessageQueue::new(cx.handle()),
            };
            let _ = theirs.get_or_init(make).push((), 1);
            Ok(())
        }));
        test.receive(b"one");
        test.channel().drain(LIMIT).unwrap();
        assert_eq!(reason(&mut test), if is_labelled { "still open" } else { "drained" });
        assert_eq!([queue.get().unwrap().pop(), queue.get().unwrap().pop()], [Some(()), None]);
        assert_eq!(reason(&mut test), "drained");
    }
}

#[test]
fn requests_get_their_replies_and_only_other_work_makes_new_ones() {
    let mut test = TestChannel::new(requests).unwrap();
    let channel = test.channel().clone();
    let ask = |line| channel.request(line, HOUR).unwrap();
    let (sent, waiting, drained) = (ask("a"), ask("b"), channel.drain(LIMIT).unwrap());
    test.run();
    assert_fails(ask("c").wait(), ErrorKind::NotSent, &["draining"]);
    test.receive(b"a\n");
    let work = channel.hold_for("work").unwrap();
    test.receive(b"b\n");
    let needed = ask("d");
    drop(work);
    assert_eq!(test.take_sent(), b"a\nb\nd\n");
    test.receive(b"d\n");
    assert!([sent, waiting, needed].iter().all(|it| it.wait().is_ok()));
    assert_eq!((reason(&mut test), cuts(&drained)), ("drained", vec![]));
}

#[test]
fn a_goodbye_may_be_a_request_and_is_given_up_in_time() {
    struct LogOut;
    impl Handler for LogOut {
        fn on_draining(&mut self, cx: &mut Context<'_>) -> Result<()> {
            cx.channel().request("z", HOUR).map(drop)
        }
    }
    let mut test = TestChannel::new(|it| requests(it).and_then(|()| add!(it, LogOut))).unwrap();
    let drained = test.channel().drain(LIMIT).unwrap();
    assert_eq!((test.take_sent(), reason(&mut test)), (b"z\n".to_vec(), "still open"));
    test.advance(LIMIT);
    assert_eq!(cuts(&drained), ["awaited replies"]);
}

#[test]
fn work_in_flight_may_connect_and_its_link_connects_again() {
    let (server, (backend, address)) = (Server::start(no_handlers), plain_listener());
    let options = LinkOptions { min_delay: ms(1), ..Default::default() };
    let link = Link::builder(requests).options(options).on_state(|_, _| ());
    let link = link.start(server.engine.next_loop(), address).unwrap();
    let (first, (_client, channel)) = (backend.accept().unwrap().0, server.connect());
    let work = channel.hold_for("work").unwrap();
    server.engine.request_stop(PATIENCE).unwrap();
    eventually("the channel was draining", || channel.is_draining());

    drop(first);
    let mut second = patient(backend.accept().unwrap().0);
    link.ready().unwrap().wait(PATIENCE).unwrap();
    let fresh = server.engine.connect(address, no_handlers).unwrap().wait(PATIENCE).unwrap();
    let request = link.request("a", PATIENCE).unwrap();
    drop(work);
    assert_eq!(closed(&fresh), "engine_stopped");
    assert_eq!(read_exactly(&mut second, 2), b"a\n");
    second.write_all(b"a\n").unwrap();
    request.wait().unwrap();
    assert_eq!(server.engine.stop().unwrap().cuts, []);
    assert_eq!(link.state().unwrap().name(), "closed");
    assert_eq!(kind(server.engine.connect(address, no_handlers)), ErrorKind::Closed);
}

fn joined() -> (TestChannel, TestChannel) {
    let (mut near, mut far) =
        (TestChannel::new(no_handlers).unwrap(), TestChannel::new(no_handlers).unwrap());
    near.channel().join(far.channel()).unwrap();
    [&mut near, &mut far].into_iter().for_each(|it| it.advance(LIMIT));
    (near, far)
}

/// Each side sends a byte, which must arrive.
fn relay(near: &mut TestChannel, far: &mut TestChannel) {
    near.receive(b"?");
    assert_eq!(far.take_sent(), b"?");
    far.receive(b"!");
    assert_eq!(near.take_sent(), b"!");
}

#[test]
fn an_idle_join_closes_at_once_and_a_busy_one_when_it_falls_silent() {
    let (mut near, mut far) = joined();
    near.channel().drain(LIMIT).unwrap();
    assert_eq!((reason(&mut near), reason(&mut far)), ("drained", "peer_closed"));

    let (mut near, mut far) = joined();
    relay(&mut near, &mut far);
    let drained = near.channel().drain(LIMIT).unwrap();
    for _ in 0..5 {
        near.advance(ms(900));
        relay(&mut near, &mut far);
    }
    near.advance(ms(1100));
    assert_eq!((reason(&mut near), reason(&mut far), cuts(&drained)), ("drained", "peer_closed", vec![]));
}

#[test]
fn a_paused_join_with_nothing_to_send_is_idle_too() {
    let (mut near, _far) = joined();
    near.channel().pause().and_then(|()| near.channel().drain(LIMIT)).unwrap();
    near.advance(ms(1100));
    assert_eq!(reason(&mut near), "drained");
}

#[test]
fn a_transfer_that_is_cut_does_not_pass_for_a_whole_one() {
    let (server, (backend, address)) = (Server::start(no_handlers), plain_listener());
    let (mut client, near) = server.connect();
    server.engine.connect(address, |far| near.join(far.channel())).unwrap().wait(PATIENCE).unwrap();
    let mut origin = patient(backend.accept().unwrap().0);
    std::thread::scope(|scope| {
        scope.spawn(move || while origin.write_all(&[0; 64 * KIB]).is_ok() {});
        // The client reads no more than this, so the transfer cannot end.
        read_exactly(&mut client, 1);
        let report = server.engine.stop_within(ms(200)).unwrap();
        assert!(report.cuts.iter().any(|cut| cut.what == "proxied transfer"), "{report}");
    });
    assert_eq!(client.read_to_end(&mut Vec::new()).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}

#[test]
fn an_outbox_is_sent_in_full_or_reported() {
    for does_peer_read in [true, false] {
        let mut test = test_channel!(Outbox::default());
        test.set_send_window(Some(0));
        for _ in 0..1000 {
            test.channel().write(Marked::droppable(vec![0; KIB])).unwrap();
            test.run();
        }
        let drained = test.channel().drain(LIMIT).unwrap();
        test.advance(LIMIT / 2);
        test.set_send_window((!does_peer_read).then_some(0));
        test.advance(LIMIT / 2);
        let unsent: u64 = drained.result().unwrap().unwrap().cuts.iter().map(|cut| cut.count).sum();
        let expected = if does_peer_read { (1000 * KIB, 0) } else { (0, 1000 * KIB) };
        assert_eq!((test.take_sent().len(), unsent as usize), expected);
    }
}
