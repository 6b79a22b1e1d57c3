//! MQTT's integers, strings and fixed header.
//!
//! ```text
//! | type: 4 bits | flags: 4 bits | length of the rest: 1 to 4 bytes of 7 bits, lowest first | the rest |
//! ```

use crate::options::invalid;
use crate::{Context, Error, ErrorKind, Result};

const LARGEST_VARIABLE: usize = (1 << 28) - 1;

/// With its fixed header.
pub(super) const LARGEST_PACKET: usize = LARGEST_VARIABLE + 5;

#[cold]
pub(super) fn malformed(fault: &str) -> Error {
    Error::new(ErrorKind::Protocol, format!("a malformed MQTT packet: {fault}"))
}

/// A variable byte integer and its size, or `None` if it is not all there.
#[inline]
fn variable(bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(4).enumerate() {
        value |= usize::from(byte & 0x7F) << (7 * index);
        if byte & 0x80 == 0 {
            return Ok(Some((value, index + 1)));
        }
    }
    if bytes.len() < 4 { Ok(None) } else { Err(malformed("a length has more than four bytes")) }
}

/// The packet at the start of a decoder's input, once it is whole.
#[inline]
pub(super) fn next_frame<'a>(
    cx: &mut Context<'_>,
    input: &'a [u8],
    limit: usize,
) -> Result<Option<&'a [u8]>> {
    let Some((length, width)) = variable(input.get(1..).unwrap_or_default())? else { return Ok(None) };
    let size = 1 + width + length;
    if size > limit {
        let text = format!("an MQTT packet of {size} bytes is past the max_packet of {limit}");
        return Err(Error::new(ErrorKind::FrameTooLong, text));
    }
    if size > input.len() {
        cx.need(size);
    }
    Ok(input.get(..size))
}

/// What is left of a whole packet.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| malformed("it ends inside a field"))
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub(super) fn two_bytes(&mut self) -> Result<u16> {
        self.take(2).map(|it| u16::from_be_bytes([it[0], it[1]]))
    }

    #[inline]
    pub(super) fn variable(&mut self) -> Result<usize> {
        let (value, width) = variable(self.0)?.ok_or_else(|| malformed("it ends inside a length"))?;
        self.take(width).map(|_| value)
    }

    #[inline]
    pub(super) fn binary(&mut self) -> Result<&'a [u8]> {
        let length = self.two_bytes()?;
        self.take(length.into())
    }

    #[inline]
    pub(super) fn text(&mut self) -> Result<&'a str> {
        let text = str::from_utf8(self.binary()?).ok().filter(|it| !it.as_bytes().contains(&0));
        text.ok_or_else(|| malformed("a string is not UTF-8, or holds NUL"))
    }
}

pub(super) fn variable_width(value: usize) -> usize {
    1 + [1 << 7, 1 << 14, 1 << 21].iter().filter(|step| value >= **step).count()
}

#[inline]
pub(super) fn put_variable(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) fn check_variable(what: &str, value: usize) -> Result<()> {
    match value {
        ..=LARGEST_VARIABLE => Ok(()),
        _ => Err(invalid(format!("{what} can be at most {LARGEST_VARIABLE}, not {value}"))),
    }
}

/// Errors never quote the value, which may be a password.
pub(super) fn put_binary(out: &mut Vec<u8>, what: &str, bytes: &[u8]) -> Result<()> {
    let length = u16::try_from(bytes.len())
        .map_err(|_| invalid(format!("{what} can have at most 65535 bytes, not {}", bytes.len())))?;
    out.extend_from_slice(&length.to_be_bytes());
    out.extend_from_slice(bytes);
    Ok(())
}

pub(super) fn put_text(out: &mut Vec<u8>, what: &str, text: &str) -> Result<()> {
    if text.contains('\0') {
        return Err(invalid(format!("{what} cannot hold NUL")));
    }
    put_binary(out, what, text.as_bytes())
}
