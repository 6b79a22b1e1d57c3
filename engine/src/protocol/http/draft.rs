//! An outgoing head while it is put together, in memory that its thread reuses.

use std::cell::Cell;
use std::io::Write;
use std::ops::{Deref, DerefMut};
use std::time::{Instant, SystemTime};

use super::body::Length;
use super::head::{Says, connection_options};
use super::syntax::{is_token, is_word, number, text_span};
use crate::options::invalid;
use crate::{Error, Message, MessageKind, Result};

const LARGEST_KEPT: usize = 16 << 10;

thread_local! {
    static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

pub(super) struct Scratch {
    bytes: Vec<u8>,
    /// The first mistake, which fails the call that would send the head.
    mistake: Option<Error>,
    /// The user's Content-Length, which is not in the bytes yet.
    pub(super) length: Option<u64>,
    pub(super) has: Has,
    date_line: [u8; "Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n".len()],
    /// The second that `date_line` shows, and the turn in which that was last checked.
    second: u64,
    checked: Option<Instant>,
}

bitflags::bitflags! {
    /// The user's headers that stand in for ours, or that change what we do.
    #[derive(Clone, Copy)]
    pub(super) struct Has: u8 {
        const CLOSE = 1;
        const CONNECTION_UPGRADE = 1 << 1;
        const CONTENT_TYPE = 1 << 2;
        const DATE = 1 << 3;
        const HOST = 1 << 4;
        const UPGRADE = 1 << 5;
    }
}

/// One pointer wide, so that moving a response costs nothing. It is `None` only while it is dropped.
pub(super) struct Draft(Option<Box<Scratch>>);

impl Draft {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(Some(SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(Scratch::new)))
    }
}

impl Deref for Draft {
    type Target = Scratch;

    #[inline(always)]
    fn deref(&self) -> &Scratch {
        self.0.as_ref().expect("a draft has its scratch until it is dropped")
    }
}

impl DerefMut for Draft {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Scratch {
        self.0.as_mut().expect("a draft has its scratch until it is dropped")
    }
}

impl Scratch {
    #[cold]
    fn new() -> Box<Self> {
        let (bytes, has) = (Vec::new(), Has::empty());
        Box::new(Self {
            bytes,
            mistake: None,
            length: None,
            has,
            date_line: [0; _],
            second: u64::MAX,
            checked: None,
        })
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    #[inline(always)]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes().extend_from_slice(bytes);
    }

    #[cold]
    pub(super) fn refuse(&mut self, text: impl Into<String>) {
        self.mistake.get_or_insert_with(|| invalid(text));
    }

    #[inline]
    pub(super) fn check(&mut self) -> Result<()> {
        self.mistake.take().map_or(Ok(()), Err)
    }

    /// Adds a header of the user's. No error quotes its value, or a name that is not one.
    #[inline]
    pub(super) fn header(&mut self, name: &[u8], value: &[u8]) {
        if !is_token(name) {
            return self.refuse("a header's name must be letters, digits and !#$%&'*+-.^_`|~");
        }
        if text_span(value) < value.len() {
            let name = name.escape_ascii();
            return self
                .refuse(format!("the value of {name} must not hold CR, LF or other control characters"));
        }
        match name.len() {
            12 if is_word(name, b"content-type") => self.has |= Has::CONTENT_TYPE,
            4 if is_word(name, b"date") => self.has |= Has::DATE,
            4 if is_word(name, b"host") => self.has |= Has::HOST,
            7 if is_word(name, b"upgrade") => self.has |= Has::UPGRADE,
            10 if is_word(name, b"connection") => {
                let says = connection_options(value);
                self.has |= if says.contains(Says::CLOSE) { Has::CLOSE } else { Has::empty() };
                if says.contains(Says::CONNECTION_UPGRADE) {
                    self.has |= Has::CONNECTION_UPGRADE;
                }
            }
            14 if is_word(name, b"content-length") => return self.note_length(value),
            17 if is_word(name, b"transfer-encoding") => {
                return self.refuse("Transfer-Encoding cannot be set: a streamed body gets it where needed");
            }
            _ => {}
        }
        let bytes = self.bytes();
        bytes.extend_from_slice(name);
        bytes.extend_from_slice(b": ");
        bytes.extend_from_slice(value);
        bytes.extend_from_slice(b"\r\n");
    }

    fn note_length(&mut self, value: &[u8]) {
        match number(value.trim_ascii(), 10) {
            Some(length) if self.length.is_none_or(|earlier| earlier == length) => self.length = Some(length),
            _ => self.refuse("Content-Length must be one number"),
        }
    }

    /// Checks the user's Content-Length, if there is one, against a whole body.
    #[inline]
    pub(super) fn check_length(&self, size: u64) -> Result<()> {
        match self.length {
            Some(given) if given != size => {
                Err(invalid(format!("Content-Length is {given}, but the body has {size} bytes")))
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn add_length(&mut self, length: Length) {
        match length {
            Length::Exactly(length) => {
                self.push(b"Content-Length: ");
                self.push(itoa::Buffer::new().format(length).as_bytes());
                self.push(b"\r\n");
            }
            Length::Chunked => self.push(b"Transfer-Encoding: chunked\r\n"),
            Length::UntilClose => {}
        }
    }

    /// Without a type a browser guesses one, and may run a peer's text as a page.
    #[inline(always)]
    pub(super) fn add_type_of(&mut self, body: &[Message<'_>]) {
        match body {
            _ if self.has.contains(Has::CONTENT_TYPE) => {}
            [only] if only.kind() == MessageKind::Text => {
                self.push(b"Content-Type: text/plain; charset=utf-8\r\n");
            }
            _ => self.push(b"Content-Type: application/octet-stream\r\n"),
        }
    }

    /// Given the time of the loop's turn, it reads the clock once in that turn.
    #[inline(always)]
    pub(super) fn add_date(&mut self, turn: Option<Instant>) {
        if !self.has.contains(Has::DATE) {
            if turn.is_none() || turn != self.checked {
                self.refresh_date();
                self.checked = turn;
            }
            self.bytes.extend_from_slice(&self.date_line);
        }
    }

    #[inline(never)]
    fn refresh_date(&mut self) {
        let now = SystemTime::now().max(SystemTime::UNIX_EPOCH);
        let second = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        if std::mem::replace(&mut self.second, second) != second {
            write!(&mut self.date_line[..], "Date: {}\r\n", httpdate::HttpDate::from(now))
                .expect("every date has the same length");
        }
    }
}

impl Drop for Draft {
    #[inline]
    fn drop(&mut self) {
        if let Some(mut scratch) = self.0.take().filter(|it| it.bytes.capacity() <= LARGEST_KEPT) {
            scratch.bytes.clear();
            (scratch.mistake, scratch.length, scratch.has) = (None, None, Has::empty());
            let _ = SPARE.try_with(|spare| spare.set(Some(scratch)));
        }
    }
}
