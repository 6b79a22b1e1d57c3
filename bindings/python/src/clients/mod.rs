//! Requests over a channel, and the client that connects again.

mod link;
mod request;
mod requests;

pub use link::{Link, to_state};
use pyo3::prelude::pymodule;
pub use request::Request;
pub use requests::Requests;

#[pymodule]
pub mod clients {
    #[pymodule_export]
    use super::{Link, Request, Requests};
}
