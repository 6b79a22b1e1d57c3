//! Puts one message together from its frames, unmasking, inflating and checking each piece as it comes.

use super::close::Fault;
use super::frame::{FIN, Header, Key, OPCODE, TEXT};
use super::inflate::Inflater;
use super::mask;
use crate::OwnedMessage;
use crate::buffer::Buffer;

/// A declared size earns memory only in proportion to the bytes that have really arrived.
const ROOM_PER_BYTE_RECEIVED: usize = 8;

/// Compressed bytes are unmasked on the stack, this many at a time. A multiple of the key's size.
const UNMASKED_AT_ONCE: usize = 2048;

pub(super) struct Gathering {
    message: Buffer,
    /// For text: how much of it is known to be UTF-8.
    checked: Option<usize>,
    pub(super) inflater: Option<Box<Inflater>>,
    /// How much of the current frame is still to come, and its key from there on.
    left: u64,
    key: Option<Key>,
    is_last_frame: bool,
}

impl Gathering {
    /// For the message that starts with `header`.
    pub(super) fn new(header: Header, inflater: Option<Box<Inflater>>) -> Self {
        let checked = (header.first & OPCODE == TEXT).then_some(0);
        Self { message: Buffer::new(), checked, inflater, left: 0, key: None, is_last_frame: false }
    }

    pub(super) fn begin_frame(&mut self, header: Header, limit: usize) -> Result<(), Fault> {
        // Deflate makes random bytes a little longer, but no sane one doubles them.
        let allowed = if self.inflater.is_some() { limit * 2 + 64 } else { limit - self.message.len() };
        if header.len > allowed as u64 {
            return Err(Fault::too_long(limit));
        }
        (self.left, self.key, self.is_last_frame) = (header.len, header.key, header.first & FIN != 0);
        Ok(())
    }

    pub(super) fn is_inside_frame(&self) -> bool {
        self.left > 0
    }

    pub(super) fn is_whole(&self) -> bool {
        self.is_last_frame && self.left == 0
    }

    pub(super) fn len(&self) -> usize {
        self.message.len()
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.message.capacity() + self.inflater.as_ref().map_or(0, |it| it.size())
    }

    /// Takes the part of `input` that belongs to the current frame, and returns its length.
    pub(super) fn take(&mut self, input: &[u8], limit: usize) -> Result<usize, Fault> {
        let piece = &input[..self.left.min(input.len() as u64) as usize];
        let key = self.key;
        self.left -= piece.len() as u64;
        self.key = key.map(|key| mask::after(key, piece.len()));
        let appended =
            if self.inflater.is_some() { self.inflate(piece, key, limit) } else { self.copy(piece, key) };
        // The fault that comes first in the stream wins, so the result does not depend on the pieces.
        self.check_text(limit, self.is_whole() && appended.is_ok() && self.len() <= limit)?;
        if self.len() > limit {
            return Err(Fault::too_long(limit));
        }
        appended.map(|()| piece.len())
    }

    pub(super) fn into_message(self) -> OwnedMessage {
        if self.checked.is_some() {
            OwnedMessage::Text(self.message)
        } else {
            OwnedMessage::Binary(self.message)
        }
    }

    fn copy(&mut self, piece: &[u8], key: Option<Key>) -> Result<(), Fault> {
        if self.message.spare_capacity() < piece.len() {
            let earned = (self.len() + piece.len()) * (ROOM_PER_BYTE_RECEIVED - 1);
            self.message.reserve(piece.len() + earned.min(self.left as usize))?;
        }
        self.message.write_with(piece.len(), |room| {
            match key {
                Some(key) => mask::apply(key, piece, room),
                None => room.copy_from_slice(piece),
            }
            piece.len()
        })?;
        Ok(())
    }

    fn inflate(&mut self, piece: &[u8], key: Option<Key>, limit: usize) -> Result<(), Fault> {
        let is_whole = self.is_whole();
        let (Some(inflater), message) = (&mut self.inflater, &mut self.message) else { return Ok(()) };
        if message.capacity() == 0 {
            message.reserve(Inflater::room_for(piece.len()).min(limit + 1))?;
        }
        if let Some(key) = key {
            let mut unmasked = [0; UNMASKED_AT_ONCE];
            for part in piece.chunks(UNMASKED_AT_ONCE) {
                mask::apply(key, part, &mut unmasked);
                inflater.inflate(&unmasked[..part.len()], message, limit)?;
            }
        } else {
            inflater.inflate(piece, message, limit)?;
        }
        if is_whole { inflater.finish(message, limit) } else { Ok(()) }
    }

    fn check_text(&mut self, limit: usize, is_whole: bool) -> Result<(), Fault> {
        let Some(checked) = &mut self.checked else { return Ok(()) };
        let unchecked = &self.message[*checked..self.message.len().min(limit)];
        match simdutf8::compat::from_utf8(unchecked) {
            Ok(_) => *checked += unchecked.len(),
            Err(cut_off) if cut_off.error_len().is_none() && !is_whole => *checked += cut_off.valid_up_to(),
            Err(error) => {
                let at = *checked + error.valid_up_to();
                return Err(Fault::payload(format!("a text message is not UTF-8 at byte {at}")));
            }
        }
        Ok(())
    }
}
