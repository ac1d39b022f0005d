"""The sets of rows whose scores a ranking metric compares with each other.

Each split has its own fit, whose scores have their own offset and scale. A fit that leaves out a
site with many positives gives that site low scores, so ranking all rows together would measure the
sites' base rates. See docs/statistics.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from separatrix.metrics.classification import Metric, MetricInput, Prediction
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class RankingStratum:
    """Rows in which one class is ranked against the rest. Both sides have at least one row."""

    ranked_class: int
    row_indices: Array
    is_positive: Array
    weight: float  # the weights of all strata sum to 1
    is_pooled: bool  # whether the rows are from several splits

    @property
    def side_sizes(self) -> Array:
        """For each row, the number of positives if it is one, and otherwise of negatives."""
        positive_count = self.is_positive.sum()
        return np.where(self.is_positive, positive_count, len(self.is_positive) - positive_count)

    def select_predictions(self, prediction: Prediction) -> MetricInput:
        """Return the two-class problem of these rows, with `ranked_class` as class 1."""
        classes = (prediction.classes[self.row_indices] == self.ranked_class).astype(np.intp)
        scores = None
        if prediction.scores is not None:
            class_scores = prediction.scores[self.row_indices, self.ranked_class]
            scores = np.column_stack([-class_scores, class_scores])
        return MetricInput(self.is_positive.astype(np.intp), Prediction(classes, scores), 2)


def build_ranking_strata(
    y_true: Array, split_indices: Array, ranked_classes: Sequence[int], weight_by_size: bool
) -> list[RankingStratum]:
    """For each class, make a stratum of each split that has both positives and negatives.

    The remaining splits, which are all of them in leave-one-out, form one pooled stratum.

    Parameters
    ----------
    y_true, split_indices : ndarray of shape (rows,)
        `split_indices` is in ascending order.
    ranked_classes : sequence of int
        They get equal total weights. Each must be the class of some rows, but not of all.
    weight_by_size : bool
        Whether a stratum's weight is positives × negatives / rows, as in van Elteren's test. That
        is about the inverse variance of its ROC AUC. Otherwise the weights are equal.
    """
    split_sizes = np.bincount(split_indices)
    rows_by_split = np.split(np.arange(len(y_true)), split_sizes.cumsum()[:-1])
    strata = []
    for ranked_class in ranked_classes:
        is_positive = y_true == ranked_class
        positive_counts = np.bincount(split_indices, is_positive)
        is_mixed = (positive_counts > 0) & (positive_counts < split_sizes)
        row_sets = [rows_by_split[split] for split in np.flatnonzero(is_mixed)]
        remaining_rows = np.flatnonzero(~is_mixed[split_indices])
        if 0 < is_positive[remaining_rows].sum() < len(remaining_rows):
            row_sets.append(remaining_rows)
        weights = np.array(
            [len(rows) * is_positive[rows].var() if weight_by_size else 1.0 for rows in row_sets]
        )
        weights /= weights.sum() * len(ranked_classes)
        strata += [
            RankingStratum(ranked_class, rows, is_positive[rows], weight, rows is remaining_rows)
            for rows, weight in zip(row_sets, weights.tolist(), strict=True)
        ]
    return strata


def average_over_strata(strata: Sequence[RankingStratum], values: Sequence[float]) -> float:
    return float(np.average(values, weights=[stratum.weight for stratum in strata]))


def compute_stratified_metric(
    metric: Metric, strata: Sequence[RankingStratum], prediction: Prediction
) -> tuple[float, Array]:
    """Return the weighted mean of `metric` over `strata`, and each row's influence on it."""
    influence, all_values = np.zeros(len(prediction.classes)), []
    for _, group in groupby(strata, attrgetter("ranked_class")):
        class_strata = list(group)
        inputs = [stratum.select_predictions(prediction) for stratum in class_strata]
        values = list(map(metric.compute, inputs))
        class_mean = average_over_strata(class_strata, values)
        for stratum, metric_input, value in zip(class_strata, inputs, values, strict=True):
            row_count = len(stratum.row_indices)
            # A row also changes its stratum's weight. This term carries the variance that a
            # stratum cannot show by itself, such as that of its only positive row.
            log_weight_derivatives = 1 / stratum.side_sizes - 1 / row_count
            between_strata = (value - class_mean) * log_weight_derivatives
            bessel_correction = (row_count - 1 / len(class_strata)) / (row_count - 1)
            influence[stratum.row_indices] += (
                stratum.weight
                * np.sqrt(bessel_correction)
                * (metric.compute_influence(metric_input) + between_strata)
            )
        all_values += values
    return average_over_strata(strata, all_values), influence
