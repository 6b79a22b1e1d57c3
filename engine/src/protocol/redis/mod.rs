//! Groups across nodes, through the publish and subscribe of Redis 6 or later, or Valkey.
