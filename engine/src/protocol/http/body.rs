//! Reads a body, whole or in pieces.

use std::sync::LazyLock;

use super::Fault;
use super::syntax::{number, split_field, split_line};
use crate::buffer::Buffer;
use crate::{Context, Message, Object};

/// The longest line of a chunk's size with its extensions, or of a trailer.
const LONGEST_LINE: usize = 4096;
const MOST_TRAILER_BYTES: usize = 16 << 10;

/// A gathered body's chunks may take twice its limit on the wire, and this much more.
const FRAMING_ALLOWANCE: usize = 64 << 10;

pub(super) const TOO_LONG: Fault = Fault::new(413, "the body is longer than max_body");

/// The message that follows the last piece of a streamed body.
#[derive(Debug)]
pub struct BodyEnd;

impl BodyEnd {
    /// It as a payload, which a client writes to end a streamed request.
    pub fn object() -> &'static Object {
        static OBJECT: LazyLock<Object> = LazyLock::new(|| Object::new(BodyEnd));
        &OBJECT
    }

    /// Whether `message` is it.
    pub fn is(message: &Message<'_>) -> bool {
        message.object().is_some_and(|object| object.get::<Self>().is_some())
    }
}

/// How the end of a body shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    Exactly(u64),
    Chunked,
    UntilClose,
}

impl Length {
    pub(super) fn is_over(self, limit: usize) -> bool {
        matches!(self, Self::Exactly(length) if length > limit as u64)
    }
}

/// What comes next.
///
/// ```text
/// 5;extension CRLF  hello  CRLF      0 CRLF     Name: value CRLF  CRLF
/// ChunkSize         Chunk  ChunkEnd  ChunkSize  Trailers
/// ```
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Rest(u64),
    Everything,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers { size: usize },
    Nothing,
}

enum Step {
    Data(usize),
    Framing(usize),
    NeedsMore,
}

pub(super) struct BodyReader {
    next: Next,
    /// While gathering: how much of the input has been stepped over, and how much of that is data.
    scanned: usize,
    size: usize,
}

impl BodyReader {
    pub(super) fn new(length: Length) -> Self {
        let next = match length {
            Length::Exactly(0) => Next::Nothing,
            Length::Exactly(length) => Next::Rest(length),
            Length::Chunked => Next::ChunkSize,
            Length::UntilClose => Next::Everything,
        };
        Self { next, scanned: 0, size: 0 }
    }

    pub(super) fn is_done(&self) -> bool {
        self.next == Next::Nothing
    }

    pub(super) fn ends_with_input(&self) -> bool {
        self.next == Next::Everything
    }

    /// Passes on the next piece, or the end. Returns how many bytes it took.
    pub(super) fn stream(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize, Fault> {
        let used = match self.next.step(input)? {
            Step::Data(size) => {
                cx.pass(&input[..size]);
                size
            }
            Step::Framing(size) => size,
            Step::NeedsMore => 0,
        };
        if self.is_done() {
            cx.pass(BodyEnd::object());
        }
        Ok(used)
    }

    /// The whole body and how many bytes it took. Until then they are left with the pipeline, where they
    /// count against the engine's memory budget.
    pub(super) fn gather(
        &mut self,
        cx: &mut Context<'_>,
        input: &[u8],
        limit: usize,
    ) -> Result<Option<(Buffer, usize)>, Fault> {
        while !self.is_done() {
            match self.next.step(input.get(self.scanned..).unwrap_or_default())? {
                Step::Data(size) => (self.scanned, self.size) = (self.scanned + size, self.size + size),
                Step::Framing(size) => {
                    self.scanned += size;
                    if self.scanned > 2 * limit + FRAMING_ALLOWANCE {
                        return Err(TOO_LONG);
                    }
                }
                Step::NeedsMore if self.ends_with_input() && cx.is_last_input() => break,
                Step::NeedsMore => {
                    cx.need(self.scanned + self.next.announced() as usize);
                    return Ok(None);
                }
            }
            if self.next.announced().saturating_add(self.size as u64) > limit as u64 {
                return Err(TOO_LONG);
            }
        }
        let framed = &input[..self.scanned];
        // Not tracked: a response may well outlive its engine.
        let mut body = Buffer::internal(self.size);
        if self.size == framed.len() {
            body.extend(framed);
        } else {
            body = Self::join(framed, body)?;
        }
        Ok(Some((body, framed.len())))
    }

    fn join(mut chunks: &[u8], mut body: Buffer) -> Result<Buffer, Fault> {
        let mut next = Next::ChunkSize;
        loop {
            let size = match next.step(chunks)? {
                Step::Data(size) => body.write_bytes(&chunks[..size]).map(|()| size).or(Err(TOO_LONG))?,
                Step::Framing(size) => size,
                Step::NeedsMore => return Ok(body),
            };
            chunks = &chunks[size..];
        }
    }
}

impl Next {
    /// How much data is sure to come.
    fn announced(self) -> u64 {
        if let Self::Rest(left) | Self::Chunk(left) = self { left } else { 0 }
    }

    fn step(&mut self, input: &[u8]) -> Result<Step, Fault> {
        let taken = self.announced().min(input.len() as u64);
        let (next, step) = match *self {
            _ if input.is_empty() => return Ok(Step::NeedsMore),
            Self::Nothing => return Ok(Step::NeedsMore),
            Self::Everything => (Self::Everything, Step::Data(input.len())),
            Self::Rest(left) if left == taken => (Self::Nothing, Step::Data(taken as usize)),
            Self::Rest(left) => (Self::Rest(left - taken), Step::Data(taken as usize)),
            Self::Chunk(left) if left == taken => (Self::ChunkEnd, Step::Data(taken as usize)),
            Self::Chunk(left) => (Self::Chunk(left - taken), Step::Data(taken as usize)),
            Self::ChunkEnd => match input {
                [b'\r', b'\n', ..] => (Self::ChunkSize, Step::Framing(2)),
                [b'\r'] => return Ok(Step::NeedsMore),
                _ => return Err(Fault::malformed("a chunk is longer than its size")),
            },
            Self::ChunkSize | Self::Trailers { .. } => match strict_line(input)? {
                Some(line) => (self.after(line)?, Step::Framing(line.len() + 2)),
                None => return Ok(Step::NeedsMore),
            },
        };
        *self = next;
        Ok(step)
    }

    /// Trailers are checked and dropped.
    fn after(self, line: &[u8]) -> Result<Self, Fault> {
        match self {
            Self::Trailers { .. } if line.is_empty() => Ok(Self::Nothing),
            Self::Trailers { size } if size + line.len() > MOST_TRAILER_BYTES => {
                Err(Fault::new(431, "the trailers are longer than 16 KiB"))
            }
            Self::Trailers { size } => {
                split_field(line, line).map(|_| Self::Trailers { size: size + line.len() })
            }
            _ => match number(line.split(|byte| *byte == b';').next().unwrap_or(line).trim_ascii_end(), 16) {
                Some(0) => Ok(Self::Trailers { size: 0 }),
                Some(size) => Ok(Self::Chunk(size)),
                None => Err(Fault::malformed("a chunk's size is not a hexadecimal number")),
            },
        }
    }
}

/// Only CRLF ends a line here: proxies disagree on what a bare LF means among chunks.
fn strict_line(input: &[u8]) -> Result<Option<&[u8]>, Fault> {
    let input = &input[..input.len().min(LONGEST_LINE)];
    match split_line(input)? {
        Some((line, _)) if input[line.len()] == b'\r' => Ok(Some(line)),
        None if input.len() < LONGEST_LINE => Ok(None),
        _ => Err(Fault::malformed("a line among the chunks does not end with CRLF within 4 KiB")),
    }
}
