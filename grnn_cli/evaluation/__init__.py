"""Metrics, decision thresholds, significance tests and comparison with a baseline result."""
