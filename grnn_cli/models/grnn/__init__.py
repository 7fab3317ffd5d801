"""The GRNN (Specht, 1991) and the PNN: Gaussian kernel regression with tuned bandwidths."""
