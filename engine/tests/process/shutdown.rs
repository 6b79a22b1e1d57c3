//! A stop with every kind of client at once, and what it leaves in the process.
