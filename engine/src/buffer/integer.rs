//! Integers as bytes.

use crate::{Error, ErrorKind, Result};

/// Which end of an integer comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    /// The most significant byte first, as in most network protocols.
    #[default]
    Big,
    /// The least significant byte first.
    Little,
}

/// How an integer is laid out. Values travel as `i128`, which holds those of every format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntFormat {
    width: usize,
    signed: bool,
    order: ByteOrder,
}

impl IntFormat {
    /// An integer of `width` bytes, from 1 to 8. Signed ones are in two's complement.
    #[inline]
    pub fn new(width: usize, signed: bool, order: ByteOrder) -> Result<Self> {
        if !(1..=8).contains(&width) {
            return Err(Error::new(ErrorKind::InvalidArgument, format!("width must be 1 to 8, not {width}")));
        }
        Ok(Self { width, signed, order })
    }

    /// An unsigned integer of `width` bytes, from 1 to 8.
    #[inline]
    pub fn unsigned(width: usize, order: ByteOrder) -> Result<Self> {
        Self::new(width, false, order)
    }

    /// A signed integer of `width` bytes, from 1 to 8.
    #[inline]
    pub fn signed(width: usize, order: ByteOrder) -> Result<Self> {
        Self::new(width, true, order)
    }

    /// The number of bytes.
    #[inline]
    pub fn width(self) -> usize {
        self.width
    }

    /// The value of the first `width` of `bytes`.
    #[inline]
    pub(super) fn decode(self, bytes: [u8; 8]) -> i128 {
        let unused = self.unused_bits();
        let at_top = match self.order {
            ByteOrder::Big => u64::from_be_bytes(bytes),
            ByteOrder::Little => u64::from_le_bytes(bytes) << unused,
        };
        if self.signed { (at_top as i64 >> unused).into() } else { (at_top >> unused).into() }
    }

    /// The bytes of `value`, kept in `scratch`.
    #[inline]
    pub(super) fn encode(self, value: i128, scratch: &mut [u8; 8]) -> Result<&[u8]> {
        *scratch = match self.order {
            ByteOrder::Big => ((value as u64) << self.unused_bits()).to_be_bytes(),
            ByteOrder::Little => (value as u64).to_le_bytes(),
        };
        if self.decode(*scratch) == value { Ok(&scratch[..self.width]) } else { Err(self.misfit(value)) }
    }

    #[inline]
    fn unused_bits(self) -> usize {
        64 - 8 * self.width
    }

    #[cold]
    fn misfit(self, value: i128) -> Error {
        let values = 1i128 << (8 * self.width);
        let least = if self.signed { -values / 2 } else { 0 };
        let (width, most) = (self.width, least + values - 1);
        let message = format!("{value} does not fit a {width}-byte integer, which holds {least} to {most}");
        Error::new(ErrorKind::InvalidArgument, message)
    }
}
