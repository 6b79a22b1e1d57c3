//! State that the handlers of one loop share.

use std::any::Any;

use super::Context;

impl Context<'_> {
    /// The loop's value of this type, made at its first use: for scratch space and budgets that all of
    /// a loop's channels share without a lock. A test channel has its own.
    #[inline]
    pub fn loop_local<T: Any + Default + Send>(&mut self) -> &mut T {
        let locals = &mut self.wire.port.locals;
        let index = locals.iter().position(|it| it.is::<T>()).unwrap_or_else(|| {
            locals.push(Box::<T>::default());
            locals.len() - 1
        });
        locals[index].downcast_mut().expect("the value has this type")
    }
}
