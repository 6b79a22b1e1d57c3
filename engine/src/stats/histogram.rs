//! Histograms whose bounds are powers of 4, so that finding a bucket takes no search.

use super::Total;

const BOUNDS: usize = 11;

/// Nanoseconds, from 16 µs to 17 s.
pub(crate) type Times = Buckets<14>;

/// Bytes, from 16 to 16 MiB.
pub(crate) type Sizes = Buckets<4>;

/// Has one writer at a time. The first bound is 2 to the power of `FIRST`.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Buckets<const FIRST: u32> {
    sum: Total,
    /// The last is for what is past all bounds.
    counts: [Total; BOUNDS + 1],
}

impl<const FIRST: u32> Buckets<FIRST> {
    #[inline(always)]
    pub(crate) fn record(&self, value: u64) {
        self.record_run(1, value, value);
    }

    /// Records `count` values, which add up to `sum`, as if each were `mean`.
    #[inline(always)]
    pub(crate) fn record_run(&self, count: u64, sum: u64, mean: u64) {
        let index = ((mean.saturating_sub(1) >> (FIRST - 2)) | 1).ilog2() as usize / 2;
        self.counts[index.min(BOUNDS)].add(count);
        self.sum.add(sum);
    }

    pub(crate) fn sum(&self) -> u64 {
        self.sum.get()
    }

    pub(crate) fn count(&self) -> u64 {
        self.counts.iter().map(Total::get).sum()
    }

    /// Each bucket's upper bound, which belongs to it, and its own count.
    pub(crate) fn each(&self) -> impl Iterator<Item = (Option<u64>, u64)> {
        let bound = |index: usize| (index < BOUNDS).then(|| 1u64 << FIRST << (2 * index));
        self.counts.iter().enumerate().map(move |(index, count)| (bound(index), count.get()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_goes_to_the_first_bucket_whose_bound_it_does_not_pass() {
        let near_powers = (0..63).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
        for value in near_powers.chain([u64::MAX]) {
            let sizes = Sizes::default();
            sizes.record(value);
            let expected = sizes.each().position(|(bound, _)| bound.is_none_or(|bound| value <= bound));
            assert_eq!(sizes.each().position(|(_, count)| count == 1), expected, "{value}");
        }
    }
}
