//! Free memory sorted by class: the storage of both levels of cache.

use super::memory::{Class, Memory};

#[derive(Default)]
struct Shelf {
    /// A stack, so the warmest memory is used first and the idle memory sinks to the bottom.
    stack: Vec<Memory>,
    /// How many at the bottom nobody has reached since the last sweep.
    idle: usize,
}

#[derive(Default)]
pub(super) struct Shelves {
    by_class: Vec<Shelf>,
    count: usize,
    bytes: usize,
}

impl Shelves {
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn pop(&mut self, class: Class) -> Option<Memory> {
        let shelf = self.by_class.get_mut(class.index())?;
        let memory = shelf.stack.pop()?;
        shelf.idle = shelf.idle.min(shelf.stack.len());
        self.count -= 1;
        self.bytes -= class.size();
        Some(memory)
    }

    #[inline]
    pub(super) fn push(&mut self, memory: Memory) {
        let index = memory.class.index();
        if index >= self.by_class.len() {
            self.by_class.resize_with(index + 1, Shelf::default);
        }
        self.count += 1;
        self.bytes += memory.size();
        self.by_class[index].stack.push(memory);
    }

    /// Takes one from the class that holds the most bytes.
    pub(super) fn pop_from_fullest(&mut self) -> Option<Memory> {
        let held =
            self.by_class.iter().filter_map(|shelf| Some((shelf.stack.last()?.class, shelf.stack.len())));
        let (class, _) = held.max_by_key(|(class, count)| class.size() * count)?;
        self.pop(class)
    }

    /// Takes out everything.
    pub(super) fn drain(&mut self) -> Vec<Memory> {
        self.remove_bottom(|shelf| shelf.stack.len())
    }

    /// Takes out what has not been used since the previous sweep.
    pub(super) fn sweep(&mut self) -> Vec<Memory> {
        self.remove_bottom(|shelf| shelf.idle)
    }

    fn remove_bottom(&mut self, how_many: impl Fn(&Shelf) -> usize) -> Vec<Memory> {
        let mut removed = Vec::new();
        for shelf in &mut self.by_class {
            removed.extend(shelf.stack.drain(..how_many(shelf)));
            shelf.idle = shelf.stack.len();
        }
        self.count -= removed.len();
        self.bytes -= removed.iter().map(Memory::size).sum::<usize>();
        if self.count == 0 {
            // The stacks of the shared cache grow long in a burst of small buffers.
            self.by_class.iter_mut().for_each(|shelf| shelf.stack.shrink_to(64));
        }
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_what_lay_unused_since_the_last() {
        let class = Class::fitting(100).unwrap();
        let mut shelves = Shelves::default();
        (0..3).for_each(|_| shelves.push(Memory::allocate(class).unwrap()));
        assert_eq!(shelves.sweep().len(), 0);

        let used = shelves.pop(class).unwrap();
        shelves.push(used);
        assert_eq!(shelves.sweep().len(), 2);
        assert_eq!((shelves.count(), shelves.bytes()), (1, class.size()));
        assert_eq!(shelves.sweep().len(), 1);
    }
}
