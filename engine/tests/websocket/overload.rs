//! WebSocket in a drain, within a quota, and under a frame timeout.
