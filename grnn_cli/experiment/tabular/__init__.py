"""Regression and classification experiments on tables."""
