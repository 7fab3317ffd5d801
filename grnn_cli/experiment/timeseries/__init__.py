"""Forecasting experiments: backtests and forecasts of time series."""
