"""Derivative-free optimizers over real vectors. They do not depend on what a point represents."""
