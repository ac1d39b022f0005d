"""Measures a leak as the accuracy that a nearest neighbour loses without related rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.audit.decisions import LeakScores
from separatrix.utils.typing import Array

MAX_SAMPLE_SIZE = 1200  # rows in one distance matrix
_MIN_DROP = 0.06
_MIN_Z_SCORE = 3.0
_MIN_RELATED_EXCESS = 0.2
_MIN_QUERY_COUNT = 20


@dataclass(frozen=True)
class NeighborTest:
    """The effect of forbidding related rows as neighbours.

    Attributes
    ----------
    scores : LeakScores
    drop : float
        The loss of balanced accuracy, beyond what the changed class proportions explain.
    standard_error : float
    related_excess : float
        The proportion of rows whose nearest neighbour is related, beyond chance.
    """

    scores: LeakScores
    drop: float
    standard_error: float
    related_excess: float

    @classmethod
    def run(cls, distances: Array, classes: Array, is_related: Array) -> Self:
        """Score each row by its nearest neighbour, and then by its nearest unrelated one.

        Parameters
        ----------
        distances : ndarray of shape (row_count, row_count)
            With inf for pairs that are never split apart. The first of equally near rows is
            used, so rows must be in random order.
        classes : ndarray of shape (row_count,)
        is_related : ndarray of shape (row_count, row_count)
        """
        is_available = np.isfinite(distances)
        is_unrelated = is_available & ~is_related
        is_same_class = classes[:, None] == classes
        # A class that consists of one group says nothing about leakage.
        queries = np.flatnonzero((is_unrelated & is_same_class).any(axis=1))
        class_counts = np.bincount(classes[queries])
        class_count = np.count_nonzero(class_counts)
        if len(queries) < _MIN_QUERY_COUNT or class_count < 2:
            return cls(LeakScores(np.nan, np.nan), 0.0, np.inf, 0.0)
        weights = 1 / (class_count * class_counts[classes[queries]])

        def score_queries(is_allowed: Array) -> tuple[Array, Array, Array]:
            nearest = np.where(is_allowed, distances, np.inf).argmin(axis=1)[queries]
            same_class_counts = np.count_nonzero(is_allowed & is_same_class, axis=1)[queries]
            chance = same_class_counts / np.count_nonzero(is_allowed, axis=1)[queries]
            return nearest, classes[nearest] == classes[queries], chance

        nearest, is_correct, chance = score_queries(is_available)
        _, is_correct_unrelated, chance_unrelated = score_queries(is_unrelated)
        losses = (is_correct - chance) - (is_correct_unrelated - chance_unrelated)
        drop = float(weights @ losses)
        related_by_chance = 1 - is_unrelated.sum() / is_available.sum()
        return cls(
            LeakScores(float(weights @ is_correct), float(weights @ is_correct_unrelated)),
            drop,
            float(np.linalg.norm(weights * (losses - drop))),
            float(weights @ is_related[queries, nearest] - related_by_chance),
        )

    @property
    def is_drop_significant(self) -> bool:
        return self.drop >= max(_MIN_DROP, _MIN_Z_SCORE * self.standard_error)

    @property
    def shows_leak(self) -> bool:
        return self.is_drop_significant and self.related_excess >= _MIN_RELATED_EXCESS


def sample_whole_groups(groups: Array, rng: np.random.Generator) -> Array:
    """Draw at most MAX_SAMPLE_SIZE rows, in random order, without separating small groups."""
    rows = rng.permutation(len(groups))
    if len(rows) <= MAX_SAMPLE_SIZE:
        return rows
    group_count = int(groups.max()) + 1
    group_order = rng.permutation(group_count)[groups[rows]]
    by_group = np.argsort(group_order, kind="stable")
    sorted_groups = group_order[by_group]
    position_in_group = np.arange(len(rows)) - sorted_groups.searchsorted(sorted_groups)
    rows_per_group = max(12, MAX_SAMPLE_SIZE // group_count)
    return rng.permutation(rows[by_group[position_in_group < rows_per_group]][:MAX_SAMPLE_SIZE])


def score_nearest_neighbor(distances: Array, classes: Array) -> float:
    """Return the leave-one-out balanced accuracy."""
    is_correct = classes[distances.argmin(axis=1)] == classes
    class_counts = np.bincount(classes)
    return float(
        np.mean(np.bincount(classes, is_correct)[class_counts > 0] / class_counts[class_counts > 0])
    )
