"""The out-of-fold rows of a validation: their sampling units, and how folds are combined."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np

from separatrix.metrics.classification import Metric, MetricInput, Prediction
from separatrix.statistics.ranking_strata import RankingStratum, build_ranking_strata
from separatrix.utils.typing import Array

_MAX_FOLD_SIZE_RATIO = 3  # folds that differ more in size do not count equally


class Aggregation(Enum):
    """How the splits are combined into one score. A value completes "the score is …"."""

    MEAN = "averaged over splits"
    WEIGHTED_MEAN = "averaged over the splits that have both classes, weighted by size"
    PARTLY_POOLED = "averaged over splits by size, with those that lack a class pooled as one"
    POOLED = "pooled over the held-out rows"


@dataclass(frozen=True)
class EffectiveSampleSize:
    """The amount of independent data behind a weighted statistic."""

    unit_count: float  # Kish's effective number of sampling units
    degrees_of_freedom: float  # Satterthwaite's, for the variance of the statistic
    unit_weight: float  # the normalized weight of one of the most influential units


@dataclass(frozen=True)
class OutOfFoldIndex:
    """The test rows of all splits, concatenated in split order.

    `separatrix.comparison.out_of_fold.build_out_of_fold_index` builds one from `Splits`.

    Attributes
    ----------
    y_true : ndarray of shape (rows,)
        Class indices.
    split_indices : ndarray of shape (rows,)
        The split that tests each row, in ascending order.
    unit_indices : ndarray of shape (rows,)
        The independent sampling unit (cluster) of each row, numbered from 0. A unit is a group,
        or one dataset row in all repeats.
    rows_per_unit : float
        The mean number of distinct dataset rows in a unit.
    class_count : int
    positive_class : int
        With two classes, the one that average precision refers to.
    train_class_counts : ndarray of shape (splits, classes)
        Numbers of training rows.
    reciprocal_pair_fraction : float
        The fraction of (test row, training row) pairs whose roles are swapped in another split.
        It is 1 for k-fold, and 0 for a single split and for time-series splits.
    is_subset : bool
        Whether this index is the result of `select_rows`.
    """

    y_true: Array
    split_indices: Array
    unit_indices: Array
    rows_per_unit: float
    class_count: int
    positive_class: int
    train_class_counts: Array
    reciprocal_pair_fraction: float
    is_subset: bool = False

    def select_rows(self, rows: Array) -> Self:
        """A subgroup, which always `is_pooled`. Its predictions are `prediction.take(rows)`."""
        return replace(
            self,
            y_true=self.y_true[rows],
            split_indices=self.split_indices[rows],
            unit_indices=np.unique(self.unit_indices[rows], return_inverse=True)[1],
            is_subset=True,
        )

    @cached_property
    def test_class_counts(self) -> Array:
        """Numbers of test rows, of shape (splits, classes)."""
        return self._count_cells(self.cell_indices)

    @cached_property
    def cell_indices(self) -> Array:
        """Each row's index into the flattened `test_class_counts`."""
        return self.split_indices * self.class_count + self.y_true

    @cached_property
    def test_unit_counts(self) -> Array:
        """Numbers of distinct test units, of shape (splits, classes)."""
        unit_count = self.unit_indices.max() + 1
        cell_unit_codes = np.sort(self.cell_indices * unit_count + self.unit_indices)
        is_first_occurrence = np.diff(cell_unit_codes, prepend=-1) > 0
        return self._count_cells(cell_unit_codes[is_first_occurrence] // unit_count)

    def _count_cells(self, cell_indices: Array) -> Array:
        cell_counts = np.bincount(cell_indices, minlength=self.train_class_counts.size)
        return cell_counts.reshape(self.train_class_counts.shape)

    @cached_property
    def splits_missing_a_class(self) -> list[int]:
        """The splits whose test rows lack a class that another split tests."""
        is_missing = (self.test_class_counts == 0) & self.test_class_counts.any(axis=0)
        return np.flatnonzero(is_missing.any(axis=1)).tolist()

    @cached_property
    def small_splits(self) -> list[int]:
        """The splits with under a third of the test rows of the largest."""
        test_sizes = self.test_class_counts.sum(axis=1)
        return np.flatnonzero(_MAX_FOLD_SIZE_RATIO * test_sizes < test_sizes.max()).tolist()

    @property
    def has_single_class(self) -> bool:
        return int(self.test_class_counts.any(axis=0).sum()) < 2

    @property
    def is_pooled(self) -> bool:
        """Whether splits are too uneven for a plain mean. Ranking metrics then weight them."""
        return self.is_subset or bool(self.splits_missing_a_class or self.small_splits)

    @cached_property
    def ranking_strata(self) -> list[RankingStratum]:
        """The sets of rows that a ranking metric compares. Empty if there is a single class."""
        if self.has_single_class:
            return []
        is_binary = self.class_count == 2
        ranked_classes = [self.positive_class] if is_binary else np.unique(self.y_true).tolist()
        return build_ranking_strata(self.y_true, self.split_indices, ranked_classes, self.is_pooled)

    def get_aggregation(self, metric: Metric) -> Aggregation:
        if not self.is_pooled:
            return Aggregation.MEAN
        are_pooled = [stratum.is_pooled for stratum in self.ranking_strata]
        if not metric.ranks_scores or all(are_pooled):
            return Aggregation.POOLED
        return Aggregation.PARTLY_POOLED if any(are_pooled) else Aggregation.WEIGHTED_MEAN

    def get_effective_size(self, metric: Metric) -> EffectiveSampleSize:
        if metric.ranks_scores and self.is_pooled:
            return self._stratum_weighted_size
        if metric.weights_classes_equally:
            return self.class_weighted_size
        return self.row_weighted_size

    @cached_property
    def _stratum_weighted_size(self) -> EffectiveSampleSize:
        """Like `class_weighted_size`, but rows that are compared with no other do not count."""
        row_weights = np.zeros(len(self.y_true))
        for stratum in self.ranking_strata:
            row_weights[stratum.row_indices] += stratum.weight / stratum.side_sizes
        return self.compute_effective_size(row_weights)

    @cached_property
    def row_weighted_size(self) -> EffectiveSampleSize:
        """For a statistic that weights all rows equally."""
        return self.compute_effective_size(np.ones(len(self.y_true)))

    @cached_property
    def class_weighted_size(self) -> EffectiveSampleSize:
        """For a statistic that weights all classes equally."""
        return self.compute_effective_size(1 / self.test_class_counts.sum(axis=0)[self.y_true])

    def compute_effective_size(self, row_weights: Array) -> EffectiveSampleSize:
        """For a statistic with approximately these `row_weights`, of shape (rows,)."""
        squared_unit_weights = (self.sum_by_unit(row_weights) / row_weights.sum()) ** 2
        unit_count = 1 / squared_unit_weights.sum()
        fourth_power_sum = squared_unit_weights @ squared_unit_weights
        # 1 for equal weights, and larger where a few rows carry most of the variance.
        skewness = (row_weights**3).sum() * row_weights.sum() / (row_weights @ row_weights) ** 2
        return EffectiveSampleSize(
            unit_count=unit_count,
            degrees_of_freedom=1 / (unit_count**2 * fourth_power_sum) - 1,
            unit_weight=min(skewness / unit_count, 1),
        )

    def sum_by_unit(self, row_values: Array) -> Array:
        return np.bincount(self.unit_indices, row_values)

    def pool_predictions(self, prediction: Prediction) -> MetricInput:
        return MetricInput(self.y_true, prediction, self.class_count, self.positive_class)

    def split_predictions(self, prediction: Prediction) -> list[MetricInput]:
        split_ends = self.test_class_counts.sum(axis=1).cumsum()
        return [
            MetricInput(
                self.y_true[rows], prediction.take(rows), self.class_count, self.positive_class
            )
            for rows in np.split(np.arange(len(self.y_true)), split_ends[:-1])
        ]

    def is_prior_only(self, prediction: Prediction) -> bool:
        """Whether `prediction` depends only on the class counts of the training rows."""
        predicted_class_counts = self.train_class_counts[self.split_indices, prediction.classes]
        majority_counts = self.train_class_counts.max(axis=1)[self.split_indices]
        if (predicted_class_counts < majority_counts).any():
            return False
        outputs = prediction.classes if prediction.scores is None else prediction.scores
        split_starts = np.searchsorted(self.split_indices, self.split_indices)
        if (outputs != outputs[split_starts]).any():
            return False
        if (self.unit_indices != self.unit_indices[split_starts]).any():
            return True
        # Each split tests one unit, on which any model may be constant. Only a prior-only model
        # repeats its output whenever the class counts repeat.
        return len(np.unique(outputs, axis=0)) <= len(np.unique(self.train_class_counts, axis=0))
