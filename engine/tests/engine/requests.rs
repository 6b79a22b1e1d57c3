//! Requests over a channel.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::sync::{Arc, Barrier, OnceLock};
use std::thread;

use ferrule::ErrorKind::{InvalidArgument, NotFound, NotSent, OutcomeUnknown};
use ferrule::codec::{LengthField, LengthFieldOptions, Lines};
use ferrule::handlers::{Request, Requests, RequestsOptions};
use ferrule::*;

use crate::support::*;

/// An id is a line's first byte.
fn window(window: usize) -> RequestsOptions {
    RequestsOptions { id_length: 1, window, ..Default::default() }
}

fn set_up(pipeline: &Pipeline, options: RequestsOptions, log: &Log) -> Result<()> {
    let log = log.clone();
    let requests = Requests::new(pipeline, options)?.on_late(move |_, reply| {
        log.push(reply.text()?);
        Ok(())
    });
    add!(pipeline, Lines::default(), requests)
}

/// A channel, and its late replies.
fn open(options: RequestsOptions) -> (TestChannel, Log) {
    let late = Log::default();
    (TestChannel::new(|pipeline| set_up(pipeline, options, &late)).unwrap(), late)
}

fn ask(test: &TestChannel, line: &str) -> Request {
    test.channel().request(line, ms(1000)).unwrap()
}

fn outcome(request: &Request) -> String {
    match request.promise().result() {
        None => "pending".into(),
        Some(Ok(reply)) => reply.as_message().text().unwrap().into(),
        Some(Err(error)) => format!("{:?}", error.kind()),
    }
}

fn outcomes<const N: usize>(requests: &[Request; N]) -> [String; N] {
    requests.each_ref().map(outcome)
}

#[test]
fn replies_are_matched_in_any_order_and_the_rest_passes_on() {
    let (mut test, late) = open(window(8));
    let requests = ["a?", "b?"].map(|it| ask(&test, it));
    test.channel().write("plain").unwrap();
    assert_eq!(test.take_sent(), b"a?\nb?\nplain\n");
    test.receive(b"news\nb!\n\na!\na again\n");
    assert_eq!(outcomes(&requests), ["a!", "b!"]);
    assert_eq!(messages(&mut test), [&b"news"[..], b"", b"a again"]);
    assert!(late.all().is_empty() && !requests[0].cancel());
}

#[test]
fn ids_come_from_offsets_or_from_functions() {
    let (mut test, _) = open(RequestsOptions { id_offset: 2, reply_id_offset: Some(0), ..window(8) });
    let request = ask(&test, "? 7");
    test.receive(b"7 yes\n");
    assert_eq!(outcome(&request), "7 yes");

    let mut test = TestChannel::new(|pipeline| {
        let requests =
            Requests::with_ids(pipeline, window(8), |it| Ok(it.text()?.parse::<u64>().ok().map(Into::into)))?
                .reply_id(|it| Ok(it.text()?.strip_prefix("re ").map(Into::into)));
        add!(pipeline, Lines::default(), requests)
    })
    .unwrap();
    let request = ask(&test, "012");
    test.receive(b"12\nre 12\n");
    assert_eq!((outcome(&request), messages(&mut test)), ("re 12".into(), vec![b"12".to_vec()]));

    let request = ask(&test, "13");
    test.receive(b"\xff\n");
    assert_eq!((reason(&mut test), outcome(&request)), ("error", "OutcomeUnknown".into()));
}

#[test]
fn a_wrong_call_is_refused_and_disturbs_nothing() {
    let (mut test, _) = open(window(1));
    let requests = ["a", "b"].map(|it| ask(&test, it));
    assert_fails(test.channel().request("a", HOUR), InvalidArgument, &["\"a\" is in use"]);
    assert_fails(test.channel().request("b", HOUR), InvalidArgument, &["\"b\" is in use"]);
    assert_fails(test.channel().request("", HOUR), InvalidArgument, &["no request id"]);
    test.receive(b"a\nb\n");
    assert_eq!((outcomes(&requests), test.take_sent()), (["a".into(), "b".into()], b"a\nb\n".to_vec()));

    let plain = test_channel!(Lines::default());
    assert_fails(plain.channel().request("a", HOUR), NotFound, &["no requests handler", "lines"]);
    assert_fails(Requests::new(&plain.channel().pipeline(), window(0)), InvalidArgument, &["window"]);
}

#[test]
fn the_window_and_its_queue_are_bounded() {
    let (mut test, _) = open(RequestsOptions { max_waiting: 2, ..window(2) });
    let requests = ["a", "b", "c", "d", "e"].map(|it| ask(&test, it));
    assert_eq!(test.take_sent(), b"a\nb\n");
    assert_fails(requests[4].wait(), NotSent, &["max_waiting of 2"]);
    test.receive(b"b\n");
    assert_eq!(test.take_sent(), b"c\n");
    assert!(requests[0].cancel());
    assert_eq!(test.take_sent(), b"d\n");

    let (test, _) = open(RequestsOptions { max_waiting_bytes: 4, ..window(1) });
    let requests = ["a....", "b....", "c"].map(|it| ask(&test, it));
    assert_eq!(outcomes(&requests), ["pending", "pending", "NotSent"]);
}

#[test]
fn each_deadline_is_kept_and_what_expired_waiting_is_never_sent() {
    let (mut test, _) = open(window(1));
    let requests = [("a", 300), ("b", 100), ("c", 300), ("d", 500), ("e", 0)]
        .map(|(line, timeout)| test.channel().request(line, ms(timeout)).unwrap());
    test.advance(ms(99));
    assert_eq!(outcomes(&requests), ["pending", "pending", "pending", "pending", "NotSent"]);
    test.advance(ms(1));
    assert_eq!(outcomes(&requests)[..3], ["pending", "NotSent", "pending"]);
    test.advance(ms(200));
    assert_eq!(outcomes(&requests)[..4], ["OutcomeUnknown", "NotSent", "NotSent", "pending"]);
    test.advance(ms(200));
    assert_fails(requests[3].wait(), OutcomeUnknown, &["\"d\"", "time ran out"]);
    assert_eq!(test.take_sent(), b"a\nd\n");
}

#[test]
fn requests_wait_while_the_channel_is_unwritable() {
    let (mut test, _) = open(window(8));
    test.set_send_window(Some(0));
    test.channel().write(vec![b'.'; 100 * KIB]).unwrap();
    let requests = ["a", "b"].map(|it| ask(&test, it));
    test.run();
    assert!(requests[0].cancel());
    test.set_send_window(None);
    assert!(test.take_sent().ends_with(b".\nb\n"));
    assert_eq!(outcomes(&requests), ["NotSent", "pending"]);
}

#[test]
fn every_end_of_the_channel_tells_sent_from_not_sent() {
    let ends: [fn(&mut TestChannel); 5] = [
        |test| test.channel().close().unwrap(),
        |test| test.channel().abort().unwrap(),
        |test| test.channel().pipeline().remove("requests").unwrap(),
        TestChannel::reset,
        TestChannel::end_input,
    ];
    for end in ends {
        let (mut test, _) = open(window(1));
        let (sent, waiting, _hold) = (ask(&test, "a"), ask(&test, "b"), test.channel().hold());
        assert_eq!(test.take_sent(), b"a\n");
        end(&mut test);
        test.run();
        assert_eq!(outcomes(&[sent, waiting, ask(&test, "c")]), ["OutcomeUnknown", "NotSent", "NotSent"]);
        assert_eq!(test.take_sent(), b"");
    }
}

#[test]
fn after_our_half_close_replies_still_come() {
    let (mut test, _) = open(window(1));
    let requests = ["a", "b"].map(|it| ask(&test, it));
    test.channel().half_close().unwrap();
    test.receive(b"a!\n");
    assert_eq!((outcomes(&requests), test.take_sent()), (["a!".into(), "NotSent".into()], b"a\n".to_vec()));
}

#[test]
fn a_request_of_which_no_byte_left_was_not_sent() {
    let (mut test, _) = open(window(8));
    test.set_send_window(Some(3));
    let requests = ["a", "bb", "c"].map(|it| ask(&test, it));
    test.run();
    test.channel().abort().unwrap();
    assert_eq!(test.take_sent(), b"a\nb");
    assert_eq!(outcomes(&requests), ["OutcomeUnknown", "OutcomeUnknown", "NotSent"]);
}

#[test]
fn a_request_that_cannot_be_encoded_was_not_sent() {
    let mut test = TestChannel::new(|pipeline| {
        let framing = LengthField::new(LengthFieldOptions { width: 1, ..Default::default() })?;
        add!(pipeline, framing, Requests::new(pipeline, window(1))?, on_error(|_, _| Ok(())))
    })
    .unwrap();
    let (too_long, next) = (ask(&test, &"a".repeat(300)), ask(&test, "b"));
    assert_eq!(test.take_sent(), b"\x01b");
    assert_eq!(outcomes(&[too_long, next, ask(&test, "a")]), ["NotSent", "pending", "pending"]);
}

#[test]
fn a_request_that_cannot_be_encoded_was_not_sent_even_if_the_channel_ends_in_that_turn() {
    let mut test = TestChannel::new(|pipeline| {
        let framing = LengthField::new(LengthFieldOptions { width: 1, ..Default::default() })?;
        add!(pipeline, framing, Requests::new(pipeline, window(1))?)
    })
    .unwrap();
    let too_long = ask(&test, &"a".repeat(300));
    test.channel().abort().unwrap();
    assert_eq!(test.take_sent(), b"");
    assert_eq!(outcomes(&[too_long]), ["NotSent"]);
}

#[test]
fn a_late_reply_never_answers_a_newer_request() {
    let (mut test, late) = open(window(8));
    let first = ask(&test, "a1");
    test.advance(ms(1000));
    assert_fails(test.channel().request("a2", HOUR), InvalidArgument, &["earlier request", "allow_retries"]);
    test.receive(b"a1!\n");
    let second = ask(&test, "a2");
    test.receive(b"a2!\n");
    assert_eq!(outcomes(&[first, second]), ["OutcomeUnknown", "a2!"]);
    assert_eq!((late.all(), messages(&mut test).len()), (vec!["a1!".into()], 0));
}

#[test]
fn a_retry_takes_the_first_reply_after_it_was_sent() {
    let (mut test, late) = open(RequestsOptions { allow_retries: true, ..window(1) });
    assert!(ask(&test, "a").cancel() && ask(&test, "a").cancel());
    let requests = ["b", "a"].map(|it| ask(&test, it));
    test.receive(b"a1\nb\na2\na3\na4\n");
    assert_eq!(
        (outcomes(&requests), late.all()),
        (["b".into(), "a2".into()], vec!["a1".into(), "a3".into()])
    );
    assert_eq!(messages(&mut test), [b"a4"]);
}

#[test]
fn late_ids_are_forgotten_by_age_and_by_number() {
    let (mut test, late) = open(RequestsOptions { max_late: 2, late_timeout: ms(100), ..window(8) });
    assert!(["a", "b", "c"].iter().all(|it| ask(&test, it).cancel()));
    test.receive(b"a\nb\n");
    test.advance(ms(100));
    test.receive(b"c\n");
    assert_eq!((late.all(), messages(&mut test)), (vec!["b".into()], vec![b"a".to_vec(), b"c".to_vec()]));
}

#[test]
fn without_a_callback_a_late_reply_passes_on() {
    let mut test = TestChannel::new(|it| add!(it, Lines::default(), Requests::new(it, window(1))?)).unwrap();
    assert!(ask(&test, "a").cancel());
    test.receive(b"a!\n");
    assert_eq!(messages(&mut test), [b"a!"]);
}

#[test]
fn an_accepted_channel_asks_from_its_set_up() {
    let (sender, asked) = std::sync::mpsc::channel();
    let server = Server::start(move |pipeline| {
        set_up(pipeline, window(1), &Log::default())?;
        sender.send(pipeline.channel().request("who?", HOUR)?).map_err(Error::handler)
    });
    let (mut peer, _channel) = server.connect();
    assert_eq!(read_exactly(&mut peer, 5), b"who?\n");
    peer.write_all(b"w: me\n").unwrap();
    assert_eq!(asked.recv().unwrap().wait().unwrap().as_message().bytes(), b"w: me");
}

#[test]
fn a_request_does_not_outlast_a_connect_that_fails_or_stalls() {
    let engine = Engine::start(loops(1)).unwrap();
    let setup = |pipeline: &Pipeline| set_up(pipeline, window(1), &Log::default());
    let (_socket, refusing) = refusing_port();
    let release = hold_up(engine.next_loop());
    let request = engine.connect(refusing, setup).unwrap().channel().request("a", HOUR).unwrap();
    drop(release);
    assert_fails(request.wait(), NotSent, &["refused"]);

    // With a full queue, a listener lets further connects hang.
    let (full, address) = refusing_port();
    full.listen(0).unwrap();
    let _queued = std::net::TcpStream::connect(address).unwrap();
    let request = engine.connect(address, setup).unwrap().channel().request("a", ms(20)).unwrap();
    assert_fails(request.wait(), NotSent, &["time ran out"]);
    assert_eq!(engine.stats().timers, 0);
}

/// Cancels race with the replies and cancels that make room in the window.
#[test]
fn what_a_cancel_calls_not_sent_never_reaches_the_peer() {
    const THREADS: usize = 3;
    let (engine, (listener, address)) = (Engine::start(loops(1)).unwrap(), plain_listener());
    let (options, late) = (RequestsOptions { id_length: 6, ..window(2) }, Log::default());
    let channel = engine.connect(address, |it| set_up(it, options, &late)).unwrap().wait(PATIENCE).unwrap();
    let mut peer = patient(listener.accept().unwrap().0);
    let server = thread::spawn(move || {
        let lines = BufReader::new(peer.try_clone().unwrap()).lines().map(Result::unwrap);
        lines.inspect(|line| peer.write_all(format!("{line}\n").as_bytes()).unwrap()).collect::<HashSet<_>>()
    });
    let barrier = Barrier::new(THREADS);
    let ask_and_cancel = |thread: usize| {
        barrier.wait();
        let batch = |first: usize| {
            let ids = [0, 1, 2, 3].map(|it| format!("{thread}{:05}", first + it));
            let requests = ids.map(|id| (channel.request(&id, HOUR).unwrap(), id));
            if first.is_multiple_of(8) {
                requests[0].0.wait().unwrap();
            }
            requests.iter().rev().for_each(|(request, _)| _ = request.cancel());
            requests.map(|(request, id)| (outcome(&request), id))
        };
        (0..2000).step_by(4).flat_map(batch).collect::<Vec<_>>()
    };
    let ended: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|it| scope.spawn(move || ask_and_cancel(it))).collect();
        threads.into_iter().flat_map(|it| it.join().unwrap()).collect()
    });
    channel.half_close().unwrap();
    let seen = server.join().unwrap();
    assert_eq!(closed(&channel), "peer_closed");

    let late: HashSet<_> = late.all().into_iter().collect();
    for (outcome, id) in &ended {
        assert!(outcome == id || outcome == "NotSent" || outcome == "OutcomeUnknown", "{id}: {outcome}");
        assert_eq!(seen.contains(id), outcome != "NotSent", "{id}: {outcome}");
        assert_eq!(late.contains(id), outcome == "OutcomeUnknown", "{id}: {outcome}");
    }
}

type Queue = Arc<OnceLock<MessageQueue<()>>>;

/// Stands for a handler whose consumer is busy.
struct Queues(Queue);

impl Handler for Queues {
    fn on_message(&mut self, cx: &mut Context<'_>, _: &Message<'_>) -> Result<()> {
        let _ = self.0.get_or_init(|| MessageQueue::new(cx.handle())).push((), KIB);
        Ok(())
    }
}

/// Each line of the flood counts as 1 KiB, so 256 fill the queue.
fn flooded(lines: usize) -> (TestChannel, Queue) {
    let ((mut test, _), queue) = (open(RequestsOptions { read_ahead: MIB, ..window(1) }), Queue::default());
    test.channel().pipeline().add(Queues(queue.clone())).unwrap();
    test.receive(&b"-\n".repeat(lines));
    (test, queue)
}

fn drain(queue: &Queue) -> usize {
    std::iter::from_fn(|| queue.get().unwrap().pop()).count()
}

#[test]
fn a_reply_gets_past_a_full_queue_which_then_pauses_again() {
    let (mut test, queue) = flooded(1000);
    let request = ask(&test, "a");
    test.receive(b"a!\n-\n");
    assert_eq!((outcome(&request), drain(&queue)), ("a!".into(), 1000));
    test.run();
    assert_eq!(drain(&queue), 1);
}

#[test]
fn reading_ahead_is_bounded_and_leaves_other_pauses_alone() {
    let (mut test, queue) = flooded(1500);
    let request = ask(&test, "a");
    test.receive(b"a!\n");
    assert_eq!((outcome(&request), drain(&queue)), ("pending".into(), 1024));
    let guard = test.channel().pause_guard().unwrap();
    test.run();
    assert_eq!(outcome(&request), "pending");
    drop(guard);
    test.run();
    assert_eq!((outcome(&request), drain(&queue)), ("a!".into(), 476));
}

#[test]
fn a_reply_gets_past_an_offloaded_handler_that_waits_for_it() {
    const FLOOD: usize = 20_000;
    let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
    let (pool, seen) = (engine.worker_pool(Default::default()).unwrap(), log.clone());
    let asks = on_message(move |cx, line| {
        match line.text()? {
            "go" => seen.push(cx.channel().request("a?", PATIENCE)?.wait()?.as_message().text()?),
            other => seen.push(other),
        }
        Ok(())
    });
    let (listener, address) = plain_listener();
    let setup =
        |it: &Pipeline| set_up(it, window(1), &log).and_then(|()| add!(it, Offload::new(&pool, asks)?));
    let _channel = engine.connect(address, setup).unwrap();
    let mut peer = patient(listener.accept().unwrap().0);
    peer.write_all(&[&b"go\n"[..], &b"-\n".repeat(FLOOD)].concat()).unwrap();
    assert_eq!(read_exactly(&mut peer, 3), b"a?\n");
    peer.write_all(b"a!\n").unwrap();
    eventually("the flood was handled", || log.count("-") == FLOOD);
    assert_eq!(log.all()[0], "a!");
}
