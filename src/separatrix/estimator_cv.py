"""The cross-validated search for penalties as a scikit-learn estimator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv

from separatrix.errors import StudyError, require
from separatrix.estimator import BaseLinearClassifier, LinearClassifier
from separatrix.method_registry import Method
from separatrix.models.linear.regularization_path import make_l1_grid, solve_path
from separatrix.models.linear.solver_selection import select_solver
from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData
from separatrix.optimization.config import TrainingConfig
from separatrix.utils.targets import predict_class_indices
from separatrix.utils.typing import Array

_MAX_SIZE_FOR_EXACT_REFIT = 10_000  # stored values × classes
_DEFAULT_L2_GRID = np.geomspace(10, 1e-5, 13)


class LinearClassifierCV(BaseLinearClassifier):
    """A `LinearClassifier` whose penalties are chosen by cross-validation.

    For a smooth cost all folds are solved together, from the strongest penalty to the weakest.
    The best pair, the strongest among equals, is then fitted to all rows. Sparse input stays
    sparse. Nothing is imputed or scaled.

    Parameters
    ----------
    cost : str or callable, default="softmax"
        As in `LinearClassifier`.
    l2 : float or list of floats, optional
        The ridge penalties to try. By default 13 from 10 to 1e-5, or just 0 if `l1` is given.
    l1 : float, list of floats or "auto", default=0
        The lasso penalties to try, each with every `l2`. "auto" is 20 of them, down from the
        smallest one that sets every weight to 0.
    cv : int, splitter or iterable of (train, test), default=5
        As in scikit-learn. A number gives that many stratified folds.
    scoring : str or callable, optional
        A scikit-learn scorer. By default accuracy.
    multiclass, class_weight, bias, random_state
        As in `LinearClassifier`.

    Attributes
    ----------
    l2_, l1_ : float
        The chosen penalties.
    l2s_, l1s_ : arrays
        The candidates, strongest first.
    scores_ : array of shape (l2s, l1s, folds)
        The held-out scores. The best of them chose the penalties, so it is optimistic.
    classes_, coef_, intercept_, n_features_in_, n_iter_, status_, history_
        Of the fit to all rows, as in `LinearClassifier`. It may start from the folds' weights.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from separatrix.estimator_cv import LinearClassifierCV
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearClassifierCV(l2=[100, 1, 0.01], cv=5).fit(X, y).l2_
    0.01
    >>> LinearClassifierCV(l1="auto").fit(X, y).scores_.shape
    (1, 20, 5)
    """

    def __init__(
        self,
        cost: str | Method = TrainingConfig.cost,
        *,
        l2: float | Sequence[float] | None = None,
        l1: float | Sequence[float] | str = TrainingConfig.l1,
        cv: Any = 5,
        scoring: Any = None,
        multiclass: str = TrainingConfig.multiclass,
        class_weight: str | dict[Any, float] | None = None,
        bias: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.cost = cost
        self.l2 = l2
        self.l1 = l1
        self.cv = cv
        self.scoring = scoring
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.bias = bias
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select the penalties by cross-validation, and then train on all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
        groups : array-like of shape (rows,), optional
            Passed to the splitter.

        Returns
        -------
        self
        """
        data = self._validate_training_data(X, y, sample_weight)
        config = self._build_config(l2=0, l1=0)
        self.l2s_, self.l1s_ = self._resolve_penalty_grids(data, config)
        folds, test_sets = self._split_data(data, groups)

        grid_shape = (len(self.l2s_), len(self.l1s_))
        self.scores_ = np.empty((*grid_shape, len(folds)))
        # The refit starts from the folds' mean weights, except on wide data: there a zero start
        # allows the faster solution in the row space.
        row_count, column_count = data.design.shape
        uses_warm_start = config.allows_solver_selection and column_count < row_count
        mean_weights = np.empty((*grid_shape, *data.weight_shape)) if uses_warm_start else None
        for grid_index, weights in self._solve_paths(data, config, folds):
            if mean_weights is not None:
                mean_weights[grid_index] = weights.mean(axis=1)
            fold_scores = [
                self._score_path(config, weights[:, fold], test_set)
                for fold, test_set in enumerate(test_sets)
            ]
            self.scores_[grid_index] = np.transpose(fold_scores)

        best_index = self._find_best_candidate()
        self.l2_, self.l1_ = float(self.l2s_[best_index[0]]), float(self.l1s_[best_index[1]])
        config = replace(config, l2=self.l2_, l1=self.l1_)
        is_small = data.design.size * data.class_count <= _MAX_SIZE_FOR_EXACT_REFIT
        if config.allows_solver_selection and is_small:
            # Full precision is cheap here, and makes a sample weight equal to repeating the row.
            config = replace(config, tolerance=1e-12, options={"gap": 1e-22})
        elif mean_weights is not None:
            config = replace(config, start=mean_weights[best_index].tolist())
        # Rounding may put full precision out of reach, which is no reason for a warning.
        self._train(data, config, warning_tolerance=TrainingConfig.tolerance)
        return self

    def _resolve_penalty_grids(
        self, data: TrainingData, config: TrainingConfig
    ) -> tuple[Array, Array]:
        """Return the l2 and the l1 candidates, strongest first."""
        is_automatic = isinstance(self.l1, str) and self.l1 == "auto"
        l1_grid = _validate_penalties("l1", make_l1_grid(data, config) if is_automatic else self.l1)
        default_l2 = 0 if is_automatic or l1_grid.any() else _DEFAULT_L2_GRID
        l2_grid = _validate_penalties("l2", default_l2 if self.l2 is None else self.l2)
        return l2_grid, l1_grid

    def _split_data(self, data: TrainingData, groups: Any) -> tuple[Array, list[TrainingData]]:
        """Return how often each row is in each training set, (folds, rows), and the test sets."""
        labels = self.classes_[data.classes]
        splitter = check_cv(self.cv, labels, classifier=True)
        splits = list(splitter.split(data.design, labels, groups))
        require(splits, "cv gives no folds. Pass a number, a splitter or a list of (train, test).")
        row_indices = np.arange(len(labels))
        folds = [np.bincount(row_indices[train], minlength=len(labels)) for train, _ in splits]
        test_sets = [data.select_rows(row_indices[test]) for _, test in splits]
        return np.array(folds), test_sets

    def _solve_paths(
        self, data: TrainingData, config: TrainingConfig, folds: Array
    ) -> Iterator[tuple[Any, Array]]:
        """Yield indices into `scores_` with their weights, (penalties, folds, outputs, columns)."""
        if len(self.l1s_) > 1:
            for l2_index, l2 in enumerate(self.l2s_):
                l2_config = replace(config, l2=l2)
                path = solve_path(data, l2_config, self.l1s_.tolist(), folds, penalty_name="l1")
                yield l2_index, path
            return
        config = replace(config, l1=self.l1s_[0])
        if config.allows_solver_selection:
            config = select_solver(data, config, allow_numba=True)
            yield np.s_[:, 0], solve_path(data, config, self.l2s_.tolist(), folds)
            return
        train_sets = [data.select_rows(np.repeat(np.arange(len(fold)), fold)) for fold in folds]
        for l2_index, l2 in enumerate(self.l2s_):
            l2_config = replace(config, l2=l2)
            results = [fit_linear(rows, l2_config, self._draw_seed()) for rows in train_sets]
            yield l2_index, np.array([[result.weights[0] for result in results]])

    def _score_path(self, config: TrainingConfig, path: Array, test_set: TrainingData) -> Array:
        """Score one fold's weights, (penalties, outputs, columns). Returns (penalties,)."""
        penalty_count, output_count, column_count = path.shape
        sample_weights = test_set.sample_weights
        if sample_weights is not None and not sample_weights.any():
            return np.full(penalty_count, np.nan)
        if self.scoring is None:
            linear_scores = path.reshape(-1, column_count) @ test_set.design.T
            linear_scores = linear_scores.reshape(penalty_count, output_count, -1)
            predicted_classes = predict_class_indices(linear_scores.swapaxes(0, 1))
            return np.average(predicted_classes == test_set.classes, axis=1, weights=sample_weights)
        model = LinearClassifier(self.cost)
        model.classes_ = self.classes_
        scorer = check_scoring(model, self.scoring)
        scorer_options = {} if sample_weights is None else {"sample_weight": sample_weights}
        X, y = test_set.design[:, 1:], self.classes_[test_set.classes]
        scores = np.empty(penalty_count)
        for index, weights in enumerate(path):
            model._set_weights(config, weights)
            scores[index] = scorer(model, X, y, **scorer_options)
        return scores

    def _find_best_candidate(self) -> tuple[np.intp, ...]:
        """Return the (l2, l1) index of the best mean score. Ties go to the strongest penalties."""
        is_scored_fold = ~np.isnan(self.scores_).all(axis=(0, 1))
        require(
            is_scored_fold.any(),
            f"scoring={self.scoring!r} is undefined in every fold. Change `scoring` or `cv`.",
        )
        mean_scores = self.scores_[..., is_scored_fold].mean(axis=2).round(12)
        return np.unravel_index(np.nanargmax(mean_scores), mean_scores.shape)


def _validate_penalties(name: str, penalties: Any) -> Array:
    """Return the distinct `penalties` in decreasing order."""
    values = np.ravel(penalties)
    is_numeric = len(values) > 0 and values.dtype.kind in "iuf"
    if not (is_numeric and ((values >= 0) & (values < np.inf)).all()):
        raise StudyError(
            f"{name} must be a number of 0 or more, or a list of them, got {name}={penalties!r}."
        )
    return np.unique(values.astype(float))[::-1]
