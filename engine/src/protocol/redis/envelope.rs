//! How broadcasts look in Redis.
//!
//! A group has two channels, so no payload can be mistaken for an envelope:
//!
//! ```text
//! PREFIX group: NAME     PAYLOAD                        from any client
//! PREFIX nodes: NAME     ORIGIN:KIND[:MARK] PAYLOAD     from nodes
//! ```
//!
//! KIND is `t` for text or `b`. MARK is `d` for droppable, `u` for urgent, or `l` and a key in hexadecimal.

use smallvec::SmallVec;

use super::resp::{put_header, put_string};
use crate::protocol::random;
use crate::{Key, Mark, Message, MessageKind, Result};

const PLAIN: &[u8] = b"group:";
const ENVELOPED: &[u8] = b"nodes:";

/// The most bytes in a header, apart from a key.
pub(super) const LONGEST_HEADER: usize = 64;

/// What a node needs in order to name channels and to sign its messages.
pub(super) struct Scheme {
    prefix: Box<[u8]>,
    origin: Box<[u8]>,
}

/// A broadcast on its way out.
pub(super) struct Outgoing<'a, 'm> {
    mark: Option<&'m Mark>,
    inside_mark: Option<Message<'m>>,
    parts: &'a [Message<'m>],
}

pub(super) enum Incoming<'a> {
    Broadcast(Option<Mark>, Message<'a>),
    /// This node's own, which its members have had already.
    Echo,
    Malformed,
}

impl Scheme {
    pub(super) fn new(prefix: &str) -> Result<Self> {
        Ok(Self { prefix: prefix.as_bytes().into(), origin: random::id()?.as_bytes().into() })
    }

    /// The name of a channel's group, and whether its messages have envelopes.
    pub(super) fn group_of<'a>(&self, channel: &'a [u8]) -> Option<(&'a [u8], bool)> {
        let (kind, name) = channel.strip_prefix(&*self.prefix)?.split_at_checked(PLAIN.len())?;
        (kind == PLAIN || kind == ENVELOPED).then_some((name, kind == ENVELOPED))
    }

    /// Appends SUBSCRIBE or UNSUBSCRIBE. Redis answers for the channel with envelopes last.
    pub(super) fn put_subscription(&self, out: &mut Vec<u8>, command: &[u8], name: &str) {
        put_header(out, b'*', 3);
        put_string(out, [command]);
        put_string(out, [&self.prefix, PLAIN, name.as_bytes()]);
        put_string(out, [&self.prefix, ENVELOPED, name.as_bytes()]);
    }

    pub(super) fn put_publish(&self, out: &mut Vec<u8>, name: &str, message: &Outgoing<'_, '_>) {
        let parts = message.parts();
        let is_text = !parts.is_empty() && parts.iter().all(|part| part.kind() == MessageKind::Text);
        let mut header = SmallVec::<[u8; LONGEST_HEADER]>::from_slice(&self.origin);
        header.extend_from_slice(if is_text { b":t" } else { b":b" });
        match message.mark {
            None => {}
            Some(Mark::Droppable) => header.extend_from_slice(b":d"),
            Some(Mark::Urgent) => header.extend_from_slice(b":u"),
            Some(Mark::Latest(key)) => {
                header.extend_from_slice(b":l");
                let digits = key.bytes().iter().flat_map(|byte| [byte >> 4, byte & 15]);
                header.extend(digits.map(|it| b"0123456789abcdef"[usize::from(it)]));
            }
        }
        header.push(b' ');
        out.extend_from_slice(b"*3\r\n$7\r\nPUBLISH\r\n");
        put_string(out, [&self.prefix, ENVELOPED, name.as_bytes()]);
        put_string(out, [&header[..]].into_iter().chain(parts.iter().map(|part| part.bytes())));
    }

    pub(super) fn open<'a>(&self, payload: &'a [u8], has_envelope: bool) -> Incoming<'a> {
        if !has_envelope {
            let message = Message::from(payload);
            return Incoming::Broadcast(None, message.to_text().unwrap_or(message));
        }
        if payload.strip_prefix(&*self.origin).is_some_and(|rest| rest.starts_with(b":")) {
            return Incoming::Echo;
        }
        open_envelope(payload).unwrap_or(Incoming::Malformed)
    }
}

fn open_envelope(envelope: &[u8]) -> Option<Incoming<'_>> {
    let space = memchr::memchr(b' ', envelope)?;
    let mut fields = envelope[..space].split(|it| *it == b':').skip(1);
    let message = Message::from(&envelope[space + 1..]);
    let message = match fields.next()? {
        b"t" => message.to_text().ok()?,
        b"b" => message,
        _ => return None,
    };
    let mark = match fields.next() {
        Some(b"d") => Some(Mark::Droppable),
        Some(b"u") => Some(Mark::Urgent),
        Some([b'l', key @ ..]) => Some(Mark::Latest(Key::new(from_hex(key)?))),
        // A later version may have more to say.
        _ => None,
    };
    Some(Incoming::Broadcast(mark, message))
}

fn from_hex(digits: &[u8]) -> Option<SmallVec<[u8; 24]>> {
    let value = |digit: &u8| char::from(*digit).to_digit(16).map(|it| it as u8);
    digits.chunks(2).map(|pair| Some(value(&pair[0])? << 4 | value(pair.get(1)?)?)).collect()
}

impl<'a, 'm> Outgoing<'a, 'm> {
    pub(super) fn new(parts: &'a [Message<'m>]) -> Self {
        let (mark, inside_mark) = parts.first().and_then(Message::marked).unzip();
        Self { mark, inside_mark, parts }
    }

    pub(super) fn parts(&self) -> &[Message<'m>] {
        self.inside_mark.as_ref().map_or(self.parts, std::slice::from_ref)
    }

    /// The payload's size, with that of a key as it is written.
    pub(super) fn size(&self) -> usize {
        let key = if let Some(Mark::Latest(key)) = self.mark { 2 * key.bytes().len() } else { 0 };
        key + self.parts().iter().map(Message::size).sum::<usize>()
    }
}
