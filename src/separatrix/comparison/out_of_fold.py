"""Builds the `OutOfFoldIndex` of a set of splits."""

import numpy as np

from separatrix.model_selection.splits import Splits
from separatrix.statistics.out_of_fold import OutOfFoldIndex
from separatrix.utils.typing import Array


def build_out_of_fold_index(
    classes: Array, splits: Splits, groups: Array | None = None, positive_class: int = 1
) -> OutOfFoldIndex:
    """Index the test rows of all splits, in the order of `splits.test_row_indices`.

    Parameters
    ----------
    classes : ndarray of shape (dataset rows,)
        Class indices, from 0.
    splits : Splits
    groups : ndarray of shape (dataset rows,), optional
        The sampling unit of each row, if rows are not independent.
    positive_class : int
        With two classes, the one that average precision refers to.

    Returns
    -------
    OutOfFoldIndex
    """
    test_rows = splits.test_row_indices
    class_count = int(classes.max()) + 1
    train_class_counts = [
        np.bincount(classes[splits.get_train_indices(split)], minlength=class_count)
        for split in range(len(splits))
    ]
    unit_codes = test_rows if groups is None else groups[test_rows]
    unit_indices = np.unique(unit_codes, return_inverse=True)[1]
    distinct_row_count = np.count_nonzero(np.bincount(test_rows))
    return OutOfFoldIndex(
        y_true=classes[test_rows].astype(np.intp),
        split_indices=splits.test_split_indices,
        unit_indices=unit_indices,
        rows_per_unit=distinct_row_count / (unit_indices.max() + 1),
        class_count=class_count,
        positive_class=positive_class,
        train_class_counts=np.array(train_class_counts),
        reciprocal_pair_fraction=_compute_reciprocal_pair_fraction(splits),
    )


def _compute_reciprocal_pair_fraction(splits: Splits) -> float:
    """The fraction of (test row, training row) pairs whose roles another split swaps."""
    is_test, is_train = np.zeros((2, *splits.assignments.shape), np.float32)
    for split in range(len(splits)):
        is_test[split, splits.get_test_indices(split)] = 1
        is_train[split, splits.get_train_indices(split)] = 1
    # Entry (i, j) counts the rows that split i tests and split j trains on.
    test_train_overlap = (is_test @ is_train.T).astype(float)
    swapped_pair_counts = test_train_overlap * test_train_overlap.T
    same_role_pair_counts = (is_test @ is_test.T).astype(float) * (is_train @ is_train.T)
    return float(swapped_pair_counts.sum() / same_role_pair_counts.sum())
