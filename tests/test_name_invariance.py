"""Renaming a study, dataset, column, model or optimizer variant changes no number."""

import numpy as np
import pandas as pd
import pytest
from studies import evaluate_and_compare, make_numeric_dataset
from support import Workspace, make_mixed_frame
from test_convergence_summary import ITERATIONS, make_run

from separatrix.optimizer_benchmark.convergence import summarize_convergence
from separatrix.statistics.friedman import run_friedman_test

FOREST = {"estimator": "sklearn.ensemble.ExtraTreesClassifier", "params": {"n_estimators": 3}}
TABLE_NAMES = ["summary", "comparisons", "importance", "permutation", "learning_curve", "starts"]


def test_workflow_numbers_do_not_depend_on_names(tmp_path):
    tables = []
    for prefix in ("a", "z"):
        workspace = Workspace(tmp_path / prefix, name=f"{prefix}_study")
        frame = make_mixed_frame(row_count=60).rename(columns={"size": f"{prefix}_size"})
        frame.to_csv(workspace.directory / f"{prefix}.csv", index=False)
        workspace.write_study(
            {
                "datasets": {f"{prefix}_data": {"source": f"{prefix}.csv", "target": "label"}},
                "costs": {f"{prefix}_cost": {"method": "softmax"}},
                "optimizers": {f"{prefix}_optimizer": {"method": "sgd"}},
                "training": {"iterations": 3},
                "models": {f"{prefix}_model": FOREST},
                "validation": {"folds": 2, "permutations": 3, "learning_curve": True},
            }
        )
        workspace.run(*(f"results/{prefix}_study/tables/{name}.csv" for name in TABLE_NAMES))
        tables.append([workspace.read_table(name).select_dtypes("number") for name in TABLE_NAMES])
    for first, second in zip(*tables, strict=True):
        assert len(first)
        pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_tie_between_equally_simple_models_is_not_broken_by_name():
    classes = np.arange(40) % 2
    values = 20 * classes[:, None] + np.random.default_rng(0).normal(size=(40, 2))
    dataset, recommended_costs = make_numeric_dataset(values, classes), set()
    for names in ("ab", "ba"):
        costs = dict(zip(names, ["least_squares", "squared_hinge"], strict=True))
        models = {name: {"cost": cost} for name, cost in costs.items()}
        _, comparison = evaluate_and_compare(dataset, models)
        assert {row["verdict"] for row in comparison.tables["comparisons"]} == {
            "ties with the best"
        }
        recommended_costs.add(costs[comparison.recommended_model])
    assert len(recommended_costs) == 1


def test_convergence_does_not_depend_on_order_of_tied_runs():
    early, late = (make_run("gd", np.maximum(1 - ITERATIONS / end, 0)) for end in (20, 80))
    assert summarize_convergence([early, late]) == summarize_convergence([late, early])[::-1]


@pytest.mark.parametrize("seed", range(2))
def test_monte_carlo_friedman_p_value_does_not_depend_on_dataset_order(seed):
    table = np.random.default_rng(seed).integers(4, size=(4, 9))
    scores = [dict(zip("abcdefghi", row, strict=True)) for row in table]
    assert run_friedman_test(scores).p == run_friedman_test(scores[::-1]).p
