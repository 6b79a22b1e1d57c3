"""The soak test; see docs/testing.md."""
