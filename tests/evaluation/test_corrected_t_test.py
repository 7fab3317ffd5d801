import numpy as np

from grnn_cli.evaluation.significance import run_corrected_t_test


def test_corrected_t_test_controls_false_positive_rate():
    """Two regressions, each on one of two equally good features, are scored on ten splits."""
    rng = np.random.default_rng(0)
    corrected = []
    uncorrected = []
    for _ in range(1500):
        x = rng.normal(size=(100, 2))
        y = x.sum(axis=1) + rng.normal(size=100)
        errors = []
        for _ in range(10):
            test, train = np.split(rng.permutation(100), [20])
            coefficients = x[train].T @ y[train] / (x[train] ** 2).sum(axis=0)
            errors.append(np.sqrt(((x[test] * coefficients - y[test, None]) ** 2).mean(axis=0)))
        before, after = np.transpose(errors)
        corrected.append(run_corrected_t_test(before, after, 20 / 80)["verdict"])
        uncorrected.append(run_corrected_t_test(before, after, 0)["verdict"])
    assert corrected.count("better") / 1500 <= 0.05 < uncorrected.count("better") / 1500


def test_corrected_t_test_returns_each_verdict():
    before = np.array([1.0, 1.2, 0.9, 1.1, 1.0])
    after = before - [0.2, 0.22, 0.19, 0.21, 0.18]
    assert run_corrected_t_test(before, after, 0.25)["verdict"] == "better"
    assert run_corrected_t_test(after, before, 0.25)["verdict"] == "worse"
    assert run_corrected_t_test(before, before[::-1], 0.25)["verdict"] == "no clear difference"
    assert run_corrected_t_test(before[:1], after[:1], 0.25)["verdict"] == "single run"
