//! Two joined channels, between plain sockets.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

/// A connection through a proxy: the two far ends, and the channels that face them.
struct Proxied {
    client: TcpStream,
    origin: TcpStream,
    near: Channel,
    far: Channel,
    server: Server,
}

/// Connects to `target` from the loop with this index, and joins the two.
fn join_to(server: &Server, index: usize, near: &Channel, target: SocketAddr) -> Channel {
    let home = &server.engine.loops()[index];
    let join = |pipeline: &Pipeline| near.join(pipeline.channel()).and_then(|()| near.resume());
    home.connect(target, small_send_buffer(), join).unwrap().channel().clone()
}

fn paused_server() -> Server {
    Server::with(loops(2), small_send_buffer(), |pipeline| pipeline.channel().pause())
}

fn accept(listener: &TcpListener) -> TcpStream {
    patient(listener.accept().unwrap().0)
}

/// Once with both channels on one loop, and once on two.
fn proxied() -> impl Iterator<Item = Proxied> {
    (0..2).map(|index| {
        let (server, (listener, target)) = (paused_server(), plain_listener());
        let (mut client, near) = server.connect();
        let far = join_to(&server, index, &near, target);
        let mut origin = accept(&listener);
        origin.write_all(b"hi").unwrap();
        assert_eq!(read_exactly(&mut client, 2), b"hi");
        Proxied { client, origin, near, far, server }
    })
}

#[track_caller]
fn assert_reset(stream: &mut TcpStream) {
    assert_eq!(stream.read_to_end(&mut Vec::new()).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

fn send_and_end(mut stream: &TcpStream, bytes: &[u8]) {
    stream.write_all(bytes).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
}

#[test]
fn both_directions_flow_at_once_and_end_cleanly() {
    let bytes = pattern(8 * MIB);
    for it in proxied() {
        thread::scope(|scope| {
            for mut stream in [&it.client, &it.origin] {
                let bytes = &bytes;
                scope.spawn(move || send_and_end(stream, bytes));
                scope.spawn(move || assert!(read_all(&mut stream) == *bytes));
            }
        });
        assert_eq!((closed(&it.near), closed(&it.far)), ("peer_closed", "peer_closed"));
    }
}

#[test]
fn a_half_close_carries_over_and_leaves_the_other_direction_open() {
    for is_clients in [true, false] {
        for it in proxied() {
            let (mut first, mut second) =
                if is_clients { (&it.client, &it.origin) } else { (&it.origin, &it.client) };
            send_and_end(first, b"request");
            assert_eq!(read_all(&mut second), b"request");
            send_and_end(second, b"reply");
            assert_eq!(read_all(&mut first), b"reply");
            assert_eq!((closed(&it.near), closed(&it.far)), ("peer_closed", "peer_closed"));
        }
    }
}

#[test]
fn a_reader_that_stalls_pauses_the_writer_and_loses_nothing() {
    let bytes = pattern(48 * MIB);
    for is_clients in [true, false] {
        for it in proxied() {
            let (writer, mut reader, backed_up) = if is_clients {
                (&it.client, &it.origin, &it.far)
            } else {
                (&it.origin, &it.client, &it.near)
            };
            // Until every buffer on the way is full.
            let (mut writer, mut sent) = (writer, 0);
            writer.set_write_timeout(Some(ms(50))).unwrap();
            while let Ok(count @ 1..) = writer.write(&bytes[sent..]) {
                sent += count;
            }
            assert!(sent < bytes.len() && backed_up.backlog().unwrap() < MIB);
            assert!(it.server.engine.stats().buffered_bytes < 2 * MIB as u64);

            writer.set_write_timeout(Some(PATIENCE)).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| send_and_end(writer, &bytes[sent..]));
                assert!(read_all(&mut reader) == bytes);
            });
        }
    }
}

#[test]
fn a_reset_carries_over_as_a_reset() {
    for mut it in proxied() {
        reset(it.origin);
        assert_reset(&mut it.client);
        assert_eq!((closed(&it.near), closed(&it.far)), ("aborted", "io"));
    }
    for mut it in proxied() {
        reset(it.client);
        assert_reset(&mut it.origin);
    }
}

#[test]
fn a_failed_connect_resets_the_client() {
    let (server, (_bound, refusing)) = (paused_server(), refusing_port());
    let (mut client, near) = server.connect();
    let far = join_to(&server, 1, &near, refusing);
    assert_reset(&mut client);
    assert_eq!((closed(&near), closed(&far)), ("aborted", "connect_failed"));
}

#[test]
fn closing_one_side_closes_the_other_and_aborting_aborts_it() {
    for mut it in proxied() {
        it.near.write("bye").unwrap();
        it.far.close_with(CloseReason::User(7)).unwrap();
        assert_eq!((read_all(&mut it.client), read_all(&mut it.origin)), (b"bye".to_vec(), vec![]));
    }
    for mut it in proxied() {
        it.far.abort_with(CloseReason::User(7)).unwrap();
        assert_reset(&mut it.client);
    }
}

#[test]
fn what_followed_a_header_goes_to_a_target_that_is_still_connecting() {
    let server = Server::start(|pipeline| {
        pipeline.add_named("lines", Lines::default())?;
        let route = on_message(|cx, line| {
            let (near, pipeline) = (cx.channel(), cx.pipeline());
            pipeline.remove("lines")?;
            pipeline.remove("route")?;
            let home = near.event_loop().unwrap();
            home.connect(line.text()?, Default::default(), |it| near.join(it.channel())).map(drop)
        });
        pipeline.add_named("route", route).map(drop)
    });
    let ((listener, target), body) = (plain_listener(), pattern(2 * MIB));
    let (mut client, _) = server.connect();
    thread::scope(|scope| {
        scope.spawn(|| send_and_end(&client, &[format!("{target}\n").as_bytes(), &body].concat()));
        let mut origin = accept(&listener);
        assert!(read_all(&mut origin) == body);
        send_and_end(&origin, b"done");
    });
    assert_eq!(read_all(&mut client), b"done");
}

#[test]
fn a_half_close_from_before_the_join_carries_over() {
    let (log, (listener, target)) = (Log::default(), plain_listener());
    let recorded = log.clone();
    let options = ConnectionOptions { allow_half_open: true, ..Default::default() };
    let server = Server::with(loops(1), options, move |it| add!(it, recorded.recorder()));
    let (mut client, near) = server.connect();
    send_and_end(&client, b"");
    log.wait_for("input closed");

    join_to(&server, 0, &near, target);
    let mut origin = accept(&listener);
    assert_eq!(read_all(&mut origin), b"");
    send_and_end(&origin, b"late");
    assert_eq!(read_all(&mut client), b"late");
    assert_eq!(log.count("input closed"), 1);
}

#[test]
fn a_cut_off_frame_is_no_clean_end() {
    let server = paused_server();
    let ((client, near), (listener, target)) = (server.connect(), plain_listener());
    near.pipeline().add(codec::LengthField::default()).unwrap();
    join_to(&server, 0, &near, target);
    let mut origin = accept(&listener);
    send_and_end(&client, &framed(b"whole")[..6]);
    assert_reset(&mut origin);
}

#[test]
fn a_refused_join_changes_nothing() {
    let server = paused_server();
    let [(_a, a), (_b, b), (_c, c), (_d, d)] = [(); 4].map(|()| server.connect());
    a.join(&b).unwrap();
    d.close().unwrap();
    assert_fails(c.join(&c), ErrorKind::InvalidArgument, &["itself"]);
    assert_fails(c.join(&b), ErrorKind::InvalidArgument, &["joined already"]);
    assert_fails(c.join(&d), ErrorKind::Closed, &[]);
    assert_eq!(a.pipeline().names().unwrap(), ["join"]);
    assert!(c.is_open() && c.pipeline().names().unwrap().is_empty());
}

#[test]
fn nothing_outlives_channels_that_close_while_paused() {
    // The loop, and so its hooks, would live for as long as any of its channels.
    struct Witness(#[allow(dead_code)] mpsc::Sender<()>);
    impl Hooks for Witness {}

    let (alive, gone) = mpsc::channel();
    let engine = Engine::start_with_hooks(loops(1), std::sync::Arc::new(Witness(alive))).unwrap();
    let (listener, target) = plain_listener();
    let connect = || engine.connect_with(target, small_send_buffer(), no_handlers).unwrap().wait(PATIENCE);
    let (near, mut client) = (connect().unwrap(), accept(&listener));
    let (far, origin) = (connect().unwrap(), accept(&listener));
    near.join(&far).unwrap();
    client.set_write_timeout(Some(ms(50))).unwrap();
    while client.write(&[0; 64 * KIB]).is_ok() || far.is_writable() {}
    reset(origin);
    assert_eq!(closed(&near), "aborted");
    drop((near, far, engine));
    assert_eq!(gone.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn a_drain_that_cuts_the_answer_to_a_half_close_sends_no_fin() {
    // By then the far channel is closing, or has closed.
    for head_start in [ms(400), ms(450)] {
        let [mut near, mut far] = [(); 2].map(|()| TestChannel::new(no_handlers).unwrap());
        near.channel().join(far.channel()).unwrap();
        near.end_input();
        assert!(far.has_ended_output());
        far.receive(b"the first half");
        for test in [&mut near, &mut far] {
            test.channel().drain(ms(500)).unwrap();
            test.run();
        }
        far.advance(head_start);
        near.advance(ms(400));
        assert_eq!(reason(&mut near), "drained");
        assert!(!near.has_ended_output());
    }
}
