//! What can be written or passed on.

use smallvec::SmallVec;

use super::{Message, OwnedMessage};
use crate::Object;
use crate::buffer::{AnyBuffer, Buffer, Composite};

/// One message, in one piece or several: bytes, text, a buffer, a composite, or an object.
///
/// Calls only borrow a payload, and take their own copy or reference if they need one.
pub trait Payload {
    /// Shows the pieces to `take`. An object is always a single piece.
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R;
}

impl<T: Payload + ?Sized> Payload for &T {
    #[inline(always)]
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        (**self).with_parts(take)
    }
}

impl Payload for Message<'_> {
    #[inline(always)]
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        take(std::slice::from_ref(self))
    }
}

macro_rules! single_part {
    ($($type:ty => $borrowed:ty),*) => {$(
        impl Payload for $type {
            #[inline(always)]
            fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
                let borrowed: &$borrowed = self;
                take(&[borrowed.into()])
            }
        }
    )*};
}
single_part!([u8] => [u8], Vec<u8> => [u8], str => str, String => str);
single_part!(Buffer => Buffer, Object => Object, OwnedMessage => OwnedMessage);

impl<const N: usize> Payload for [u8; N] {
    #[inline(always)]
    fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
        self[..].with_parts(take)
    }
}

macro_rules! several_parts {
    ($($type:ty),*) => {$(
        impl Payload for $type {
            fn with_parts<R>(&self, take: impl FnOnce(&[Message<'_>]) -> R) -> R {
                take(&self.parts().map(Message::from).collect::<SmallVec<[_; 4]>>())
            }
        }
    )*};
}
several_parts!(Composite, AnyBuffer);
