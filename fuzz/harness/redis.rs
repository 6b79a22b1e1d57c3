//! A bridge against a server that sends anything: its member gets what a model finds, at any split.

use std::os::unix::net::UnixStream;
use std::time::Duration;

use ferrule::protocol::redis::{Bridge, BridgeOptions};
use ferrule::*;

use super::input::Split;
use super::loopback::{self, Peer, Server};
use super::{Input, Shared, find};

/// The answers to HELLO, to SUBSCRIBE and to PING.
const WELCOME: &[u8] = b"%0\r\n>3\r\n$9\r\nsubscribe\r\n$7\r\ngroup:a\r\n:1\r\n\
    >3\r\n$9\r\nsubscribe\r\n$7\r\nnodes:a\r\n:2\r\n+PONG\r\n";
const MESSAGE: &[u8] = b">3\r\n$7\r\nmessage\r\n";

/// Whether it is text, and its bytes.
type Broadcast = (bool, Vec<u8>);

struct Node {
    engine: Engine,
    bridge: Bridge,
    group: Group,
    delivered: Shared<Vec<Broadcast>>,
    round_trips: u64,
    redis: Peer,
    _member: UnixStream,
    /// Last, so that no other program can have the port while the bridge may connect to it.
    _server: Server,
}

pub fn run(mut input: Input<'_>) {
    let (split, is_welcomed, max_message) = (input.split(), !input.flag(), input.pick(&[100_000, 1, 10]));
    let (mark, own) = (input.below(5), input.field());
    let stream = input.stream();
    let [whole, in_pieces] = [Split::WHOLE, split].map(|split| {
        let mut node = Node::start(max_message);
        if is_welcomed {
            node.redis.send(&node.engine, WELCOME);
            loopback::turn_until(&node.engine, || node.bridge.stats().unwrap().is_connected);
            if mark > 0 && own.len() <= max_message {
                node.check_round_trip(mark, own);
            }
        }
        split.pieces(&stream).for_each(|piece| node.redis.send(&node.engine, piece));
        super::input::assert_memory_is_bounded();
        node.finish()
    });
    assert_eq!(in_pieces, whole);

    if is_welcomed {
        let (mut rest, mut expected) = (&stream[..], Vec::new());
        while let Some((channel, payload)) = next_message(&mut rest) {
            expected.extend(open(channel, payload, max_message));
        }
        assert!(
            whole.starts_with(&expected) && (whole == expected || !rest.is_empty()),
            "{whole:?} {expected:?}"
        );
    }
}

impl Node {
    fn start(max_message: usize) -> Self {
        let (server, engine, hour) = (Server::new(), loopback::engine(), Duration::from_secs(3600));
        let times = BridgeOptions { ping_interval: hour, timeout: hour, ..Default::default() };
        let options =
            BridgeOptions { prefix: String::new(), max_message, min_delay: hour, max_delay: hour, ..times };
        let builder = Bridge::builder(&format!("redis://:secret@{}", server.address())).unwrap();
        let bridge = builder.options(options).start(engine.next_loop()).unwrap();

        let (group, delivered) = (engine.group("a").unwrap(), Shared::<Vec<_>>::default());
        let (theirs, (ours, member)) = (delivered.clone(), UnixStream::pair().unwrap());
        let record = encoder(move |_: &mut Context<'_>, message: &Message<'_>| {
            theirs.with(|it| it.push((message.kind() == MessageKind::Text, message.bytes().to_vec())));
            Ok(())
        });
        let adopted =
            engine.adopt(&ours, Default::default(), |pipeline| pipeline.add(record).map(drop)).unwrap();
        loopback::turn_until(&engine, || adopted.promise().result().is_some());
        group.add(adopted.channel()).unwrap();
        let redis = server.accept(&engine);
        Self { engine, bridge, group, delivered, round_trips: 0, redis, _member: member, _server: server }
    }

    /// What this node publishes is dropped when it comes back, and delivered if it seems to be another's.
    fn check_round_trip(&mut self, mark: usize, payload: &[u8]) {
        let message = Message::from(payload).to_text().unwrap_or(payload.into());
        match [Mark::Droppable, Mark::Urgent, Mark::Latest(Key::new([]))].get(mark - 1) {
            Some(mark) => self.group.broadcast(Marked::new(mark.clone(), message)).unwrap(),
            None => self.group.broadcast(message).unwrap(),
        }
        let mut envelope = None;
        loopback::turn_until(&self.engine, || {
            let sent = &self.redis.read().received;
            let mut rest = find(sent, b"PUBLISH\r\n").map_or(&[][..], |at| &sent[at + 9..]);
            envelope = next_string(&mut rest).and_then(|_| next_string(&mut rest)).map(Vec::from);
            envelope.is_some()
        });
        self.redis.send(&self.engine, b":1\r\n");
        self.round_trips += 1;
        let envelope = envelope.unwrap();
        for envelope in [&envelope[..], &envelope[1..]] {
            let size = format!("$7\r\nnodes:a\r\n${}\r\n", envelope.len());
            self.redis.send(&self.engine, &[MESSAGE, size.as_bytes(), envelope, b"\r\n"].concat());
        }
        loopback::turn_until(&self.engine, || self.delivered.with(|it| it.len() >= 2));
        assert_eq!(self.delivered.take(), vec![(message.kind() == MessageKind::Text, payload.to_vec()); 2]);
    }

    fn finish(mut self) -> Vec<Broadcast> {
        self.redis.finish(&self.engine);
        loopback::turn_until(&self.engine, || self.bridge.stats().unwrap().gaps > 0);
        let stats = self.bridge.stats().unwrap();
        loopback::turn_until(&self.engine, || {
            self.delivered.with(|it| it.len() as u64 == stats.received - self.round_trips)
        });
        assert_eq!((stats.pending_bytes, stats.is_connected), (0, false));
        self.delivered.take()
    }
}

fn next_string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let line = rest.split_off(..find(rest, b"\r\n")? + 2)?.strip_prefix(b"$")?;
    let digits =
        str::from_utf8(&line[..line.len() - 2]).ok().filter(|it| it.len() < 9 && !it.starts_with('+'))?;
    rest.split_off(..digits.parse::<usize>().ok()? + 2)?.strip_suffix(b"\r\n")
}

/// Takes nothing unless a whole message comes next.
fn next_message<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut after = rest.strip_prefix(MESSAGE)?;
    let message = (next_string(&mut after).filter(|it| it.len() <= 8192)?, next_string(&mut after)?);
    *rest = after;
    Some(message)
}

fn open(channel: &[u8], payload: &[u8], max_message: usize) -> Option<Broadcast> {
    let (is_text, body) = match channel {
        b"group:a" => (str::from_utf8(payload).is_ok(), payload),
        b"nodes:a" if payload.len() <= max_message + 64 => {
            let (header, body) = payload.split_at(find(payload, b" ")?);
            let fields: Vec<_> = header.split(|byte| *byte == b':').collect();
            let is_hex = |key: &[u8]| key.len().is_multiple_of(2) && key.iter().all(u8::is_ascii_hexdigit);
            match fields[1..] {
                [_, [b'l', key @ ..], ..] if !is_hex(key) => return None,
                [b"t", ..] => (true, str::from_utf8(&body[1..]).ok()?.as_bytes()),
                [b"b", ..] => (false, &body[1..]),
                _ => return None,
            }
        }
        _ => return None,
    };
    (body.len() <= max_message).then(|| (is_text, body.to_vec()))
}
