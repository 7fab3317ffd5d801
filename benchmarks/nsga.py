"""Run pymoo's NSGA-II on a saved model, and print each hypervolume ratio (ours over pymoo's)."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize

from grnn_cli.serialization.format import read_model

task = json.loads(Path(sys.argv[1]).read_text())
model = read_model(task["model"]).predictor.model
lower, upper = np.transpose(task["bounds"])


class SurrogateProblem(Problem):
    """A pymoo problem whose objectives are the predictions of the saved model."""

    def _evaluate(self, x: np.ndarray, out: dict[str, Any], *_: Any, **__: Any) -> None:
        out["F"] = model.predict(x)


ratios = []
for seed, our_front in enumerate(map(np.array, task["fronts"])):
    problem = SurrogateProblem(n_var=len(lower), n_obj=our_front.shape[1], xl=lower, xu=upper)
    peer_front = minimize(
        problem, NSGA2(len(our_front)), ("n_eval", task["evaluations"]), seed=seed
    ).F
    points = np.vstack([our_front, peer_front])
    hypervolume = HV(ref_point=points.max(axis=0) + 0.1 * np.ptp(points, axis=0))
    ratios.append(hypervolume(our_front) / hypervolume(peer_front))
print(json.dumps(ratios))
