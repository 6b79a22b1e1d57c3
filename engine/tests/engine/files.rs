//! Files as messages.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ferrule::codec::{LengthField, Lines, Text};
use ferrule::*;

use crate::support::*;

/// A file with a [`pattern`], which is removed at the end.
struct Scratch(PathBuf);

impl Scratch {
    fn new(size: usize) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("ferrule-{}-{}.bin", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = std::env::temp_dir().join(name);
        std::fs::write(&path, pattern(size)).unwrap();
        Self(path)
    }

    fn region(&self) -> FileRegion {
        FileRegion::open(&self.0).unwrap()
    }

    fn resize(&self, size: usize) {
        File::options().write(true).open(&self.0).unwrap().set_len(size as u64).unwrap();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// An encoder that changes nothing, and so makes files go in chunks.
fn sees_bytes() -> impl Handler {
    encoder(|cx: &mut Context<'_>, message: &Message<'_>| {
        assert!(message.object().is_none() && message.bytes().len() <= 64 * KIB);
        cx.write(message)
    })
}

/// A server that uses sendfile, and one that reads chunks.
fn both_ways(options: EngineOptions, connection: ConnectionOptions) -> [Server; 2] {
    let in_chunks = Server::with(options.clone(), connection.clone(), |it| add!(it, sees_bytes()));
    [Server::with(options, connection, no_handlers), in_chunks]
}

#[test]
fn files_of_any_size_keep_their_order_with_other_writes_and_their_promises() {
    let (file, bytes) = (Scratch::new(3 * MIB), pattern(3 * MIB));
    for server in both_ways(loops(1), small_send_buffer()) {
        let ((mut client, channel), log, mut expected) = (server.connect(), Log::default(), Vec::new());
        let sizes = [0, 1, 16 * KIB, 16 * KIB + 1, 2 * MIB, 0, 64 * KIB, 64 * KIB + 1];
        for size in sizes {
            channel.write("<").unwrap();
            let (sent, log) =
                (channel.write_with_promise(file.region().slice(7..7 + size as u64).unwrap()), log.clone());
            channel.write(">").unwrap();
            sent.unwrap().on_done(move |result| log.push(result.is_ok())).unwrap();
            expected.extend([b"<", &bytes[7..7 + size], b">"].concat());
        }
        channel.close().unwrap();
        assert!(read_all(&mut client) == expected);
        eventually("all promises were kept", || log.count("true") == sizes.len());
    }
}

#[test]
fn a_promise_waits_for_the_last_byte_and_says_if_some_had_left() {
    let file = Scratch::new(8 * MIB);
    for server in both_ways(loops(1), small_send_buffer()) {
        let (mut client, channel) = server.connect();
        let [first, second] = [(); 2].map(|()| channel.write_with_promise(file.region()).unwrap());
        read_exactly(&mut client, MIB);
        assert!(first.result().is_none() && !channel.is_writable());
        reset(client);
        assert_eq!([first, second].map(|it| it.wait(PATIENCE).unwrap_err().partly_sent()), [true, false]);
        assert_eq!(closed(&channel), "io");
    }
}

#[test]
fn a_length_field_frames_a_file_and_lines_let_it_by() {
    let (file, bytes) = (Scratch::new(200 * KIB), pattern(200 * KIB));
    let frames = [framed(&bytes), framed(b"next")].concat();
    let cases = [
        (test_channel!(LengthField::default()), frames.clone()),
        (test_channel!(sees_bytes(), LengthField::default()), frames),
        (test_channel!(Lines::default(), Text::default()), [&bytes[..], b"next\n"].concat()),
    ];
    for (mut test, expected) in cases {
        test.channel().write(file.region()).and(test.channel().write("next")).unwrap();
        assert!(test.take_sent() == expected);
    }
}

#[test]
fn a_file_is_held_in_no_memory_and_counts_towards_no_hard_limit() {
    let file = Scratch::new(0);
    file.resize(64 * MIB);
    let connection = ConnectionOptions { hard_limit: MIB, ..small_send_buffer() };
    for server in both_ways(loops(1), connection) {
        let (mut client, channel) = server.connect();
        channel.write(file.region()).and(channel.write(file.region())).unwrap();
        let mut piece = vec![0; MIB];
        for _ in 0..128 {
            client.read_exact(&mut piece).unwrap();
            channel.write("!").unwrap();
            assert!(server.engine.stats().buffered_bytes < MIB as u64);
        }
        assert_eq!(read_exactly(&mut client, 128), [b'!'; 128]);
    }
}

#[test]
fn a_file_that_shrinks_is_an_error_and_the_peer_gets_a_reset() {
    for size in [10 * KIB, 8 * MIB] {
        for server in both_ways(loops(1), small_send_buffer()) {
            let (file, (mut client, channel)) = (Scratch::new(size), server.connect());
            let region = file.region();
            file.resize(size / 2);
            let sent = channel.write_with_promise(region).unwrap();
            assert!(client.read_to_end(&mut Vec::new()).is_err());
            assert!(sent.wait(PATIENCE).is_err());
            assert_eq!(closed(&channel), "error");
            assert!(channel.close_reason().unwrap().to_string().contains("has shrunk"));
        }
    }
}

#[test]
fn a_file_takes_only_its_share_of_a_turn() {
    let file = Scratch::new(MIB);
    let options = EngineOptions { read_bytes_per_turn: 16 * KIB, ..on_caller() };
    for server in both_ways(options, Default::default()) {
        let ((_taker, busy), (mut other, quiet)) = (server.connect(), server.connect());
        busy.write(file.region()).and(quiet.write("me too")).unwrap();
        server.engine.turn(Duration::ZERO).unwrap();
        assert!(busy.backlog().unwrap() >= MIB - 128 * KIB);
        assert_eq!(read_exactly(&mut other, 6), b"me too");
        busy.abort().unwrap();
    }
}

#[test]
fn a_file_can_be_broadcast_to_members_of_both_kinds() {
    let (file, group) = (Scratch::new(300 * KIB), Group::new());
    let servers = both_ways(loops(1), Default::default());
    let mut pairs = servers.each_ref().map(Server::connect);
    pairs.iter().for_each(|(_, channel)| assert!(group.add(channel).unwrap()));
    group.broadcast(file.region()).and(group.broadcast("end")).and(group.close_members()).unwrap();
    for (client, _) in &mut pairs {
        assert!(read_all(client) == [&pattern(300 * KIB)[..], b"end"].concat());
    }
}

#[test]
fn a_descriptor_stays_the_callers_and_keeps_its_position() {
    let scratch = Scratch::new(100);
    let mut file = File::open(&scratch.0).unwrap();
    read_exactly(&mut file, 3);
    let mut test = test_channel!(echo());
    let region = FileRegion::from_descriptor(file.as_raw_fd(), 10, None).unwrap();
    test.channel().write(&region).unwrap();
    assert_eq!((test.take_sent(), file.stream_position().unwrap()), (pattern(100)[10..].into(), 3));
    drop((file, scratch));
    test.channel().write(region.slice(5..=6).unwrap()).unwrap();
    assert_eq!(test.take_sent(), pattern(100)[15..17]);
}

#[test]
fn what_is_no_range_of_a_readable_regular_file_is_refused() {
    let file = Scratch::new(100);
    assert_eq!(FileRegion::open(file.0.join("below")).unwrap_err().errno(), Some(libc::ENOTDIR));
    assert_fails(FileRegion::open(std::env::temp_dir()), ErrorKind::InvalidArgument, &["regular"]);
    assert_fails(file.region().part(90, Some(11)), ErrorKind::OutOfBounds, &["100 bytes"]);
    assert_eq!(
        [kind(file.region().part(101, None)), kind(file.region().slice(..=u64::MAX))],
        [ErrorKind::OutOfBounds; 2]
    );
    let mut only_writes = File::options().append(true).open(&file.0).unwrap();
    only_writes.write_all(b"more").unwrap();
    for descriptor in [only_writes.as_raw_fd(), -1] {
        assert!(FileRegion::from_descriptor(descriptor, 0, None).is_err());
    }
}

#[test]
fn a_header_that_has_left_makes_its_file_partly_sent() {
    let file = Scratch::new(200 * KIB);
    let mut test = test_channel!(sees_bytes(), LengthField::default());
    test.set_send_window(Some(4));
    let sent = test.channel().write_with_promise(file.region()).unwrap();
    assert_eq!(test.take_sent().len(), 4);
    test.reset();
    test.run();
    assert!(sent.result().unwrap().unwrap_err().partly_sent());
}

#[test]
fn an_edit_of_the_encoders_waits_for_a_file_in_chunks_but_an_abort_does_not() {
    let (file, inverted) = (Scratch::new(MIB), |bytes: &[u8]| bytes.iter().map(|it| !it).collect::<Vec<_>>());
    for aborts in [false, true] {
        let cipher = encoder(move |cx: &mut Context<'_>, it: &Message<'_>| cx.write(inverted(it.bytes())));
        let mut test = test_channel!(cipher);
        test.set_send_window(Some(100 * KIB));
        test.channel().write(file.region()).unwrap();
        test.channel().write("secret").unwrap();
        test.channel().pipeline().remove("encoder").unwrap();
        test.channel().write("plain").unwrap();
        test.run();
        if aborts {
            test.channel().abort().unwrap();
            assert_eq!(reason(&mut test), "aborted");
            assert!(test.take_sent() == inverted(&pattern(100 * KIB)));
        } else {
            test.set_send_window(None);
            assert!(
                test.take_sent() == [inverted(&pattern(MIB)), inverted(b"secret"), b"plain".into()].concat()
            );
        }
    }
}
