"""Stacked ensembles: `committee`, of networks, and `blend`, of all other models."""
