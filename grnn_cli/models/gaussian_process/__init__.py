"""Gaussian process regression (`gp`), and the RBF network (`rbf`) as its simplest case."""
