"""Gradient-boosted oblivious trees, for sharp thresholds that smooth models cannot fit."""
