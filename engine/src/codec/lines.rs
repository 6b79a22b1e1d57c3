//! Lines that end in LF or CRLF.

use std::borrow::Cow;

use memchr::memchr;

use super::search::{Positions, contains};
use super::{DEFAULT_MAX_FRAME, directions, too_long, unencodable};
use crate::options::{LARGEST_SIZE, Options, options};
use crate::{Context, Frames, Handler, Interests, Message, Result};

options! {
    /// The options of [`Lines`].
    pub struct LinesOptions {
        /// The longest line to accept, without its ending. Default 1 MiB.
        max_frame: usize = DEFAULT_MAX_FRAME, in 1..=LARGEST_SIZE;
        /// Whether messages come without their ending. If not, written ones go out as they are. Default on.
        strip_delimiter: bool = true;
        /// Whether written lines end in CRLF, and not in LF. Both are always accepted. Default off.
        crlf: bool = false;
        /// Whether to report and skip a line that is too long, and not close. Default off.
        skip_too_long: bool = false;
        /// Whether to decode what arrives. Default on.
        decode: bool = true;
        /// Whether to encode what is written. Default on.
        encode: bool = true;
    }
}

/// Lines that end in LF or CRLF. Writing adds the ending, and refuses a message with LF in it, which
/// the peer would take for two.
#[derive(Clone, Debug)]
pub struct Lines {
    options: LinesOptions,
    interests: Interests,
    /// The rest of a line that is too long is still to come.
    skipping: bool,
}

impl Lines {
    /// Checks the options.
    pub fn new(options: LinesOptions) -> Result<Self> {
        options.validate()?;
        let mut interests = directions(Interests::DECODE, options.decode, options.encode)?;
        interests.set(Interests::WRITE, options.encode && options.strip_delimiter);
        Ok(Self { options, interests, skipping: false })
    }

    /// The length of the message that `line` and an LF make, unless the line is too long.
    #[inline(always)]
    fn accepted_len(&self, line: &[u8]) -> Option<usize> {
        // In an unfinished line too, since a CR at its end may yet turn out to be part of the ending.
        let bare = line.strip_suffix(b"\r").unwrap_or(line).len();
        let len = if self.options.strip_delimiter { bare } else { line.len() + 1 };
        (bare <= self.options.max_frame && !self.skipping).then_some(len)
    }

    /// Takes the bytes of a line that is too long, up to `end` if that is in sight.
    #[cold]
    fn skip(&mut self, cx: &mut Context<'_>, end: Option<usize>, available: usize) -> Result<usize> {
        if !self.skipping {
            let text = format!("a line is longer than max_frame, which is {} bytes", self.options.max_frame);
            too_long(cx, self.options.skip_too_long, text)?;
        }
        self.skipping = end.is_none();
        Ok(end.map_or(available, |end| end + 1))
    }
}

impl Default for Lines {
    fn default() -> Self {
        Self::new(LinesOptions::default()).expect("the defaults are valid")
    }
}

impl Handler for Lines {
    fn name(&self) -> Cow<'static, str> {
        "lines".into()
    }

    fn interests(&self) -> Interests {
        self.interests
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let seen = cx.seen();
        let end = memchr(b'\n', &input[seen..]).map(|found| seen + found);
        let Some(len) = self.accepted_len(&input[..end.unwrap_or(input.len())]) else {
            return self.skip(cx, end, input.len());
        };
        let Some(end) = end else { return Ok(0) };
        cx.pass(&input[..len]);
        Ok(end + 1)
    }

    fn scan(&self, input: &[u8], frames: &mut Frames) {
        let mut ends = Positions::new(b'\n', input);
        frames.fill(input, |rest| {
            let end = ends.next()? - (input.len() - rest.len());
            Some((0..self.accepted_len(rest.get(..end)?)?, end + 1))
        });
    }

    fn framing(&self) -> Option<u64> {
        Some(self.options.crlf.into())
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if message.object().is_some() {
            return cx.write(message);
        }
        if contains(b'\n', message.bytes()) {
            return Err(unencodable("a line must not hold LF: the lines codec adds the ending itself"));
        }
        if self.options.crlf {
            cx.emit_framed(&[], message, b"\r\n");
        } else {
            cx.emit_framed(&[], message, b"\n");
        }
        Ok(())
    }
}
