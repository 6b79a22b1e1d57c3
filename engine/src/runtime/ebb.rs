//! Tells when so many of a loop's connections have gone that their memory is worth giving back.

/// Fewer leave too little behind to pay for a walk through the heap.
const MANY: usize = 256;

/// From here on each one counts, since the last to go may be the one that holds the table's end.
const FEW: usize = 16;

/// The mark only falls until there are many entries again, so a flood is followed by few trims.
#[derive(Default)]
pub(super) struct Ebb {
    mark: usize,
}

impl Ebb {
    /// Notes the number of entries, and says whether a trim is due.
    #[inline]
    pub(super) fn has_fallen_to(&mut self, entries: usize) -> bool {
        if entries >= MANY {
            self.mark = self.mark.max(entries / 4);
        }
        entries < self.mark
    }

    pub(super) fn note_trim(&mut self, entries: usize) {
        self.mark = if entries < FEW { entries } else { (entries / 4).max(FEW) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trims(levels: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut ebb = Ebb::default();
        let is_trimmed = |entries: &usize| {
            let is_due = ebb.has_fallen_to(*entries);
            if is_due {
                ebb.note_trim(*entries);
            }
            is_due
        };
        levels.into_iter().filter(is_trimmed).collect()
    }

    #[test]
    fn only_the_end_of_a_flood_is_followed_by_trims() {
        assert_eq!(trims([1, 200, 1, 200, 1]), [0; 0]);
        assert_eq!(trims([100_000, 60_000, 100_000, 30_000]), [0; 0]);
        assert_eq!(trims([100_000, 20_000, 10_000, 40, 20, 3, 2, 200, 2, 1000, 2]), [20_000, 40, 3, 2, 2]);
    }
}
