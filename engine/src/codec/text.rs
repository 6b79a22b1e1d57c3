//! Frames as UTF-8 text.

use std::borrow::Cow;

use super::{directions, unencodable};
use crate::options::{Options, options};
use crate::{Context, Handler, Interests, Message, MessageKind, Result};

options! {
    /// The options of [`Text`].
    pub struct TextOptions {
        /// Whether to decode what arrives. Default on.
        decode: bool = true;
        /// Whether to check what is written. Default on.
        encode: bool = true;
    }
}

/// Checks that each frame is UTF-8, in both directions, and marks it as [text](MessageKind::Text).
/// It belongs after a codec that finds the frames, since TCP may split a character.
#[derive(Clone, Debug)]
pub struct Text(Interests);

impl Text {
    /// Checks the options.
    pub fn new(options: TextOptions) -> Result<Self> {
        options.validate()?;
        directions(Interests::MESSAGE, options.decode, options.encode).map(Self)
    }
}

impl Default for Text {
    fn default() -> Self {
        Self(Interests::MESSAGE | Interests::WRITE | Interests::FILES)
    }
}

impl Handler for Text {
    fn name(&self) -> Cow<'static, str> {
        "text".into()
    }

    fn interests(&self) -> Interests {
        self.0
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.pass(if message.kind() == MessageKind::Binary { message.to_text()? } else { *message });
        Ok(())
    }

    fn framing(&self) -> Option<u64> {
        Some(0)
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        if message.kind() != MessageKind::Binary {
            return cx.write(message);
        }
        cx.write(message.to_text().map_err(|error| unencodable(error.message()))?)
    }
}
