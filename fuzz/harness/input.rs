//! Reads choices and streams from a case's bytes.

use ferrule::TestChannel;
use ferrule::buffer::pool_stats;

/// In a stream, this and two more bytes stand for a long run: the byte to repeat, and the length's root.
const RUN: &[u8] = b"\xf5\xf5";
const LONGEST_STREAM: usize = 128 << 10;
const MOST_PIECES: usize = 200;
/// Every harness sets its limits far below this, so no declared size may earn more.
const MOST_LIVE_BYTES: usize = 4 << 20;

/// What is left of a case. Once it is empty, every choice is 0.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// From 0 to 255. A digit stands for itself, which keeps seeds readable.
    pub(super) fn number(&mut self) -> usize {
        self.0.split_off_first().map_or(0, |byte| byte.wrapping_sub(b'0').into())
    }

    pub(super) fn below(&mut self, limit: usize) -> usize {
        self.number() % limit
    }

    pub(super) fn flag(&mut self) -> bool {
        self.below(2) == 1
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Mostly small, and sometimes past the sizes at which bytes are shared or mapped.
    pub(super) fn size(&mut self) -> usize {
        match self.number() {
            small @ ..224 => small,
            large => (large - 223).pow(2) * 64 + large % 3 - 1,
        }
    }

    /// The bytes up to the next `|`.
    pub(super) fn field(&mut self) -> &'a [u8] {
        let end = self.0.iter().position(|byte| *byte == b'|').unwrap_or(self.0.len());
        let field = self.0.split_off(..end).unwrap();
        self.0.split_off_first();
        field
    }

    /// All the rest, with its runs written out.
    pub(super) fn stream(self) -> Vec<u8> {
        let (mut stream, mut rest) = (Vec::new(), self.0);
        while let Some(at) = super::find(rest, RUN)
            && let [byte, root, after @ ..] = &rest[at + RUN.len()..]
        {
            stream.extend(&rest[..at]);
            stream.resize(LONGEST_STREAM.min(stream.len() + usize::from(*root).pow(2)), *byte);
            rest = after;
        }
        [&stream, rest].concat()
    }

    pub(super) fn split(&mut self) -> Split {
        Split(Some(self.number() as u64))
    }
}

/// A way to cut a stream into pieces.
#[derive(Clone, Copy)]
pub(super) struct Split(Option<u64>);

impl Split {
    pub(super) const WHOLE: Self = Self(None);

    pub(super) fn pieces(self, mut stream: &[u8]) -> impl Iterator<Item = &[u8]> {
        let mut random = self.0.map(fastrand::Rng::with_seed);
        let longest = (1 << (self.0.unwrap_or(0) % 8 * 2)).max(stream.len() * 2 / MOST_PIECES);
        std::iter::from_fn(move || {
            let size = random.as_mut().map_or(usize::MAX, |it| it.usize(1..=longest));
            stream.split_off(..size.min(stream.len())).filter(|piece| !piece.is_empty())
        })
    }

    pub(super) fn feed(self, test: &mut TestChannel, stream: &[u8]) {
        self.pieces(stream).for_each(|piece| test.receive(piece));
        assert_memory_is_bounded();
    }
}

pub(super) fn assert_memory_is_bounded() {
    let held = pool_stats().live_bytes;
    assert!(held <= MOST_LIVE_BYTES, "{held} bytes are held");
}
