//! Switching protocols.

use ferrule::codec::Lines;
use ferrule::protocol::http::Request;
use ferrule::*;

use crate::support::*;
use crate::wire::*;

const UPGRADE: &[u8] =
    b"GET /up HTTP/1.1\r\nHost: h\r\nConnection: keep-alive, Upgrade\r\nUpgrade: lines\r\n\r\n";
const SWITCHED: &str = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: lines\r\nConnection: Upgrade\r\n\r\n";

fn switch(request: &Request, cx: Option<&mut Context<'_>>) -> Result<()> {
    request.response(101).via_any(cx).header("Upgrade", "lines").switch_protocols(|pipeline, server| {
        pipeline.insert(Place::After(server), None, Box::new(Lines::default()))?;
        pipeline.insert(Place::After("lines"), Some("echo"), Box::new(echo())).map(drop)
    })
}

#[test]
fn bytes_after_an_upgrade_go_to_the_new_protocol_at_every_split() {
    let input = [UPGRADE, b"hi\n", &get("/")].concat();
    let expected = format!("{SWITCHED}hi\nGET / HTTP/1.1\nHost: h\n\n");
    for pieces in splits(&input) {
        let mut now = serving(Default::default(), on_request(|cx, request| switch(request, Some(cx))));
        let mut later = bare(Default::default());
        for piece in pieces {
            now.receive(piece);
            later.receive(piece);
        }
        later.advance(HOUR);
        later.end_input();
        let requests = take_all(&mut later);
        assert!(requests.len() == 1 && requests[0].is_upgrade());
        switch(&requests[0], None).unwrap();
        assert_eq!((sent(&mut later), reason(&mut later)), (expected.clone(), "peer_closed"));

        now.advance(HOUR);
        assert_eq!((sent(&mut now), reason(&mut now)), (expected.clone(), "still open"));
        assert_eq!(now.channel().pipeline().names().unwrap(), ["lines", "echo", "on_message"]);
    }
}

#[test]
fn an_upgrade_waits_for_earlier_responses_and_http_goes_on_if_it_is_declined() {
    for pieces in splits(&[&get("/a"), UPGRADE, &get("/b")].concat()) {
        let mut test = bare(Default::default());
        pieces.iter().for_each(|piece| test.receive(piece));
        for _ in 0..3 {
            let [request] = take_all(&mut test).try_into().ok().expect("one comes at a time");
            request.answer();
        }
        assert_eq!(replies(&mut test), ["200 /a", "200 /up", "200 /b"]);
    }
}

#[test]
fn only_http_1_1_without_a_body_can_switch() {
    let mut test = bare(Default::default());
    test.receive(&post("Connection: upgrade\r\nUpgrade: lines\r\nContent-Length: 1", "x"));
    test.receive(&post("Upgrade: lines", ""));
    test.receive(b"GET / HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: lines\r\n\r\n");
    for request in [(); 3].map(|()| take(&mut test)) {
        assert_fails(switch(&request, None), ErrorKind::InvalidArgument, &["does not ask"]);
    }
}

#[test]
fn a_failed_edit_closes_the_channel() {
    let mut test = bare(Default::default());
    test.receive(&[UPGRADE, &get("/")].concat());
    let request = take(&mut test);
    let failed =
        request.response(101).header("Upgrade", "lines").switch_protocols(|it, _| it.remove("absent"));
    assert_eq!(kind(failed), ErrorKind::NotFound);
    assert_eq!((sent(&mut test), reason(&mut test)), (SWITCHED.into(), "error"));
    assert!(test.take_message().is_none());
}
