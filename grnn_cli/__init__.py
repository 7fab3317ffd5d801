"""GRNN, PNN, BP and GA-BP for tables and time series."""

__version__ = "0.3.0"
