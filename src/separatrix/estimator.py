"""The costs and optimizers as a scikit-learn estimator."""

import math
import warnings
from dataclasses import fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from separatrix.errors import make_unknown_name_error, require
from separatrix.method_registry import Method, get_traits, resolve_method
from separatrix.models.linear.model import LinearModel
from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.history import MAX_RECORDED_VALUES
from separatrix.utils.typing import Array

_MAX_WEIGHTS_RECORDED_BY_DEFAULT = 100


class BaseLinearClassifier(ClassifierMixin, BaseEstimator):
    """The validation, training and prediction of `LinearClassifier` and `LinearClassifierCV`.

    Saved models store the attributes of these estimators by name, including `_link`. So the names
    must not change, and the values must be arrays or built-in types.
    """

    cost: str | Method
    class_weight: str | dict[Any, float] | None
    random_state: Any
    record_weights: bool | None = None

    def decision_function(self, X: Any) -> Array:
        """Compute the linear scores.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        array of shape (rows,) for two classes, and otherwise (rows, classes)
        """
        scores = self._build_model().compute_scores(self._validate_features(X))
        return scores[0] if len(scores) == 1 else scores.T

    def predict(self, X: Any) -> Array:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        array of shape (rows,)
        """
        model = self._build_model()
        scores = model.compute_scores(self._validate_features(X))
        return self.classes_[model.predict_classes(scores)]

    @available_if(lambda self: get_traits(resolve_method("cost", self.cost)).probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Predict class probabilities. Only for a cost whose scores are log-odds, such as softmax.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        array of shape (rows, classes)
        """
        model = self._build_model()
        scores = model.compute_scores(self._validate_features(X))
        return model.compute_probabilities(scores)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validate_training_data(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        """Validate the arguments of `fit`, and set `classes_` and `n_features_in_`."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        require(len(self.classes_) > 1, "y has 1 class, and a classifier needs at least two.")
        sample_weights = _validate_sample_weight(sample_weight, len(y))
        return TrainingData(add_bias_column(X), class_indices, len(self.classes_), sample_weights)

    def _validate_features(self, X: Any) -> Any:
        return validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)

    def _train(
        self, data: TrainingData, config: TrainingConfig, warning_tolerance: float = 0.0
    ) -> None:
        """Fit and set the attributes. A gradient norm within `warning_tolerance` never warns."""
        record_weights = self._should_record_weights(data, config)
        result = fit_linear(data, config, self._draw_seed(), record_weights=record_weights)
        self.status_ = result.status[0]
        self.n_iter_ = int(result.iterations[0])
        history = result.get_history(0)
        error_counts = history.pop("errors")
        self.history_ = history | {
            "iteration": np.arange(len(error_counts)),
            "misclassified": error_counts.sum(axis=1),
            "misclassified_by_class": error_counts,
        }
        if result.iterates is not None:
            self.history_["weights"] = result.iterates
        require(
            self.status_ != "diverged",
            f"training diverged with step={config.step!r}. Lower `step`, or leave it out.",
        )
        expects_convergence = config.iterations is None and not config.uses_step_size
        is_accurate = self.history_["gradient_norm"][-1] <= warning_tolerance
        if self.status_ == "stopped" and expects_convergence and not is_accurate:
            message = f"not converged in {self.n_iter_} iterations; scale X or raise `iterations`"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self._set_weights(config, result.weights[0])

    def _should_record_weights(self, data: TrainingData, config: TrainingConfig) -> bool:
        if self.record_weights is not None:
            return self.record_weights
        weight_count = math.prod(data.weight_shape)
        return (
            weight_count <= _MAX_WEIGHTS_RECORDED_BY_DEFAULT
            and weight_count * config.max_iterations <= MAX_RECORDED_VALUES
        )

    def _set_weights(self, config: TrainingConfig, weights: Array) -> None:
        """Set the attributes that prediction needs from `weights`, (outputs, 1 + features)."""
        self._link = LinearModel.from_config(config, weights).link
        self.intercept_, self.coef_ = weights[:, 0], weights[:, 1:]

    def _build_model(self) -> LinearModel:
        check_is_fitted(self, "coef_")
        return LinearModel(np.column_stack([self.intercept_, self.coef_]), self._link)

    def _build_config(self, **overrides: Any) -> TrainingConfig:
        """Build a config from the parameters that have the name of one of its fields."""
        field_names = {field.name for field in fields(TrainingConfig)}
        settings = {name: value for name, value in vars(self).items() if name in field_names}
        settings |= overrides
        if isinstance(self.class_weight, dict):
            settings["class_weight"] = self._index_class_weights(self.class_weight)
        step: Any = settings.get("step")
        require(
            np.ndim(step) == 0,
            f"step must be one number, got step={step!r}. Fit a model for each value, or list "
            "them in a study.",
        )
        settings["options"] = settings.get("options") or {}
        return TrainingConfig(**settings)

    def _index_class_weights(self, weights_by_label: dict[Any, float]) -> dict[int, float]:
        labels = self.classes_.tolist()
        for label in weights_by_label:
            if label not in labels:
                raise make_unknown_name_error("class in class_weight", label, map(str, labels))
        return {labels.index(label): weight for label, weight in weights_by_label.items()}

    def _draw_seed(self) -> int:
        if isinstance(self.random_state, int):
            return self.random_state
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class LinearClassifier(BaseLinearClassifier):
    """A linear classifier that minimizes mean loss + l2/2 · ‖weights‖² + l1 · |weights|.

    The bias is not penalized. Sparse input stays sparse. Nothing is imputed or scaled.

    Parameters
    ----------
    cost : str or callable, default="softmax"
        softmax, perceptron, hinge, squared_hinge, least_squares, or a custom function.
    optimizer : str or callable, default="auto"
        gd, normalized_gd, momentum, adam, sgd, cg, lbfgs, newton, preconditioned_lbfgs,
        proximal_gd, fista, proximal_newton, interior_point, or a function. "auto" is
        proximal_newton with `l1`, preconditioned_lbfgs for a smooth cost, interior_point for
        hinge up to 1,000 weights, and otherwise adam.
    l2 : float, default=1e-4
        The ridge penalty. In scikit-learn's LogisticRegression, alpha = 1 / C = l2 · rows.
    l1 : float, default=0
        The lasso penalty, which sets weights to exactly 0. It needs a smooth cost. For the lasso
        alone, also give l2=0.
    iterations : int, optional
        The maximum number of iterations, or of epochs for sgd. By default 1000, and 100 for sgd,
        newton and interior_point.
    tolerance : float, default=1e-7
        Stop once no entry of the gradient is larger.
    step : float, optional
        The step size. By default it is selected by a short search.
    schedule : {"auto", "fixed", "diminishing"}, default="auto"
        "diminishing" divides the step size by the square root of the iteration number.
    start : {"zero", "random"} or array-like, default="zero"
        The initial weights, in the units of X: the bias, and then a weight for each feature. For
        more than two classes, one such row for each, in the order of `classes_`.
    keep : {"auto", "last", "best"}, default="auto"
        "best" keeps the iterate with the fewest training errors; "auto" does for non-smooth
        costs, unless the optimizer is left to "auto" and finds the optimum.
    multiclass : {"joint", "one_vs_all"}, default="joint"
        One cost over all classes, or the two-class cost once for each.
    class_weight : "balanced" or dict, optional
        Multiplies the losses of each class's rows.
    bias : bool, default=True
        Whether to fit an intercept.
    options : dict, optional
        The optimizer's parameters, such as {"batch_size": 1}.
    random_state : int, RandomState or None, default=0
        Seeds random initial weights and the order of mini-batches.
    record_weights : bool, optional
        Whether `history_` has the weights. By default it does if there are at most 100. The
        maximum number of iterations times the number of weights may be 2,000,000 at most.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, n_iter_
        As in scikit-learn's linear classifiers.
    status_ : str
        "converged", or "stopped" at the iteration limit. Divergence raises a ValueError.
    history_ : dict of arrays
        iteration, cost, gradient_norm, passes, misclassified and misclassified_by_class, on the
        training rows. Entry 0 is for the initial weights. Recorded weights have the shape
        (n_iter_ + 1, len(coef_), 1 + features), with the bias first.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from separatrix import LinearClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LinearClassifier(l1=0.05, l2=0).fit(X, y)
    >>> model.predict(X[[0, 75, 140]])
    array([0, 1, 2])
    >>> model.coef_.any(axis=0)
    array([False, False,  True, False])
    """

    def __init__(
        self,
        cost: str | Method = TrainingConfig.cost,
        optimizer: str | Method = TrainingConfig.optimizer,
        l2: float = TrainingConfig.l2,
        *,
        l1: float = TrainingConfig.l1,
        iterations: int | None = None,
        tolerance: float = TrainingConfig.tolerance,
        step: float | None = None,
        schedule: str = TrainingConfig.schedule,
        start: Any = TrainingConfig.start,
        keep: str = TrainingConfig.keep,
        multiclass: str = TrainingConfig.multiclass,
        class_weight: str | dict[Any, float] | None = None,
        bias: bool = True,
        options: dict[str, Any] | None = None,
        random_state: Any = 0,
        record_weights: bool | None = None,
    ) -> None:
        self.cost = cost
        self.optimizer = optimizer
        self.l2 = l2
        self.l1 = l1
        self.iterations = iterations
        self.tolerance = tolerance
        self.step = step
        self.schedule = schedule
        self.start = start
        self.keep = keep
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.bias = bias
        self.options = options
        self.random_state = random_state
        self.record_weights = record_weights

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        self
        """
        data = self._validate_training_data(X, y, sample_weight)
        self._train(data, self._build_config())
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"l1": 0.0} | state)  # a saved model may have no `l1`


def _validate_sample_weight(sample_weight: Any, row_count: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True
    )
    require(
        weights.shape == (row_count,),
        f"sample_weight must have the shape ({row_count},), one weight per row, got "
        f"{weights.shape}.",
    )
    require(weights.any(), "sample_weight is zero for all rows; at least one must be non-zero.")
    return weights
