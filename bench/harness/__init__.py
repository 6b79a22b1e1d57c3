"""Runs the workloads, and turns the results into tables and a chart."""
