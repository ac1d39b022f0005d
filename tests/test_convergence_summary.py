"""Convergence statuses and summary sentences agree with the histories that they describe."""

import numpy as np
import pytest

from separatrix.models.config import PipelineConfig
from separatrix.optimizer_benchmark.comparison import compare_optimizers
from separatrix.optimizer_benchmark.config import RunConfig
from separatrix.optimizer_benchmark.results import RunResult

ITERATIONS = np.arange(101)


def make_run(optimizer, cost, errors=0 * ITERATIONS, status="stopped", **settings):
    """The second start oscillates strongly; no summary may use it."""
    pipeline = PipelineConfig.from_settings({"cost": "softmax", "optimizer": optimizer} | settings)
    start = {"status": status, "iterations": 100, "train_rows": 100, "train_accuracy": 1}
    histories = {
        "cost": np.column_stack([cost, cost]),
        "errors": np.column_stack([errors, ITERATIONS % 2 * 99])[..., None],
    }
    return RunResult(RunConfig("softmax", optimizer, pipeline, None), [start, start], histories)


def get_outcomes(*runs):
    rows = compare_optimizers(list(runs), []).tables["runs"]
    return [row["outcome"] if row["settled_at"] is None else row["settled_at"] for row in rows]


@pytest.mark.parametrize("rate", [0.5, 0.8, 0.9])
def test_geometric_decrease_converges_at_one_percent_suboptimality(rate):
    expected = np.ceil(np.log(0.01) / np.log(rate))
    assert get_outcomes(
        make_run("gd", 3 + rate**ITERATIONS), make_run("cg", 3 + 0.2**ITERATIONS)
    ) == [expected, 3]


def test_speed_summary_names_all_tied_optimizers():
    runs = [
        make_run("gd", 0.9**ITERATIONS),
        make_run("cg", 0.2**ITERATIONS),
        make_run("lbfgs", 0.21**ITERATIONS),
    ]
    assert compare_optimizers(runs, []).speed_summary == (
        "Fastest to settle: cg (conjugate gradients) and lbfgs (limited-memory BFGS) for softmax "
        "(3 iterations)."
    )


def test_linear_decrease_is_suboptimal_and_not_oscillating():
    decreasing = make_run("gd", 2 - ITERATIONS / 100, errors=40 - ITERATIONS // 3)
    comparison = compare_optimizers([decreasing], [])
    assert (comparison.oscillation_summaries, get_outcomes(decreasing)) == ([], ["stops short"])
    assert comparison.speed_summary == "With softmax, no run settles within its budget."


def test_oscillation_range_comes_from_the_first_start():
    errors = np.where(ITERATIONS < 50, 90, 20 + ITERATIONS % 2 * 11)
    runs = [make_run("gd", 0.5**ITERATIONS, errors), make_run("adam", 0.8**ITERATIONS)]
    (sentence,) = compare_optimizers(runs, []).oscillation_summaries
    assert "under gd (between 20 and 31). Under adam they swing little" in sentence
    assert get_outcomes(*runs) == ["never settles", 21]


def test_fluctuation_near_the_minimum_is_distinguished_from_oscillation():
    fluctuating, oscillating = (
        make_run("sgd", 0.5**ITERATIONS + ITERATIONS % 2 * amplitude) for amplitude in (0.02, 0.2)
    )
    assert get_outcomes(fluctuating, oscillating, make_run("cg", 0.2**ITERATIONS)) == [
        "hovers",
        "never settles",
        3,
    ]


def test_run_converges_only_after_its_error_count_is_stable():
    assert get_outcomes(
        make_run("gd", 0.2**ITERATIONS, errors=20 * (ITERATIONS == 30), status="converged")
    ) == [31]


@pytest.mark.parametrize(
    "setting",
    [
        {"l2": 1},
        {"select": 2},
        {"transform": "log"},
        {"dense": True},
        {"missing_indicator": False},
        {"fill": "iterative"},
    ],
)
def test_each_objective_has_its_own_minimum(setting):
    runs = [make_run("gd", 0.2**ITERATIONS), make_run("cg", 1 + 0.2**ITERATIONS, **setting)]
    assert get_outcomes(*runs) == [3, 3]


def test_optimizer_settings_do_not_change_the_objective():
    settings = {"step": 1, "iterations": 100, "start": "random", "keep": "best", "batch_size": 8}
    runs = [make_run("gd", 0.2**ITERATIONS), make_run("sgd", 1 + 0.2**ITERATIONS, **settings)]
    assert get_outcomes(*runs) == [3, "stops short"]


def test_speed_is_compared_within_each_objective():
    runs = [make_run("gd", 0.5**ITERATIONS), make_run("adam", 0.2**ITERATIONS, transform="log")]
    assert compare_optimizers(runs, []).speed_summary == (
        "Fastest to settle: gd (gradient descent) for softmax with transform=none (7 iterations); "
        "adam for softmax with transform=log (3 iterations)."
    )
