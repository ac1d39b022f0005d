"""The only module that uses private names of libraries. No private attribute is written.

Each use has a test in tests/test_private_api.py, and each library has an upper version bound
in pyproject.toml. Run those tests before raising a bound.
"""

from typing import Any

from separatrix.utils.typing import Array

# Compiles a function without reference counting. Coordinate descent on sparse lasso paths is 65%
# slower with it.
NUMBA_NO_REFCOUNT_OPTIONS = frozendict(_nrt=False)


def get_boosting_tree_nodes(booster: Any) -> list[Array]:
    """Return the node records of each tree of a fitted `HistGradientBoostingClassifier`.

    Trees are ordered by round, then by class. The record fields include `is_leaf`, `left`,
    `right`, `feature_idx`, `num_threshold` and `value`.
    """
    return [tree.nodes for round_trees in booster._predictors for tree in round_trees]


def get_boosting_baseline(booster: Any) -> Array:
    """Return the raw prediction before the first tree, of shape (trees per round,)."""
    return booster._baseline_prediction.ravel()


def get_neighbors_algorithm(estimator: Any) -> str:
    """Return the search algorithm of a fitted `KNeighborsClassifier`, with "auto" resolved."""
    return estimator._fit_method
