//! Finds and checks the head of a request or a response, and notes what its headers say about framing.

use memchr::memrchr;

use super::Fault;
use super::body::Length;
use super::syntax::{HOST, elements, is_all, is_word, number, split_field, split_line, text_span};

/// A whole head whose lines are all well formed.
pub(super) struct Head<S> {
    pub(super) start: S,
    /// Where the headers begin.
    pub(super) headers_at: usize,
    pub(super) size: usize,
    pub(super) facts: Facts,
}

bitflags::bitflags! {
    /// What the headers hold, of the things that the protocol itself acts on.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Says: u16 {
        const CLOSE = 1;
        const KEEP_ALIVE = 1 << 1;
        const CONNECTION_UPGRADE = 1 << 2;
        const UPGRADE = 1 << 3;
        const HOST = 1 << 4;
        const BAD_HOST = 1 << 5;
        const EXPECT_CONTINUE = 1 << 6;
        const EXPECT_OTHER = 1 << 7;
        const LENGTH = 1 << 8;
        const BAD_LENGTH = 1 << 9;
        const TRANSFER_ENCODING = 1 << 10;
        const CHUNKED = 1 << 11;
        const OTHER_CODING = 1 << 12;
        const CODING_AFTER_CHUNKED = 1 << 13;
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    pub(super) says: Says,
    length: u64,
}

/// The head at the start of `input`, once it is whole. `seen` bytes of it have been looked at before.
///
/// A line is judged only when it has ended, and headers against each other only when the head has, so the
/// result does not depend on how the input was split.
#[inline(always)]
pub(super) fn parse<S>(
    input: &[u8],
    seen: usize,
    limit: usize,
    start_line: impl FnOnce(&[u8]) -> Result<S, Fault>,
) -> Result<Option<Head<S>>, Fault> {
    let input = &input[..input.len().min(limit)];
    let unfinished = |status| match input.len() < limit {
        true => Ok(None),
        false => Err(Fault::new(status, "the head is longer than max_head")),
    };
    if seen > 0 && input.len() < limit && !has_news(input, seen) {
        return Ok(None);
    }
    let Some((line, mut rest)) = split_line(input)? else { return unfinished(414) };
    let (start, headers_at, mut facts) = (start_line(line)?, input.len() - rest.len(), Facts::default());
    loop {
        if let [b'\r', b'\n', body @ ..] | [b'\n', body @ ..] = rest {
            return Ok(Some(Head { start, headers_at, size: input.len() - body.len(), facts }));
        }
        let Some((line, after)) = split_line(rest)? else { return unfinished(431) };
        let (name, value) = split_field(line, rest)?;
        facts.note(name, value);
        rest = after;
    }
}

/// Whether the new bytes may end the head or show a fault. This keeps the cost of a slow head linear.
#[cold]
fn has_news(input: &[u8], seen: usize) -> bool {
    // A CR at the end of the old bytes is still to be judged.
    let (old, new) = input.split_at(seen - 1);
    if text_span(new) == new.len() {
        return false;
    }
    let Some(last_end) = memrchr(b'\n', old) else { return true };
    let mut rest = &input[last_end + 1..];
    loop {
        match split_line(rest) {
            Ok(None) => return false,
            Ok(Some((line, after))) if split_field(line, rest).is_ok() => rest = after,
            _ => return true,
        }
    }
}

impl Facts {
    #[inline(always)]
    pub(super) fn note(&mut self, name: &[u8], value: &[u8]) {
        match name.len() {
            4 if is_word(name, b"host") => {
                let is_bad = self.says.contains(Says::HOST) || !is_all(HOST, value.trim_ascii());
                self.says |= if is_bad { Says::BAD_HOST } else { Says::HOST };
            }
            10 if is_word(name, b"connection") => match is_word(value, b" keep-alive") {
                true => self.says |= Says::KEEP_ALIVE,
                false => self.says |= connection_options(value),
            },
            14 if is_word(name, b"content-length") => self.note_length(value),
            17 if is_word(name, b"transfer-encoding") => self.note_codings(value),
            7 if is_word(name, b"upgrade") => self.says |= Says::UPGRADE,
            6 if is_word(name, b"expect") => match is_word(value.trim_ascii(), b"100-continue") {
                true => self.says |= Says::EXPECT_CONTINUE,
                false => self.says |= Says::EXPECT_OTHER,
            },
            _ => {}
        }
    }

    fn note_length(&mut self, value: &[u8]) {
        match number(value.trim_ascii(), 10) {
            Some(length) if !self.says.contains(Says::LENGTH) || length == self.length => {
                (self.length, self.says) = (length, self.says | Says::LENGTH);
            }
            _ => self.says |= Says::BAD_LENGTH,
        }
    }

    #[inline(never)]
    fn note_codings(&mut self, value: &[u8]) {
        self.says |= Says::TRANSFER_ENCODING;
        for coding in elements(value) {
            self.says |= match self.says.contains(Says::CHUNKED) {
                true => Says::CODING_AFTER_CHUNKED,
                false if is_word(coding, b"chunked") => Says::CHUNKED,
                false => Says::OTHER_CODING,
            };
        }
    }

    /// How the body is framed, if the headers say. Whatever two parsers might read differently is refused.
    #[inline(always)]
    pub(super) fn length(&self, is_http_1_0: bool) -> Result<Option<Length>, Fault> {
        let says = |any_of| self.says.intersects(any_of);
        if !says(Says::BAD_LENGTH | Says::TRANSFER_ENCODING) {
            Ok(says(Says::LENGTH).then_some(Length::Exactly(self.length)))
        } else if says(Says::BAD_LENGTH) {
            Err(Fault::malformed("Content-Length is not one number"))
        } else if says(Says::LENGTH) {
            Err(Fault::malformed("there is both a Content-Length and a Transfer-Encoding"))
        } else if is_http_1_0 {
            Err(Fault::malformed("HTTP/1.0 has no Transfer-Encoding"))
        } else if !says(Says::CHUNKED) || says(Says::CODING_AFTER_CHUNKED) {
            Err(Fault::malformed("Transfer-Encoding does not end with a single chunked"))
        } else if says(Says::OTHER_CODING) {
            Err(Fault::new(501, "chunked is the only transfer coding supported"))
        } else {
            Ok(Some(Length::Chunked))
        }
    }

    /// Whether the connection ends after this exchange.
    #[inline(always)]
    pub(super) fn is_last(&self, is_http_1_0: bool) -> bool {
        self.says.contains(Says::CLOSE) || is_http_1_0 && !self.says.contains(Says::KEEP_ALIVE)
    }
}

#[inline(never)]
pub(super) fn connection_options(value: &[u8]) -> Says {
    let option = |name| match name {
        _ if is_word(name, b"close") => Says::CLOSE,
        _ if is_word(name, b"keep-alive") => Says::KEEP_ALIVE,
        _ if is_word(name, b"upgrade") => Says::CONNECTION_UPGRADE,
        _ => Says::empty(),
    };
    elements(value).map(option).collect()
}
