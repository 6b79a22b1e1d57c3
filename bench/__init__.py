"""Ferrule's benchmark. docs/performance.md describes it."""
