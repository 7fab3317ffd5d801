"""Model explanation: Shapley values, accumulated local effects and permutation importance."""
