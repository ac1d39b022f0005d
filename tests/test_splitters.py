import subprocess
import sys

import numpy as np
import pytest
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    train_test_split,
)

from separatrix.data.dataset import Dataset
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.model_selection import kfold
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splits import TEST
from separatrix.model_selection.splitters import draw_grid_split, draw_splits


def generate_cases():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        row_count, fold_count = rng.integers(40, 120), int(rng.integers(2, 9))
        labels = rng.permutation(7)[: rng.integers(2, 5)]
        imbalanced = rng.choice(labels, row_count, p=rng.dirichlet(np.full(len(labels), 3)))
        classes = imbalanced if seed % 3 else np.resize(labels, row_count)
        groups = 3 * rng.integers(rng.integers(15, 90), size=row_count)
        yield classes, groups, fold_count, seed


def compute_reference_folds(splitter_class, classes, groups, fold_count, seed):
    splitter = splitter_class(fold_count, shuffle=True, random_state=seed)
    folds = np.full(len(classes), -1)
    for fold, (_, test_indices) in enumerate(splitter.split(classes, classes, groups)):
        folds[test_indices] = fold
    return folds.tolist()


def make_dataset(classes, **fields):
    class_names = [str(code) for code in range(classes.max() + 1)]
    schema = Schema([FeatureSpec("x0", "number")], class_names, "y")
    return Dataset(schema, np.zeros((len(classes), 1)), classes, np.arange(len(classes)), **fields)


def list_test_indices(splits):
    return [splits.get_test_indices(split).tolist() for split in range(len(splits))]


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_folds_match_scikit_learn():
    for classes, groups, *arguments in generate_cases():
        for actual, splitter_class, splitter_groups in [
            (kfold.assign_folds(len(classes), *arguments), KFold, None),
            (kfold.assign_group_folds(groups, *arguments), GroupKFold, groups),
            (kfold.assign_stratified_folds(classes, *arguments), StratifiedKFold, None),
            (
                kfold.assign_stratified_group_folds(classes, groups, *arguments),
                StratifiedGroupKFold,
                groups,
            ),
        ]:
            expected = compute_reference_folds(splitter_class, classes, splitter_groups, *arguments)
            assert actual.tolist() == expected, splitter_class


@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("test_fraction", [0.15, 0.3, 0.5])
def test_holdout_rows_match_scikit_learn(test_fraction, stratify):
    for classes, _, _, seed in generate_cases():
        classes = np.tile(classes, 2)  # stratification needs two rows of each class
        _, expected = train_test_split(
            np.arange(len(classes)),
            test_size=test_fraction,
            random_state=seed,
            stratify=classes if stratify else None,
        )
        is_test = kfold.draw_test_mask(classes, test_fraction, stratify, seed)
        assert np.flatnonzero(is_test).tolist() == sorted(expected)


def test_importing_the_splitters_loads_no_heavy_library():
    code = "import sys, separatrix.model_selection.splitters; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy", "pandas"} & set(modules)


@pytest.mark.filterwarnings("error")  # class 2 has fewer rows than there are folds
@pytest.mark.parametrize("seed", range(5))
def test_folds_are_stratified_and_cover_each_row_once(seed):
    classes = np.random.default_rng(seed).permutation(np.repeat([0, 1, 2], [60, 23, 2]))
    splits = draw_splits(make_dataset(classes), SplitConfig(repeats=2), seed)
    assert ((splits.assignments == TEST).sum(axis=0) == 2).all()
    counts = [np.bincount(classes[indices], minlength=3) for indices in list_test_indices(splits)]
    assert len(counts) == 10
    assert np.ptp(counts, axis=0).max() <= 1


@pytest.mark.parametrize("holdout", [None, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_groups_stay_together_in_outer_and_inner_folds(seed, holdout):
    rng = np.random.default_rng(seed)
    groups = rng.integers(25, size=200)
    dataset = make_dataset(rng.integers(2, size=200), groups=groups)
    config = SplitConfig(holdout=holdout)
    splits = draw_splits(dataset, config, seed)
    grid_split = draw_grid_split(dataset, config, seed)
    for assignment in [*splits.assignments, splits.refit_inner_folds, *grid_split.assignments]:
        assert all(len(set(assignment[groups == group])) == 1 for group in set(groups))


def test_fold_column_defines_the_splits():
    classes = np.arange(12) % 2
    numbered = make_dataset(classes, folds=np.repeat(["1", "2", "10"], 4))
    expected = np.arange(12).reshape(3, 4).tolist()
    assert list_test_indices(draw_splits(numbered, SplitConfig(), 0)) == expected
    train_test = make_dataset(classes, folds=np.repeat(["train", "test"], [9, 3]))
    assert draw_splits(train_test, SplitConfig(), 0).test_row_indices.tolist() == [9, 10, 11]


def test_seed_is_the_random_state_of_scikit_learn():
    classes = np.arange(50) % 3
    splits = draw_splits(make_dataset(classes), SplitConfig(), 7)
    expected = StratifiedKFold(shuffle=True, random_state=7).split(classes, classes)
    assert list_test_indices(splits) == [test_indices.tolist() for _, test_indices in expected]


def test_split_seed_reproduces_a_published_split():
    config = SplitConfig(holdout=0.2, stratify=False, split_seed=42)
    _, expected = train_test_split(np.arange(118), test_size=0.2, random_state=42)
    split = draw_grid_split(make_dataset(np.arange(118) % 2), config, 7)
    assert list_test_indices(split) == [sorted(expected)]
