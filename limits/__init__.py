"""Tries each stated limit at it, past it and raised tenfold, in processes with a memory cap."""
