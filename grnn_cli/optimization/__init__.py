"""The search for the feature values with the best predictions, for the `optimize` command.

`solve.optimize_inputs` is the entry point. It parses objectives and constraints (`objectives`,
`expression`) into an `OptimizationSpec` (`spec`), which assigns costs to points. A generator
(`generators`) then minimizes those costs over the `search_space` or over a list of candidates.
With --explore, the costs are from `expected_improvement` under a Gaussian process (`surrogate`).
"""
