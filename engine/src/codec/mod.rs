//! Handlers that turn a stream into frames and back. They use only the API that users have.
//!
//! Each one decodes and encodes, and writing a frame adds just what decoding it takes away. Objects pass
//! through untouched. Decoding costs linear time, and never depends on how the input was split.

mod delimiter;
mod fixed_length;
mod length_field;
mod lines;
mod search;
mod text;

pub use delimiter::{Delimiter, DelimiterOptions};
pub use fixed_length::{FixedLength, FixedLengthOptions};
pub use length_field::{LengthField, LengthFieldOptions};
pub use lines::{Lines, LinesOptions};
pub use text::{Text, TextOptions};

use crate::options::invalid;
use crate::{Context, Error, ErrorKind, Interests, Result};

const DEFAULT_MAX_FRAME: usize = 1 << 20;

/// The interests of a codec whose `decode` and `encode` options are as given.
fn directions(inbound: Interests, decode: bool, encode: bool) -> Result<Interests> {
    match (decode, encode) {
        (true, true) => Ok(inbound | Interests::WRITE | Interests::FILES),
        (true, false) => Ok(inbound),
        (false, true) => Ok(Interests::WRITE | Interests::FILES),
        (false, false) => Err(invalid("options decode and encode cannot both be off")),
    }
}

/// Fails the decoder, or only reports the frame if it is to be skipped.
#[cold]
fn too_long(cx: &mut Context<'_>, skip: bool, text: String) -> Result<()> {
    let error = Error::new(ErrorKind::FrameTooLong, text);
    if !skip {
        return Err(error);
    }
    cx.report(error);
    Ok(())
}

#[cold]
fn unencodable(text: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unencodable, text)
}
