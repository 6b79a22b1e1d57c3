//! The operating system: the only home of libc calls.

pub(crate) mod fork;
pub(crate) mod memory;
