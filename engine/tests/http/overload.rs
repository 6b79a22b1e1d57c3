//! HTTP in a drain, and within a quota.
