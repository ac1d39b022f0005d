"""Detects duplicate rows, as opposed to rows that are equal by coincidence."""

import numpy as np

from separatrix.data.sparse_features import (
    HASH_MULTIPLIER,
    FeatureMatrix,
    get_dense_values,
    get_sparse_features,
)
from separatrix.utils.typing import Array

_MIN_DISTINCT_ROWS = 30  # data with fewer distinct rows is a contingency table
# Repeated rows are duplicates if they outnumber, by these factors, the repeats expected of
# independent columns (real columns are correlated) and the repeats with conflicting labels
# (duplicates have none).
_COINCIDENCE_FACTOR = 50
_LABEL_CONFLICT_FACTOR = 5
_NEGLIGIBLE_REPEAT_COUNT = 1e-3
_MAX_COINCIDENCE_PROBABILITY = 0.05


def find_duplicate_rows(values: FeatureMatrix, classes: Array) -> Array | None:
    """Group the rows that repeat more often than coincidence explains.

    Parameters
    ----------
    values : FeatureMatrix of shape (row_count, feature_count)
    classes : ndarray of shape (row_count,)

    Returns
    -------
    ndarray of shape (row_count,) or None
        A group code that duplicates share. None if there are no duplicates.
    """
    row_hashes = hash_dense_rows(get_dense_values(values))
    _, first_rows, row_patterns, pattern_counts = np.unique(
        row_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if pattern_counts.max() == 1 or len(first_rows) < _MIN_DISTINCT_ROWS:
        return None
    probabilities = _estimate_coincidence_probabilities(values, first_rows)
    differs_from_first = classes != classes[first_rows][row_patterns]
    has_label_conflict = np.bincount(row_patterns, differs_from_first) > 0

    # Accumulate from the least probable pattern, as long as coincidence cannot explain the repeats.
    order = np.argsort(probabilities, kind="stable")
    observed_repeats = np.cumsum(pattern_counts[order] > 1)
    explained_repeats = np.maximum(
        _COINCIDENCE_FACTOR * np.cumsum(probabilities[order]),
        _LABEL_CONFLICT_FACTOR * np.cumsum(has_label_conflict[order]),
    )
    # A single repeat is no evidence unless it is nearly impossible.
    margin = explained_repeats > _NEGLIGIBLE_REPEAT_COUNT
    is_improbable = probabilities[order] < _MAX_COINCIDENCE_PROBABILITY
    unexplained = np.flatnonzero((observed_repeats > explained_repeats + margin) & is_improbable)
    if not len(unexplained):
        return None
    is_duplicated = probabilities <= probabilities[order[unexplained[-1]]]
    codes = np.where(is_duplicated[row_patterns], first_rows[row_patterns], np.arange(len(values)))
    return np.unique(codes, return_inverse=True)[1]


def _estimate_coincidence_probabilities(values: FeatureMatrix, distinct_rows: Array) -> Array:
    """For each distinct row, the probability of an equal row if the columns were independent."""
    sparse_features = get_sparse_features(values)
    distinct_count = len(distinct_rows)
    log_expected_matches = np.full(distinct_count, np.log(len(values)))
    for feature_index, column in enumerate(get_dense_values(values).T):
        if feature := sparse_features.get(feature_index):  # compare the sparsity patterns only
            is_stored = feature.get_rows(column[distinct_rows]).astype(bool)
            densities = np.maximum(is_stored.sum(axis=0), 1) / distinct_count
            log_expected_matches += is_stored @ np.log(densities)
        else:
            _, value_codes, value_counts = np.unique(
                column[distinct_rows], return_inverse=True, return_counts=True
            )
            log_expected_matches += np.log(value_counts[value_codes] / distinct_count)
    return -np.expm1(-np.exp(log_expected_matches))


def hash_dense_rows(values: Array) -> Array:
    """Return a 64-bit hash of each row. Works by column, so the matrix is never copied."""
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        # Give every NaN one bit pattern, and turn -0.0 into 0.0.
        bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    return hashes
