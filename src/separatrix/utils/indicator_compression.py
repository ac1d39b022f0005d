"""Fast products with a dense design matrix that has many two-valued (indicator) columns.

Dozens of one-hot columns together take only a few hundred distinct patterns. Each pattern is
scored once, and each row looks up the score of its pattern.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from separatrix.utils.typing import Array

_MIN_ROWS_PER_PATTERN = 12  # with fewer, scoring the patterns dominates


class _IndicatorGroup(NamedTuple):
    columns: Array
    patterns: Array  # (patterns, columns)
    codes: Array  # (rows,): the index of each row's pattern


@dataclass(frozen=True)
class CompressedDesignMatrix:
    """Replaces a design matrix in `compute_linear_scores` and `backpropagate_to_weights`."""

    column_count: int
    ungrouped_columns: Array
    ungrouped_values: Array  # (ungrouped columns, rows)
    groups: list[_IndicatorGroup]

    def compute_scores(self, weights: Array) -> Array:
        """Return weights @ design.T."""
        scores = weights[:, self.ungrouped_columns] @ self.ungrouped_values
        for columns, patterns, codes in self.groups:
            pattern_scores = weights[:, columns] @ patterns.T
            scores += pattern_scores.take(codes, axis=1, mode="clip")
        return scores

    def compute_weight_gradient(self, score_gradients: Array) -> Array:
        """Return score_gradients @ design."""
        gradient = np.empty((len(score_gradients), self.column_count))
        gradient[:, self.ungrouped_columns] = score_gradients @ self.ungrouped_values.T
        for columns, patterns, codes in self.groups:
            pattern_sums = np.array([np.bincount(codes, values) for values in score_gradients])
            gradient[:, columns] = pattern_sums @ patterns
        return gradient


def compress_indicators(design: Array, output_count: int) -> CompressedDesignMatrix | Array:
    """Compress `design` if that speeds up products with `output_count` vectors, else return it."""
    # BLAS multiplies this many columns in the time of one group's lookup.
    min_group_size = 10 + output_count
    is_minimum, is_maximum = design == design.min(axis=0), design == design.max(axis=0)
    indicator_columns = np.flatnonzero((is_minimum | is_maximum).all(axis=0))
    if len(indicator_columns) < min_group_size:
        return design
    groups = []
    for columns, codes in _partition_columns(indicator_columns.tolist(), is_maximum):
        if len(columns) >= min_group_size:
            _, first_rows = np.unique(codes, return_index=True)
            groups.append(_IndicatorGroup(np.array(columns), design[first_rows][:, columns], codes))
    if not groups:
        return design
    column_count = design.shape[1]
    grouped_columns = np.hstack([group.columns for group in groups])
    ungrouped_columns = np.setdiff1d(np.arange(column_count), grouped_columns)
    ungrouped_values = np.ascontiguousarray(design.T[ungrouped_columns])
    return CompressedDesignMatrix(column_count, ungrouped_columns, ungrouped_values, groups)


def _partition_columns(columns: list[int], indicators: Array) -> list[tuple[list[int], Array]]:
    """Greedily group consecutive `columns`. Return each group's columns and its rows' codes."""
    row_count = len(indicators)
    initial_codes = np.zeros(row_count, np.intp)
    groups: list[tuple[list[int], Array]] = [([], initial_codes)]
    for column in columns:
        group_columns, codes = groups[-1]
        refined_codes = _refine_codes(codes, indicators[:, column])
        if refined_codes.max() * _MIN_ROWS_PER_PATTERN < row_count or not group_columns:
            groups[-1] = [*group_columns, column], refined_codes
        else:
            groups.append(([column], _refine_codes(initial_codes, indicators[:, column])))
    return groups


def _refine_codes(codes: Array, indicator: Array) -> Array:
    """Return consecutive codes from 0 for the distinct pairs of `codes` and `indicator`."""
    pairs = 2 * codes + indicator
    consecutive_codes = np.cumsum(np.bincount(pairs) > 0) - 1
    return consecutive_codes[pairs]
