//! Small writes that will share a record.

use super::session::RECORD_SIZE;

/// Has no room until a loop's spare is moved into it.
#[derive(Default)]
pub(super) struct Gathered {
    room: Box<[u8]>,
    len: usize,
}

impl Gathered {
    /// Takes the room of `spare`, or makes some.
    pub(super) fn begin(spare: &mut Self) -> Self {
        let room = std::mem::take(&mut spare.room);
        Self { room: if room.is_empty() { vec![0; RECORD_SIZE].into() } else { room }, len: 0 }
    }

    pub(super) fn give_back(self, spare: &mut Self) {
        if !self.room.is_empty() {
            spare.room = self.room;
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.room[..self.len]
    }

    /// Appends as much as fits, and returns the rest.
    pub(super) fn fill<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (front, rest) = bytes.split_at(bytes.len().min(self.room.len() - self.len));
        self.try_append(&[], front, &[]);
        rest
    }

    /// Appends the three, or nothing if they do not fit.
    #[inline(always)]
    pub(super) fn try_append(&mut self, header: &[u8], body: &[u8], trailer: &[u8]) -> bool {
        let end = self.len + header.len() + body.len() + trailer.len();
        let Some(room) = self.room.get_mut(self.len..end) else { return false };
        self.len = end;
        let (front, rest) = room.split_at_mut(header.len());
        let (middle, back) = rest.split_at_mut(body.len());
        if !(copy_short(front, header) && copy_short(middle, body) && copy_short(back, trailer)) {
            copy_all(room, header, body, trailer);
        }
        true
    }
}

#[inline(never)]
fn copy_all(room: &mut [u8], header: &[u8], body: &[u8], trailer: &[u8]) {
    let (front, rest) = room.split_at_mut(header.len());
    let (middle, back) = rest.split_at_mut(body.len());
    if !copy_short(front, header) {
        front.copy_from_slice(header);
    }
    if !copy_short(back, trailer) {
        back.copy_from_slice(trailer);
    }
    middle.copy_from_slice(body);
}

/// Two overlapping moves cost much less than a call to `memcpy`. Returns false if there are too many bytes.
#[inline(always)]
fn copy_short(to: &mut [u8], from: &[u8]) -> bool {
    #[inline(always)]
    fn both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..].copy_from_slice(&from[last..]);
    }
    let len = from.len();
    if len > 16 {
        return false;
    } else if len >= 8 {
        both_ends::<8>(to, from);
    } else if len >= 4 {
        both_ends::<4>(to, from);
    } else if len > 0 {
        (to[0], to[len / 2], to[len - 1]) = (from[0], from[len / 2], from[len - 1]);
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_every_short_length_are_joined_exactly() {
        let bytes: Vec<u8> = (1..=60).collect();
        for sizes in 0..20 * 20 * 20 {
            let parts = [&bytes[..sizes % 20], &bytes[20..][..sizes / 20 % 20], &bytes[40..][..sizes / 400]];
            let mut gathered = Gathered::begin(&mut Gathered::default());
            assert!(gathered.try_append(parts[0], parts[1], parts[2]));
            assert_eq!(gathered.bytes(), parts.concat());
        }
    }
}
