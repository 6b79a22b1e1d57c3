//! Requests that carry their own way to respond.

use ferrule::protocol::http::{Request, Server as Http};

use super::*;

#[test]
fn slow_fast_and_malformed_requests_are_answered_in_order() {
    let (_engine, pool) = start(2, 100);
    for is_parallel in [false, true] {
        let gate = Gate::default();
        let theirs = gate.clone();
        let make = move || {
            let gate = theirs.clone();
            Ok(on_message(move |cx, message| {
                let request = Request::of(message).unwrap();
                if request.path() == "/slow" {
                    gate.pass("*");
                }
                request.response(200).via(cx).send(request.path())
            }))
        };
        let stage =
            if is_parallel { Offload::parallel(&pool, make) } else { Offload::new(&pool, make().unwrap()) };
        let mut test = test_channel!(Http::new(Default::default())?, stage?);
        test.receive(
            b"GET /slow HTTP/1.1\r\nHost: a\r\n\r\nGET /fast HTTP/1.1\r\nHost: a\r\n\r\nGET \0\r\n\r\n",
        );
        assert_eq!(test.take_sent(), b"");
        gate.open("*");
        await_close(&mut test);
        let sent = String::from_utf8(test.take_sent()).unwrap();
        let places = ["\r\n\r\n/slow", "\r\n\r\n/fast", "HTTP/1.1 400"].map(|it| sent.find(it).expect(&sent));
        assert!(places.is_sorted(), "{sent}");
    }
}
