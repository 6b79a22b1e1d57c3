//! The XOR that a client puts on its frames, and the keys for it.

use std::cell::RefCell;

use wide::u8x16;

use super::frame::Key;
use crate::Result;
use crate::protocol::random;

const LANE: usize = 16;

/// One system call fetches this many keys.
const KEYS_AT_ONCE: usize = 1024;

/// Copies `from` to the start of `to`, and masks or unmasks it on the way.
#[inline(always)]
pub(super) fn apply(key: Key, from: &[u8], to: &mut [u8]) {
    let to = &mut to[..from.len()];
    let (Some(last_from), Some(last_to)) = (from.last_chunk(), to.last_chunk_mut()) else {
        return to.iter_mut().zip(from).enumerate().for_each(|(at, (to, from))| *to = from ^ key[at % 4]);
    };
    // The last lane overlaps the one before it, which saves a loop over the odd bytes.
    *last_to = xor(last_from, spread(after(key, from.len())));
    let key = spread(key);
    for (to, from) in to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
        *to = xor(from, key);
    }
}

pub(super) fn apply_in_place(key: Key, bytes: &mut [u8]) {
    let ((words, rest), word) = (bytes.as_chunks_mut(), u32::from_ne_bytes(key));
    crate::sys::vectors::with_widest(
        #[inline(always)]
        move || words.iter_mut().for_each(|it| *it = (u32::from_ne_bytes(*it) ^ word).to_ne_bytes()),
    );
    rest.iter_mut().zip(key.iter().cycle()).for_each(|(byte, key)| *byte ^= key);
}

/// The key for what follows `count` masked bytes.
#[inline(always)]
pub(super) fn after(key: Key, count: usize) -> Key {
    u32::from_le_bytes(key).rotate_right(count as u32 % 4 * 8).to_le_bytes()
}

#[inline(always)]
fn spread(key: Key) -> u8x16 {
    wide::bytemuck::cast(wide::u32x4::splat(u32::from_ne_bytes(key)))
}

#[inline(always)]
fn xor(lane: &[u8; LANE], key: u8x16) -> [u8; LANE] {
    (u8x16::from_array(*lane) ^ key).to_array()
}

/// A key that nobody can predict, so that no payload can be chosen to look like a request to a proxy.
#[inline]
pub(super) fn new_key() -> Result<Key> {
    thread_local!(static KEYS: RefCell<Vec<Key>> = const { RefCell::new(Vec::new()) });
    KEYS.with_borrow_mut(|keys| keys.pop().map_or_else(|| restock(keys), Ok))
}

#[cold]
fn restock(keys: &mut Vec<Key>) -> Result<Key> {
    let bytes: [u8; KEYS_AT_ONCE * size_of::<Key>()] = random::bytes()?;
    let (fresh, _) = bytes.as_chunks();
    keys.extend_from_slice(&fresh[1..]);
    Ok(fresh[0])
}
