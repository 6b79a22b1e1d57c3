//! Requests over a channel.
