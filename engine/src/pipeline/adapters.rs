//! Handlers with one job, made from a closure or a small trait.

use std::borrow::Cow;

use super::{Context, Handler, Interests, Message};
use crate::Result;

/// Cuts a stream into messages, one for each call.
pub trait Decoder: Send + 'static {
    /// Looks at the undecoded bytes, which are never empty. If they start with a whole message,
    /// [passes](Context::pass) it on and returns how many bytes it took. Otherwise returns 0, and is
    /// called again when there are more. Passing a part of `input` copies nothing.
    ///
    /// An error closes the channel even if a handler takes it, since the stream's position is lost.
    /// To skip bad bytes instead, [`report`](Context::report) the error and take them.
    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize>;
}

impl<F: FnMut(&mut Context<'_>, &[u8]) -> Result<usize> + Send + 'static> Decoder for F {
    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        self(cx, input)
    }
}

/// Turns outbound messages into others, in the end into bytes.
pub trait Encoder: Send + 'static {
    /// [Writes](Context::write) what `message` becomes, or the message itself if it is not for this encoder.
    fn encode(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()>;
}

impl<F: FnMut(&mut Context<'_>, &Message<'_>) -> Result<()> + Send + 'static> Encoder for F {
    fn encode(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        self(cx, message)
    }
}

/// A handler that only decodes.
pub fn decoder(decoder: impl Decoder) -> impl Handler {
    Decoding(decoder)
}

/// A handler that only encodes.
pub fn encoder(encoder: impl Encoder) -> impl Handler {
    Encoding(encoder)
}

/// A handler that only receives messages.
pub fn on_message(
    receive: impl FnMut(&mut Context<'_>, &Message<'_>) -> Result<()> + Send + 'static,
) -> impl Handler {
    Receiving(receive)
}

struct Decoding<D>(D);

impl<D: Decoder> Handler for Decoding<D> {
    fn name(&self) -> Cow<'static, str> {
        "decoder".into()
    }

    fn interests(&self) -> Interests {
        Interests::DECODE
    }

    fn decode(&mut self, cx: &mut Context<'_>, input: &[u8]) -> Result<usize> {
        self.0.decode(cx, input)
    }
}

struct Encoding<E>(E);

impl<E: Encoder> Handler for Encoding<E> {
    fn name(&self) -> Cow<'static, str> {
        "encoder".into()
    }

    fn interests(&self) -> Interests {
        Interests::WRITE
    }

    fn on_write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        cx.watched(|cx| self.0.encode(cx, message))
    }
}

struct Receiving<F>(F);

impl<F: FnMut(&mut Context<'_>, &Message<'_>) -> Result<()> + Send + 'static> Handler for Receiving<F> {
    fn name(&self) -> Cow<'static, str> {
        "on_message".into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        self.0(cx, message)
    }
}
