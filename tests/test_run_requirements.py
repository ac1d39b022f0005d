"""Validation of run settings against the data, and sweeps in the run tables."""

import pytest
from optimizer_grids import IRIS_PETALS, load_grid_dataset, train_grid

from separatrix import StudyError
from separatrix.optimizer_benchmark.comparison import compare_optimizers
from separatrix.reporting.manuscript.result_tables import format_run_table


@pytest.mark.parametrize(
    "data, training, message",
    [
        (IRIS_PETALS, {"start": [1, 2]}, "needs 3 numbers: the bias, .* each of 'petal length"),
        (IRIS_PETALS, {"start": [1, 2, 3], "degree": 2}, "needs 6 numbers"),
        ("three_classes", {"start": [1, 2, 3]}, "needs 3 lists of 3 numbers"),
        ("iris", {"record_weights": True, "iterations": 200_000}, "too many to record"),
        ("iris", {"animate": ["softmax-gd"]}, "just two features"),
        ("ring", {"animate": ["softmax-g"]}, "Did you mean 'softmax-gd'"),
    ],
)
def test_settings_incompatible_with_the_data_are_rejected_before_training(data, training, message):
    with pytest.raises(StudyError, match=message):
        load_grid_dataset(data, ["softmax"], ["gd"], **training)


def test_sweep_has_a_row_per_step_size_and_a_notice_only_if_all_diverge():
    optimizers = {"gd": {"step": [0.1, 5]}, "momentum": {"step": [50, 500]}}
    comparison = compare_optimizers(
        train_grid(IRIS_PETALS, ["least_squares"], optimizers, iterations=20).results, []
    )
    assert [
        (row["optimizer"], row["step"], row["status"]) for row in comparison.tables["runs"]
    ] == [
        ("gd", 0.1, "stopped"),
        ("gd", 5, "diverged"),
        ("momentum", 50, "diverged"),
        ("momentum", 500, "diverged"),
    ]
    assert len({(row["step"], row["start"]) for row in comparison.tables["starts"]}) == 12
    assert [row[1] for row in format_run_table(comparison).rows[:2]] == ["gd step 0.1", "gd step 5"]
    assert {diagnostic.optimizer for diagnostic in comparison.diagnostics} == {"momentum"}
