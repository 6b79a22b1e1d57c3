//! Reads and peeks, the same for every kind of buffer.

use super::IntFormat;
use crate::Result;

/// Reads from a flat or composite buffer. Asking for more than is readable is an `OutOfBounds` error,
/// and changes nothing.
pub trait ReadBytes {
    /// The number of readable bytes.
    fn readable(&self) -> usize;

    /// Fills `target` from `offset` bytes past the read index, which stays where it is.
    fn peek_into(&self, offset: usize, target: &mut [u8]) -> Result<()>;

    /// Passes over `count` readable bytes.
    fn skip(&mut self, count: usize) -> Result<()>;

    /// Fills `target` and moves the read index past those bytes.
    #[inline]
    fn read_into(&mut self, target: &mut [u8]) -> Result<()> {
        self.peek_into(0, target)?;
        self.skip(target.len())
    }

    /// The integer `offset` bytes past the read index, which stays where it is.
    #[inline]
    fn peek_int(&self, offset: usize, format: IntFormat) -> Result<i128> {
        let mut bytes = [0; 8];
        self.peek_into(offset, &mut bytes[..format.width()])?;
        Ok(format.decode(bytes))
    }

    /// Reads an integer.
    #[inline]
    fn read_int(&mut self, format: IntFormat) -> Result<i128> {
        let value = self.peek_int(0, format)?;
        self.skip(format.width())?;
        Ok(value)
    }

    /// Checks that `count` bytes at `offset` are readable, before memory is set aside for them.
    fn check_readable(&self, offset: usize, count: usize) -> Result<()> {
        super::bounds::span(offset, count, self.readable()).map(drop)
    }
}
