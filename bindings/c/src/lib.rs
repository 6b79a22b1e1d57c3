//! Ferrule's C interface.
