"""Finds columns that alone predict the label, as one recorded after the outcome does."""

from collections.abc import Iterator
from math import comb, lgamma, log

import numpy as np
from scipy import special

from separatrix.data.dataset import Dataset
from separatrix.data.sparse_features import (
    format_sparse_column_name,
    get_dense_values,
    get_sparse_features,
)
from separatrix.preprocessing.feature_selection import compute_anova_scores, select_top_indices
from separatrix.utils.typing import Array

_MIN_ACCURACY = 0.98
_MAX_ROW_COUNT = 20_000
_SIGNIFICANCE_LEVEL = 0.01  # family-wise, over all columns
_MIN_SIGNATURE_COLUMNS = 10
_MAX_CANDIDATES_PER_SPARSE_FEATURE = 20


def find_leaking_columns(dataset: Dataset) -> list[str]:
    """Find the columns that alone predict the label almost perfectly.

    Parameters
    ----------
    dataset : Dataset
        At most 20,000 of its rows are tested, drawn with a fixed seed.

    Returns
    -------
    list of str
        Their names. Within a text or sparse feature, the name of the single term or column.
    """
    row_indices = np.random.default_rng(0).permutation(len(dataset.classes))[:_MAX_ROW_COUNT]
    classes, row_count = dataset.classes[row_indices], len(row_indices)
    # Require a tenth of the baseline's error, or any column of imbalanced data would qualify.
    baseline_error = 1 - np.bincount(classes).max() / row_count
    max_error = min(1 - _MIN_ACCURACY, 0.1 * baseline_error)
    column_count = dataset.schema.used_column_count
    is_wide = column_count > row_count
    matches = []
    for name, values in _iter_candidate_columns(dataset, row_indices):
        error = _estimate_single_column_error(values, classes)
        if error <= max_error and not (
            is_wide and _is_likely_by_chance(error, classes, column_count)
        ):
            matches.append((name, len(np.unique(values))))
    # If many columns are informative, as in gene expression data, a continuous column that
    # separates the classes is plausible. One with few distinct values may still encode the label.
    if matches and is_wide and _has_many_informative_columns(dataset):
        return [name for name, distinct_count in matches if distinct_count <= row_count // 2]
    return [name for name, _ in matches]


def _has_many_informative_columns(dataset: Dataset) -> bool:
    """Test each column by one-way ANOVA, with Bonferroni's correction."""
    values, class_count = get_dense_values(dataset.values), dataset.class_count
    explained_fractions = compute_anova_scores(np.nan_to_num(values), dataset.classes).clip(0, 1)
    p_values = special.betaincc(
        (class_count - 1) / 2, (len(values) - class_count) / 2, explained_fractions
    )
    significant_count = (p_values * len(p_values) < _SIGNIFICANCE_LEVEL).sum()
    return bool(significant_count >= _MIN_SIGNATURE_COLUMNS)


def _is_likely_by_chance(error: float, classes: Array, column_count: int) -> bool:
    """Whether one of `column_count` noise columns could reach `error`, by a union bound."""
    class_sizes, row_count = np.unique(classes, return_counts=True)[1], len(classes)
    log_all_orderings = lgamma(row_count + 1) - sum(lgamma(size + 1) for size in class_sizes)
    change_count = round(2 * error * row_count)
    log_matching_orderings = lgamma(len(class_sizes) + 1) + log(comb(row_count, change_count))
    log_p_value = log(column_count) + log_matching_orderings - log_all_orderings
    return log_p_value > log(_SIGNIFICANCE_LEVEL)


def _iter_candidate_columns(dataset: Dataset, row_indices: Array) -> Iterator[tuple[str, Array]]:
    """Yield the name and values of each dense column, and of the top columns of sparse features."""
    sparse_features = get_sparse_features(dataset.values)
    for index, feature in enumerate(dataset.schema.features):
        values = dataset.values[row_indices, index]
        if sparse_feature := sparse_features.get(index):
            matrix = sparse_feature.get_rows(values)
            scores = compute_anova_scores(matrix, dataset.classes[row_indices])
            top_indices = select_top_indices(scores, _MAX_CANDIDATES_PER_SPARSE_FEATURE)
            keys = sparse_feature.keys[top_indices].tolist()
            names = (format_sparse_column_name(feature.name, key) for key in keys)
            yield from zip(names, matrix[:, top_indices].toarray().T, strict=True)
        else:
            yield feature.name, values


def _estimate_single_column_error(values: Array, classes: Array) -> float:
    """Estimate the error of predicting each row's class from its neighbor in sorted order.

    The rows must be shuffled, so that ties are in random order.
    """
    order = np.argsort(values, kind="stable")
    change_count = int(np.count_nonzero(np.diff(classes[order])))
    # A perfect ordering has one change between each two classes, and a misplaced row adds two.
    excess_change_count = max(0, change_count - len(np.unique(classes)) + 1)
    return excess_change_count / 2 / len(classes)
