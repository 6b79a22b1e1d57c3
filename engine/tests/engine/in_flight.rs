//! What each kind of work in flight does in a drain.
