//! The header of a frame:
//!
//! ```text
//! | FIN | RSV1 RSV2 RSV3 | opcode: 4 | MASK | length: 7 | longer length: 0, 16 or 64 | key: 0 or 32 |
//! ```

pub(super) const FIN: u8 = 0x80;
/// RSV1, as permessage-deflate uses it.
pub(super) const COMPRESSED: u8 = 0x40;
pub(super) const UNASSIGNED: u8 = 0x30;
pub(super) const OPCODE: u8 = 0x0f;

pub(super) const CONTINUATION: u8 = 0;
pub(super) const TEXT: u8 = 1;
pub(super) const BINARY: u8 = 2;
pub(super) const CLOSE: u8 = 8;
pub(super) const PING: u8 = 9;
pub(super) const PONG: u8 = 10;

/// The longest payload that the second byte can declare, which is also the limit of a control frame.
pub(super) const LONGEST_SHORT: usize = 125;
pub(super) const LONGEST_HEADER: usize = 14;

const MASKED: u8 = 0x80;
const LENGTH_16: u8 = 126;
const LENGTH_64: u8 = 127;

pub(super) type Key = [u8; 4];

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The flags and the opcode.
    pub(super) first: u8,
    pub(super) key: Option<Key>,
    /// The payload's length.
    pub(super) len: u64,
}

impl Header {
    /// The header at the start of `input` and what follows it, if all of it is there.
    #[inline(always)]
    pub(super) fn parse(input: &[u8]) -> Option<(Self, &[u8])> {
        let (&[first, second], rest) = input.split_first_chunk()?;
        let (len, rest) = match second & !MASKED {
            short @ ..LENGTH_16 => (short.into(), rest),
            LENGTH_16 => rest.split_first_chunk().map(|(it, rest)| (u16::from_be_bytes(*it).into(), rest))?,
            _ => rest.split_first_chunk().map(|(it, rest)| (u64::from_be_bytes(*it), rest))?,
        };
        let (key, rest) = match second & MASKED {
            0 => (None, rest),
            _ => rest.split_first_chunk().map(|(key, rest)| (Some(*key), rest))?,
        };
        Some((Self { first, key, len }, rest))
    }

    /// Writes the header at the start of `room`, and returns its size.
    #[inline(always)]
    pub(super) fn write(self, room: &mut [u8]) -> usize {
        let (declared, size) = match u16::try_from(self.len) {
            Ok(len) if usize::from(len) <= LONGEST_SHORT => (len as u8, 2),
            Ok(len) => {
                room[2..4].copy_from_slice(&len.to_be_bytes());
                (LENGTH_16, 4)
            }
            Err(_) => {
                room[2..10].copy_from_slice(&self.len.to_be_bytes());
                (LENGTH_64, 10)
            }
        };
        room[..2].copy_from_slice(&[self.first, declared]);
        let Some(key) = self.key else { return size };
        room[1] |= MASKED;
        room[size..][..key.len()].copy_from_slice(&key);
        size + key.len()
    }
}

// A server's usual headers. Each is made as one number, since loading bytes that were stored one by one
// stalls the processor for longer than the rest of a write takes.

#[inline(always)]
pub(super) fn short_header(first: u8, len: u16) -> [u8; 2] {
    (u16::from(first) | len << 8).to_le_bytes()
}

#[inline(always)]
pub(super) fn medium_header(first: u8, len: u16) -> [u8; 4] {
    (u32::from(first) | u32::from(LENGTH_16) << 8 | u32::from(len.swap_bytes()) << 16).to_le_bytes()
}
