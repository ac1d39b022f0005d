"""Fold numbers and test masks, as scikit-learn's shuffled splitters draw them for a seed."""

import warnings
from collections.abc import Iterable

import numpy as np
lazy from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, train_test_split

from separatrix.utils.typing import Array


def assign_folds(row_count: int, fold_count: int, seed: int) -> Array:
    """Return each row's fold in `KFold`."""
    splitter = KFold(fold_count, shuffle=True, random_state=seed)
    return _collect_fold_numbers(splitter.split(np.arange(row_count)), row_count)


def assign_group_folds(groups: Array, fold_count: int, seed: int) -> Array:
    """Return each row's fold in `GroupKFold`."""
    splitter = GroupKFold(fold_count, shuffle=True, random_state=seed)
    return _collect_fold_numbers(splitter.split(groups, groups=groups), len(groups))


def assign_stratified_folds(classes: Array, fold_count: int, seed: int) -> Array:
    """Return each row's fold in `StratifiedKFold`."""
    splitter = StratifiedKFold(fold_count, shuffle=True, random_state=seed)
    # It warns of classes with fewer rows than folds, which a study supports.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return _collect_fold_numbers(splitter.split(classes, classes), len(classes))


def assign_stratified_group_folds(
    classes: Array, groups: Array, fold_count: int, seed: int
) -> Array:
    """Return each row's fold in `StratifiedGroupKFold`.

    Groups are assigned from the most imbalanced down, each to the fold that leaves the class
    distributions most even. This reimplementation is about six times as fast as scikit-learn's,
    which would dominate a permutation test that redraws its splits.
    """
    class_codes = np.unique(classes, return_inverse=True)[1]
    group_codes = np.unique(groups, return_inverse=True)[1]
    group_class_counts = np.zeros((group_codes.max() + 1, class_codes.max() + 1))
    np.add.at(group_class_counts, (group_codes, class_codes), 1)
    class_counts = group_class_counts.sum(axis=0)

    shuffled_groups = np.random.RandomState(seed).permutation(len(group_class_counts))
    group_imbalances = group_class_counts[shuffled_groups].std(axis=1)
    group_order = shuffled_groups[np.argsort(-group_imbalances, kind="stable")]

    group_folds = np.zeros(len(group_class_counts), int)
    fold_class_counts = np.zeros((fold_count, len(class_counts)))
    candidate_masks = np.eye(fold_count)[:, :, None]  # (candidate folds, folds, 1)
    for group in group_order:
        candidate_counts = fold_class_counts + candidate_masks * group_class_counts[group]
        imbalances = (candidate_counts / class_counts).std(axis=1).mean(axis=1)
        fold = _select_best_fold(imbalances.tolist(), fold_class_counts.sum(axis=1).tolist())
        group_folds[group] = fold
        fold_class_counts[fold] += group_class_counts[group]
    return group_folds[group_codes]


def draw_test_mask(classes: Array, test_fraction: float, stratify: bool, seed: int) -> Array:
    """Return whether each row is a test row of `train_test_split`."""
    _, test_indices = train_test_split(
        np.arange(len(classes)),
        test_size=test_fraction,
        random_state=seed,
        stratify=classes if stratify else None,
    )
    is_test = np.zeros(len(classes), bool)
    is_test[test_indices] = True
    return is_test


def _collect_fold_numbers(splits: Iterable[tuple[Array, Array]], row_count: int) -> Array:
    folds = np.zeros(row_count, int)
    for fold, (_, test_indices) in enumerate(splits):
        folds[test_indices] = fold
    return folds


def _select_best_fold(imbalances: list[float], fold_sizes: list[float]) -> int:
    """Return the fold of least imbalance. Ties, up to `np.isclose`, go to the smaller fold."""
    best_fold = 0
    for fold, imbalance in enumerate(imbalances):
        best_imbalance = imbalances[best_fold]
        is_tied = abs(imbalance - best_imbalance) <= 1e-8 + 1e-5 * best_imbalance
        if imbalance < best_imbalance or (is_tied and fold_sizes[fold] < fold_sizes[best_fold]):
            best_fold = fold
    return best_fold
