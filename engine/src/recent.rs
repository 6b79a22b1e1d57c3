//! Lets connections share equal values, such as a codec's configuration that each set-up spells out anew.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::LocalKey;

const CAPACITY: usize = 16;

/// The values that this thread made last.
pub(crate) struct Recent<T>(RefCell<Vec<Arc<T>>>);

impl<T: PartialEq> Recent<T> {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    /// An earlier value that equals `value`, or else `value` itself.
    pub(crate) fn share(recent: &'static LocalKey<Self>, value: impl Into<Arc<T>>) -> Arc<T> {
        let value = value.into();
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
