"""Paired significance tests on the errors of two models over the same runs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True)
class PairedComparison:
    """The test of `model` against the model `against`. The field names are JSON keys."""

    model: str
    against: str
    metric: str
    runs: int
    won: int  # runs in which `model` had the lower error
    change: float  # mean error of `model` minus that of `against`
    interval: list[float] | None  # confidence interval of `change`; None for a single run
    verdict: str
    level: float | None = None  # confidence level of `interval`
    covers: str | None = None  # the sources of variation between the runs


def run_corrected_t_test(before: np.ndarray, after: np.ndarray, overlap: float) -> dict[str, Any]:
    """Run the corrected resampled t-test (Nadeau and Bengio, 2003) on errors paired by run.

    Runs that share training rows are not independent, so the variance of the mean difference is
    inflated by `overlap`, the ratio of test rows to training rows. Pass 0 if only the seeds
    differ. Returns the fields of `PairedComparison` from `runs` on.
    """
    differences = after - before
    run_count = len(differences)
    mean_difference = differences.mean()
    summary = {"runs": run_count, "won": int((differences < 0).sum()), "change": mean_difference}
    if run_count == 1:
        return summary | {"interval": None, "verdict": "single run"}
    from scipy.special import stdtrit

    standard_error = differences.std(ddof=1) * math.sqrt(1 / run_count + overlap)
    margin = standard_error * stdtrit(run_count - 1, (1 + CONFIDENCE_LEVEL) / 2)
    lower = mean_difference - margin
    upper = mean_difference + margin
    if upper < 0:
        verdict = "better"
    elif lower > 0:
        verdict = "worse"
    else:
        verdict = "no clear difference"
    return summary | {
        "interval": [lower, upper],
        "level": CONFIDENCE_LEVEL,
        "covers": "splits and seeds" if overlap else "seeds only",
        "verdict": verdict,
    }


def compare_search_with_controls(
    test_scores: dict[str, list[Any]], roles: dict[str, str], metric: str, overlap: float
) -> list[PairedComparison]:
    """Test the model with the role "after" (such as GA-BP) against the models with other roles.

    Args:
        test_scores: By model, each run's test scores, which are None without test rows.
        roles: Model names by role: "before", "after" or "control".
        metric: The error that is compared.
        overlap: As in `run_corrected_t_test`.
    """
    if "after" not in roles:
        return []

    def get_errors(name: str) -> np.ndarray:
        return np.array([scores[metric] for scores in test_scores[name]])

    model = roles["after"]
    return [
        PairedComparison(
            model=model,
            against=other,
            metric=metric,
            **run_corrected_t_test(get_errors(other), get_errors(model), overlap),
        )
        for other in roles.values()
        if other != model and test_scores[other][0]
    ]
