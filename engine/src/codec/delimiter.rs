//! Frames that end in one of several delimiters.

use std::borrow::Cow;
use std::sync::Arc;

use super::search::{Positions, contains};
use super::{DEFAULT_MAX_FRAME, directions, too_long, unencodable};
use crate::options::{LARGEST_SIZE, Options, invalid, options};
use crate::recent::Recent;
use crate::{Context, Frames, Handler, Interests, Message, Result};

const MOST_DELIMITERS: usize = 16;
const LONGEST_DELIMITER: usize = 256;

options! {
    /// The options of [`Delimiter`].
    pub struct DelimiterOptions {
        /// The longest frame to accept, without its delimiter. Default 1 MiB.
        max_frame: usize = DEFAULT_MAX_FRAME, in 1..=LARGEST_SIZE;
        /// Whether messages come without their delimiter. If not, written ones go out as they are. Default on.
        strip_delimiter: bool = true;
        /// Whether to report and skip a frame that is too long, and not close. Default off.
        skip_too_long: bool = false;
        /// Whether to decode what arrives. Default on.
        decode: bool = true;
        /// Whether to encode what is written. Default on.
        encode: bool = true;
    }
}

/// Frames that end in a delimiter. The one that gives the shortest frame wins, and among those the first
/// in the list. Writing adds the first, and refuses a message that the peer would cut elsewhere.
#[derive(Clone, Debug)]
pub struct Delimiter {
    format: Arc<Format>,
    /// The rest of a frame that is too long is still to come.
    skipping: bool,
}

#[derive(Debug, PartialEq)]
struct Format {
    options: DelimiterOptions,
    interests: Interests,
    delimiters: Vec<Vec<u8>>,
    /// The bytes that a delimiter can start with.
    starts: Vec<u8>,
    longest: usize,
}

enum Found {
    Delimiter {
        at: usize,
        len: usize,
    },
    /// No delimiter starts before this position; later bytes decide about the rest.
    NoneBefore(usize),
}

impl Delimiter {
    /// Checks the options, and that there are 1 to 16 delimiters of 1 to 256 bytes.
    pub fn new(delimiters: impl IntoIterator<Item: AsRef<[u8]>>, options: DelimiterOptions) -> Result<Self> {
        options.validate()?;
        let mut interests = directions(Interests::DECODE, options.decode, options.encode)?;
        interests.set(Interests::WRITE, options.encode && options.strip_delimiter);
        let delimiters: Vec<_> =
            delimiters.into_iter().map(|delimiter| delimiter.as_ref().to_vec()).collect();
        let longest = delimiters.iter().map(Vec::len).max().unwrap_or(0);
        if !(1..=MOST_DELIMITERS).contains(&delimiters.len())
            || longest > LONGEST_DELIMITER
            || delimiters.iter().any(Vec::is_empty)
        {
            return Err(invalid(format!(
                "delimiters must be 1 to {MOST_DELIMITERS} strings of 1 to {LONGEST_DELIMITER} bytes"
            )));
        }
        let mut starts: Vec<_> = delimiters.iter().map(|delimiter| delimiter[0]).collect();
        starts.sort_unstable();
        starts.dedup();
        thread_local!(static RECENT: Recent<Format> = const { Recent::new() });
        let format = Recent::share(&RECENT, Format { options, interests, delimiters, starts, longest });
        Ok(Self { format, skipping: false })
    }
}

impl Format {
    /// The first delimiter from `from` on. Unless the input `is_whole`, one that is cut off by its end
    /// might still win, and so stops the search.
    fn find(&self, input: &[u8], mut from: usize, is_whole: bool) -> Found {
        while let Some(at) = self.find_start(&input[from..]).map(|found| from + found) {
            if let Some(found) = self.look_at(input, at, is_whole) {
                return found;
            }
            from = at + 1;
        }
        Found::NoneBefore(input.len())
    }

    /// `None` if no delimiter starts at `at`.
    #[inline(always)]
    fn look_at(&self, input: &[u8], at: usize, is_whole: bool) -> Option<Found> {
        self.delimiters.iter().find_map(|delimiter| {
            // Delimiters are short, and a call to `memcmp` would cost more than the comparison.
            let equal = delimiter.iter().zip(&input[at..]).take_while(|(a, b)| a == b).count();
            if equal == delimiter.len() {
                return Some(Found::Delimiter { at, len: equal });
            }
            (!is_whole && at + equal == input.len()).then_some(Found::NoneBefore(at))
        })
    }

    #[inline]
    fn find_start(&self, bytes: &[u8]) -> Option<usize> {
        match self.starts[..] {
            [a] => memchr::memchr(a, bytes),
            [a, b] => memchr::memchr2(a, b, bytes),
            [a, b, c] => memchr::memchr3(a, b, c, bytes),
            _ => bytes.iter().position(|byte| self.starts.contains(byte)),
        }
    }

    fn message_end(&self, frame: usize, delimiter: usize) -> usize {
        if self.options.strip_delimiter { frame } else { frame + delimiter }
    }

    /// Whether `message` and the first delimiter would be cut anywhere but between the two.
    fn is_ambiguous(&self, message: &[u8]) -> bool {
        let at = match self.find(message, 0, false) {
            Found::Delimiter { .. } => return true,
            Found::NoneBefore(at) => at,
        };
        // The message ends in the start of a delimiter, which the bytes after it must not complete.
        at < message.len()
            && {
                let ending = [&message[at..], &self.delimiters[0]].concat();
                !matches!(self.find(&ending, 0, false), Found::Delimiter { at: cut, .. } if at + cut == message.len())
            }
    }
}

impl Handler for Delimiter {
    fn name(&self) -> Cow<'static, str> {
        "delimiter".into()
    }

    fn interests(&self) -> Interests {
        self.format.interests
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let (format, options) = (&*self.format, &self.format.options);
        let (frame, delimiter) =
            match format.find(input, cx.seen().saturating_sub(format.longest), cx.is_last_input()) {
                Found::Delimiter { at, len } => (at, len),
                Found::NoneBefore(at) => (at, 0),
            };
        if self.skipping || frame > options.max_frame {
            if !self.skipping {
                let text = format!("a frame is longer than max_frame, which is {} bytes", options.max_frame);
                too_long(cx, options.skip_too_long, text)?;
            }
            self.skipping = delimiter == 0;
        } else if delimiter == 0 {
            return Ok(0);
        } else {
            cx.pass(&input[..format.message_end(frame, delimiter)]);
        }
        Ok(frame + delimiter)
    }

    fn scan(&self, input: &[u8], frames: &mut Frames) {
        let (format, options) = (&*self.format, &self.format.options);
        let frame = |found| match found {
            Found::Delimiter { at, len } if at <= options.max_frame && !self.skipping => {
                Some((0..format.message_end(at, len), at + len))
            }
            _ => None,
        };
        let [start] = format.starts[..] else {
            return frames.fill(input, |rest| frame(format.find(rest, 0, false)));
        };
        let mut starts = Positions::new(start, input);
        frames.fill(input, |rest| {
            let done = input.len() - rest.len();
            frame(starts.find_map(|at| format.look_at(rest, at.checked_sub(done)?, false))?)
        });
    }

    fn framing(&self) -> Option<u64> {
        // A leading 1 tells the lengths apart.
        let [only] = &self.format.delimiters[..] else { return None };
        (only.len() < 8).then(|| only.iter().fold(1, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if message.object().is_some() {
            return cx.write(message);
        }
        let has_start = self.format.starts.iter().any(|start| contains(*start, message.bytes()));
        if has_start && self.format.is_ambiguous(message.bytes()) {
            return Err(unencodable(
                "a frame must not hold a delimiter: the delimiter codec adds one itself",
            ));
        }
        // A constant length spares the copy a call.
        match self.format.delimiters[0][..] {
            [a] => cx.emit_framed(&[], message, &[a]),
            [a, b] => cx.emit_framed(&[], message, &[a, b]),
            ref longer => cx.emit_framed(&[], message, longer),
        }
        Ok(())
    }
}
