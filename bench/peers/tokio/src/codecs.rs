//! Codecs without options, which are faster than tokio-util's own.

use std::io;

use bytes::{Buf, BytesMut};
use tokio_util::codec::{Decoder, Encoder};

pub struct LengthPrefixed;

impl Decoder for LengthPrefixed {
    type Item = BytesMut;
    type Error = io::Error;

    #[inline(always)]
    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let Some(prefix) = input.first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*prefix) as usize;
        if input.len() < 4 + length {
            input.reserve(4 + length - input.len());
            return Ok(None);
        }
        input.advance(4);
        Ok(Some(input.split_to(length)))
    }
}

impl<T: AsRef<[u8]>> Encoder<T> for LengthPrefixed {
    type Error = io::Error;

    #[inline(always)]
    fn encode(&mut self, frame: T, output: &mut BytesMut) -> io::Result<()> {
        output.extend_from_slice(&(frame.as_ref().len() as u32).to_be_bytes());
        output.extend_from_slice(frame.as_ref());
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Cut {
    Lines,
    Text,
    Delimiter,
    Fixed(usize),
}

impl Cut {
    fn ending(self) -> u8 {
        if matches!(self, Cut::Delimiter) { 0 } else { b'\n' }
    }
}

pub struct Cutter {
    cut: Cut,
    searched: usize,
}

impl Cutter {
    pub fn new(cut: Cut) -> Self {
        Self { cut, searched: 0 }
    }
}

impl Decoder for Cutter {
    type Item = BytesMut;
    type Error = io::Error;

    #[inline(always)]
    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        if let Cut::Fixed(size) = self.cut {
            return Ok((input.len() >= size).then(|| input.split_to(size)));
        }
        let Some(found) = memchr::memchr(self.cut.ending(), &input[self.searched..]) else {
            self.searched = input.len();
            return Ok(None);
        };
        let mut message = input.split_to(std::mem::take(&mut self.searched) + found + 1);
        message.truncate(message.len() - if message.ends_with(b"\r\n") { 2 } else { 1 });
        if let Cut::Text = self.cut {
            str::from_utf8(&message).map_err(io::Error::other)?;
        }
        Ok(Some(message))
    }
}

impl Encoder<BytesMut> for Cut {
    type Error = io::Error;

    #[inline(always)]
    fn encode(&mut self, message: BytesMut, output: &mut BytesMut) -> io::Result<()> {
        output.extend_from_slice(&message);
        if !matches!(self, Cut::Fixed(_)) {
            output.extend_from_slice(&[self.ending()]);
        }
        Ok(())
    }
}
