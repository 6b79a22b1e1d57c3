//! Searches for a byte that is most likely near, where a call to `memchr` costs more than the search.

use memchr::memchr;
use wide::u8x16;

/// From this distance on, `memchr` and its wider vectors win.
const FAR: usize = 256;

const BLOCK: usize = u64::BITS as usize;

#[inline(always)]
pub(super) fn contains(byte: u8, haystack: &[u8]) -> bool {
    let Some(last) = haystack.last_chunk().filter(|_| haystack.len() < FAR) else {
        return if haystack.len() < FAR {
            haystack.iter().fold(false, |found, it| found | (*it == byte))
        } else {
            memchr(byte, haystack).is_some()
        };
    };
    haystack.as_chunks().0.iter().fold(equal(byte, last), |found, lane| found | equal(byte, lane)).any()
}

/// Where `byte` is in `haystack`, in order. Blocks are compared ahead of the matches that are handed
/// out, so one search does not have to wait for the result of the last.
pub(super) struct Positions<'a> {
    byte: u8,
    haystack: &'a [u8],
    /// The matches still to come in the block before `next_block`, a bit each.
    matches: u64,
    next_block: usize,
}

impl<'a> Positions<'a> {
    pub(super) fn new(byte: u8, haystack: &'a [u8]) -> Self {
        Self { byte, haystack, matches: 0, next_block: 0 }
    }
}

impl Iterator for Positions<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let far = self.next_block + FAR;
        while self.matches == 0 {
            let rest = &self.haystack[self.next_block..];
            let Some(block) = rest.first_chunk::<BLOCK>().filter(|_| self.next_block < far) else {
                self.next_block += memchr(self.byte, rest)? + 1;
                return Some(self.next_block - 1);
            };
            let lanes = block.as_chunks().0.iter().rev();
            self.matches =
                lanes.fold(0, |bits, lane| bits << 16 | u64::from(equal(self.byte, lane).to_bitmask()));
            self.next_block += BLOCK;
        }
        let position = self.next_block - BLOCK + self.matches.trailing_zeros() as usize;
        self.matches &= self.matches - 1;
        Some(position)
    }
}

#[inline(always)]
fn equal(byte: u8, lane: &[u8; 16]) -> u8x16 {
    u8x16::from_array(*lane).simd_eq(u8x16::splat(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_a_plain_loop_at_every_length_and_spacing() {
        for len in 0..FAR * 3 {
            for spacing in [1, 7, 63, 64, 65, FAR - 1, FAR + BLOCK + 1, len.max(1), usize::MAX] {
                let haystack: Vec<u8> = (1..=len).map(|index| u8::from(index % spacing == 0)).collect();
                let expected: Vec<_> = (0..len).filter(|&index| haystack[index] == 1).collect();
                assert_eq!(Positions::new(1, &haystack).collect::<Vec<_>>(), expected);
                assert_eq!(contains(1, &haystack), !expected.is_empty());
            }
        }
    }
}
