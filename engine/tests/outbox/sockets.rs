//! Outboxes in groups, under the memory budget and with the kernel's options.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::thread;

use ferrule::buffer::Buffer;
use ferrule::codec::Lines;
use ferrule::handlers::{Outbox, OutboxOptions, OutboxStats};

use super::support::*;
use super::*;

fn with_outbox(engine: EngineOptions, options: OutboxOptions) -> Server {
    let outbox = Outbox::new(options).unwrap();
    Server::with(engine, small_send_buffer(), move |it| add!(it, Lines::default(), outbox.clone()))
}

/// A connection with far more written than the kernel takes, so that the next message has to wait.
fn plug(server: &Server) -> (TcpStream, Channel) {
    let (client, channel) = server.connect();
    channel.write(vec![b'x'; 900 * KIB]).unwrap();
    server.engine.turn(ms(0)).unwrap();
    (client, channel)
}

#[test]
fn a_broadcast_thins_out_for_a_stuck_member_and_for_no_other() {
    let server = with_outbox(loops(2), OutboxOptions { max_messages: 100, ..Default::default() });
    let ((reader, plain), (stuck, behind)) = (server.connect(), server.connect());
    plain.pipeline().remove("outbox").unwrap();
    let group = server.engine.group("all").unwrap();
    [&plain, &behind].iter().for_each(|channel| _ = group.add(channel).unwrap());
    let numbers = |peer: TcpStream| -> Vec<usize> {
        BufReader::new(peer).lines().map(|line| line.unwrap().trim().parse().unwrap()).collect()
    };
    let reading = thread::spawn(move || numbers(reader));
    for number in 0..10_000 {
        group.send(Marked::droppable(format!("{number:1000}")), PATIENCE).unwrap();
    }
    [&plain, &behind].iter().for_each(|channel| channel.close().unwrap());
    assert!(reading.join().unwrap().into_iter().eq(0..10_000));
    eventually("it had dropped some", || OutboxStats::of(&behind).dropped > 0);
    let thinned = numbers(stuck);
    assert!(thinned.is_sorted() && thinned.last() == Some(&9999));
    assert_eq!(OutboxStats::of(&behind).dropped as usize, 10_000 - thinned.len());
}

#[test]
fn a_shared_payload_counts_once_and_all_is_given_back() {
    let server = with_outbox(on_caller(), Default::default());
    let members: Vec<_> = (0..8).map(|_| plug(&server)).collect();
    let group = server.engine.group("all").unwrap();
    members.iter().for_each(|(_, channel)| _ = group.add(channel).unwrap());
    let before = server.engine.stats().buffered_bytes as usize;
    group.broadcast(Marked::droppable(Buffer::from(&vec![b'y'; MIB][..]))).unwrap();
    let is_queued = |channel| OutboxStats::of(channel).queued_bytes >= MIB as u64;
    turn_until(&server.engine, "all had it", || members.iter().all(|(_, channel)| is_queued(channel)));
    let grown = server.engine.stats().buffered_bytes as usize - before;
    assert!((MIB..2 * MIB).contains(&grown), "{grown}");
    drop(members);
    turn_until(&server.engine, "the memory was back", || server.engine.stats().buffered_bytes == 0);
}

#[test]
fn the_memory_budget_closes_the_fullest_outbox() {
    let engine = EngineOptions { memory_budget: 8 * MIB, ..on_caller() };
    let server = with_outbox(engine, OutboxOptions { max_bytes: 100 * MIB, ..Default::default() });
    let ((_first, modest), (_second, greedy)) = (plug(&server), plug(&server));
    turn_until(&server.engine, "it was closed", || {
        (0..50).for_each(|_| drop(greedy.write([b'z'; 1000])));
        greedy.close_reason().is_some()
    });
    assert_eq!(greedy.close_reason().unwrap().name(), "memory_budget");
    assert!(modest.is_open());
}

#[test]
fn it_resumes_one_batch_in_a_turn() {
    let server = with_outbox(on_caller(), OutboxOptions { batch: 10, ..Default::default() });
    let (mut client, channel) = plug(&server);
    (0..500).for_each(|_| channel.write("x").unwrap());
    let waiting = || OutboxStats::of(&channel).queued_messages;
    turn_until(&server.engine, "all waited", || waiting() >= 500);
    let reading = thread::spawn(move || read_all(&mut client));
    let mut before = waiting();
    turn_until(&server.engine, "all had left", || {
        // A timer's batch and that of a writability event can share a turn.
        assert!(std::mem::replace(&mut before, waiting()) - waiting() <= 20);
        waiting() == 0
    });
    server.engine.stop().unwrap();
    assert!(reading.join().unwrap().ends_with("x\n".repeat(500).as_bytes()));
}

#[test]
fn a_producer_that_waits_for_room_never_overflows_it() {
    let server = with_outbox(loops(1), OutboxOptions { max_bytes: 256 * KIB, ..Default::default() });
    let (mut client, channel) = server.connect();
    let reading = thread::spawn(move || {
        let read_a_little = || client.read(&mut [0; 3000]).ok().filter(|count| *count > 0);
        std::iter::from_fn(read_a_little).sum::<usize>()
    });
    (0..200_000).for_each(|_| channel.send([b'x'; 99], PATIENCE).unwrap());
    channel.close().unwrap();
    assert_eq!(reading.join().unwrap(), 200_000 * 100);
}

#[test]
fn notsent_lowat_and_user_timeout_reach_the_kernel() {
    let options = ConnectionOptions {
        notsent_lowat: Some(16 * KIB),
        user_timeout: Some(ms(200)),
        ..Default::default()
    };
    let server = Server::with(loops(1), options.clone(), no_handlers);
    let (_stuck, accepted) = server.connect();
    let made = server.engine.connect_with(server.listener.address(), options, no_handlers).unwrap();
    for channel in [&accepted, &made.wait(PATIENCE).unwrap()] {
        let applied = channel.options().unwrap();
        assert_eq!((applied.notsent_lowat, applied.user_timeout), (Some(16 * KIB), Some(ms(200))));
    }
    accepted.write(vec![0; 900 * KIB]).unwrap();
    assert_eq!(closed(&accepted), "io");

    let server = Server::start(no_handlers);
    let (_client, channel) = server.connect();
    let applied = channel.options().unwrap();
    assert_eq!((applied.notsent_lowat, applied.user_timeout), (None, None));
}
