"""The peers in Python. Each makes one call for a message, as a handler would, and gathers its writes."""
