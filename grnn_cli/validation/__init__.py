"""Splitting rows without data leakage, and detecting the dependencies between rows."""
