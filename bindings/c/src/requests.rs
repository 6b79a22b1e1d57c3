//! Requests over a channel, whose replies are matched by an id.
