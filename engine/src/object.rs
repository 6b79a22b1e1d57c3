//! Values of the user's that the engine carries without looking inside.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;

/// A shared value of any type: a decoded message, a user event, or a channel's user data.
#[derive(Clone)]
pub struct Object(Arc<Named<dyn Any + Send + Sync>>);

struct Named<T: ?Sized> {
    type_name: fn(&dyn Any) -> String,
    size: usize,
    value: T,
}

/// A value that wraps another language's, and knows what that language calls its type.
pub trait Foreign: Any + Send + Sync {
    /// The name to use in error messages.
    fn type_name(&self) -> String;
}

impl Object {
    /// Wraps `value`.
    pub fn new<T: Any + Send + Sync>(value: T) -> Self {
        Self::sized(value, 0)
    }

    /// Wraps a value that holds `size` bytes, which count towards the limits of the queues that it waits in.
    pub fn sized<T: Any + Send + Sync>(value: T, size: usize) -> Self {
        Self(Arc::new(Named { type_name: |_| type_name::<T>().to_owned(), size, value }))
    }

    /// The size that it was [given](Self::sized), or 0.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Wraps a value that names its own type.
    pub fn foreign<T: Foreign>(value: T) -> Self {
        let type_name = |value: &dyn Any| value.downcast_ref().map(T::type_name).unwrap_or_default();
        Self(Arc::new(Named { type_name, size: 0, value }))
    }

    /// The value, if it is a `T`.
    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.value.downcast_ref()
    }

    /// The value, if it is a `T` and this is the only reference to it. A decoder can then use it again.
    #[inline]
    pub fn get_mut<T: Any>(&mut self) -> Option<&mut T> {
        Arc::get_mut(&mut self.0)?.value.downcast_mut()
    }

    /// Like [`get_mut`](Self::get_mut), for a value that is to hold `size` bytes from now on.
    #[inline]
    pub fn refill<T: Any>(&mut self, size: usize) -> Option<&mut T> {
        let named = Arc::get_mut(&mut self.0)?;
        named.size = size;
        named.value.downcast_mut()
    }

    pub(crate) fn is_unshared(&self) -> bool {
        crate::sync::is_unshared(&self.0)
    }

    /// The name of the value's type.
    pub fn type_name(&self) -> String {
        (self.0.type_name)(&self.0.value)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({})", self.type_name())
    }
}
