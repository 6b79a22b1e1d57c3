//! The client that connects again.
