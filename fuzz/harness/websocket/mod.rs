//! An echoing WebSocket in either role. Its handshake is judged through httparse, and its frames by a model.

mod model;

use base64::prelude::{BASE64_STANDARD, Engine};
use ferrule::protocol::websocket::{Client, Server, WebSocketOptions, peer_close, subprotocol};
use ferrule::*;
use sha1::{Digest, Sha1};

use self::model::{Item, Reader};
use super::input::Split;
use super::{Input, Shared, find, shown};

const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n";
/// In a response, `$` stands for the right answer to the client's random key.
const RESPONSE: &[u8] = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Accept: $\r\n";
const EXTENSIONS: &str = "Sec-WebSocket-Extensions";

struct Case {
    is_client: bool,
    options: WebSocketOptions,
    head: Vec<u8>,
    frames: Vec<u8>,
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    is_open: bool,
    /// The messages that were delivered.
    heard: Vec<Item>,
    sent: Vec<Item>,
    peer_close: Option<(u16, String)>,
}

pub fn run(mut input: Input<'_>) {
    let (split, is_client, has_own_head, masks) = (input.split(), input.flag(), input.flag(), input.flag());
    let (max_message, compress_from) = (input.pick(&[100_000, 1, 10, 300]), input.pick(&[256, 0, 5]));
    let context_takeover = input.flag();
    let options = WebSocketOptions { max_message, compress_from, context_takeover, ..Default::default() };
    let start = if is_client { RESPONSE } else { REQUEST };
    let head = match input.field() {
        whole if has_own_head => whole.to_vec(),
        offer => [start, EXTENSIONS.as_bytes(), b": ", offer, b"\r\n\r\n"].concat(),
    };
    let mut frames = input.stream();
    if masks {
        model::toggle_masks(&mut frames);
    }
    let case = Case { is_client, options, head, frames };
    assert_eq!(case.play(split), case.play(Split::WHOLE));
}

impl Case {
    fn channel(&self, outcome: &Shared<Outcome>) -> TestChannel {
        let setup = |pipeline: &Pipeline| {
            let (options, names) = (self.options.clone(), ["chat", "mqtt"]);
            match self.is_client {
                true => pipeline.add(Client::new("ws://h/", options)?.subprotocols(names)?)?,
                false => pipeline.add(Server::new(options)?.subprotocols(names)?)?,
            };
            pipeline.add(Echo(outcome.clone())).map(drop)
        };
        TestChannel::new(setup).unwrap()
    }

    fn play(&self, split: Split) -> Outcome {
        let outcome = Shared::default();
        let mut test = self.channel(&outcome);
        let mut stream = [&self.head[..], &self.frames].concat();
        let own_request = test.take_sent();
        if let Some(at) = find(&self.head, b"$").filter(|_| self.is_client) {
            stream.splice(at..=at, Head::of_request(&own_request).unwrap().proof().into_bytes());
        }
        split.feed(&mut test, &stream);
        test.end_input();
        assert!(test.close_reason().is_some());

        let (mut outcome, sent) = (outcome.take(), test.take_sent());
        if !outcome.is_open {
            assert!(outcome.heard.is_empty() && !sent.starts_with(b"HTTP/1.1 101"));
            return outcome;
        }
        let (request, response) = if self.is_client { (&own_request, &stream) } else { (&stream, &sent) };
        let Some((request, response)) = Head::of_request(request).zip(Head::of_response(response)) else {
            return outcome;
        };
        request.check_answer(&response);
        assert!(
            subprotocol(test.channel()).is_none_or(|it| request.get("Sec-WebSocket-Protocol").contains(&it))
        );

        let (input, output) =
            if self.is_client { (response.rest, &sent[..]) } else { (request.rest, response.rest) };
        let reader = |from_client, limit| Reader::new(&response.get(EXTENSIONS), from_client, limit);
        outcome.sent = pongs_first(reader(self.is_client, 1 << 20).read(output));
        outcome.peer_close = peer_close(test.channel()).map(|it| (it.code, it.reason));
        outcome.compare_with(&reader(!self.is_client, self.options.max_message).read(input));
        outcome
    }
}

impl Outcome {
    fn compare_with(&self, input: &[Item]) {
        let is_message = |item: &&Item| matches!(item, Item::Text(_) | Item::Binary(_));
        assert_eq!(self.heard, input.iter().filter(is_message).cloned().collect::<Vec<_>>());
        let replies = input.iter().filter_map(|item| match item {
            Item::Ping(payload) => Some(Item::Pong(payload.clone())),
            Item::Close(code, _) => Some(Item::Close(*code, String::new())),
            Item::Text(_) | Item::Binary(_) => Some(item.clone()),
            Item::Pong(_) | Item::Fault | Item::CutOff => None,
        });
        let rest = self.sent.strip_prefix(&pongs_first(replies.collect())[..]);
        let is_right = match (input.last(), rest) {
            (Some(Item::Fault | Item::CutOff), Some([Item::Close(1002 | 1007 | 1009, _)])) => true,
            (last, rest) => last != Some(&Item::Fault) && rest == Some(&[]),
        };
        assert!(is_right, "{input:?} was answered with {:?}", self.sent);
        let said =
            if let Some(Item::Close(code, reason)) = input.last() { (*code, &**reason) } else { (1006, "") };
        assert_eq!(self.peer_close, Some((said.0, said.1.into())));
    }
}

/// A pong may overtake the messages that have waited for the end of the handshake.
fn pongs_first(mut items: Vec<Item>) -> Vec<Item> {
    items.sort_by_key(|item| !matches!(item, Item::Pong(_)));
    items
}

struct Head<'a> {
    start: String,
    headers: Vec<httparse::Header<'a>>,
    rest: &'a [u8],
}

impl<'a> Head<'a> {
    fn of_request(bytes: &'a [u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let rest = &bytes[request.parse(bytes).ok()?.unwrap()..];
        Some(Self {
            start: format!("{} {}", request.method?, request.path?),
            headers: request.headers.into(),
            rest,
        })
    }

    fn of_response(bytes: &'a [u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut response = httparse::Response::new(&mut headers);
        let rest = &bytes[response.parse(bytes).ok()?.unwrap()..];
        match response.code? {
            100 | 102..200 => Self::of_response(rest),
            status => Some(Self { start: status.to_string(), headers: response.headers.into(), rest }),
        }
    }

    /// All the values of a header.
    fn get(&self, name: &str) -> String {
        let named = self.headers.iter().filter(|it| it.name.eq_ignore_ascii_case(name));
        named.map(|it| shown(it.value)).collect::<Vec<_>>().join(",")
    }

    fn proof(&self) -> String {
        let key = self.get("Sec-WebSocket-Key");
        assert_eq!(BASE64_STANDARD.decode(&key).unwrap().len(), 16);
        BASE64_STANDARD.encode(Sha1::digest(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
    }

    fn check_answer(&self, response: &Head<'_>) {
        assert!(self.start.starts_with("GET ") && response.start == "101");
        assert_eq!(response.get("Sec-WebSocket-Accept"), self.proof());
        let lower = |head: &Head<'_>, name| head.get(name).to_lowercase();
        assert!(
            lower(self, "Upgrade").contains("websocket") && lower(response, "Upgrade").contains("websocket")
        );
        let deflates = |head| lower(head, EXTENSIONS).contains("permessage-deflate");
        assert!(deflates(self) || !deflates(response));
        let host = lower(self, "Host").replace(":80", "").replace(":443", "");
        let origin = lower(self, "Origin").replace(":80", "").replace(":443", "");
        // A target that is a URL has a host of its own.
        assert!(
            origin.is_empty() || origin.ends_with(&format!("://{host}")) || !self.start.starts_with("GET /")
        );
    }
}

struct Echo(Shared<Outcome>);

impl Handler for Echo {
    fn on_open(&mut self, _: &mut Context<'_>) -> Result<()> {
        self.0.with(|it| it.is_open = true);
        Ok(())
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let heard = match message.kind() {
            MessageKind::Text => Item::Text(message.text().unwrap().into()),
            _ => Item::Binary(message.bytes().into()),
        };
        self.0.with(|it| it.heard.push(heard));
        cx.write(message)
    }
}
