//! Frames the pieces of an outgoing body.

use std::io::Write;

use smallvec::SmallVec;

use super::body::Length;
use crate::options::invalid;
use crate::{Message, Result};

/// A body up to this size is copied behind its head or chunk size, so that they travel as one write.
pub(super) const LARGEST_JOINED: usize = 4096;

pub(super) type Parts<'a> = SmallVec<[Message<'a>; 4]>;

/// The size of a payload that can be a body: bytes, text or a file.
#[inline]
pub(super) fn size_of_body(parts: &[Message<'_>]) -> Result<u64> {
    match parts {
        [only] if only.object().is_some() => match only.file() {
            Some(file) => Ok(file.len()),
            None => Err(invalid(format!("a body is bytes, text or a file, not {only:?}"))),
        },
        _ => Ok(parts.iter().map(|part| part.bytes().len() as u64).sum()),
    }
}

/// Whether a body of this size is one to copy.
#[inline]
pub(super) fn is_joined(parts: &[Message<'_>], size: u64) -> bool {
    size <= LARGEST_JOINED as u64 && parts.first().is_none_or(|part| part.object().is_none())
}

/// What is still to be written of a streamed body.
#[derive(Clone, Copy)]
pub(super) struct BodyWriter(pub(super) Length);

impl BodyWriter {
    /// The writes that carry `piece`, which may borrow from `scratch`.
    pub(super) fn frame<'a>(&mut self, piece: &[Message<'a>], scratch: &'a mut Vec<u8>) -> Result<Parts<'a>> {
        let size = size_of_body(piece)?;
        match &mut self.0 {
            // An empty chunk would end the body.
            _ if size == 0 => return Ok(Parts::new()),
            Length::Exactly(left) if size > *left => {
                return Err(invalid(format!("Content-Length leaves {left} bytes for a piece of {size}")));
            }
            Length::Exactly(left) => *left -= size,
            Length::UntilClose => {}
            Length::Chunked => {
                write!(scratch, "{size:x}\r\n")?;
                if is_joined(piece, size) {
                    piece.iter().for_each(|part| scratch.extend_from_slice(part.bytes()));
                    scratch.extend_from_slice(b"\r\n");
                    return Ok(Parts::from_elem(scratch[..].into(), 1));
                }
                return Ok([&[scratch[..].into()], piece, &["\r\n".into()]]
                    .into_iter()
                    .flatten()
                    .copied()
                    .collect());
            }
        }
        Ok(piece.into())
    }

    /// The writes that end the body.
    pub(super) fn end<'a>(self) -> Result<Parts<'a>> {
        match self.0 {
            Length::Chunked => Ok(Parts::from_elem("0\r\n\r\n".into(), 1)),
            Length::Exactly(0) | Length::UntilClose => Ok(Parts::new()),
            Length::Exactly(left) => {
                Err(invalid(format!("the body is {left} bytes short of Content-Length")))
            }
        }
    }
}
