//! The trace handler.

use ferrule::codec::Lines;
use ferrule::handlers::{Trace, TraceOptions};
use ferrule::*;

use crate::support::*;
use crate::{Alone, alone};

fn traced(alone: &Alone) -> Vec<String> {
    alone.log.take().iter().map(|line| line.split_once("): ").unwrap().1.into()).collect()
}

#[test]
fn it_logs_each_event_at_its_place_with_no_payload() {
    let alone = alone();
    let mut test = TestChannel::new(|pipeline| {
        pipeline.add_named("wire", Trace::default())?;
        add!(pipeline, Lines::default(), Trace::default(), echo())
    })
    .unwrap();
    assert_eq!(traced(&alone), ["wire: added", "trace: added", "wire: open", "trace: open"]);
    test.receive(b"secret\n");
    assert_eq!(test.take_sent(), b"secret\n");
    let there_and_back =
        ["wire: message 7 bytes", "trace: message 6 bytes", "trace: write 6 bytes", "wire: write 7 bytes"];
    assert_eq!(traced(&alone)[..4], there_and_back);

    test.channel().pipeline().remove("wire").unwrap();
    test.channel().fire(&Object::new(7u8)).unwrap();
    test.channel().raise(Error::handler("secret")).unwrap();
    assert_eq!(reason(&mut test), "error");
    let lines = traced(&alone);
    assert_eq!(lines[..3], ["wire: removed", "trace: event u8", "trace: error Handler"]);
    assert_eq!(lines[lines.len() - 2..], ["trace: closed as error", "trace: removed"]);
}

#[test]
fn payloads_come_on_request_bounded_and_escaped() {
    let alone = alone();
    assert_eq!(kind(Trace::new(TraceOptions { payloads: true, max_payload: 0 })), ErrorKind::InvalidArgument);
    let mut test = test_channel!(Trace::new(TraceOptions { payloads: true, max_payload: 4 }).unwrap());
    alone.log.take();
    test.receive(b"\xff\n\"abc");
    test.channel().write("é\n").unwrap();
    test.channel().raise(Error::handler("why")).unwrap();
    test.run();
    let expected = [
        r#"trace: message 6 bytes "\xff\n\"a"..."#,
        "trace: read complete",
        r#"trace: write 3 bytes of text "é\n""#,
        "trace: error Handler: why",
    ];
    assert_eq!(traced(&alone)[..4], expected);
}

#[test]
fn it_has_no_rate_limit() {
    let alone = alone();
    let mut test = test_channel!(Lines::default(), Trace::default(), echo());
    test.receive(&b"a\n".repeat(2000));
    assert_eq!(traced(&alone).iter().filter(|line| line.ends_with(" 1 bytes")).count(), 4000);
}

#[test]
fn files_and_promises_pass_unchanged() {
    let alone = alone();
    let server = Server::start(|pipeline| add!(pipeline, Trace::default()));
    let (mut client, channel) = server.connect();
    let path = std::env::current_exe().unwrap();
    let file = FileRegion::open(&path).unwrap().slice(..200_000).unwrap();
    let sent = channel.write_with_promise(file).unwrap();
    channel.write("end").unwrap();
    let expected = read_exactly(&mut std::fs::File::open(path).unwrap(), 200_000);
    assert!(read_exactly(&mut client, 200_003) == [&expected[..], b"end"].concat());
    sent.wait(PATIENCE).unwrap();
    assert!(traced(&alone).contains(&"trace: write 200000 bytes of a file".into()));

    let refused = channel.write_with_promise(Object::new(1u8)).unwrap();
    assert_eq!(kind(refused.wait(PATIENCE)), ErrorKind::Unencodable);
}

#[cfg(feature = "http")]
#[test]
fn a_requests_tokens_stay_out_of_the_log() {
    use ferrule::protocol::http;

    let alone = alone();
    let answer = on_message(|_, message| http::Request::of(message).unwrap().response(200).send("secret"));
    let server = http::Server::new(Default::default()).unwrap();
    let mut test = test_channel!(Trace::default(), server, Trace::default(), answer);
    test.receive(b"GET /?token=secret HTTP/1.1\r\nHost: a\r\nCookie: secret\r\n\r\n");
    assert!(test.take_sent().ends_with(b"\r\n\r\nsecret"));
    let lines = traced(&alone).join("\n");
    assert!(lines.contains("Request") && !lines.contains("secret"), "{lines}");
}
