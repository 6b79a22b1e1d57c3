//! Connecting, staying connected, and connecting again.

use std::time::Duration;

use ferrule::protocol::mqtt::*;
use ferrule::*;

use crate::peers::*;
use crate::support::*;

#[test]
fn subscriptions_are_made_again_only_when_the_session_is_gone() {
    let script = Script::new();
    let client = script.client(persistent());
    let [kept, ended, denied] =
        ["kept", "ended", "denied"].map(|it| client.subscribe(Subscription::new(it, QOS[1])).unwrap());
    script.accept(false).expect(&["SUBSCRIBE kept"]);
    let mut peer = script.accept(false);
    peer.confirm("SUBSCRIBE kept", 1);
    peer.confirm("SUBSCRIBE ended", 0);
    peer.confirm("SUBSCRIBE denied", 0x87);
    let unsubscribed = client.unsubscribe("ended").unwrap();
    peer.confirm("UNSUBSCRIBE", 0);
    [kept, ended, unsubscribed].iter().for_each(|it| it.wait(PATIENCE).unwrap());
    assert_fails(denied.wait(PATIENCE), ErrorKind::Protocol, &["denied", "not authorized"]);
    drop(peer);

    script.accept(true).expect_nothing();
    script.accept(false).expect(&["SUBSCRIBE kept"]);
    let mut peer = script.accept(false);
    peer.confirm("SUBSCRIBE kept", 1);
    peer.expect_nothing();
}

fn with_keepalive() -> ClientOptions {
    ClientOptions { keepalive: Some(Duration::from_secs(1)), ..Default::default() }
}

#[test]
fn a_client_that_only_receives_pings() {
    let script = Script::new();
    let builder = script.builder(with_keepalive()).on_message(|_, _, _| Ok(()));
    builder.start(script.engine.next_loop()).unwrap();
    let mut peer = script.accept(false);
    peer.0.set_read_timeout(Some(ms(20))).unwrap();
    eventually("it spoke", || {
        peer.send(&message("news", 0, 0));
        peer.0.peek(&mut [0]).is_ok()
    });
    peer.expect(&["PINGREQ"]);
}

#[test]
fn a_client_that_only_publishes_notices_a_mute_broker() {
    let (script, log) = (Script::new(), Log::default());
    let noted = log.clone();
    let builder = script.builder(Default::default()).on_state(move |_, state| noted.push(state));
    let client = builder.start(script.engine.next_loop()).unwrap();
    let mut mute = script.answer(&conn_ack(false, &[(PropertyId::SERVER_KEEPALIVE, 1)]));
    let mut pings = 0;
    eventually("it gave up", || {
        publish(&client, "t", 0);
        let next = mute.next();
        pings += usize::from(next == "PINGREQ");
        next == "end"
    });
    let _peer = script.accept(false);
    assert!(pings == 1 && log.all().iter().any(|it| it.contains("idle")), "{pings}, {:?}", log.all());
}

#[test]
fn a_broker_that_breaks_the_rules_is_left_with_the_reason() {
    let (script, log) = (Script::new(), Log::default());
    let noted = log.clone();
    let builder = script.builder(Default::default()).on_state(move |_, state| noted.push(state));
    builder.start(script.engine.next_loop()).unwrap();
    let accepted = |bytes: &[u8]| [&conn_ack(false, &[]), bytes].concat();
    for (answer, words) in [
        (message("t", 0, 0), "before CONNACK"),
        (vec![0x20, 2, 0, 1], "unsupported protocol version"),
        (accepted(&conn_ack(false, &[])), "out of turn"),
        (accepted(b"\x30\xff\xff\xff\x7f"), "max_packet"),
        (accepted(b"\x30\x04\x00\x01#\x00"), "wildcard"),
        (accepted(b"\xe0\x01\x8e"), "session taken over"),
    ] {
        script.answer(&answer).expect(&["end"]);
        eventually(words, || log.all().iter().any(|it| it.contains(words)));
    }
}

#[test]
fn credentials_come_from_the_url_and_show_nowhere() {
    let (engine, (listener, address)) = (Engine::start(loops(1)).unwrap(), plain_listener());
    let client = eager(&format!(" MQTT://a%40b:secret:%2F@{address}/\n"), Default::default())
        .start(engine.next_loop());
    let frame = Peer(patient(listener.accept().unwrap().0)).frame().unwrap();
    let Packet::Connect(connect) = Packet::parse(&frame, Version::V5).unwrap() else { panic!() };
    assert_eq!((connect.username, connect.password), (Some("a@b"), Some(&b"secret:/"[..])));
    assert!(connect.clean_start && connect.client_id.len() == 23);
    let shown = format!("{client:?} {connect:?}");
    assert!(!shown.contains("secret") && !shown.contains("115, 101"), "{shown}");
    for url in
        ["http://u:secret@h", "mqtt://u:secret@", "mqtt://u:secret", "mqtt://u:secret@h:0", "mqtt://h/secret"]
    {
        assert!(
            !assert_fails(Client::builder(url), ErrorKind::InvalidArgument, &[]).message().contains("secret")
        );
    }
}

#[test]
fn the_callbacks_are_dropped_before_closed_ends() {
    let (engine, log, (_port, address)) = (Engine::start(loops(1)).unwrap(), Log::default(), refusing_port());
    let guard = log.on_drop("dropped");
    let builder = eager(&format!("mqtt://{address}"), Default::default()).on_message(move |_, _, _| {
        let _ = &guard;
        Ok(())
    });
    let client = builder.start(engine.next_loop()).unwrap();
    let (ready, subscribed) =
        (client.ready().unwrap(), client.subscribe(Subscription::new("t", QOS[0])).unwrap());
    assert_eq!(kind(client.try_receive()), ErrorKind::InvalidArgument);
    client.close(HOUR).unwrap().wait(PATIENCE).unwrap();
    assert_eq!(log.all(), ["dropped"]);
    assert_eq!(
        [ready, subscribed].map(|it| kind(it.result().unwrap())),
        [ErrorKind::Closed, ErrorKind::NotSent]
    );
}

#[test]
fn a_session_that_began_without_an_answer_gets_the_subscriptions() {
    let script = Script::new();
    let client = script.client(persistent());
    let subscribed = client.subscribe(Subscription::new("kept", QOS[1])).unwrap();
    let mut peer = script.accept(false);
    peer.confirm("SUBSCRIBE kept", 1);
    subscribed.wait(PATIENCE).unwrap();
    drop(peer);

    drop(script.answer(&[]));
    let mut peer = script.accept(true);
    peer.confirm("SUBSCRIBE kept", 1);
    peer.expect_nothing();
    drop(peer);
    script.accept(true).expect_nothing();
}

#[test]
fn any_number_of_subscriptions_are_made_again_before_a_publish() {
    let script = Script::new();
    let client = script.client(Default::default());
    let filters: Vec<_> = (100..400).map(|it| it.to_string()).collect();
    filters.iter().for_each(|it| _ = client.subscribe(Subscription::new(it, QOS[1])).unwrap());
    let mut peer = script.accept(false);
    filters.iter().for_each(|it| peer.confirm(&format!("SUBSCRIBE {it}"), 1));
    peer.expect_nothing();
    publish(&client, "request", 1);
    peer.expect(&["request 1"]);
    drop(peer);

    let mut peer = script.accept(false);
    filters.iter().rev().for_each(|it| peer.confirm(&format!("SUBSCRIBE {it}"), 1));
    peer.expect(&["request 1 again"]);
}
