//! Each kind of work has a budget in a turn, and what a budget cuts off goes on by itself.

use std::io::Write;
use std::time::Duration;

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

/// Turns until `log` has had `total` entries, and returns the most that one turn added.
fn most_in_a_turn(engine: &Engine, log: &Log, total: usize) -> usize {
    let (mut most, mut seen) = (0, 0);
    turn_until(engine, "all work was done", || {
        let count = log.take().len();
        (most, seen) = (most.max(count), seen + count);
        seen == total
    });
    most
}

/// A handler that notes as many entries as `weigh` gives for each message.
fn counter(log: &Log, weigh: fn(&[u8]) -> usize) -> impl Handler + use<> {
    let log = log.clone();
    on_message(move |_, message| {
        (0..weigh(message.bytes())).for_each(|_| log.push(""));
        Ok(())
    })
}

#[test]
fn messages_have_a_budget() {
    let (log, options) = (Log::default(), EngineOptions { messages_per_turn: 10, ..on_caller() });
    let theirs = log.clone();
    let server = Server::with(options, Default::default(), move |it| {
        add!(it, Lines::default(), counter(&theirs, |_| 1))
    });
    let (mut client, _) = server.connect();
    client.write_all(&b"x\n".repeat(500)).unwrap();
    assert_eq!(most_in_a_turn(&server.engine, &log, 500), 10);
}

#[test]
fn a_busy_channel_gets_one_share_of_a_turn_whatever_else_wakes_it() {
    let (log, options) = (Log::default(), EngineOptions { messages_per_turn: 10, ..on_caller() });
    let theirs = log.clone();
    let server = Server::with(options, Default::default(), move |pipeline| {
        pipeline.channel().schedule(Schedule::every(ms(1)), |_| Ok(()))?;
        add!(pipeline, Lines::default(), counter(&theirs, |_| 1))
    });
    let mut pairs = [server.connect(), server.connect(), server.connect()];
    pairs.iter_mut().for_each(|(client, _)| client.write_all(&b"x\n".repeat(500)).unwrap());
    let channels = pairs.each_ref().map(|(_, channel)| channel.clone());
    let write_to_all = move || channels.iter().for_each(|channel| drop(channel.write("news")));
    server.engine.next_loop().schedule(Schedule::every(ms(1)), write_to_all).unwrap();
    let mut seen = 0;
    while seen < 1500 {
        std::thread::sleep(ms(1));
        server.engine.turn(PATIENCE).unwrap();
        let count = log.take().len();
        assert!(count <= 30, "three channels had {count} messages in one turn");
        seen += count;
    }
}

#[test]
fn writes_to_a_busy_channel_still_leave_within_the_turn() {
    let (log, options) = (Log::default(), EngineOptions { messages_per_turn: 10, ..on_caller() });
    let theirs = log.clone();
    let server = Server::with(options, Default::default(), move |it| {
        add!(it, Lines::default(), counter(&theirs, |_| 1))
    });
    let (mut client, channel) = server.connect();
    client.write_all(&b"x\n".repeat(500)).unwrap();
    turn_until(&server.engine, "the channel was busy", || log.count("") > 0);
    server.engine.next_loop().execute(move || channel.write("news").unwrap()).unwrap();
    server.engine.turn(Duration::ZERO).unwrap();
    assert_eq!(read_exactly(&mut client, 5), b"news\n");
}

#[test]
fn reads_have_a_budget() {
    let (log, options) = (Log::default(), EngineOptions { read_bytes_per_turn: 100, ..on_caller() });
    let theirs = log.clone();
    let server = Server::with(options, Default::default(), move |it| add!(it, counter(&theirs, <[u8]>::len)));
    let (mut client, _) = server.connect();
    client.write_all(&pattern(5000)).unwrap();
    assert_eq!(most_in_a_turn(&server.engine, &log, 5000), 100);
}

#[test]
fn accepts_have_a_budget() {
    let (log, options) = (Log::default(), EngineOptions { accepts_per_turn: 2, ..on_caller() });
    let theirs = log.clone();
    let server = Server::with(options, Default::default(), move |_| {
        theirs.push("");
        Ok(())
    });
    server.engine.turn(Duration::ZERO).unwrap();
    let _clients = [(); 11].map(|()| dial(server.listener.address()));
    assert_eq!(most_in_a_turn(&server.engine, &log, 11), 2);
}

#[test]
fn tasks_and_timers_have_a_budget() {
    let (log, engine) =
        (Log::default(), Engine::start(EngineOptions { tasks_per_turn: 5, ..on_caller() }).unwrap());
    let note = |log: Log| move || log.push("");
    (0..52).for_each(|_| engine.next_loop().execute(note(log.clone())).unwrap());
    assert_eq!(most_in_a_turn(&engine, &log, 52), 5);
    (0..52).for_each(|_| drop(engine.next_loop().schedule(ms(20), note(log.clone())).unwrap()));
    assert!(most_in_a_turn(&engine, &log, 52) <= 5);
}

#[test]
fn work_that_never_ends_starves_neither_other_channels_nor_timers() {
    struct Restless;
    impl Handler for Restless {
        fn on_event(&mut self, cx: &mut Context<'_>, event: &Object) -> Result<()> {
            cx.channel().fire(event)
        }
    }
    fn repost(event_loop: EventLoop) {
        let _ = event_loop.clone().execute(|| repost(event_loop));
    }
    let server = Server::start(|pipeline| line_echo(pipeline).and(pipeline.add(Restless).map(drop)));
    let (mut restless, channel) = server.connect();
    channel.fire(&Object::new(())).unwrap();
    repost(server.engine.next_loop().clone());
    let (mut client, other) = server.connect();
    assert_echoes(&mut client);
    for (client, channel) in [(&mut client, &other), (&mut restless, &channel)] {
        channel.schedule(ms(1), |cx| cx.write("timer")).unwrap();
        assert_eq!(read_exactly(client, 6), b"timer\n");
    }
    server.engine.stop().unwrap();
}
