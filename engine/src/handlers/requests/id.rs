//! What ties a reply to its request.

use std::fmt;

use smallvec::SmallVec;

use crate::{Message, Result};

/// The bytes that a request and its reply have in common. A number counts as its decimal digits.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RequestId(SmallVec<[u8; 24]>);

impl From<&[u8]> for RequestId {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

impl From<&str> for RequestId {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<u64> for RequestId {
    fn from(number: u64) -> Self {
        number.to_string().as_str().into()
    }
}

impl fmt::Debug for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

/// Finds a message's id, if it has one.
pub(super) type Extractor = Box<dyn Fn(&Message<'_>) -> Result<Option<RequestId>> + Send + Sync>;

pub(super) fn bytes_at(offset: usize, length: usize) -> Extractor {
    Box::new(move |message| Ok(message.bytes().get(offset..offset + length).map(RequestId::from)))
}
