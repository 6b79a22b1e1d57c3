//! Memory is small while connections idle, and returns after a burst.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::{Arc, Mutex, mpsc};
use std::{fs, thread};

use ferrule::buffer::{Buffer, pool_stats, trim_pool};
use ferrule::codec::LengthField;
use ferrule::*;

use crate::allocations::heap_bytes;
use crate::support::*;
use crate::{alone, engine_threads};

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<usize>().unwrap() * KIB
}

#[test]
fn memory_returns_after_each_connection_has_had_a_large_frame() {
    let _alone = alone();
    allow_descriptors(2048);
    let server = Server::start(|it| add!(it, LengthField::default(), on_message(|cx, _| cx.write("ok"))));
    let frame = framed(&pattern(MIB - 4));
    trim_pool();
    let before = resident_bytes();
    let talk = |_| {
        let (mut client, _) = server.connect();
        client.write_all(&frame).unwrap();
        assert_eq!(read_exactly(&mut client, 6), framed(b"ok"));
        client
    };
    let _idle: Vec<_> = (0..500).map(talk).collect();
    eventually("the pool was empty", || pool_stats().live_bytes + pool_stats().cached_bytes == 0);
    assert_eq!(server.engine.stats(), Stats { open_channels: 500, ..Default::default() });
    assert!(resident_bytes() < before + 16 * MIB);
}

#[test]
fn an_idle_connection_holds_no_buffer_and_little_else() {
    let _alone = alone();
    allow_descriptors(2048);
    let server = Server::start(line_echo);
    let talk = |_| {
        let (mut client, _) = server.connect();
        client.write_all(b"in two ").unwrap();
        eventually("the first half was held", || server.engine.stats().buffered_bytes > 0);
        client.write_all(b"halves\n").unwrap();
        read_exactly(&mut client, 14);
        drop(hold_up(server.engine.next_loop()));
        client
    };
    let _first = talk(0);
    let before = heap_bytes();
    let _idle: Vec<_> = (1..256).map(talk).collect();
    let each = (heap_bytes() - before) / 255;
    assert!(each < 640, "an idle connection takes {each} bytes");
    assert_eq!(pool_stats().live_buffers, 0);
}

#[test]
fn timers_and_memory_return_after_many_connections_with_long_timers() {
    let _alone = alone();
    let engine = Engine::start(on_caller()).unwrap();
    let name = format!("ferrule-{}-churn", std::process::id());
    let setup = |pipeline: &Pipeline| pipeline.channel().schedule(HOUR, |_| Ok(())).and(line_echo(pipeline));
    engine.listen(Address::unix(format!("@{name}")).unwrap(), setup).unwrap();
    let address = SocketAddr::from_abstract_name(name).unwrap();
    let wave = || {
        let clients = [(); 100].map(|()| UnixStream::connect_addr(&address).unwrap());
        turn_until(&engine, "the wave had opened", || engine.stats().open_channels == 100);
        assert_eq!(engine.stats().timers, 100);
        drop(clients);
        turn_until(&engine, "the wave had closed", || engine.stats().open_channels == 0);
    };
    wave();
    let before = heap_bytes();
    (1..500).for_each(|_| wave());
    assert_eq!(engine.stats(), Stats { closed_channels: 50_000, ..Default::default() });
    assert!(heap_bytes() - before < 100_000, "{} bytes stayed", heap_bytes() - before);
    assert_eq!(engine.next_timeout().unwrap().filter(|it| *it > HOUR / 2), None);
}

#[test]
fn memory_returns_when_many_connections_have_gone() {
    const CLIENTS: u64 = 2000;
    let _alone = alone();
    allow_descriptors(4096);
    let engine = Engine::start(on_caller()).unwrap();
    let name = format!("ferrule-{}-ebb", std::process::id());
    let setup = |pipeline: &Pipeline| {
        let session = vec![1u8; 16 * KIB];
        add!(pipeline, on_message(move |cx, _| cx.write(&session[..])))
    };
    engine.listen(Address::unix(format!("@{name}")).unwrap(), setup).unwrap();
    let address = SocketAddr::from_abstract_name(name).unwrap();
    let connect = |index| {
        let client = UnixStream::connect_addr(&address).unwrap();
        turn_until(&engine, "it had opened", || engine.stats().open_channels > index);
        client
    };
    trim_pool();
    let (heap, resident) = (heap_bytes(), resident_bytes());
    // The newest stays, so that the free memory is not at the heap's end.
    let newest = (0..CLIENTS).map(connect).collect::<Vec<_>>().pop();
    turn_until(&engine, "the pages were back", || resident_bytes() < resident + 8 * MIB);
    drop(newest);
    // The table of handles keeps a slot for each, with its generation.
    turn_until(&engine, "the loop's table had shrunk", || heap_bytes() - heap < 48 * CLIENTS as isize);
}

#[test]
fn cancelled_timers_do_not_pile_up() {
    let _alone = alone();
    let server = Server::with(on_caller(), Default::default(), no_handlers);
    let (_client, channel) = server.connect();
    let before = heap_bytes();
    for _ in 0..20_000 {
        let timers = [channel.schedule(HOUR, |_| Ok(())), server.engine.next_loop().schedule(HOUR, || ())];
        server.engine.turn(ms(0)).unwrap();
        assert!(timers.into_iter().all(|timer| timer.unwrap().cancel()));
    }
    assert!(heap_bytes() - before < 100_000, "{} bytes stayed", heap_bytes() - before);
}

#[test]
fn buffers_of_short_threads_are_released_on_a_loop_or_after_the_engine_is_gone() {
    let _alone = alone();
    let (keep, kept) = mpsc::channel();
    let server = Server::start(move |pipeline| {
        let keep = keep.clone();
        add!(pipeline, on_message(move |_, message| keep.send(message.to_buffer()).map_err(Error::handler)))
    });
    let (mut client, channel) = server.connect();
    let payload = pattern(8 * KIB);
    for _ in 0..1000 {
        thread::scope(|scope| scope.spawn(|| channel.write(Buffer::copy_from(&payload))).join())
            .unwrap()
            .unwrap();
        assert!(read_exactly(&mut client, payload.len()) == payload);
    }
    client.write_all(b"!").unwrap();
    let survivor = kept.recv_timeout(PATIENCE).unwrap();
    drop(server);
    assert_eq!((pool_stats().live_buffers, &survivor[..]), (1, &b"!"[..]));
    drop(survivor);
    eventually("no cache was stranded", || {
        trim_pool();
        pool_stats().cached_bytes == 0
    });
}

#[test]
fn a_stopped_engine_leaves_nothing_even_while_its_handles_live() {
    let alone = alone();
    let server = Server::with(loops(2), small_send_buffer(), line_echo);
    let own_loop = ListenerOptions { own_loop: true, ..Default::default() };
    let listener =
        server.engine.listen_with("127.0.0.1:0", &own_loop, &Default::default(), line_echo).unwrap();
    eventually("each loop and the watchdog had its thread", || engine_threads() == 4);
    let (mut client, channel) = server.connect();
    client.write_all(b"unfinished").unwrap();
    eventually("the unfinished line was held", || server.engine.stats().buffered_bytes > 0);
    channel.write(vec![b'x'; 8 * MIB]).unwrap();
    channel.schedule(HOUR, |_| Ok(())).unwrap();
    let connecting = server.engine.connect(listener.address(), no_handlers).unwrap();
    server.engine.request_stop(ms(10)).unwrap();
    assert!(server.engine.wait(PATIENCE).unwrap());
    let stats = server.engine.stats();
    assert_eq!([stats.open_channels, stats.timers, stats.buffered_bytes], [0; 3]);
    assert!(connecting.promise().result().is_some());
    drop((client, alone));
}

#[test]
fn only_loops_that_need_a_thread_have_one() {
    let _alone = alone();
    let server = Server::with(on_caller(), Default::default(), no_handlers);
    let _pair = server.connect();
    assert_eq!(engine_threads(), 0);
    let own_loop = ListenerOptions { own_loop: true, ..Default::default() };
    let listener =
        server.engine.listen_with("127.0.0.1:0", &own_loop, &Default::default(), no_handlers).unwrap();
    eventually("the listener had its thread", || engine_threads() == 1);
    listener.close().unwrap().wait(PATIENCE).unwrap();
    eventually("that thread had ended", || engine_threads() == 0);
}

#[test]
fn memory_that_a_closing_channel_still_holds_is_not_blamed_on_another() {
    let alone = alone();
    let options = EngineOptions { memory_budget: 8 * MIB, stop_timeout: ms(0), ..loops(2) };
    let server = Server::with(options, small_send_buffer(), no_handlers);
    let ((_first, small), (_second, large)) = (server.connect(), server.connect());
    // The warning about the large one keeps its loop in the middle of closing it.
    let (log, (release, released)) = (alone.log.clone(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let linger = move |record: &log::Record<'_>| {
        log.push(record.message);
        let _ = released.lock().unwrap().recv();
    };
    log::set_sink(Some((log::Level::Warning, Arc::new(linger))));
    small.write(pattern(2 * MIB)).unwrap();
    large.write(pattern(7 * MIB)).unwrap();
    alone.log.wait_for(&format!("loop {}: {large}", large.event_loop().unwrap().index()));

    let (visit, visited) = mpsc::channel();
    let note = move |_: &mut Context<'_>| visit.send(()).map_err(Error::handler);
    small.schedule(Schedule::every(ms(1)), note).unwrap();
    (0..3).for_each(|_| visited.recv_timeout(PATIENCE).expect("the small channel must live on"));
    drop(release);
    assert_eq!(closed(&large), "memory_budget");
    assert!(small.is_open());
    drop(server);
}
