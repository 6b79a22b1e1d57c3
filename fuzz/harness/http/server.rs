//! Requests, which are answered at once or in reverse order.

use ferrule::protocol::http::{BodyEnd, Request, Server, ServerOptions};
use ferrule::*;

use super::super::input::{Split, assert_memory_is_bounded};
use super::super::{Input, Shared, find, shown};
use super::Parsed;

#[derive(Default)]
struct Service {
    is_streamed: bool,
    requests: Vec<Parsed>,
    /// The request whose body is being streamed.
    reading: Option<Object>,
    /// Present if answers are put off.
    unanswered: Option<Vec<(usize, Object)>>,
}

pub(super) fn run(mut input: Input<'_>) {
    let (split, stream_bodies, answers_later) = (input.split(), input.flag(), input.flag());
    let (max_head, max_body) = (input.pick(&[16_000, 16, 100]), input.pick(&[100_000, 0, 10]));
    let max_outstanding = input.pick(&[128, 1, 2]);
    let options = ServerOptions { max_head, max_body, max_outstanding, stream_bodies, ..Default::default() };
    let stream = input.stream();
    let outcome = serve(&options, &stream, Split::WHOLE, answers_later);
    assert_eq!(serve(&options, &stream, split, answers_later), outcome);

    let mut rest = &stream[..];
    for ours in outcome.0.iter().filter(|it| it.is_whole) {
        let Some(theirs) = next_request(&mut rest) else { break };
        assert_eq!(*ours, theirs);
    }
}

fn next_request(rest: &mut &[u8]) -> Option<Parsed> {
    let mut headers = [httparse::EMPTY_HEADER; 1000];
    let mut request = httparse::Request::new(&mut headers);
    *rest = &rest[request.parse(rest).ok()?.unwrap()..];
    let start = format!("{} {}", request.method?, shown(request.path?.as_bytes()));
    Parsed::theirs(start, request.headers).with_body(rest, 0)
}

/// The requests that came, and the server's own last response.
fn serve(options: &ServerOptions, stream: &[u8], split: Split, answers_later: bool) -> (Vec<Parsed>, String) {
    let service = Shared::<Service>::default();
    service
        .with(|it| (it.is_streamed, it.unanswered) = (options.stream_bodies, answers_later.then(Vec::new)));
    let theirs = service.clone();
    let mut test = TestChannel::new(|pipeline| {
        pipeline.add(Server::new(options.clone())?)?;
        pipeline.add(on_message(move |cx, message| theirs.with(|it| it.take(cx, message)))).map(drop)
    })
    .unwrap();
    let catch_up = |test: &mut TestChannel| {
        while let Some((number, request)) = service.with(|it| it.unanswered.as_mut()?.pop()) {
            answer(request.get().unwrap(), number, None);
            test.run();
        }
    };
    for piece in split.pieces(stream) {
        test.receive(piece);
        catch_up(&mut test);
    }
    assert_memory_is_bounded();
    test.end_input();
    catch_up(&mut test);
    assert!(test.close_reason().is_some());

    let (requests, sent) = (service.take().requests, test.take_sent());
    let mut rest = &sent[..];
    for (number, request) in requests.iter().enumerate().filter(|it| it.1.is_whole) {
        let response = Parsed::response(&mut rest, request.start.starts_with("HEAD ")).unwrap();
        assert_eq!((&*response.start, response.header("Number")), ("200", Some(&*number.to_string())));
    }
    let rest = rest.strip_prefix(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap_or(rest);
    let refusal = shown(&rest[..find(rest, b"\r\n").unwrap_or(0)]);
    assert!(
        refusal.is_empty() || ["4", "501", "505"].iter().any(|it| refusal[9..].starts_with(it)),
        "{refusal}"
    );
    (requests, refusal)
}

impl Service {
    fn take(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if let Some(request) = Request::of(message) {
            check_target(request);
            let start = format!("{} {}", request.method(), shown(request.target()));
            self.requests.push(Parsed::ours(start, request.headers(), request.body()));
            assert!(std::mem::replace(&mut self.reading, message.object().cloned()).is_none());
            if self.is_streamed && !request.is_upgrade() {
                return Ok(());
            }
        } else if !BodyEnd::is(message) {
            self.requests.last_mut().unwrap().body.extend(message.bytes());
            return Ok(());
        }
        let (number, request) = (self.requests.len() - 1, self.reading.take().unwrap());
        self.requests[number].is_whole = true;
        match &mut self.unanswered {
            Some(unanswered) => unanswered.push((number, request)),
            None => answer(request.get().unwrap(), number, Some(cx)),
        }
        Ok(())
    }
}

fn answer(request: &Request, number: usize, cx: Option<&mut Context<'_>>) {
    request.response(200).via_any(cx).header("Number", number.to_string()).send(request.body()).unwrap();
}

fn check_target(request: &Request) {
    let path = request.path();
    assert!(path.starts_with('/') && !path.starts_with("//") || (request.method(), path) == ("OPTIONS", "*"));
    assert!(!path.contains('\0') && path.split('/').all(|segment| segment != ".."));
    assert_eq!(request.path_bytes(), path.as_bytes());

    let mut halves = request.target().splitn(2, |byte| *byte == b'?');
    let (front, query) = (halves.next().unwrap(), halves.next().unwrap_or_default());
    if front.starts_with(b"/") {
        assert_eq!(path.trim_start_matches('/'), unescaped(front).trim_start_matches('/'));
        assert_eq!(request.host(), request.headers().get("Host"));
    }
    let with_spaces: Vec<_> = query.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
    let pairs = with_spaces.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
        let mut halves = pair.splitn(2, |byte| *byte == b'=').map(unescaped);
        (halves.next().unwrap().into(), halves.next().unwrap_or_default().into())
    });
    assert!(request.query().eq(pairs));

    let listed = request.headers().get_all("Cookie").flat_map(|line| line.split(|byte| *byte == b';'));
    assert_eq!(request.cookies().count(), listed.filter(|cookie| cookie.contains(&b'=')).count());
    assert!(request.cookies().all(|(name, value)| !name.contains(&b'=') && !value.contains(&b';')));
}

fn unescaped(mut rest: &[u8]) -> String {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut plain = Vec::new();
    while let Some(byte) = rest.split_off_first() {
        match (byte, rest.first().and_then(digit), rest.get(1).and_then(digit)) {
            (b'%', Some(high), Some(low)) => {
                plain.push((high << 4 | low) as u8);
                rest = &rest[2..];
            }
            _ => plain.push(*byte),
        }
    }
    String::from_utf8_lossy(&plain).into()
}
