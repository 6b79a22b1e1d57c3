//! Close, abort, half-close and holds: no reply is lost, and every end has its reason.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::mpsc;
use std::thread;

use ferrule::codec::Lines;
use ferrule::*;

use crate::support::*;

#[test]
fn a_reply_survives_a_close_with_unread_input() {
    let server = Server::start(|pipeline| {
        let reply = on_message(|cx, _| cx.write([b'x'; 256 * KIB - 1].as_slice()).inspect(|()| cx.close()));
        add!(pipeline, Lines::default(), reply)
    });
    let (mut client, channel) = server.connect();
    client.write_all(&[&b"request\n"[..], &vec![b'x'; MIB]].concat()).unwrap();
    thread::sleep(ms(200));
    assert_eq!(read_all(&mut client).len(), 256 * KIB);
    assert_eq!(closed(&channel), "local");
}

#[test]
fn a_slow_reader_that_keeps_talking_gets_every_byte() {
    let server = Server::with(loops(1), small_send_buffer(), no_handlers);
    let (mut client, channel) = server.connect();
    channel.pause().unwrap();
    channel.write(pattern(MIB)).unwrap();
    channel.close().unwrap();
    let (mut received, mut piece) = (Vec::new(), vec![0; 16 * KIB]);
    while let count @ 1.. = client.read(&mut piece).unwrap() {
        received.extend_from_slice(&piece[..count]);
        // Once the peer's kernel has acknowledged everything, the other end may be gone.
        let _ = client.write_all(b"heartbeat\n");
        thread::sleep(ms(2));
    }
    assert!(received == pattern(MIB));
    assert_eq!(closed(&channel), "local");
}

#[test]
fn a_worker_with_a_hold_answers_after_the_peers_half_close() {
    let server = Server::start(|pipeline| {
        let offload = on_message(|cx, request| {
            let (place, hold, request) = (cx.handle(), cx.channel().hold()?, request.retain());
            thread::spawn(move || {
                thread::sleep(ms(200));
                place.write(request).unwrap();
                drop(hold);
            });
            Ok(())
        });
        add!(pipeline, Lines::default(), offload)
    });
    let (mut client, channel) = server.connect();
    client.write_all(b"request\n").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_all(&mut client), b"request\n");
    assert_eq!(closed(&channel), "peer_closed");
}

#[test]
fn the_peers_half_close_closes_when_the_last_hold_ends() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    let [first, second] = [(); 2].map(|()| test.channel().hold().unwrap());
    test.end_input();
    drop(first);
    assert_eq!(reason(&mut test), "still open");
    test.channel().write("late").unwrap();
    drop(second);
    assert_eq!(reason(&mut test), "peer_closed");
    assert_eq!(test.take_sent(), b"late");
    assert_eq!(kind(test.channel().hold()), ErrorKind::Closed);
}

#[test]
fn a_hold_does_not_delay_a_close() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    let _hold = test.channel().hold().unwrap();
    test.channel().close().unwrap();
    assert_eq!(reason(&mut test), "local");
}

#[test]
fn a_half_open_channel_writes_on_until_it_ends_its_own_side() {
    let options = ConnectionOptions { allow_half_open: true, ..Default::default() };
    let mut test = TestChannel::with_options(options, no_handlers).unwrap();
    test.end_input();
    test.channel().write("more").unwrap();
    assert_eq!((test.take_sent(), reason(&mut test)), (b"more".to_vec(), "still open"));
    test.channel().half_close().unwrap();
    assert_eq!(reason(&mut test), "peer_closed");
}

#[test]
fn half_close_sends_the_backlog_and_fin_and_goes_on_reading() {
    let log = Log::default();
    let theirs = log.clone();
    let server =
        Server::with(loops(1), small_send_buffer(), move |it| add!(it, Lines::default(), theirs.recorder()));
    let (mut client, channel) = server.connect();
    channel.write(vec![b'x'; 512 * KIB]).unwrap();
    channel.half_close().unwrap();
    assert_fails(channel.write("late"), ErrorKind::Closed, &["half-closed"]);
    assert_eq!(read_all(&mut client).len(), 512 * KIB + 1);
    client.write_all(b"still heard\n").unwrap();
    log.wait_for("message still heard");
    drop(client);
    assert_eq!(closed(&channel), "peer_closed");
}

#[test]
fn nothing_is_delivered_after_a_handler_closes() {
    for pieces in splits(b"quit\nnext\n") {
        let quit = on_message(|cx, line| {
            cx.write(line)?;
            cx.close();
            Ok(())
        });
        let mut test = test_channel!(Lines::default(), quit);
        pieces.iter().for_each(|piece| test.receive(piece));
        assert_eq!((test.take_sent(), reason(&mut test)), (b"quit\n".to_vec(), "local"));
        assert!(test.take_error().is_none());
    }
}

#[test]
fn a_cut_off_frame_is_reported_and_not_delivered() {
    let log = Log::default();
    let mut test = test_channel!(Lines::default(), log.recorder());
    test.receive(b"whole\nabc");
    test.end_input();
    assert_eq!(
        log.all()[2..],
        ["message whole", "error TruncatedFrame", "input closed", "closed peer_closed", "removed"]
    );
    assert!(test.take_error().unwrap().message().contains("3 bytes"));
}

#[test]
fn a_close_aborts_at_the_deadline_if_the_peer_never_reads() {
    let log = Log::default();
    let theirs = log.clone();
    let options = ConnectionOptions { close_timeout: ms(200), ..small_send_buffer() };
    let server = Server::with(loops(1), options, move |pipeline| add!(pipeline, theirs.recorder()));
    let (mut client, channel) = server.connect();
    let payload = pattern(MIB);
    let promises: Vec<_> = (0..16).map(|_| channel.write_with_promise(&payload).unwrap()).collect();
    channel.close().unwrap();
    assert_eq!(closed(&channel), "close_timeout");
    let partly_sent: Vec<_> =
        promises.iter().map(|it| it.result().unwrap().unwrap_err().partly_sent()).collect();
    assert!(partly_sent[0] && !partly_sent[1..].contains(&true));
    assert_eq!(log.count("closed"), 1);
    assert_eq!(client.read_to_end(&mut Vec::new()).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[test]
fn any_byte_taken_restarts_the_close_timeout() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    test.set_send_window(Some(0));
    test.channel().write(pattern(100)).unwrap();
    test.channel().close().unwrap();
    for _ in 0..5 {
        test.advance(ms(29_000));
        test.set_send_window(Some(1));
    }
    test.advance(ms(29_000));
    assert_eq!(reason(&mut test), "still open");
    test.advance(ms(2_000));
    assert_eq!(reason(&mut test), "close_timeout");
    assert!(!test.has_ended_output(), "FIN would pass the cut stream off as whole");
}

#[test]
fn a_close_ends_even_if_the_peer_keeps_its_side_open() {
    let server = Server::start(no_handlers);
    let (mut client, channel) = server.connect();
    channel.write("bye").unwrap();
    channel.close_with(CloseReason::User(7)).unwrap();
    assert!(!channel.is_open());
    assert_eq!(closed(&channel), "user");
    assert_eq!(channel.close_reason().unwrap().to_string(), "user code 7");
    assert_eq!(read_all(&mut client), b"bye");
}

#[test]
fn abort_resets_and_does_not_wait_for_a_close_in_progress() {
    let server =
        Server::with(loops(1), ConnectionOptions { close_timeout: HOUR, ..small_send_buffer() }, no_handlers);
    let (mut client, channel) = server.connect();
    channel.write(pattern(8 * MIB)).unwrap();
    channel.close().unwrap();
    channel.abort().unwrap();
    assert_eq!(closed(&channel), "aborted");
    assert_eq!(client.read_to_end(&mut Vec::new()).unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[test]
fn the_first_reason_stays() {
    let mut test = TestChannel::new(no_handlers).unwrap();
    test.channel().close_with(CloseReason::User(1)).unwrap();
    test.channel().close_with(CloseReason::User(2)).unwrap();
    test.channel().abort().unwrap();
    assert!(matches!(test.close_reason(), Some(CloseReason::User(1))));
}

#[test]
fn a_reset_closes_with_its_errno() {
    let server = Server::start(line_echo);
    let (mut client, channel) = server.connect();
    assert_echoes(&mut client);
    reset(client);
    assert_eq!(closed(&channel), "io");
    assert_eq!(channel.close_reason().unwrap().error().unwrap().errno(), Some(libc::ECONNRESET));
}

#[test]
fn a_kept_handle_never_reaches_the_connection_that_took_its_slot() {
    let server = Server::start(line_echo);
    let (client, old) = server.connect();
    assert_eq!(Channel::from_id(old.id()).unwrap(), old);
    drop(client);
    closed(&old);
    let (mut client, new) = server.connect();
    assert_ne!(old.id(), new.id());
    let calls = move || {
        [
            kind(old.write("stale")),
            kind(old.send("stale", PATIENCE)),
            kind(old.write_with_promise("stale")),
            kind(old.flush()),
            kind(old.pause()),
            kind(old.close()),
            kind(old.abort()),
            kind(old.options()),
            kind(old.data("key")),
            kind(old.schedule(ms(0), |_| Ok(()))),
            kind(old.pipeline().add(echo())),
            kind(Channel::from_id(old.id())),
        ]
    };
    assert_eq!(thread::spawn(calls).join().unwrap(), [ErrorKind::Closed; 12]);
    assert_echoes(&mut client);
}

#[test]
fn handlers_write_last_words_on_flush_and_before_fin() {
    struct Batch(Vec<u8>);
    impl Handler for Batch {
        fn on_write(&mut self, _: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
            self.0.extend(message.bytes());
            Ok(())
        }
        fn on_flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
            cx.write(std::mem::take(&mut self.0))
        }
        fn on_closing(&mut self, cx: &mut Context<'_>) -> Result<()> {
            self.on_flush(cx)
        }
    }
    let mut test = test_channel!(Lines::default(), Batch(Vec::new()), Batch(Vec::new()));
    test.channel().write("a").unwrap();
    test.channel().write("b").unwrap();
    assert_eq!(test.take_sent(), b"");
    test.channel().flush().unwrap();
    test.channel().write("c").unwrap();
    test.channel().close().unwrap();
    assert_eq!(test.take_sent(), b"ab\nc\n");
    assert!(test.has_ended_output());
}

#[test]
fn the_destructor_of_a_reason_that_comes_too_late_may_use_the_channel() {
    let (finish, finished) = mpsc::channel();
    thread::spawn(move || {
        let test = TestChannel::new(no_handlers).unwrap();
        let channel = test.channel().clone();
        let cause = Object::new(OnDrop(move || finish.send(channel.is_open()).unwrap()));
        test.channel().close().unwrap();
        test.channel().close_with(CloseReason::Error(Error::handler("late").with_cause(cause))).unwrap();
    });
    assert_eq!(finished.recv_timeout(PATIENCE), Ok(false));
}
