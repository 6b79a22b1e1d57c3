//! Event loops, pipelines and pooled buffers.

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod error;
mod object;
mod sync;
#[allow(unsafe_code)]
mod sys;

pub mod handles;
pub mod log;
pub mod options;

#[allow(unsafe_code)]
pub mod buffer;

pub use error::{Error, ErrorKind, Result, catch_panic};
pub use object::{Foreign, Object};
