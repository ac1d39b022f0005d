"""The permutation test as a study runs it, against scikit-learn's on the same fixed model."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import permutation_test_score
from timing import format_duration, format_ratio, measure_min_cpu_time, print_heading, print_row
from tuning import list_sklearn_solvers

from separatrix.analysis.permutation_test.null_distribution import PermutationTest
from separatrix.data.dataset import Dataset
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.model_selection.config import ScoringConfig
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splitters import draw_splits
from separatrix.models.config import ModelConfig
from separatrix.optimization.config import TrainingConfig
from separatrix.preprocessing.config import PreprocessingConfig

L2 = 0.01
PERMUTATION_COUNT = 1000
_SKLEARN_PERMUTATION_COUNT = 10  # its time is linear in this count, so it is extrapolated


def compute_null_scores(X, y):
    """The data is already scaled, so scikit-learn needs no pipeline either."""
    features = [FeatureSpec(str(column), "number") for column in range(X.shape[1])]
    schema = Schema(features, [str(label) for label in range(y.max() + 1)], "label")
    dataset = Dataset(schema, X, y, np.arange(len(y)))
    split_config = SplitConfig(group_copies=False)
    splits = draw_splits(dataset, split_config, 0)
    models = {"logistic": ModelConfig(PreprocessingConfig(scale="none"), TrainingConfig(l2=L2))}
    test = PermutationTest(dataset, splits, models, ScoringConfig("accuracy"), split_config)
    return test.compute_null_scores(0, range(PERMUTATION_COUNT))


def measure_sklearn_time(X, y, solver):
    model = LogisticRegression(alpha=L2 * 0.8 * len(y), solver=solver)
    # scikit-learn also fits the observed labels.
    permutation_count = _SKLEARN_PERMUTATION_COUNT - 1
    run_test = partial(permutation_test_score, model, X, y, n_permutations=permutation_count)
    seconds, _ = measure_min_cpu_time(run_test, round_count=2)
    return seconds * PERMUTATION_COUNT / _SKLEARN_PERMUTATION_COUNT


def run(cases):
    print_heading(
        f"{PERMUTATION_COUNT:,} permutations × 5 folds",
        *("data", "Separatrix", "permutation_test_score", "its fastest solver", "speed-up"),
    )
    for name, load_data in cases.items():
        X, y = load_data()
        sklearn_seconds, fastest_solver = min(
            (measure_sklearn_time(X, y, solver), solver) for solver in list_sklearn_solvers(X, y)
        )
        seconds, _ = measure_min_cpu_time(partial(compute_null_scores, X, y), round_count=2)
        print_row(
            name,
            format_duration(seconds),
            format_duration(sklearn_seconds),
            fastest_solver,
            format_ratio(sklearn_seconds / seconds),
        )
