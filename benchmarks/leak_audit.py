"""How many generated leaks the audit catches, and how many clean tables it changes."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from timing import print_heading, print_row

from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.loading import SplitColumns, read_dataset
from separatrix.errors import AmbiguousInputError
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splits import TEST, UNUSED
from separatrix.model_selection.splitters import draw_splits
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from leak_tables import CLEAN_KINDS, LEAKY_KINDS, draw_table

LEAKY_SEEDS = range(7000, 7020)  # not used by the tests, nor to choose the audit's thresholds
CLEAN_SEEDS = range(7000, 7100)
MIN_INFLATION = 0.1


def score_forest(dataset, group_copies=None):
    """Return the balanced accuracy of a forest over the held-out rows of the dataset's splits."""
    splits = draw_splits(dataset, SplitConfig(folds=4, group_copies=group_copies), 0)
    actual, predicted = [], []
    for assignment in splits.assignments:
        train = np.flatnonzero((assignment != TEST) & (assignment != UNUSED))
        test = np.flatnonzero(assignment == TEST)
        features = dataset.schema.features
        preprocessor = Preprocessor.fit(dataset.values, train, features, PreprocessingConfig())
        design = preprocessor.transform(dataset.values)
        forest = RandomForestClassifier(20, random_state=0).fit(
            design[train], dataset.classes[train]
        )
        actual.append(dataset.classes[test])
        predicted.append(forest.predict(design[test]))
    return balanced_accuracy_score(np.concatenate(actual), np.concatenate(predicted))


def read_table(path, split_columns, **column_settings):
    return read_dataset(
        path, ReadOptions(), ColumnConfig("label", **column_settings), split_columns
    )


def classify_leak(table, path):
    """Return "small", "stopped", "caught" or "missed"."""
    unaudited = SplitColumns(group=False, time=False)
    leaking = [table.leaking_column] if table.leaking_column else []
    honest = read_table(path, unaudited, drop=leaking)
    honest_score = score_forest(replace(honest, groups=table.groups, times=table.times))
    inflated_score = score_forest(read_table(path, unaudited, keep=leaking), group_copies=False)
    inflation = inflated_score - honest_score
    if inflation < MIN_INFLATION:
        return "small"
    try:
        audited = read_table(path, SplitColumns())
    except AmbiguousInputError:
        return "stopped"
    remaining = score_forest(audited) - honest_score
    return "caught" if remaining < inflation / 2 else "missed"


def classify_clean(table, path):
    try:
        dataset = read_table(path, SplitColumns())
    except AmbiguousInputError:
        return "stopped"
    return "changed" if dataset.parse_report.audit_decisions else "unchanged"


def print_counts(title, kinds, seeds, classify, outcomes):
    rows = []
    with TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for kind in kinds:
            results = []
            for seed in seeds:
                table = draw_table(kind, seed)
                table.frame.to_csv(path, index=False)
                results.append(classify(table, path))
            rows.append([kind.__name__.removeprefix("draw_"), *map(results.count, outcomes)])
    rows.append(["all", *np.sum([row[1:] for row in rows], axis=0)])
    print_heading(title, "kind", *outcomes)
    for row in rows:
        print_row(*row)


def run_benchmark():
    outcomes = ["caught", "stopped", "missed", "small"]
    print_counts("Leaky tables", LEAKY_KINDS, LEAKY_SEEDS, classify_leak, outcomes)
    outcomes = ["unchanged", "changed", "stopped"]
    print_counts("Clean tables", CLEAN_KINDS, CLEAN_SEEDS, classify_clean, outcomes)
