"""Classification metrics, with their influence functions and chance levels.

They are computed here, and tested against scikit-learn's, because tuning and permutation
importance call them thousands of times in jobs that otherwise avoid scikit-learn's import time.

A row's influence is the derivative of a metric with respect to that row's weight. Confidence
intervals are computed from it. An undefined metric raises `UndefinedMetricError` with the reason.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from separatrix.utils.typing import Array

CLASS_METRIC_LABELS = frozendict(
    precision="precision", recall="recall", specificity="specificity", f1="F1"
)
# Each completes the sentence "a class is …".
UNDEFINED_REASONS = frozendict(
    precision="never predicted",
    recall="absent from these rows",
    specificity="the only one in these rows",
    f1="neither present nor predicted",
)


class UndefinedMetricError(ArithmeticError):
    """A metric has no value on these rows. The message gives the reason."""


@dataclass(frozen=True)
class Prediction:
    """A model's output for a set of rows.

    Attributes
    ----------
    classes : array of shape (rows,)
        Predicted class indices.
    scores : array of shape (rows, classes), optional
        A larger score means a more likely class.
    probabilities : array of shape (rows, classes), optional
    """

    classes: Array
    scores: Array | None = None
    probabilities: Array | None = None

    def take(self, rows: Array) -> Prediction:
        """Select rows, by indices or by a boolean mask."""
        return Prediction(
            self.classes[rows],
            None if self.scores is None else self.scores[rows],
            None if self.probabilities is None else self.probabilities[rows],
        )

    @classmethod
    def concatenate(cls, predictions: list[Prediction]) -> Self:
        """Join the rows of `predictions`. A field that any of them lacks is None."""

        def concatenate_optional(arrays: list[Any]) -> Array | None:
            return None if any(array is None for array in arrays) else np.concatenate(arrays)

        return cls(
            np.concatenate([prediction.classes for prediction in predictions]),
            concatenate_optional([prediction.scores for prediction in predictions]),
            concatenate_optional([prediction.probabilities for prediction in predictions]),
        )


@dataclass(frozen=True)
class MetricInput:
    """Predictions and true classes. It caches the intermediate results that metrics share.

    Attributes
    ----------
    y_true : array of shape (rows,)
        True class indices.
    prediction : Prediction
    class_count : int
    positive_class : int
        For two classes, the one whose ROC and precision-recall curves are computed.
    """

    y_true: Array
    prediction: Prediction
    class_count: int
    positive_class: int = 1

    @cached_property
    def confusion(self) -> Array:
        """The confusion matrix, of shape (actual classes, predicted classes)."""
        cell_indices = self.y_true * self.class_count + self.prediction.classes
        counts = np.bincount(cell_indices, minlength=self.class_count**2)
        return counts.reshape(self.class_count, -1)

    @cached_property
    def rankings(self) -> list[tuple[Array, Array]]:
        """(is_positive, scores) for the positive class or, with more than two, each one present."""
        scores = self.prediction.scores
        if scores is None:
            raise UndefinedMetricError("the model gives no scores")
        present_classes = np.unique(self.y_true)
        if len(present_classes) < 2:
            raise UndefinedMetricError("these rows hold one class only")
        ranked_classes = [self.positive_class] if self.class_count == 2 else present_classes
        return [(self.y_true == index, scores[:, index]) for index in ranked_classes]

    @cached_property
    def roc_counts(self) -> list[tuple[Array, Array]]:
        """The result of `compute_roc_counts` for each of `rankings`."""
        return [compute_roc_counts(*ranking) for ranking in self.rankings]

    @property
    def marginal_counts(self) -> tuple[Array, Array, Array, Array]:
        """Each class's true positives, actual count and predicted count, and the row count."""
        return _compute_marginal_counts(self.confusion)

    @property
    def probabilities(self) -> Array:
        if self.prediction.probabilities is None:
            raise UndefinedMetricError("the model gives no probabilities")
        return self.prediction.probabilities

    def compute_metric(self, metric: str) -> float:
        """Compute the metric that `METRICS` has under this name, or NaN if it is undefined."""
        try:
            return float(METRICS[metric].compute(self))
        except UndefinedMetricError:
            return np.nan


def compute_roc_counts(is_positive: Array, scores: Array) -> tuple[Array, Array]:
    """Count true and false positives as the threshold decreases past each distinct score.

    Parameters
    ----------
    is_positive : boolean array of shape (rows,)
    scores : array of shape (rows,)

    Returns
    -------
    true_positives, false_positives : arrays of shape (distinct scores + 1,)
        Cumulative counts, which start at 0.

    Raises
    ------
    UndefinedMetricError
        If a score is NaN, which has no rank.
    """
    if np.isnan(scores).any():
        raise UndefinedMetricError("a score is NaN")
    order = np.argsort(-scores, kind="stable")
    sorted_scores = scores[order]
    # Not np.diff, which gives NaN for two equal infinite scores.
    tie_ends = np.flatnonzero(np.append(sorted_scores[1:] != sorted_scores[:-1], True))
    true_positives = np.cumsum(is_positive[order])[tie_ends]
    false_positives = tie_ends + 1 - true_positives
    return np.append(0, true_positives), np.append(0, false_positives)


def _compute_marginal_counts(confusion: Array) -> tuple[Array, Array, Array, Array]:
    return np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0), confusion.sum()


def _compute_fractions(
    true_positives: Array, actual: Array, predicted: Array, total: Array
) -> dict[str, tuple[Array, Array]]:
    """Compute the numerator and denominator of each per-class metric from the marginal counts."""
    return {
        "precision": (true_positives, predicted),
        "recall": (true_positives, actual),
        "specificity": (total - actual - predicted + true_positives, total - actual),
        "f1": (2 * true_positives, actual + predicted),
    }


def compute_class_metrics(confusion: Array) -> dict[str, Array]:
    """Compute precision, recall, specificity and F1 for each class.

    Parameters
    ----------
    confusion : array of shape (actual classes, predicted classes)

    Returns
    -------
    dict of arrays of shape (classes,)
        A value is NaN for the reason in `UNDEFINED_REASONS`.
    """
    fractions = _compute_fractions(*_compute_marginal_counts(confusion))
    with np.errstate(invalid="ignore"):
        return {
            name: numerator / denominator for name, (numerator, denominator) in fractions.items()
        }


def _compute_influence_from_marginals(
    inputs: MetricInput, by_true_positives: Array, by_actual: Array, by_predicted: Array
) -> Array:
    """Apply the chain rule to a metric's derivatives by each class's marginal counts."""
    by_cell = np.diag(by_true_positives) + by_actual[:, None] + by_predicted
    influence = by_cell[inputs.y_true, inputs.prediction.classes]
    return influence - influence.mean()  # centring replaces the derivative by the total


def _compute_mean_influence(row_values: Array) -> Array:
    return (row_values - row_values.mean()) / len(row_values)


def compute_accuracy(inputs: MetricInput) -> float:
    return np.trace(inputs.confusion) / len(inputs.y_true)


def compute_accuracy_influence(inputs: MetricInput) -> Array:
    return _compute_mean_influence(inputs.y_true == inputs.prediction.classes)


def _select_averaged_classes(class_metric: str, inputs: MetricInput) -> tuple[Array, Array, Array]:
    """Return the mask of the classes in an average, their metric values and their row counts."""
    values = compute_class_metrics(inputs.confusion)[class_metric]
    actual = inputs.confusion.sum(axis=1)
    if np.isnan(values[actual > 0]).any():
        raise UndefinedMetricError(f"a class is {UNDEFINED_REASONS[class_metric]}")
    is_averaged = actual > 0 if class_metric == "specificity" else ~np.isnan(values)
    return is_averaged, values[is_averaged], actual[is_averaged]


def compute_class_average(class_metric: str, is_weighted: bool, inputs: MetricInput) -> float:
    """Average over the classes present; for precision and F1, also over those only predicted."""
    _, values, actual = _select_averaged_classes(class_metric, inputs)
    return float(np.average(values, weights=actual if is_weighted else None))


def compute_class_average_influence(
    class_metric: str, is_weighted: bool, inputs: MetricInput
) -> Array:
    is_averaged, values, actual = _select_averaged_classes(class_metric, inputs)
    weights = actual / actual.sum() if is_weighted else 1 / len(values)
    _, denominators = _compute_fractions(*inputs.marginal_counts)[class_metric]
    # Numerator and denominator are linear in the counts, so unit vectors give their derivatives.
    unit_counts = np.eye(4, 3)[:, :, None]
    numerator_gradient, denominator_gradient = _compute_fractions(*unit_counts)[class_metric]
    derivatives = np.zeros((3, inputs.class_count))
    derivatives[:, is_averaged] = (
        weights * (numerator_gradient - values * denominator_gradient) / denominators[is_averaged]
    )
    if is_weighted:  # the weights depend on the actual counts too
        derivatives[1, is_averaged] += values / actual.sum()
    return _compute_influence_from_marginals(inputs, *derivatives)


def compute_mcc(inputs: MetricInput) -> float:
    confusion = inputs.confusion.astype(float)
    total, actual, predicted = confusion.sum(), confusion.sum(axis=1), confusion.sum(axis=0)
    variance_product = (total**2 - actual @ actual) * (total**2 - predicted @ predicted)
    if not variance_product:
        raise UndefinedMetricError("only one class is present or predicted")
    covariance = np.trace(confusion) * total - actual @ predicted
    return covariance / np.sqrt(variance_product)


def compute_mcc_influence(inputs: MetricInput) -> Array:
    mcc = compute_mcc(inputs)
    _, actual, predicted, total = inputs.marginal_counts
    actual_variance = float(total**2 - actual @ actual)
    predicted_variance = float(total**2 - predicted @ predicted)
    denominator = np.sqrt(actual_variance * predicted_variance)
    return _compute_influence_from_marginals(
        inputs,
        by_true_positives=np.full(inputs.class_count, total / denominator),
        by_actual=mcc * actual / actual_variance - predicted / denominator,
        by_predicted=mcc * predicted / predicted_variance - actual / denominator,
    )


def compute_roc_auc(inputs: MetricInput) -> float:
    areas = [
        np.trapezoid(true_positives / true_positives[-1], false_positives / false_positives[-1])
        for true_positives, false_positives in inputs.roc_counts
    ]
    return float(np.mean(areas))


def _compute_roc_auc_derivatives(
    true_positives: Array, false_positives: Array
) -> tuple[Array, Array]:
    """Use DeLong's placement values: the fraction of the other class that a row ranks correctly."""
    positive_count, negative_count = true_positives[-1], false_positives[-1]
    positive_placements = 1 - (false_positives[1:] + false_positives[:-1]) / (2 * negative_count)
    negative_placements = (true_positives[1:] + true_positives[:-1]) / (2 * positive_count)
    area = np.diff(true_positives) @ positive_placements / positive_count
    return (
        (positive_placements - area) / positive_count,
        (negative_placements - area) / negative_count,
    )


def compute_average_precision(inputs: MetricInput) -> float:
    areas = []
    for true_positives, false_positives in inputs.roc_counts:
        precision = true_positives[1:] / (true_positives + false_positives)[1:]
        areas.append(np.diff(true_positives) @ precision / true_positives[-1])
    return float(np.mean(areas))


def _compute_average_precision_derivatives(
    true_positives: Array, false_positives: Array
) -> tuple[Array, Array]:
    """A row changes the precision at its score and at every lower threshold."""
    positive_count = true_positives[-1]
    predicted_positives = (true_positives + false_positives)[1:]
    recall_increments = np.diff(true_positives) / positive_count
    precision = true_positives[1:] / predicted_positives
    changes = recall_increments / predicted_positives * [1 - precision, precision]
    gain_by_positive, loss_by_negative = np.cumsum(changes[:, ::-1], axis=1)[:, ::-1]
    recall_term = (precision - recall_increments @ precision) / positive_count
    return gain_by_positive + recall_term, -loss_by_negative


def compute_curve_influence(
    compute_derivatives: Callable[[Array, Array], tuple[Array, Array]], inputs: MetricInput
) -> Array:
    """Compute each row's influence on the area under a curve, of shape (rows,).

    `compute_derivatives` maps ROC counts to the influence of a positive row and of a negative row
    at each distinct score.
    """
    influence = np.zeros(len(inputs.y_true))
    for (is_positive, scores), counts in zip(inputs.rankings, inputs.roc_counts, strict=True):
        true_positives, false_positives = counts
        order = np.argsort(-scores)
        tie_sizes = np.diff(true_positives + false_positives)
        if_positive, if_negative = np.repeat(compute_derivatives(*counts), tie_sizes, axis=1)
        influence[order] += np.where(is_positive[order], if_positive, if_negative)
    return influence / len(inputs.roc_counts)


def _compute_row_log_losses(inputs: MetricInput) -> Array:
    true_class_probabilities = inputs.probabilities[np.arange(len(inputs.y_true)), inputs.y_true]
    return -np.log(np.maximum(true_class_probabilities, np.finfo(float).eps))


def _compute_row_squared_errors(inputs: MetricInput) -> Array:
    errors = inputs.probabilities - np.eye(inputs.class_count)[inputs.y_true]
    return (errors**2).sum(axis=1) / (2 if inputs.class_count == 2 else 1)


def compute_log_loss(inputs: MetricInput) -> float:
    return _compute_row_log_losses(inputs).mean() + 0.0  # turns -0.0 into 0.0


def compute_brier_score(inputs: MetricInput) -> float:
    return _compute_row_squared_errors(inputs).mean()


@dataclass(frozen=True)
class ClassPriors:
    """All that a chance-level baseline knows about the data.

    Attributes
    ----------
    class_proportions : array of shape (classes present,)
    positive_proportions : array of shape (ranked classes,)
        The proportions of the classes that are ranked against the rest.
    row_count : float
        The mean number of rows that are scored together.
    class_count : int
    """

    class_proportions: Array
    positive_proportions: Array
    row_count: float
    class_count: int


def _compute_chance_weighted_f1(priors: ClassPriors) -> float:
    """The best baseline predicts only the largest classes, at rates from a Lagrange multiplier."""
    proportions = np.sort(priors.class_proportions)[::-1]
    # Entry k of these arrays is for a baseline that predicts the k + 1 largest classes.
    power_sums = (proportions**1.5).cumsum()
    scale = (1 + proportions.cumsum()) / power_sums
    f1_scores = 2 * ((proportions**2).cumsum() - power_sums / scale)
    has_positive_rate = scale * proportions**0.5 > 1
    return f1_scores[has_positive_rate][-1]


def _compute_chance_average_precision(priors: ClassPriors) -> float:
    """A random ranking scores above the proportion of positives, and far above it on few rows."""
    row_count = max(2, round(priors.row_count))
    harmonic_number = (1 / np.arange(1, row_count + 1)).sum()
    bias = (harmonic_number - 1) / (row_count - 1)
    return np.mean(priors.positive_proportions + (1 - priors.positive_proportions) * bias)


def _compute_chance_log_loss(priors: ClassPriors) -> float:
    return -(priors.class_proportions * np.log(priors.class_proportions)).sum()


def _compute_chance_brier_score(priors: ClassPriors) -> float:
    gini_impurity = 1 - priors.class_proportions @ priors.class_proportions
    return gini_impurity / (2 if priors.class_count == 2 else 1)


def _compute_uniform_proportion(priors: ClassPriors) -> float:
    return 1 / len(priors.class_proportions)


def _compute_majority_proportion(priors: ClassPriors) -> float:
    return priors.class_proportions.max()


@dataclass(frozen=True)
class Metric:
    """A metric and what the statistics need to know about it. Register it in `METRICS`.

    Attributes
    ----------
    label : str
        Its name in a sentence.
    compute : callable
    compute_influence : callable
        Returns each row's influence, of shape (rows,).
    compute_chance_level : callable
        Returns the best expected value of a baseline that ignores the features.
    sign : {1, -1}
        1 if larger values are better, and -1 if smaller ones are.
    value_range : (float, float)
    multiclass_range : (float, float), optional
        The range for more than two classes, if it differs.
    weights_classes_equally : bool
        Whether a rare class counts about as much as a common one.
    needs_scores : bool
        Whether it needs scores or probabilities, and not only predicted classes.
    ranks_scores : bool
        Whether it compares the scores of different rows, which should then come from one fit.
    """

    label: str
    compute: Callable[[MetricInput], float]
    compute_influence: Callable[[MetricInput], Array]
    compute_chance_level: Callable[[ClassPriors], float]
    sign: int = 1
    value_range: tuple[float, float] = (0, 1)
    multiclass_range: tuple[float, float] | None = None
    weights_classes_equally: bool = False
    needs_scores: bool = False
    ranks_scores: bool = False

    def get_range(self, class_count: int) -> tuple[float, float]:
        if self.multiclass_range and class_count > 2:
            return self.multiclass_range
        return self.value_range


def _make_averaged_metric(
    class_metric: str,
    average: Literal["macro", "weighted"],
    compute_chance_level: Callable[[ClassPriors], float],
    label: str = "",
) -> Metric:
    is_weighted = average == "weighted"
    return Metric(
        label or f"{average} {CLASS_METRIC_LABELS[class_metric]}",
        partial(compute_class_average, class_metric, is_weighted),
        partial(compute_class_average_influence, class_metric, is_weighted),
        compute_chance_level,
        # Weighted specificity is mostly the majority class's, which depends on the minority rows.
        weights_classes_equally=not is_weighted or class_metric == "specificity",
    )


METRICS = {
    "accuracy": Metric(
        "accuracy", compute_accuracy, compute_accuracy_influence, _compute_majority_proportion
    ),
    "balanced_accuracy": _make_averaged_metric(
        "recall", "macro", _compute_uniform_proportion, "balanced accuracy"
    ),
    "precision_macro": _make_averaged_metric("precision", "macro", _compute_uniform_proportion),
    "precision_weighted": _make_averaged_metric(
        "precision", "weighted", lambda priors: (priors.class_proportions**2).sum()
    ),
    "recall_macro": _make_averaged_metric("recall", "macro", _compute_uniform_proportion),
    "recall_weighted": _make_averaged_metric("recall", "weighted", _compute_majority_proportion),
    "specificity_macro": _make_averaged_metric(
        "specificity", "macro", lambda priors: 1 - _compute_uniform_proportion(priors)
    ),
    "specificity_weighted": _make_averaged_metric(
        "specificity", "weighted", lambda priors: 1 - priors.class_proportions.min()
    ),
    "f1_macro": _make_averaged_metric("f1", "macro", _compute_uniform_proportion),
    "f1_weighted": _make_averaged_metric("f1", "weighted", _compute_chance_weighted_f1),
    "mcc": Metric(
        "MCC",
        compute_mcc,
        compute_mcc_influence,
        lambda _: 0,
        value_range=(-1, 1),
        weights_classes_equally=True,
    ),
    "roc_auc": Metric(
        "ROC AUC",
        compute_roc_auc,
        partial(compute_curve_influence, _compute_roc_auc_derivatives),
        lambda _: 0.5,
        weights_classes_equally=True,
        needs_scores=True,
        ranks_scores=True,
    ),
    "average_precision": Metric(
        "average precision",
        compute_average_precision,
        partial(compute_curve_influence, _compute_average_precision_derivatives),
        _compute_chance_average_precision,
        weights_classes_equally=True,
        needs_scores=True,
        ranks_scores=True,
    ),
    "log_loss": Metric(
        "log loss",
        compute_log_loss,
        lambda inputs: _compute_mean_influence(_compute_row_log_losses(inputs)),
        _compute_chance_log_loss,
        sign=-1,
        value_range=(0, np.inf),
        needs_scores=True,
    ),
    "brier": Metric(
        "Brier score",
        compute_brier_score,
        lambda inputs: _compute_mean_influence(_compute_row_squared_errors(inputs)),
        _compute_chance_brier_score,
        sign=-1,
        multiclass_range=(0, 2),
        needs_scores=True,
    ),
}
