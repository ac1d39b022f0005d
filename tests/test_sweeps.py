"""Explicit initial weights, recorded weights and step size sweeps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from optimizer_grids import IRIS_PETALS, resolve_grid_study, train_grid
from sklearn.base import clone
from support import make_noisy_training_data

from separatrix import LinearClassifier, StudyError
from separatrix.models.linear.training import fit_linear, fit_linear_sweep
from separatrix.optimization.config import TrainingConfig
from separatrix.optimizer_benchmark.step_size_sweep import SweepResult


@pytest.mark.parametrize(
    "class_count, multiclass", [(2, "joint"), (3, "joint"), (3, "one_vs_all")], ids=str
)
@pytest.mark.parametrize(
    "cost, optimizer, options",
    [
        ("least_squares", "gd", {}),
        ("softmax", "momentum", {}),
        ("softmax", "fista", {}),
        ("hinge", "adam", {}),
        ("least_squares", "sgd", {}),
        ("perceptron", "sgd", {"batch_size": 1}),
    ],
)
def test_sweep_matches_separate_fits(cost, optimizer, options, class_count, multiclass):
    train_data = make_noisy_training_data(0, class_count=class_count)
    test_data = make_noisy_training_data(1, class_count=class_count)
    training = TrainingConfig(
        cost, optimizer, iterations=40, tolerance=1e-4, step=1, start="random"
    )
    training = replace(training, options=options, multiclass=multiclass)
    step_sizes, seed, start_count, checkpoints = [0.01, 0.7, 5], 3, 2, [2, 39]
    arguments = seed, start_count, test_data, checkpoints, True
    sweep_fits = fit_linear_sweep(train_data, training, step_sizes, *arguments)
    for step, actual in zip(step_sizes, sweep_fits, strict=True):
        expected = fit_linear(train_data, replace(training, step=step), *arguments)
        assert (actual.step, actual.status) == (step, expected.status)
        for name in ("weights", "iterations", "kept_iteration", "iterates"):
            np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), 1e-6, 1e-9)
        assert actual.checkpoint_iterates.keys() == expected.checkpoint_iterates.keys()
        for start in range(start_count):
            for name, values in expected.get_history(start).items():
                np.testing.assert_allclose(actual.get_history(start)[name], values, 1e-6, 1e-9)


def test_sweep_history_matches_the_closed_form():
    optimizers, start = {"gd": {"step": [3, 0.1, 1]}}, np.array([0.5, -2, 1])
    settings = {"l2": 0, "iterations": 30, "test_fraction": 0, "record_weights": True}
    grid = train_grid(IRIS_PETALS, ["least_squares"], optimizers, start=start.tolist(), **settings)
    assert [run.summary_row["status"] for run in grid.results] == ["stopped", "stopped", "diverged"]
    table = pd.DataFrame(SweepResult(grid.results).build_history_table(grid.dataset.schema.classes))
    values, y = grid.dataset.values, 2.0 * grid.dataset.classes - 1
    X = np.column_stack([np.ones(100), (values - values.mean(axis=0)) / values.std(axis=0)])
    optimum = np.linalg.lstsq(X, y)[0]
    expected = [
        optimum
        + np.linalg.matrix_power(np.eye(3) - step * X.T @ X / 100, iteration) @ (start - optimum)
        for step, iteration in zip(table.step, table.iteration, strict=True)
    ]
    columns = ["bias", *(f"weight_{name}" for name in IRIS_PETALS["columns"])]
    np.testing.assert_allclose(table[columns], expected, 1e-7, 1e-8)
    assert table.step.unique().tolist() == [0.1, 1, 3]


def test_weights_are_recorded_on_request_and_named_by_class():
    def build_history(**training):
        grid = train_grid("three_classes", ["softmax"], ["lbfgs"], iterations=5, **training)
        return grid.results[0].build_history_table(grid.dataset.schema.classes), grid

    default_history, _ = build_history()
    recorded_history, grid = build_history(record_weights=True)
    assert {name: recorded_history[name] for name in default_history} == default_history
    assert len(recorded_history) == len(default_history) + 9
    label = grid.dataset.schema.classes[2]
    assert recorded_history[f"weight_x[{label}]"][-1] == grid.results[0].weights[2, 1]


def test_a_sweep_is_one_job_and_only_for_optimizers_with_a_step():
    steps = {"softmax": [1, 0.1], "hinge": [0.5]}
    runs = resolve_grid_study("iris", list(steps), ["gd", "newton"], step=steps).datasets["d"].runs
    assert {name: run.step_sizes for name, run in runs.items()} == {
        "hinge-gd": [],
        "softmax-gd": [0.1, 1],
        "softmax-newton": [],
    }
    assert runs["hinge-gd"].pipeline.training.step == 0.5


@pytest.mark.parametrize(
    "training, message",
    [
        ({"step": []}, "1 to 12 steps"),
        ({"step": [1, 1.0]}, "each of them once"),
        ({"step": [1, None]}, "must list numbers"),
        ({"step": [1, -1]}, "above 0"),
        ({"step": [1, "big"]}, "cannot be 'big'"),
        ({"start": "zeros"}, "Did you mean 'zero'"),
        ({"start": [0, "a"]}, "finite numbers"),
        ({"start": [[0, 1], [0]]}, "all of one length"),
        ({"start": [1, 2, 3], "bias": False}, "Set that number to 0"),
    ],
)
def test_invalid_step_and_start_are_rejected_when_the_study_is_loaded(training, message):
    with pytest.raises(StudyError, match=message):
        resolve_grid_study("iris", ["softmax"], ["gd"], **training)


@pytest.mark.parametrize("optimizer", ["auto", "gd", "newton"])
@pytest.mark.parametrize("cost, feature_count", [("softmax", 3), ("squared_hinge", 30)])
def test_estimator_trajectory_runs_from_initial_weights_to_coefficients(
    cost, feature_count, optimizer
):
    rng = np.random.default_rng(0)
    X, y, start = rng.normal(size=(12, feature_count)), np.arange(12) % 3, rng.normal(size=(3, 31))
    model = LinearClassifier(cost, optimizer, 0.1, start=start[:, : feature_count + 1])
    trajectory = clone(model).fit(X, y).history_["weights"]
    np.testing.assert_array_equal(trajectory[0], model.start)
    model.set_params(start="zero").fit(X, y)  # wide data is now solved in its row space
    trajectory = model.history_["weights"]
    assert trajectory.shape == (model.n_iter_ + 1, 3, feature_count + 1)
    np.testing.assert_allclose(trajectory[-1], np.c_[model.intercept_, model.coef_], atol=1e-9)


def test_the_estimator_records_many_weights_only_on_request_and_within_the_limit():
    X, y = np.random.default_rng(0).normal(size=(20, 200)), np.arange(20) % 2
    model = LinearClassifier(iterations=3)
    assert "weights" not in model.fit(X, y).history_
    assert model.set_params(record_weights=True).fit(X, y).history_["weights"].shape == (4, 1, 201)
    with pytest.raises(ValueError, match="limit is 2,000,000"):
        model.set_params(iterations=10_000).fit(X, y)
    with pytest.raises(ValueError, match="has 200 numbers, and needs 201"):
        LinearClassifier(start=np.zeros(200)).fit(X, y)
    with pytest.raises(ValueError, match="step must be one number"):
        LinearClassifier(step=[0.1, 1]).fit(X, y)
