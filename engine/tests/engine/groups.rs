//! Groups, broadcasts and the registry.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use ferrule::buffer::Buffer;
use ferrule::codec::*;
use ferrule::*;

use crate::support::*;

fn member(group: &Group) -> TestChannel {
    let test = test_channel!(Lines::default());
    assert!(group.add(test.channel()).unwrap());
    test
}

/// A server whose channels are in the group "room" once they have been accepted.
fn room(options: EngineOptions, connection: ConnectionOptions) -> (Server, Group) {
    let server =
        Server::with(options, connection, |it| it.channel().group("room")?.add(it.channel()).map(drop));
    let group = server.engine.group("room").unwrap();
    (server, group)
}

#[test]
fn members_get_what_is_broadcast_while_they_belong() {
    let group = Group::new();
    group.broadcast("to nobody").unwrap();
    let mut early = member(&group);
    group.broadcast("one").unwrap();
    let mut late = member(&group);
    assert!(!group.add(late.channel()).unwrap());
    group.broadcast("two").unwrap();
    group.broadcast_except("three", late.channel()).unwrap();
    assert!(group.remove(early.channel()).unwrap() && !group.remove(early.channel()).unwrap());
    group.broadcast("four").unwrap();
    assert_eq!((early.take_sent(), late.take_sent()), (b"one\ntwo\nthree\n".into(), b"two\nfour\n".into()));
    assert_eq!(group.channels().unwrap(), [late.channel().clone()]);
    assert_eq!((early.channel().groups().unwrap(), late.channel().groups().unwrap()), (vec![], vec![group]));
}

#[test]
fn a_channel_has_left_by_its_closed_event_and_cannot_return() {
    struct Leaver(Group, Log);
    impl Handler for Leaver {
        fn on_closed(&mut self, cx: &mut Context<'_>, _: &CloseReason) -> Result<()> {
            self.1.push(self.0.contains(cx.channel())?);
            self.0.broadcast("left")
        }
    }
    let (group, log) = (Group::new(), Log::default());
    let (mut stays, mut leaves) = (member(&group), member(&group));
    leaves.channel().pipeline().add(Leaver(group.clone(), log.clone())).unwrap();
    leaves.run();
    leaves.reset();
    assert_eq!((log.all(), stays.take_sent()), (vec!["false".into()], b"left\n".into()));
    assert_eq!((kind(group.add(leaves.channel())), group.len().unwrap()), (ErrorKind::Closed, 1));

    group.broadcast("bye").unwrap();
    group.close_members().unwrap();
    group.broadcast("too late").unwrap();
    assert!(stays.take_sent() == b"bye\n" && stays.has_ended_output());
}

#[test]
fn a_handlers_broadcasts_keep_their_order_with_its_writes() {
    let group = Group::new();
    let (mut speaker, mut listener, to) = (member(&group), member(&group), group.clone());
    let relay = on_message(move |cx, line| {
        cx.write("<")?;
        to.broadcast(line)?;
        cx.write(">")
    });
    speaker.channel().pipeline().add(relay).unwrap();
    speaker.receive(b"a\nb\n");
    assert_eq!((speaker.take_sent(), listener.take_sent()), (b"<\na\n>\n<\nb\n>\n".into(), b"a\nb\n".into()));
}

#[test]
fn a_name_leads_to_one_group_in_its_engine() {
    let ((server, group), other) = (room(loops(2), Default::default()), Engine::start(loops(1)).unwrap());
    assert_ne!(group, other.group("room").unwrap());
    drop(group);
    let (mut client, channel) = server.connect();
    let group = server.engine.group("room").unwrap();
    assert_eq!((group.name(), &group), ("room", &channel.group("room").unwrap()));
    group.broadcast("hello").unwrap();
    assert_eq!(read_exactly(&mut client, 5), b"hello");
}

#[test]
fn a_member_that_is_still_connecting_holds_nobody_up() {
    let (engine, (listener, address)) = (Engine::start(on_caller()).unwrap(), plain_listener());
    let (group, connecting) = (Group::new(), engine.connect(address, no_handlers).unwrap());
    group.add(connecting.channel()).unwrap();
    (0..100).for_each(|_| group.broadcast(vec![0; MIB]).unwrap());
    turn_until(&engine, "it was connected", || connecting.promise().result().is_some());
    group.broadcast("now").unwrap();
    engine.turn(Duration::ZERO).unwrap();
    assert_eq!(read_exactly(&mut patient(listener.accept().unwrap().0), 3), b"now");
}

#[test]
fn a_reader_misses_nothing_while_a_member_that_does_not_read_is_closed() {
    let (server, group) = room(loops(2), Default::default());
    let ((mut reader, _), (_stuck, slow)) = (server.connect(), server.connect());
    let sent = pattern(40 * MIB);
    thread::scope(|scope| {
        scope.spawn(|| sent.chunks(50_000).for_each(|piece| group.send(piece, PATIENCE).unwrap()));
        assert!(read_exactly(&mut reader, sent.len()) == sent);
    });
    assert_eq!((closed(&slow), group.len().unwrap()), ("slow_consumer", 1));
}

#[test]
fn a_large_payload_counts_once_for_all_members() {
    let (server, group) = room(on_caller(), small_send_buffer());
    let clients: Vec<_> = (0..20).map(|_| server.connect()).collect();
    group.broadcast(pattern(4 * MIB)).unwrap();
    let have_backlogs = || clients.iter().all(|(_, channel)| channel.backlog().unwrap() > 3 * MIB);
    turn_until(&server.engine, "all had tried to send", have_backlogs);
    assert!((3 * MIB..6 * MIB).contains(&(server.engine.stats().buffered_bytes as usize)));
    clients.into_iter().for_each(|(client, _)| reset(client));
    turn_until(&server.engine, "all had gone", || server.engine.stats().open_channels == 0);
    assert_eq!((group.len().unwrap(), server.engine.stats().buffered_bytes), (0, 0));
}

#[test]
fn an_encoding_is_made_once_for_each_message_and_key() {
    let (group, runs) = (Group::new(), Arc::new(AtomicUsize::new(0)));
    let shouter = |key: u8| {
        let runs = runs.clone();
        let test = test_channel!(encoder(move |cx: &mut Context<'_>, message: &Message<'_>| {
            let encoded = cx.encode_once(key.into(), message, || {
                runs.fetch_add(1, Ordering::Relaxed);
                let kind = if message.kind() == MessageKind::Text { b't' } else { b'b' };
                let bytes: Vec<_> = [key, kind].iter().chain(message.bytes().first()).copied().collect();
                Ok::<Buffer, _>(Message::from(&bytes[..]).to_buffer())
            })?;
            cx.write(encoded)
        }));
        group.add(test.channel()).unwrap();
        test
    };
    let mut members = [shouter(b'1'), shouter(b'1'), shouter(b'2')];
    group.broadcast("").and(group.broadcast(b"")).and(group.broadcast("x")).unwrap();
    [b'y', b'z'].iter().for_each(|byte| group.broadcast(vec![*byte; MIB]).unwrap());
    let sent = members.each_mut().map(|it| String::from_utf8(it.take_sent()).unwrap());
    assert_eq!(sent, ["1t1b1tx1by1bz", "1t1b1tx1by1bz", "2t2b2tx2by2bz"]);
    assert_eq!(runs.load(Ordering::Relaxed), 10);
}

#[test]
fn a_sender_waits_for_the_loops_and_a_flood_is_refused() {
    let (server, group) = room(loops(1), Default::default());
    let (mut client, _) = server.connect();
    let release = hold_up(&server.engine.loops()[0]);
    let piece = pattern(64 * KIB);
    let taken = std::iter::repeat_with(|| group.try_send(&piece).unwrap()).take_while(|it| *it).count();
    assert!((15..=17).contains(&taken), "{taken}");
    assert_fails(group.send("never", ms(20)), ErrorKind::TimedOut, &["room", "no room"]);
    let room = group.writable().unwrap();
    assert!(room.result().is_none());
    drop(release);
    assert!(read_exactly(&mut client, taken * piece.len()) == piece.repeat(taken));
    room.wait(PATIENCE).unwrap();
    group.send("next", PATIENCE).unwrap();
    assert_eq!(read_exactly(&mut client, 4), b"next");

    let _release = hold_up(&server.engine.loops()[0]);
    let large = Message::from(&pattern(MIB)[..]).to_buffer();
    let refused = (0..70).map(|_| group.broadcast(&large)).find(Result::is_err).unwrap();
    assert_fails(refused, ErrorKind::Overloaded, &["send"]);
    reset(client);
}

#[test]
fn the_fastest_member_sets_a_senders_pace() {
    let group = Group::new();
    let mut members = [member(&group), member(&group)];
    members.iter_mut().for_each(|it| it.set_send_window(Some(0)));
    assert!(group.try_send(vec![0; 100 * KIB]).unwrap());
    members.iter_mut().for_each(TestChannel::run);
    assert!(!group.try_send("more").unwrap());
    let room = group.writable().unwrap();
    members[1].set_send_window(None);
    assert!(room.result().is_some() && group.try_send("more").unwrap());

    group.remove(members[1].channel()).unwrap();
    let room = group.writable().unwrap();
    assert!(room.result().is_none());
    members[0].channel().half_close().unwrap();
    members[0].run();
    assert!(room.result().is_some() && group.try_send("to nobody").unwrap());
}

#[test]
fn sending_on_a_loop_fails_at_once() {
    let mut test = test_channel!(on_message(|_, message| Group::new().send(message, HOUR)));
    test.receive(b"x");
    assert_eq!(test.take_error().unwrap().kind(), ErrorKind::WouldDeadlock);
}

#[test]
fn a_peer_that_floods_a_group_is_paused_until_the_loops_catch_up() {
    let (group, heard) = (Group::new(), Arc::new(AtomicUsize::new(0)));
    let mut lagging = test_channel!(LengthField::default());
    group.add(lagging.channel()).unwrap();
    let counter = heard.clone();
    let relay = on_message(move |_, frame| {
        counter.fetch_add(frame.bytes().len(), Ordering::Relaxed);
        group.broadcast(frame)
    });
    let (mut flooder, flood) =
        (test_channel!(LengthField::default(), relay), framed(&pattern(KIB)).repeat(4096));
    flooder.receive(&flood);
    assert!((MIB * 9 / 10..MIB * 11 / 10).contains(&heard.load(Ordering::Relaxed)));
    let mut relayed = Vec::new();
    for _ in 0..8 {
        relayed.extend(lagging.take_sent());
        flooder.run();
    }
    assert!(relayed == flood);
}

#[test]
fn a_burst_longer_than_a_turns_budget_arrives_whole() {
    let (server, group) = room(EngineOptions { messages_per_turn: 7, ..on_caller() }, Default::default());
    let (mut client, channel) = server.connect();
    (0..=255).for_each(|byte| group.broadcast([byte]).unwrap());
    channel.write("end").unwrap();
    client.write_all(b"input meanwhile").unwrap();
    turn_until(&server.engine, "all was written", || channel.backlog().unwrap() == 0);
    assert_eq!(read_exactly(&mut client, 259), (0..=255).chain(*b"end").collect::<Vec<_>>());
}

#[test]
fn a_new_connection_replaces_the_old_whose_late_close_evicts_nobody() {
    let registry = Registry::new();
    let (mut old, mut new) = (test_channel!(echo()), test_channel!(echo()));
    assert_eq!(registry.register("device", old.channel()).unwrap(), None);
    assert_eq!(registry.register("device", old.channel()).unwrap(), None);
    registry.register("alias", old.channel()).unwrap();
    assert_eq!(registry.register("device", new.channel()).unwrap().as_ref(), Some(old.channel()));
    assert_eq!(kind(registry.register("device", old.channel())), ErrorKind::Closed);
    old.end_input();
    assert_eq!((reason(&mut old), reason(&mut new)), ("replaced", "still open"));
    assert_eq!(registry.entries().unwrap(), [(b"device".into(), new.channel().clone())]);
    new.reset();
    assert!(registry.is_empty().unwrap());
}

#[test]
fn swapping_and_removing_a_key_close_nothing() {
    let (registry, mut first, mut second) = (Registry::new(), test_channel!(echo()), test_channel!(echo()));
    registry.register(b"\xff", first.channel()).unwrap();
    assert_eq!(registry.swap(b"\xff", second.channel()).unwrap().as_ref(), Some(first.channel()));
    assert_eq!(registry.remove(b"\xff").unwrap().as_ref(), Some(second.channel()));
    assert_eq!((registry.remove(b"\xff").unwrap(), registry.get(b"\xff").unwrap()), (None, None));
    assert_eq!((reason(&mut first), reason(&mut second)), ("still open", "still open"));
}

#[test]
fn of_connections_that_race_for_a_key_exactly_one_stays() {
    let registry = Registry::new();
    let theirs = registry.clone();
    let server =
        Server::with(loops(3), Default::default(), move |it| theirs.register("id", it.channel()).map(drop));
    let _clients: Vec<_> = (0..100).map(|_| dial(server.listener.address())).collect();
    let channels: Vec<_> = (0..100).map(|_| server.accept()).collect();
    eventually("the others had closed", || server.engine.stats().closed_channels == 99);
    let open: Vec<_> = channels.into_iter().filter(Channel::is_open).collect();
    assert_eq!(open, [registry.get("id").unwrap().unwrap()]);
}

#[test]
fn members_that_share_an_encoding_get_what_their_own_writes_would_give() {
    let field = |width, little_endian, adjustment| {
        LengthField::new(LengthFieldOptions { width, little_endian, adjustment, ..Default::default() })
            .unwrap()
    };
    let crlf = || Lines::new(LinesOptions { crlf: true, ..Default::default() }).unwrap();
    let make = |kind| match kind {
        0 => test_channel!(echo()),
        1 => test_channel!(field(4, false, 0)),
        2 => test_channel!(field(4, true, 0)),
        3 => test_channel!(field(4, false, -4)),
        4 => test_channel!(field(3, false, 0)),
        5 => test_channel!(crlf()),
        6 => test_channel!(Lines::default(), Text::default()),
        7 => test_channel!(codec::Delimiter::new(["\0"], Default::default()).unwrap()),
        8 => test_channel!(codec::Delimiter::new(["\0\0"], Default::default()).unwrap()),
        _ => test_channel!(field(4, false, 0), Lines::default()),
    };
    // Sizes that stay in the send buffer, that overflow it, and that are kept apart.
    for (first, sizes) in
        (0..10).flat_map(|first| [[0, 9, 30], [0, 9, 3000], [9, 9, 40_000]].map(|it| (first, it)))
    {
        let group = Group::new();
        let kinds = (0..32).map(|index| (first + index / 4) % 10);
        let mut pairs: Vec<_> = kinds.map(|kind| (make(kind), make(kind))).collect();
        pairs.iter().for_each(|(member, _)| assert!(group.add(member.channel()).unwrap()));
        for number in 0..90 {
            let message = vec![b'!' + number as u8; sizes[(number / 6) % 3]];
            let except = [number % 32, 32][usize::from(number % 32 % 4 == 1)];
            group
                .broadcast_except_id(&message, pairs.get(except).map_or(0, |it| it.0.channel().id()))
                .unwrap();
            let others = pairs.iter().enumerate().filter(|(index, _)| *index != except);
            others.for_each(|(_, (_, twin))| twin.channel().write(&message).unwrap());
        }
        pairs.iter_mut().for_each(|(member, twin)| assert!(member.take_sent() == twin.take_sent()));
    }
}

#[test]
fn a_burst_is_encoded_once_and_a_message_that_is_refused_fails_for_everyone() {
    struct Counted(Log);
    impl Handler for Counted {
        fn framing(&self) -> Option<u64> {
            Some(0)
        }
        fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
            self.0.push(message.bytes().escape_ascii());
            cx.write(message)
        }
    }
    let (group, log) = (Group::new(), Log::default());
    let mut members = [(); 3].map(|()| member(&group));
    for test in &mut members {
        test.channel().pipeline().add(Counted(log.clone())).unwrap();
    }
    ["a", "b", "c", "d", "two\nlines", "e"].iter().for_each(|line| group.broadcast(line).unwrap());
    for test in &mut members {
        assert_eq!(test.take_sent(), b"a\nb\nc\nd\n");
        assert_eq!(test.take_error().unwrap().kind(), ErrorKind::Unencodable);
    }
    assert_eq!((log.count("a"), log.count("two")), (1, 3));
}
