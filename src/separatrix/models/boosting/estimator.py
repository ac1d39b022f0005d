"""Gradient-boosted trees, sized by the row count, whose rounds can be tuned from one fit.

The trees are scikit-learn's. LightGBM's wheel needs an OpenMP library from the system, and
xgboost-cpu has no wheel for macOS and overwrites an installed xgboost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy.special import entr
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from separatrix.errors import require
from separatrix.utils.threads import limit_openmp_threads
from separatrix.utils.typing import Array

_MAX_BIN_COUNT = 255
# Early stopping: the held-out loss must fall by _RELATIVE_TOLERANCE times the class entropy
# within _N_ITER_NO_CHANGE rounds.
_N_ITER_NO_CHANGE = 15
_RELATIVE_TOLERANCE = 1e-3


class BoostingClassifier(ClassifierMixin, BaseEstimator):
    """Histogram gradient boosting of small trees on log loss, in one thread.

    Parameters
    ----------
    rounds : int, default=100
        Each adds one tree or, with more than two classes, one for each class.
    learning_rate : float, default=0.08
        The factor that shrinks each tree.
    leaves : int, optional
        The maximum number per tree. By default sqrt(rows) / 4, but from 4 to 31.
    column_share : float, default=0.25
        The fraction of the columns that is drawn for each split.
    class_weight : "balanced" or dict, optional
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    classes_, n_features_in_
        As in scikit-learn's classifiers.
    booster_ : HistGradientBoostingClassifier

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> stages = BoostingClassifier(random_state=0).fit_stages(X, y, [10, 50])
    >>> stages[50].predict_proba(X[[0, 50, 100]]).argmax(axis=1)
    array([0, 1, 2])
    """

    def __init__(
        self,
        rounds: int = 100,
        learning_rate: float = 0.08,
        leaves: int | None = None,
        column_share: float = 0.25,
        class_weight: str | dict[Any, float] | None = None,
        random_state: Any = None,
    ) -> None:
        self.rounds = rounds
        self.learning_rate = learning_rate
        self.leaves = leaves
        self.column_share = column_share
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, held_out: tuple[Array, Array] | None = None) -> Self:
        """Fit on X, of shape (rows, features), and y. Only `held_out` rows stop the fit early."""
        _check_round_count(self.rounds)
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, class_counts = np.unique(y, return_counts=True)
        require(len(class_counts) > 1, "boosting needs two or more classes, and y has one class.")
        fit_arguments = {}
        if self.class_weight is not None:
            X = _quantize_columns(X)
            fit_arguments["sample_weight"] = compute_sample_weight(self.class_weight, y)
        if held_out is not None:
            X_val, y_val = held_out
            if (has_known_class := np.isin(y_val, self.classes_)).any():
                fit_arguments |= {"X_val": X_val[has_known_class], "y_val": y_val[has_known_class]}
        default_leaf_count = int(np.clip(np.sqrt(len(y)) / 4, 4, 31))
        self.booster_ = HistGradientBoostingClassifier(
            max_iter=self.rounds,
            learning_rate=self.learning_rate,
            max_leaf_nodes=default_leaf_count if self.leaves is None else self.leaves,
            max_features=float(self.column_share),
            min_samples_leaf=3,  # small tables must split too; the penalty shrinks small leaves
            l2_regularization=2 / len(class_counts),  # proportional to one row's Hessian
            max_bins=_count_required_bins(X),  # empty bins cost much of the time
            early_stopping="X_val" in fit_arguments,  # its own split would ignore groups
            n_iter_no_change=_N_ITER_NO_CHANGE,
            tol=_RELATIVE_TOLERANCE * entr(class_counts / len(y)).sum(),
            random_state=self.random_state,
        )
        with limit_openmp_threads():
            self.booster_.fit(X, y, **fit_arguments)
        return self

    def fit_stages(
        self, X: Any, y: Any, rounds: Sequence[int], held_out: tuple[Array, Array] | None = None
    ) -> dict[int, BoostingStage]:
        """Fit a clone once, and return the model that `fit` would give for each round count.

        Parameters
        ----------
        X, y
            As for `fit`.
        rounds : sequence of int
        held_out : (X, y), optional
            Rows that only stop the fit early, once their log loss no longer falls. The next
            round count then gets the stopped model, and larger ones are left out: with that
            model's score they would hide their overfitting and be selected too often.
        """
        for round_count in rounds:
            _check_round_count(round_count)
        estimator = clone(self).set_params(rounds=max(rounds)).fit(X, y, held_out=held_out)
        fitted_count = estimator.booster_.n_iter_
        last_count = min(count for count in rounds if count >= fitted_count)
        return {
            count: BoostingStage(estimator, min(count, fitted_count))
            for count in rounds
            if count <= last_count
        }

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (rows, classes), in the order of `classes_`."""
        check_is_fitted(self)
        with limit_openmp_threads():
            return self.booster_.predict_proba(validate_data(self, X, reset=False))

    def predict_staged_probabilities(self, X: Any, rounds: Sequence[int]) -> dict[int, Array]:
        """Return the probabilities after each round count, traversing each tree once."""
        check_is_fitted(self)
        with limit_openmp_threads():
            stages = self.booster_.staged_predict_proba(validate_data(self, X, reset=False))
            return {
                round_count: probabilities
                for round_count, probabilities in enumerate(islice(stages, max(rounds)), 1)
                if round_count in rounds
            }

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]


@dataclass(frozen=True)
class BoostingStage:
    """The first `rounds` rounds of a fitted estimator."""

    estimator: BoostingClassifier
    rounds: int

    def predict_proba(self, X: Any) -> Array:
        return self.estimator.predict_staged_probabilities(X, [self.rounds])[self.rounds]


def _check_round_count(rounds: Any) -> None:
    is_valid = isinstance(rounds, int | np.integer) and rounds >= 1
    require(is_valid, f"rounds must be an integer >= 1, got rounds={rounds!r}.")


def _count_required_bins(X: Array) -> int:
    """Return the most distinct values in a column. More bins would give the same trees."""
    bin_count = 2
    for column in X.T:
        bin_count = max(bin_count, len(np.unique(column)))
        if bin_count >= _MAX_BIN_COUNT:
            return _MAX_BIN_COUNT
    return bin_count


def _quantize_columns(X: Array) -> Array:
    """Round each value to the nearest of its column's quantiles, one per bin.

    With sample weights, scikit-learn would otherwise sort a column once for every bin.
    """
    quantized = X.copy()
    levels = np.linspace(0, 1, _MAX_BIN_COUNT)
    for column in quantized.T:
        if len(np.unique(column)) > _MAX_BIN_COUNT:
            quantiles = np.unique(np.quantile(column, levels, method="nearest"))
            midpoints = (quantiles[:-1] + quantiles[1:]) / 2
            column[:] = quantiles[np.searchsorted(midpoints, column)]
    return quantized
