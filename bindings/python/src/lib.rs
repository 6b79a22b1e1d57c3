//! Ferrule's Python module.
