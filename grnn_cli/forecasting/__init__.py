"""Forecasting models for panels of time series: the automatic method, and lag features.

An origin is the index in a `Panel` of the first step to forecast. A horizon is a number of steps.
"""
