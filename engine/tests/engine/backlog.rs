//! Bounded memory on the way out: water marks, the pause mark, the hard limit and the engine's budget.

use std::io::{self, Read, Write};
use std::thread;

use ferrule::buffer::Buffer;
use ferrule::codec::{FixedLength, LengthField, Lines};
use ferrule::*;

use crate::support::*;

/// A channel whose peer takes nothing, with marks at 100, 200, 1,000 and 10,000 bytes.
fn blocked(setup: impl FnOnce(&Pipeline) -> Result<()>) -> TestChannel {
    let options = ConnectionOptions {
        low_water_mark: 100,
        high_water_mark: 200,
        pause_mark: 1000,
        hard_limit: 10_000,
        ..Default::default()
    };
    let mut test = TestChannel::with_options(options, setup).unwrap();
    test.set_send_window(Some(0));
    test
}

fn write(test: &mut TestChannel, size: usize) -> Result<()> {
    test.channel().write(vec![b'x'; size]).inspect(|()| test.run())
}

#[test]
fn writability_turns_past_the_high_mark_and_back_at_the_low_one() {
    let log = Log::default();
    let mut test = blocked(|pipeline| add!(pipeline, log.recorder()));
    write(&mut test, 200).unwrap();
    assert!(test.channel().is_writable());
    write(&mut test, 1).unwrap();
    let room = test.channel().writable().unwrap();
    test.set_send_window(Some(100));
    assert_eq!(test.channel().backlog().unwrap(), 101);
    assert!(!test.channel().is_writable() && room.result().is_none());
    test.set_send_window(Some(1));
    assert!(test.channel().is_writable() && room.result().unwrap().is_ok());
    assert_eq!(log.all()[2..], ["unwritable", "writable"]);
}

#[test]
fn writability_counts_what_the_loop_has_not_seen_yet() {
    let log = Log::default();
    let mut test = test_channel!(log.recorder());
    test.channel().write(pattern(64 * KIB + 1)).unwrap();
    assert!(!test.channel().is_writable());
    test.run();
    assert_eq!(log.all()[2..], ["unwritable", "writable"]);
}

#[test]
fn calls_that_a_turns_budget_left_over_still_count_as_backlog() {
    let options = EngineOptions { messages_per_turn: 1, ..on_caller() };
    let server = Server::with(options, Default::default(), no_handlers);
    let (_client, channel) = server.connect();
    let (log, theirs) = (Log::default(), channel.clone());
    let written = log.clone();
    let write_more = move |_| written.push(theirs.write(pattern(100 * KIB)).is_ok());
    channel.write_with_promise("").unwrap().on_done(write_more).unwrap();
    turn_until(&server.engine, "the callback had written", || log.count("true") == 1);
    assert_eq!(channel.backlog().unwrap(), 100 * KIB);
}

const CHUNK: usize = 32 * KIB;
const CHUNKS: usize = 100 * MIB / CHUNK;

/// The chunks of a 100 MiB stream, each with its number in front.
fn chunks() -> impl Iterator<Item = Vec<u8>> + Send {
    let filler = pattern(CHUNK - 8);
    (0..CHUNKS as u64).map(move |number| [&number.to_be_bytes()[..], &filler].concat())
}

fn assert_gets_all_chunks(client: &mut impl Read) {
    chunks().for_each(|chunk| assert!(read_exactly(client, CHUNK) == chunk));
    assert_eq!(read_all(client), b"");
}

#[test]
fn a_long_stream_written_from_the_writability_callback_is_intact() {
    struct Producer<I>(I);
    impl<I: Iterator<Item = Vec<u8>> + Send + 'static> Handler for Producer<I> {
        fn on_open(&mut self, cx: &mut Context<'_>) -> Result<()> {
            self.on_writability(cx, true)
        }
        fn on_writability(&mut self, cx: &mut Context<'_>, _: bool) -> Result<()> {
            while cx.channel().is_writable() {
                assert!(cx.channel().backlog()? <= 64 * KIB);
                match self.0.next() {
                    Some(chunk) => cx.write(chunk)?,
                    None => cx.close(),
                }
            }
            Ok(())
        }
    }
    let server = Server::start(|pipeline| add!(pipeline, Producer(chunks())));
    assert_gets_all_chunks(&mut server.connect().0);
}

#[test]
fn a_long_stream_written_from_completions_is_intact_on_a_bounded_stack() {
    fn write_on(
        channel: Channel,
        mut rest: impl Iterator<Item = Vec<u8>> + Send + 'static,
        top: Option<usize>,
    ) {
        let here = (&raw const top).addr();
        assert!(top.is_none_or(|top| top.abs_diff(here) < 256 * KIB), "completions nest");
        let Some(chunk) = rest.next() else { return channel.close().unwrap() };
        let promise = channel.write_with_promise(chunk).unwrap();
        let top = top.or(is_loop_thread().then_some(here));
        promise.on_done(move |result| result.map(|()| write_on(channel, rest, top)).unwrap()).unwrap();
    }
    let server = Server::start(no_handlers);
    let (mut client, channel) = server.connect();
    write_on(channel, chunks(), None);
    assert_gets_all_chunks(&mut client);
}

#[test]
fn a_long_stream_sent_from_another_thread_is_intact_and_writability_alternates() {
    let log = Log::default();
    let theirs = log.clone();
    let server = Server::start(move |pipeline| add!(pipeline, theirs.recorder()));
    let (mut client, channel) = server.connect();
    thread::scope(|scope| {
        scope.spawn(|| {
            for chunk in chunks() {
                channel.send(chunk, PATIENCE).unwrap();
                assert!(channel.backlog().unwrap() <= 64 * KIB + 2 * CHUNK);
            }
            channel.writable().unwrap().wait(PATIENCE).unwrap();
            channel.close().unwrap();
        });
        assert_gets_all_chunks(&mut client);
    });
    let events: Vec<_> = log.all().into_iter().filter(|it| it.ends_with("writable")).collect();
    assert!(events.chunks(2).all(|pair| pair == ["unwritable", "writable"]));
}

#[test]
fn send_times_out_without_writing_and_fails_when_the_channel_closes() {
    let server = Server::with(loops(1), small_send_buffer(), no_handlers);
    let (mut client, channel) = server.connect();
    channel.write(pattern(8 * MIB)).unwrap();
    assert_eq!(kind(channel.send("never", ms(20))), ErrorKind::TimedOut);
    thread::scope(|scope| {
        let waiting = scope.spawn(|| channel.send("never", PATIENCE));
        thread::sleep(ms(20));
        channel.close().unwrap();
        assert_eq!(kind(waiting.join().unwrap()), ErrorKind::Closed);
    });
    assert!(read_all(&mut client) == pattern(8 * MIB));
}

#[test]
fn an_accepted_channel_stops_reading_at_the_pause_mark() {
    let mut test = blocked(line_echo);
    let input = b"123456789\n".repeat(5000);
    test.receive(&input);
    assert_eq!(test.channel().backlog().unwrap(), 1010);
    test.set_send_window(None);
    assert!(test.take_sent() == input);
}

#[test]
fn two_engines_that_both_write_much_do_not_wait_for_each_other() {
    let server = Server::with(loops(1), small_send_buffer(), |pipeline| add!(pipeline, echo()));
    let (engine, log) = (Engine::start(loops(1)).unwrap(), Log::default());
    let (theirs, mut total) = (log.clone(), 0);
    let count = on_message(move |_, message| {
        total += message.bytes().len();
        theirs.push(total);
        Ok(())
    });
    let connecting =
        engine.connect_with(server.listener.address(), small_send_buffer(), |it| add!(it, count));
    connecting.unwrap().channel().write(pattern(15 * MIB)).unwrap();
    log.wait_for(&(15 * MIB).to_string());
}

#[test]
fn a_write_that_finds_the_backlog_past_the_hard_limit_fails_and_closes() {
    let mut test = blocked(no_handlers);
    write(&mut test, 10_000).unwrap();
    write(&mut test, 1).unwrap();
    assert_fails(write(&mut test, 1), ErrorKind::SlowConsumer, &["hard_limit", "10000"]);
    assert_eq!(reason(&mut test), "slow_consumer");
    assert!(!test.has_ended_output());
}

#[test]
fn a_handlers_write_meets_the_hard_limit_too() {
    let log = Log::default();
    let theirs = log.clone();
    let flood = on_message(move |cx, _| {
        (0..13).for_each(|_| theirs.push(format_args!("{:?}", cx.write([0; 1000]).map_err(|it| it.kind()))));
        Ok(())
    });
    let mut test = blocked(|pipeline| add!(pipeline, flood));
    test.receive(b"!");
    assert_eq!(log.all()[10..], ["Ok(())", "Err(SlowConsumer)", "Err(Closed)"]);
    assert_eq!(reason(&mut test), "slow_consumer");
}

#[test]
fn a_burst_past_the_hard_limit_is_fine_if_the_socket_takes_it() {
    let mut test = blocked(no_handlers);
    test.set_send_window(None);
    (0..100).for_each(|_| test.channel().write([0; 1000]).unwrap());
    assert_eq!((test.take_sent().len(), reason(&mut test)), (100_000, "still open"));
}

#[test]
fn one_oversized_message_does_not_count_towards_the_hard_limit() {
    for loop_keeps_up in [true, false] {
        let mut test = blocked(|pipeline| add!(pipeline, LengthField::default()));
        let sizes = [10, 50_000, 10, 10];
        for size in sizes {
            test.channel().write(pattern(size)).unwrap();
            if loop_keeps_up || size == 10 {
                test.run();
            }
        }
        test.set_send_window(None);
        assert!(test.take_sent() == sizes.map(|size| framed(&pattern(size))).concat());

        test.set_send_window(Some(0));
        write(&mut test, 50_000).unwrap();
        write(&mut test, 50_000).unwrap();
        assert_eq!(kind(write(&mut test, 1)), ErrorKind::SlowConsumer);
    }
}

#[test]
fn a_backlog_past_the_pause_mark_may_crawl_but_not_stall() {
    let mut test = blocked(no_handlers);
    write(&mut test, 1000).unwrap();
    test.advance(HOUR);
    write(&mut test, 1000).unwrap();
    for _ in 0..5 {
        test.advance(ms(59_000));
        test.set_send_window(Some(1));
    }
    assert_eq!(reason(&mut test), "still open");
    test.advance(ms(70_000));
    assert_eq!(reason(&mut test), "slow_consumer");
}

#[test]
fn a_broadcast_reaches_the_reader_whole_and_closes_the_one_that_does_not_read() {
    let options = ConnectionOptions { hard_limit: MIB, ..small_send_buffer() };
    let server = Server::with(loops(2), options, no_handlers);
    let ((mut reader, fast), (mut idler, slow)) = (server.connect(), server.connect());
    let payload = Buffer::copy_from(&pattern(64 * KIB));
    for _ in 0..128 {
        let _ = slow.write(&payload);
        fast.write(&payload).unwrap();
        assert!(read_exactly(&mut reader, 64 * KIB) == payload[..]);
    }
    assert_eq!(closed(&slow), "slow_consumer");
    let mut received = Vec::new();
    assert_eq!(idler.read_to_end(&mut received).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    assert!(payload.repeat(128).starts_with(&received));
}

#[test]
fn a_shared_payload_counts_once_against_the_budget() {
    let options = EngineOptions { memory_budget: 12 * MIB, stop_timeout: ms(0), ..loops(2) };
    let server = Server::with(options, small_send_buffer(), no_handlers);
    let payload = Buffer::copy_from(&pattern(4 * MIB));
    let mut pairs: Vec<_> = (0..8).map(|_| server.connect()).collect();
    pairs.iter().for_each(|(_, channel)| channel.write(&payload).unwrap());
    assert!((4 * MIB..8 * MIB).contains(&(server.engine.stats().buffered_bytes as usize)));
    pairs.iter_mut().for_each(|(client, _)| assert!(read_exactly(client, 4 * MIB) == payload[..]));
    eventually("the budget was free again", || server.engine.stats().buffered_bytes == 0);
}

#[test]
fn past_the_budget_the_largest_holder_is_closed() {
    let options = EngineOptions { memory_budget: 8 * MIB, ..loops(2) };
    let server = Server::with(options, small_send_buffer(), no_handlers);
    let ((mut client, small), (_idler, large)) = (server.connect(), server.connect());
    small.write(pattern(2 * MIB)).unwrap();
    large.write(pattern(7 * MIB)).unwrap();
    assert_eq!(closed(&large), "memory_budget");
    assert!(read_exactly(&mut client, 2 * MIB) == pattern(2 * MIB));
}

#[test]
fn unfinished_frames_count_against_the_budget() {
    let options = EngineOptions { memory_budget: MIB, ..loops(1) };
    let server = Server::with(options, Default::default(), |pipeline| {
        add!(pipeline, FixedLength::new(64 * MIB, Default::default())?)
    });
    let (mut client, channel) = server.connect();
    let _ = client.write_all(&pattern(2 * MIB));
    assert_eq!(closed(&channel), "memory_budget");
    assert_eq!(server.engine.stats().buffered_bytes, 0);
}

#[test]
fn a_write_takes_its_own_copy_or_reference() {
    let mut test = test_channel!(Lines::default());
    test.set_send_window(Some(0));
    for size in [10, 100 * KIB] {
        let mut buffer = Buffer::copy_from(&vec![b'a'; size]);
        test.channel().write(&buffer).unwrap();
        test.run();
        assert_eq!(buffer.is_shared(), size > 10);
        buffer.set_bytes(0, b"changed").unwrap();
    }
    test.set_send_window(None);
    assert!(test.take_sent() == [&[b'a'; 10][..], b"\n", &[b'a'; 100 * KIB], b"\n"].concat());
}

#[test]
fn a_backlog_takes_little_more_memory_than_its_bytes() {
    let block = Buffer::copy_from(&pattern(MIB));
    let framing = |pipeline: &Pipeline| add!(pipeline, ferrule::codec::LengthField::default());
    let server = Server::with(on_caller(), small_send_buffer(), framing);
    let (_client, channel) = server.connect();
    for _ in 0..256 {
        channel.write(pattern(4 * KIB)).unwrap();
        channel.write(block.copy().unwrap().slice(..4 * KIB).unwrap()).unwrap();
    }
    server.engine.turn(ms(0)).unwrap();
    let (backlog, memory) = (channel.backlog().unwrap(), server.engine.stats().buffered_bytes as usize);
    assert!(backlog > MIB && memory < 2 * backlog, "{memory} bytes of memory for {backlog}");
    channel.abort().unwrap();
}

#[test]
fn a_producer_on_another_loop_cannot_keep_the_writability_event_away() {
    let (log, other) = (Log::default(), Engine::start(loops(1)).unwrap());
    let other_loop = other.next_loop().clone();
    // Each message that is encoded has the other loop write the next, so there is always new mail.
    let recorded = log.clone();
    let write_next = move |cx: &mut Context<'_>, message: &Message<'_>| {
        let (channel, (done, has_written)) = (cx.channel().clone(), std::sync::mpsc::channel());
        if recorded.count("unwritable") == 0 {
            other_loop.execute(move || done.send(channel.write(pattern(100 * KIB))).unwrap())?;
            has_written.recv().unwrap()?;
        }
        cx.write(message)
    };
    let mut test = TestChannel::new(|it| add!(it, encoder(write_next), log.recorder())).unwrap();
    test.set_send_window(Some(0));
    write(&mut test, 100 * KIB).unwrap();
    assert_eq!(log.count("unwritable"), 1);
    assert!(test.channel().backlog().unwrap() < MIB, "{:?}", log.all());
}
