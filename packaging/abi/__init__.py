"""Describes the C ABI as one fact to a line, and compares it with the committed baseline."""

# From "field ferrule_bytes.len" to "offset 8, size_t".
Facts = dict[str, str]
