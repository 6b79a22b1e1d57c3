//! As much of RESP3 as publishing and subscribing need. Nothing here recurses or allocates.

use super::options::LONGEST_NAME;
use crate::{Error, ErrorKind};

/// The most bytes in a reply, apart from a message's payload. It has room for the longest channel name.
const LONGEST_REPLY: usize = 4 * LONGEST_NAME;

#[derive(Debug, PartialEq)]
pub(super) enum Reply<'a> {
    Message {
        channel: &'a [u8],
        payload: &'a [u8],
    },
    /// The start of a message that is too large. The rest of it, `unread` bytes, follows.
    Oversized {
        channel: &'a [u8],
        unread: usize,
    },
    /// A subscription to this channel has begun or ended.
    Subscription(&'a [u8]),
    Success,
    Refusal(&'a [u8]),
}

#[derive(Debug)]
pub(super) enum Stop {
    /// The input has to grow to this size.
    Need(usize),
    Broken(Error),
}

/// The reply at the start of `input`, and its size.
pub(super) fn parse(input: &[u8], max_payload: usize) -> Result<(Reply<'_>, usize), Stop> {
    let mut reader = Reader { input, at: 0 };
    let reply = match input.first() {
        Some(b'>') => reader.push(max_payload)?,
        Some(b'-') => Reply::Refusal(reader.line()?.1),
        _ => reader.skip_value().map(|()| Reply::Success)?,
    };
    Ok((reply, reader.at))
}

struct Reader<'a> {
    input: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn push(&mut self, max_payload: usize) -> Result<Reply<'a>, Stop> {
        if self.header(b'>')? != 3 {
            return Err(broken("a push of the wrong length"));
        }
        let (kind, channel) = (self.short_string()?, self.short_string()?);
        match kind {
            b"message" => match self.header(b'$')? {
                size if size > max_payload => Ok(Reply::Oversized { channel, unread: size + 2 }),
                size => Ok(Reply::Message { channel, payload: self.body(size)? }),
            },
            b"subscribe" | b"unsubscribe" => self.header(b':').map(|_| Reply::Subscription(channel)),
            _ => Err(broken("a push of an unknown kind")),
        }
    }

    /// Counts the values that are still to come, so depth costs nothing.
    fn skip_value(&mut self) -> Result<(), Stop> {
        let mut left = 1;
        while left > 0 {
            left -= 1;
            match self.line()? {
                (b'+' | b':' | b'_' | b'#' | b',' | b'(', _) => {}
                (b'$' | b'=', size) => drop(self.short_body(number(size)?)?),
                (b'*' | b'~', count) => left += number(count)?,
                (b'%', count) => left += 2 * number(count)?,
                _ => return Err(broken("something that is not RESP")),
            }
            if left > LONGEST_REPLY {
                return Err(too_long());
            }
        }
        Ok(())
    }

    /// The first byte of a line, and the rest.
    fn line(&mut self) -> Result<(u8, &'a [u8]), Stop> {
        let rest = &self.input[self.at..self.input.len().min(LONGEST_REPLY)];
        match rest.iter().position(|it| *it == b'\n').map(|end| &rest[..end]) {
            Some([kind, text @ .., b'\r']) => {
                self.at += text.len() + 3;
                Ok((*kind, text))
            }
            Some(_) => Err(broken("something that is not RESP")),
            None if self.input.len() >= LONGEST_REPLY => Err(too_long()),
            None => Err(Stop::Need(self.input.len() + 1)),
        }
    }

    fn header(&mut self, expected: u8) -> Result<usize, Stop> {
        let (kind, digits) = self.line()?;
        if kind == expected { number(digits) } else { Err(broken("a value of the wrong type")) }
    }

    fn short_string(&mut self) -> Result<&'a [u8], Stop> {
        let size = self.header(b'$')?;
        self.short_body(size)
    }

    fn short_body(&mut self, size: usize) -> Result<&'a [u8], Stop> {
        if self.at + size + 2 > LONGEST_REPLY { Err(too_long()) } else { self.body(size) }
    }

    fn body(&mut self, size: usize) -> Result<&'a [u8], Stop> {
        let end = self.at + size + 2;
        let body = self.input.get(self.at..end).ok_or(Stop::Need(end))?;
        self.at = end;
        body.strip_suffix(b"\r\n").ok_or_else(|| broken("a string of the wrong length"))
    }
}

fn number(digits: &[u8]) -> Result<usize, Stop> {
    // Far below where a sum of two could overflow.
    let add = |sum: usize, digit: &u8| {
        (digit.is_ascii_digit() && sum < usize::MAX / 64).then(|| sum * 10 + usize::from(digit - b'0'))
    };
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty()).ok_or_else(|| broken("a bad length"))
}

#[cold]
fn broken(what: &str) -> Stop {
    Stop::Broken(Error::new(ErrorKind::Protocol, format!("sent {what}")))
}

fn too_long() -> Stop {
    broken(&format!("a reply of more than {LONGEST_REPLY} bytes"))
}

/// Appends the line that starts an array (`*`) or a string (`$`).
pub(super) fn put_header(out: &mut Vec<u8>, kind: u8, size: usize) {
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(size).as_bytes());
    out.extend_from_slice(b"\r\n");
}

/// Appends one string, made of `pieces`.
pub(super) fn put_string<'a>(out: &mut Vec<u8>, pieces: impl IntoIterator<Item = &'a [u8], IntoIter: Clone>) {
    let pieces = pieces.into_iter();
    put_header(out, b'$', pieces.clone().map(<[u8]>::len).sum());
    pieces.for_each(|piece| out.extend_from_slice(piece));
    out.extend_from_slice(b"\r\n");
}

pub(super) fn put_command(out: &mut Vec<u8>, words: &[&[u8]]) {
    put_header(out, b'*', words.len());
    words.iter().for_each(|word| put_string(out, [*word]));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(input: &[u8]) -> String {
        match parse(input, 100) {
            Err(Stop::Broken(error)) => error.to_string(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_reply_is_found_only_once_it_is_whole() {
        let message = Reply::Message { channel: b"c", payload: b"\r\n\0" };
        let cases: [(&[u8], _); 5] = [
            (b">3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$3\r\n\r\n\0\r\n", message),
            (b">3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$101\r\n", Reply::Oversized { channel: b"c", unread: 103 }),
            (b">3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n", Reply::Subscription(b"c")),
            (b"%2\r\n$1\r\na\r\n:3\r\n+b\r\n*2\r\n%0\r\n_\r\n", Reply::Success),
            (b"-ERR no\r\n", Reply::Refusal(b"ERR no")),
        ];
        for (input, reply) in cases {
            for size in 0..input.len() {
                let Err(Stop::Need(need)) = parse(&input[..size], 100) else { panic!("{reply:?} at {size}") };
                assert!(size < need && need <= input.len());
            }
            assert_eq!(parse(&[input, b":1\r\n"].concat(), 100).unwrap(), (reply, input.len()));
        }
    }

    #[test]
    fn a_payload_is_asked_for_in_one_piece() {
        let start = b">3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1000000\r\n";
        assert!(matches!(parse(start, 1 << 20), Err(Stop::Need(need)) if need == start.len() + 1_000_002));
    }

    #[test]
    fn depth_and_size_are_bounded() {
        let (deep, endless) = (b"*1\r\n".repeat(1 << 20), b"+".repeat(1 << 20));
        for input in [&deep[..], &endless, b"*99999999\r\n", b"$99999\r\n", b">3\r\n$99999\r\n"] {
            assert!(fault(input).contains("more than 16384 bytes"));
        }
        assert!(fault(b"$99999999999999999999999\r\n").contains("a bad length"));
        assert!(fault(b"$1\r\nabc").contains("wrong length"));
        assert!(fault(b"HTTP/1.1 400 Bad Request\r\n").contains("not RESP"));
    }
}
