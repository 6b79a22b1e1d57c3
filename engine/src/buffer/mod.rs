//! Pooled, refcounted buffers.
