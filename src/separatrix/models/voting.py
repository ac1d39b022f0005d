"""Turns one-vs-one decision values into class scores."""

from itertools import combinations

import numpy as np

from separatrix.utils.typing import Array


def list_class_pairs(class_count: int) -> Array:
    """Return the (pairs, 2) class indices, in the order of libsvm."""
    return np.array(list(combinations(range(class_count), 2)))


def compute_vote_scores(pair_margins: Array, class_count: int) -> Array:
    """Count the pairs that each class wins. Summed margins break ties, as in scikit-learn.

    `pair_margins` has shape (rows, pairs), and the result (rows, classes).
    """
    is_first, is_second = np.eye(class_count)[list_class_pairs(class_count).T]
    margin_sums = pair_margins @ (is_first - is_second)
    votes = (pair_margins >= 0) @ is_first + (pair_margins < 0) @ is_second
    return votes + margin_sums / (3 * (abs(margin_sums) + 1))
