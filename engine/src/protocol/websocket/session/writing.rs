//! From messages to frames. Each message is one frame.

use super::{Role, Session};
use crate::buffer::Buffer;
use crate::protocol::websocket::deflate::{Deflater, SMALLEST_WINDOW, Tuning};
use crate::protocol::websocket::extension::Agreement;
use crate::protocol::websocket::frame::*;
use crate::protocol::websocket::{WebSocketOptions, mask};
use crate::{Context, Error, ErrorKind, Message, MessageKind, Result};

/// A masked frame with at most this payload is made on the stack.
const LONGEST_ON_STACK: usize = 256 - LONGEST_HEADER;

/// Tells our encodings of a broadcast from those of other handlers.
const ENCODING: u64 = u64::from_be_bytes(*b"deflat\0\0");

impl Session {
    #[inline(always)]
    pub(super) fn write(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let first = match message.kind() {
            MessageKind::Binary => FIN | BINARY,
            MessageKind::Text => FIN | TEXT,
            MessageKind::Object => return self.write_object(cx, message),
        };
        let len = message.bytes().len();
        if self.role == Role::Client || self.compression_for(len).is_some() {
            return self.write_any(cx, first, message);
        }
        match u16::try_from(len) {
            Ok(short) if len <= LONGEST_SHORT => cx.emit_framed(&short_header(first, short), message, &[]),
            Ok(medium) => cx.emit_framed(&medium_header(first, medium), message, &[]),
            Err(_) => return self.write_any(cx, first, message),
        }
        Ok(())
    }

    /// All that the bytes of a message depend on, unless they are this connection's own.
    pub(super) fn shared_framing(&self) -> Option<u64> {
        let WebSocketOptions { compress_from, compression_level, .. } = *self.options;
        match (self.role, self.deflate) {
            (Role::Server, None) => Some(0),
            (Role::Server, Some(Agreement { window_bits, keeps_own_context: false, .. })) => {
                Some((compress_from << 16 | compression_level << 8) as u64 | u64::from(window_bits))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn compression_for(&self, len: usize) -> Option<Agreement> {
        self.deflate.filter(|it| len >= self.options.compress_from && it.window_bits >= SMALLEST_WINDOW)
    }

    #[inline(never)]
    fn write_any(&mut self, cx: &mut Context<'_>, first: u8, message: &Message<'_>) -> Result<()> {
        match self.compression_for(message.bytes().len()) {
            Some(agreement) => self.write_compressed(cx, first, message, agreement),
            None => self.emit_frame(cx, first, message),
        }
    }

    #[inline(never)]
    fn write_compressed(
        &mut self,
        cx: &mut Context<'_>,
        first: u8,
        message: &Message<'_>,
        Agreement { window_bits, keeps_own_context, .. }: Agreement,
    ) -> Result<()> {
        let (level, bytes) = (self.options.compression_level as u8, message.bytes());
        let tuning = Tuning { level, window_bits };
        let compressed = if keeps_own_context {
            let deflater = self.busy().deflater.get_or_insert_with(|| Box::new(Deflater::new(tuning)));
            deflater.compress(bytes).inspect(|_| self.account(cx))?
        } else {
            let key = ENCODING | u64::from(u16::from_be_bytes([level, window_bits]));
            cx.encode_once(key, message, || Deflater::compress_alone(tuning, bytes))?
        };
        // A stream with a context has taken the message in, so the peer's has to as well.
        if keeps_own_context || compressed.len() < bytes.len() {
            self.emit_frame(cx, first | COMPRESSED, &(&compressed).into())
        } else {
            self.emit_frame(cx, first, message)
        }
    }

    #[inline(always)]
    fn emit_frame(&self, cx: &mut Context<'_>, first: u8, payload: &Message<'_>) -> Result<()> {
        let bytes = payload.bytes();
        if self.role == Role::Server {
            let room = &mut [0; LONGEST_HEADER];
            let size = Header { first, key: None, len: bytes.len() as u64 }.write(room);
            cx.emit_framed(&room[..size], payload, &[]);
        } else if bytes.len() <= LONGEST_ON_STACK {
            let room = &mut [0; LONGEST_HEADER + LONGEST_ON_STACK];
            let size = write_frame(first, Some(mask::new_key()?), bytes, room);
            cx.emit(&room[..size]);
        } else {
            cx.emit(frame_in_buffer(first, Some(mask::new_key()?), bytes)?);
        }
        Ok(())
    }

    pub(super) fn control_frame(&self, opcode: u8, payload: &[u8]) -> Result<Buffer> {
        frame_in_buffer(FIN | opcode, (self.role == Role::Client).then(mask::new_key).transpose()?, payload)
    }

    /// A file is one binary message. Other objects are for the handlers before this one.
    #[cold]
    fn write_object(&self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let Some(file) = message.file() else { return cx.write(message) };
        if self.role == Role::Client {
            let text = "a WebSocket client has to mask what it sends, so write the file's bytes";
            return Err(Error::new(ErrorKind::Unencodable, text));
        }
        let room = &mut [0; LONGEST_HEADER];
        let size = Header { first: FIN | BINARY, key: None, len: file.len() }.write(room);
        cx.emit_framed(&room[..size], message, &[]);
        Ok(())
    }
}

fn frame_in_buffer(first: u8, key: Option<Key>, payload: &[u8]) -> Result<Buffer> {
    let mut frame = Buffer::new();
    frame.write_with(LONGEST_HEADER + payload.len(), |room| write_frame(first, key, payload, room))?;
    Ok(frame)
}

#[inline(always)]
fn write_frame(first: u8, key: Option<Key>, payload: &[u8], room: &mut [u8]) -> usize {
    let size = Header { first, key, len: payload.len() as u64 }.write(room);
    mask::apply(key.unwrap_or_default(), payload, &mut room[size..]);
    size + payload.len()
}
