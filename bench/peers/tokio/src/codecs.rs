//! Codecs that search with memchr, which makes them faster than tokio-util's own for lines and delimiters.

use std::io;

use bytes::{BufMut, BytesMut};
use tokio_util::codec::{Decoder, Encoder};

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

    fn encode(&mut self, message: BytesMut, output: &mut BytesMut) -> io::Result<()> {
        output.extend_from_slice(&message);
        if !matches!(self, Cut::Fixed(_)) {
            output.put_u8(self.ending());
        }
        Ok(())
    }
}
