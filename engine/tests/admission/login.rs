//! Identities, and the limits on channels without one.

use std::io::Write;
use std::thread;

use ferrule::codec::{LengthField, Lines};

use super::*;

fn name(channel: &Channel) -> Option<&'static str> {
    channel.identity().unwrap().map(|identity| *identity.get::<&str>().unwrap())
}

/// Notes the size of each message, and authenticates on `login`.
fn gatekeeper(log: &Log) -> impl Handler + use<> {
    let log = log.clone();
    on_message(move |cx, message| {
        log.push(message.bytes().len());
        if message.bytes() == b"login" { cx.channel().authenticate(Object::new("ada")) } else { Ok(()) }
    })
}

fn limited(most: usize) -> ListenerOptions {
    ListenerOptions { login_max_frame: Some(most), ..Default::default() }
}

/// The sizes of the messages that `input` gives, and the error if there is one: the same at every split.
#[track_caller]
fn outcome<D: Handler>(decoder: impl Fn() -> D + Send + Sync + 'static, input: &[u8]) -> Vec<String> {
    let log = Log::default();
    let server = Guarded::start("127.0.0.1:0", on_caller(), limited(16), {
        let log = log.clone();
        move |pipeline| {
            let errors = log.clone();
            let note = on_error(move |_, error| {
                errors.push(format_args!("{:?}", error.kind()));
                Ok(())
            });
            add!(pipeline, decoder(), gatekeeper(&log), note)
        }
    });
    let mut outcomes = splits(input).map(|pieces| {
        let (mut client, before) = (server.dial(), server.engine.stats().closed_channels);
        for piece in pieces {
            server.settle();
            let _ = client.write_all(piece);
        }
        drop(client);
        turn_until(&server.engine, "it had closed", || server.engine.stats().closed_channels > before);
        log.take()
    });
    let first = outcomes.next().unwrap();
    outcomes.for_each(|other| assert_eq!(other, first));
    first
}

#[test]
fn the_identity_lasts_until_after_the_closed_event() {
    let log = Log::default();
    let mut test = test_channel!(log.recorder());
    let channel = test.channel().clone();
    assert_eq!((name(&channel), channel.is_authenticated()), (None, false));
    thread::scope(|scope| _ = scope.spawn(|| channel.authenticate(Object::new("ada")).unwrap()));
    assert_eq!((name(&channel), channel.is_authenticated()), (Some("ada"), true));
    channel.authenticate(Object::new(log.on_drop("identity dropped"))).unwrap();
    channel.close().unwrap();
    assert_eq!(kind(channel.authenticate(Object::new("late"))), ErrorKind::Closed);
    test.run();
    assert!(log.all().ends_with(&["closed local", "removed", "identity dropped"].map(String::from)));
    assert_eq!(kind(channel.identity()), ErrorKind::Closed);
}

#[test]
fn the_deadline_closes_only_those_who_have_not_logged_in() {
    let options = ListenerOptions { login_timeout: Some(ms(30)), ..Default::default() };
    let server = Guarded::start("127.0.0.1:0", loops(1), options, |pipeline| {
        if pipeline.channel().peer_address()?.host() == "127.0.0.2" {
            pipeline.channel().authenticate(Object::new("ada"))?;
        }
        line_echo(pipeline)
    });
    let (mut known, _) = server.served_from("127.0.0.2");
    assert_eq!(read_all(&mut server.dial()), b"");
    assert_eq!(closed(&server.accept()), "login_timeout");
    assert_echoes(&mut known);
    assert_eq!(server.listener.refusals(), Refusals { login_timeout: 1, ..Default::default() });
    assert_eq!(server.engine.stats().timers, 0);
}

#[test]
fn a_login_or_a_close_makes_room_under_the_cap() {
    let server = Guarded::echo(ListenerOptions { max_unauthenticated: Some(2), ..polite() });
    let (first, second) = (server.served_from("127.0.0.1"), server.served_from("127.0.0.1"));
    server.assert_busy_from("127.0.0.1");
    (0..2).for_each(|_| first.1.authenticate(Object::new("ada")).unwrap());
    let _third = server.served_from("127.0.0.1");
    leave(first);
    server.assert_busy_from("127.0.0.1");
    leave(second);
    server.served_from("127.0.0.1");
    assert_eq!(server.listener.refusals(), Refusals { max_unauthenticated: 2, ..Default::default() });
}

#[test]
fn the_frame_limit_binds_whole_and_unfinished_frames() {
    let length_field = || LengthField::new(Default::default()).unwrap();
    let frames =
        |sizes: &[usize]| sizes.iter().flat_map(|size| framed(&vec![b'x'; *size])).collect::<Vec<_>>();
    assert_eq!(outcome(length_field, &frames(&[12, 0, 12, 13, 1])), ["12", "0", "12", "FrameTooLong"]);
    assert_eq!(outcome(length_field, &frames(&[1000])[..4]), ["FrameTooLong"]);
    assert_eq!(outcome(Lines::default, b"123456789012345\n1234567890123456\nok\n"), ["15", "FrameTooLong"]);
    assert_eq!(outcome(Lines::default, &[b'x'; 16]), ["FrameTooLong"]);
}

#[test]
fn the_frame_limit_is_lifted_for_the_frame_after_the_login() {
    let input = [framed(b"login"), framed(&[b'x'; 100]), framed(b"")].concat();
    assert_eq!(outcome(|| LengthField::new(Default::default()).unwrap(), &input), ["5", "100", "0"]);
    assert_eq!(outcome(Lines::default, &[b"login\n", &[b'x'; 100][..], b"\n"].concat()), ["5", "100"]);
}

/// Takes its input a byte at a time. `.` ends a message, and `*` makes it ten times as long.
#[derive(Default)]
struct Gathering(Vec<u8>);

impl Decoder for Gathering {
    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        match input[0] {
            b'.' => cx.pass(std::mem::take(&mut self.0)),
            b'*' => self.0 = self.0.repeat(10),
            byte => self.0.push(byte),
        }
        Ok(1)
    }
}

#[test]
fn the_frame_limit_binds_a_decoder_that_gathers_or_inflates() {
    let gathering = || decoder(Gathering::default());
    assert_eq!(outcome(gathering, b"123456789012345.12345678901234567."), ["15", "FrameTooLong"]);
    assert_eq!(outcome(gathering, b"a*.ab*."), ["10", "FrameTooLong"]);
    assert_eq!(outcome(gathering, b"login.ab*.12345678901234567."), ["5", "20", "17"]);
}

#[test]
fn a_long_frame_waits_for_a_login_that_is_being_checked() {
    for is_accepted in [true, false] {
        let (log, (ask, asked)) = (Log::default(), mpsc::channel());
        let server = Guarded::start("127.0.0.1:0", on_caller(), limited(16), {
            let log = log.clone();
            move |pipeline| {
                let (log, ask) = (log.clone(), ask.clone());
                let check = on_message(move |cx, line| {
                    log.push(line.bytes().len());
                    ask.send((cx.channel().clone(), cx.channel().hold()?)).unwrap();
                    Ok(())
                });
                add!(pipeline, Lines::default(), check)
            }
        });
        let mut client = server.dial();
        client.write_all(&[b"login\n", &[b'x'; 100][..], b"\n"].concat()).unwrap();
        turn_until(&server.engine, "the login came", || log.count("5") == 1);
        assert!(turns_while_idle(&server.engine) < 60);
        let (channel, hold) = asked.recv().unwrap();
        assert!(channel.is_open() && log.all() == ["5"]);
        if is_accepted {
            channel.authenticate(Object::new("ada")).unwrap();
        }
        drop(hold);
        turn_until(&server.engine, "it was decided", || log.count("100") == 1 || !channel.is_open());
        assert_eq!(channel.is_open(), is_accepted);
        drop(client);
    }
}

#[cfg(feature = "http")]
#[test]
fn an_http_head_has_room_and_a_body_waits_for_the_login() {
    use ferrule::protocol::http::{Request, Server};

    let server = Guarded::start("127.0.0.1:0", loops(1), limited(16), |pipeline| {
        let answer = on_message(|cx, message| {
            let request = Request::of(message).unwrap();
            if request.path() == "/login" {
                cx.channel().authenticate(Object::new("ada"))?;
            }
            request.response(200).send("done")
        });
        add!(pipeline, Server::new(Default::default())?, answer)
    });
    let post = |path: &str, cookie: usize, body: usize| {
        let (cookie, body) = ("c".repeat(cookie), "b".repeat(body));
        format!(
            "POST {path} HTTP/1.1\r\nHost: h\r\nCookie: {cookie}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let answers = |requests: String| {
        let mut client = server.dial();
        client.write_all(requests.as_bytes()).unwrap();
        client.shutdown(std::net::Shutdown::Write).unwrap();
        String::from_utf8(read_all(&mut client)).unwrap().matches("done").count()
    };
    assert_eq!(answers(post("/", 8000, 16).repeat(3)), 3);
    assert_eq!(answers(post("/", 1, 17)), 0);
    assert_eq!(answers(post("/", 17_000, 0)), 0);
    assert_eq!(answers(post("/login", 1, 16) + &post("/", 17_000, 5000)), 2);
}
