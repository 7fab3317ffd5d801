"""Random search: the control for other optimizers, with the same number of evaluations."""

from dataclasses import dataclass

import numpy as np

from grnn_cli.optimizers.base import OptimizationProblem, OptimizeResult


@dataclass(frozen=True)
class RandomSearch:
    """Evaluates `evaluation_count` independent samples, `batch_size` at a time."""

    evaluation_count: int
    batch_size: int

    def minimize(self, problem: OptimizationProblem, rng: np.random.Generator) -> OptimizeResult:
        result = None
        for start in range(0, self.evaluation_count, self.batch_size):
            count = min(self.batch_size, self.evaluation_count - start)
            points, costs = problem.evaluate(problem.sample(count, rng))
            result = result or OptimizeResult(points[0])
            result.record_generation(points, costs, len(points))
        assert result
        return result
