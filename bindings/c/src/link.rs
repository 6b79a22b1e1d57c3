//! A client that connects again whenever its connection ends.
