//! Size classes, and single allocations from the system.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::sys::fork::Process;
use crate::sys::memory;

/// Room ahead of the bytes for the header of the block that uses them.
pub(in crate::buffer) const PREFIX: usize = 48;
pub(in crate::buffer) const ALIGN: usize = 16;

const SMALLEST: usize = 64;
/// Four classes to each doubling, so that rounding up wastes less than a fifth of a block.
const STEP_BITS: u32 = 2;
/// No machine has this much, and the arithmetic on classes cannot overflow below it.
const LARGEST: usize = 1 << (usize::BITS - 2);
/// Blocks from this size on bypass malloc, which would keep their pages after they are freed.
const SMALLEST_MAPPED: usize = 64 << 10;

/// One of the sizes that the pool hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class(u8);

impl Class {
    /// The smallest class of at least `size` bytes.
    #[inline]
    pub(super) const fn fitting(size: usize) -> Option<Self> {
        if size <= SMALLEST {
            return Some(Self(0));
        }
        if size > LARGEST {
            return None;
        }
        let magnitude = (size - 1).ilog2();
        let step = ((size - 1) >> (magnitude - STEP_BITS)) as u32 - (1 << STEP_BITS);
        Some(Self((((magnitude - SMALLEST.ilog2()) << STEP_BITS) + step + 1) as u8))
    }

    #[inline]
    pub(super) const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(super) const fn size(self) -> usize {
        let (doublings, step) = (self.index() >> STEP_BITS, self.index() % (1 << STEP_BITS));
        (SMALLEST + step * (SMALLEST >> STEP_BITS)) << doublings
    }

    pub(super) fn is_mapped(self) -> bool {
        self.size() >= SMALLEST_MAPPED
    }

    fn layout(self) -> Layout {
        Layout::from_size_align(PREFIX + self.size(), ALIGN).expect("classes stay far below isize::MAX")
    }
}

/// An allocation of [`PREFIX`] bytes followed by `size()` bytes that are always initialised.
pub(in crate::buffer) struct Memory {
    start: NonNull<u8>,
    pub(super) class: Class,
    pub(super) process: Process,
}

// SAFETY: it is the only owner of plain bytes.
unsafe impl Send for Memory {}

impl Memory {
    pub(super) fn allocate(class: Class) -> Option<Self> {
        let start = if class.is_mapped() {
            memory::map(class.layout().size())
        } else {
            // SAFETY: the layout is not empty.
            NonNull::new(unsafe { alloc::alloc_zeroed(class.layout()) })
        }?;
        Some(Self { start, class, process: Process::current() })
    }

    #[inline]
    pub(in crate::buffer) fn prefix(&self) -> NonNull<u8> {
        self.start
    }

    #[inline]
    pub(in crate::buffer) fn bytes(&self) -> NonNull<u8> {
        // SAFETY: the allocation is longer than its prefix.
        unsafe { self.start.add(PREFIX) }
    }

    #[inline]
    pub(in crate::buffer) fn size(&self) -> usize {
        self.class.size()
    }

    /// Cached memory is never freed, so a sanitizer would not notice its use otherwise.
    #[inline(always)]
    pub(super) fn set_cached(&self, is_cached: bool) {
        memory::set_poisoned(self.start, PREFIX + self.size(), is_cached);
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.set_cached(false);
        let layout = self.class.layout();
        // SAFETY: this mirrors `allocate`, and the only owner is going away.
        unsafe {
            if self.class.is_mapped() {
                memory::unmap(self.start, layout.size());
            } else {
                alloc::dealloc(self.start.as_ptr(), layout);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_smallest_class_that_fits() {
        let borders = (7..usize::BITS - 2).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for size in (SMALLEST + 1..5000).chain(borders).chain([LARGEST]) {
            let class = Class::fitting(size).unwrap();
            assert!(Class(class.0 - 1).size() < size && size <= class.size(), "{size}");
            assert!(class.size() - size < size / 4, "{size}");
        }
        assert_eq!(Class::fitting(LARGEST + 1), None);
    }
}
