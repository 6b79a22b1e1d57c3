//! Responses to a few pipelined requests.

use ferrule::protocol::http::{BodyEnd, Client, ClientOptions, ClientRequest, ClientResponse};
use ferrule::*;

use super::super::input::Split;
use super::super::{Endings, Input};
use super::Parsed;

/// Stands for a GET that asks to switch protocols.
const UPGRADE: &str = "UPGRADE";

pub(super) fn run(mut input: Input<'_>) {
    let (split, stream_bodies) = (input.split(), input.flag());
    let (max_head, max_body) = (input.pick(&[16_000, 16, 100]), input.pick(&[100_000, 0, 10]));
    let options = ClientOptions { max_head, max_body, stream_bodies, ..Default::default() };
    let methods = [(); 3].map(|()| input.pick(&["GET", "HEAD", "POST", UPGRADE]));
    let stream = input.stream();
    let outcome = fetch(&options, methods, &stream, Split::WHOLE);
    assert_eq!(fetch(&options, methods, &stream, split), outcome);

    let mut rest = &stream[..];
    for (method, ours) in methods.into_iter().zip(outcome) {
        let Some(mut ours) = ours.ok().filter(|it| it.is_whole) else { break };
        let Some(theirs) = Parsed::response(&mut rest, method == "HEAD") else { break };
        if ours.start == "101" {
            assert_eq!(std::mem::take(&mut ours.body), rest, "what follows belongs to the next protocol");
        }
        assert_eq!(ours, theirs);
    }
}

fn fetch(
    options: &ClientOptions,
    methods: [&str; 3],
    stream: &[u8],
    split: Split,
) -> [Result<Parsed, ErrorKind>; 3] {
    let client = Client::new("example.org", options.clone()).unwrap();
    let mut test = TestChannel::new(|pipeline| pipeline.add(client).map(drop)).unwrap();
    let promises = methods.map(|method| {
        let request = match method {
            UPGRADE => {
                ClientRequest::new("GET", "/").header("Connection", "Upgrade").header("Upgrade", "other")
            }
            _ => ClientRequest::new(method, "/"),
        };
        request.send(test.channel(), b"").unwrap()
    });
    let endings = Endings::default();
    promises.iter().for_each(|promise| endings.watch(promise));
    test.run();
    split.feed(&mut test, stream);
    test.end_input();
    assert!(test.close_reason().is_some());
    endings.assert_each_came_once();

    promises.map(|promise| {
        let response: &ClientResponse = &*promise.result().unwrap().map_err(|error| error.kind())?;
        assert!(response.body().len() <= options.max_body);
        let mut parsed = Parsed::ours(response.status().to_string(), response.headers(), response.body());
        let has_switched = response.status() == 101;
        parsed.is_whole = !options.stream_bodies || has_switched;
        while (has_switched || !parsed.is_whole)
            && let Some(piece) = test.take_message()
        {
            parsed.body.extend(piece.as_message().bytes());
            parsed.is_whole |= BodyEnd::is(&piece.as_message());
        }
        Ok(parsed)
    })
}
