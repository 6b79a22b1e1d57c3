//! Lets connections share a codec's configuration, even if each set-up spells it out anew.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::LocalKey;

const CAPACITY: usize = 8;

/// The configurations that this thread made last.
pub(crate) struct Recent<T>(RefCell<Vec<Arc<T>>>);

impl<T: PartialEq> Recent<T> {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    /// An earlier value that equals `value`, or else `value` itself.
    pub(crate) fn share(recent: &'static LocalKey<Self>, value: T) -> Arc<T> {
        let value = Arc::new(value);
        let find_or_keep = |recent: &Self| {
            let mut known = recent.0.borrow_mut();
            known.iter().find(|it| **it == value).cloned().unwrap_or_else(|| {
                known.truncate(CAPACITY - 1);
                known.insert(0, value.clone());
                value.clone()
            })
        };
        recent.try_with(find_or_keep).unwrap_or(value)
    }
}
