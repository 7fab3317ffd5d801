"""Upgrades of older model files to the current format."""
