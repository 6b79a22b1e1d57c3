//! Frames that all have the same size.

use std::borrow::Cow;

use super::{directions, unencodable};
use crate::options::{LARGEST_SIZE, Options, invalid, options};
use crate::{Context, Frames, Handler, Interests, Message, Result};

options! {
    /// The options of [`FixedLength`].
    pub struct FixedLengthOptions {
        /// Whether to decode what arrives. Default on.
        decode: bool = true;
        /// Whether to check the size of what is written. Default on.
        encode: bool = true;
    }
}

/// Frames of one size. Writing refuses any other, which would shift every frame after it.
#[derive(Clone, Debug)]
pub struct FixedLength {
    length: usize,
    interests: Interests,
}

impl FixedLength {
    /// Frames of `length` bytes.
    pub fn new(length: usize, options: FixedLengthOptions) -> Result<Self> {
        options.validate()?;
        if !(1..=LARGEST_SIZE).contains(&length) {
            return Err(invalid(format!("length must be an integer from 1 to {LARGEST_SIZE}, not {length}")));
        }
        Ok(Self { length, interests: directions(Interests::DECODE, options.decode, options.encode)? })
    }
}

impl Handler for FixedLength {
    fn name(&self) -> Cow<'static, str> {
        "fixed_length".into()
    }

    fn interests(&self) -> Interests {
        self.interests
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        let Some(frame) = input.get(..self.length) else {
            cx.need(self.length);
            return Ok(0);
        };
        cx.pass(frame);
        Ok(self.length)
    }

    fn scan(&self, input: &[u8], frames: &mut Frames) {
        frames.fill(input, |rest| (self.length <= rest.len()).then_some((0..self.length, self.length)));
    }

    fn framing(&self) -> Option<u64> {
        Some(self.length as u64)
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let size = message.file().map_or(message.bytes().len(), |file| file.len() as usize);
        if size != self.length && (message.object().is_none() || message.file().is_some()) {
            return Err(unencodable(format!("a frame must have {} bytes, not {size}", self.length)));
        }
        cx.write(message)
    }
}
