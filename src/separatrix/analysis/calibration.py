"""Calibration of the out-of-fold probabilities of binary classifiers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from separatrix.analysis.table_rows import build_estimate_cells
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.metrics.classification import UndefinedMetricError
from separatrix.models.postprocessing import compute_log_odds, compute_probability_floor, sigmoid
from separatrix.statistics.intervals import Estimate, Statistic, compute_confidence_interval
from separatrix.statistics.logistic_regression import LogisticRegressionFit, fit_logistic_regression
from separatrix.statistics.out_of_fold import OutOfFoldIndex
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array

_THREE_KNOT_QUANTILES = (0.1, 0.5, 0.9)
_FOUR_KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)
_MIN_CLASS_SIZE_FOR_FOUR_KNOTS = 100
_CURVE_POINT_COUNT = 40
_HISTOGRAM_BIN_COUNT = 25


def estimate_calibration_slope(out_of_fold: OutOfFoldIndex, log_odds: Array) -> Estimate:
    """The slope of a logistic regression of the outcome on the predicted log-odds."""
    design = np.column_stack([np.ones(len(log_odds)), log_odds])
    fit = fit_logistic_regression(design, _encode_outcomes(out_of_fold))
    return _estimate_linear_combination(out_of_fold, fit, np.array([0, 1]))


def estimate_calibration_intercept(out_of_fold: OutOfFoldIndex, log_odds: Array) -> Estimate:
    """Calibration-in-the-large: the intercept with the slope fixed at 1."""
    design = np.ones((len(log_odds), 1))
    fit = fit_logistic_regression(design, _encode_outcomes(out_of_fold), offset=log_odds)
    return _estimate_linear_combination(out_of_fold, fit, np.ones(1))


def estimate_observed_to_expected_ratio(out_of_fold: OutOfFoldIndex, log_odds: Array) -> Estimate:
    """The O:E ratio of positive rows, with a delta-method interval on the log scale."""
    outcomes, probabilities = _encode_outcomes(out_of_fold), sigmoid(log_odds)
    log_ratio = float(np.log(outcomes.sum() / probabilities.sum()))
    influence = outcomes / outcomes.sum() - probabilities / probabilities.sum()
    statistic = Statistic(out_of_fold, log_ratio, influence, out_of_fold.class_weighted_size)
    return _transform_estimate(compute_confidence_interval(statistic), np.exp)


# The keys are the public values of the `measure` column.
CALIBRATION_MEASURES = frozendict(
    slope=estimate_calibration_slope,
    intercept=estimate_calibration_intercept,
    observed_to_expected=estimate_observed_to_expected_ratio,
)


def build_calibration_rows(evaluations: EvaluationSet) -> Iterator[TableRow]:
    """Each of `CALIBRATION_MEASURES` for each model that has probabilities."""
    for name in evaluations.positive_probabilities:
        log_odds = _compute_model_log_odds(evaluations, name)
        for measure, estimate_measure in CALIBRATION_MEASURES.items():
            compute_estimate = partial(estimate_measure, evaluations.out_of_fold, log_odds)
            yield {"model": name, "measure": measure} | build_estimate_cells(compute_estimate)


def build_calibration_curve_rows(evaluations: EvaluationSet, model_name: str) -> Iterator[TableRow]:
    """The outcome regressed on a natural cubic spline of the log-odds, with pointwise intervals."""
    out_of_fold = evaluations.out_of_fold
    log_odds = _compute_model_log_odds(evaluations, model_name)
    try:
        knots, fit = _fit_calibration_curve(out_of_fold, log_odds)
    except UndefinedMetricError:
        return
    min_probability, max_probability = sigmoid(np.quantile(log_odds, [0.01, 0.99]))
    grid = np.linspace(min_probability, max_probability, _CURVE_POINT_COUNT).clip(1e-9, 1 - 1e-9)
    grid_basis = _build_natural_spline_basis(np.log(grid / (1 - grid)), knots)
    for probability, basis_row in zip(grid, grid_basis, strict=True):
        observed_log_odds = _estimate_linear_combination(out_of_fold, fit, basis_row)
        observed = _transform_estimate(observed_log_odds, sigmoid)
        yield {
            "model": model_name,
            "risk": probability,
            "estimate": observed.value,
            "ci_low": observed.low,
            "ci_high": observed.high,
        }


def build_risk_histogram_rows(evaluations: EvaluationSet, model_name: str) -> Iterator[TableRow]:
    """The histogram of predicted probabilities in each true class, averaged over repeats."""
    repeat_count = len(set(evaluations.splits.repeats.tolist()))
    probabilities = evaluations.positive_probabilities[model_name]
    for class_index, label in enumerate(evaluations.dataset.schema.classes):
        class_probabilities = probabilities[evaluations.y_true == class_index]
        bin_counts, edges = np.histogram(class_probabilities, _HISTOGRAM_BIN_COUNT, (0, 1))
        centers = (edges[:-1] + edges[1:]) / 2
        for center, row_count in zip(centers, bin_counts / repeat_count, strict=True):
            yield {"model": model_name, "class": label, "risk": center, "rows": row_count}


def _fit_calibration_curve(
    out_of_fold: OutOfFoldIndex, log_odds: Array
) -> tuple[Array, LogisticRegressionFit]:
    """The knots and the fit. If the spline cannot be fitted, a line with no knots is."""
    outcomes = _encode_outcomes(out_of_fold)
    min_class_size = out_of_fold.test_class_counts.sum(axis=0).min()
    is_large = min_class_size >= _MIN_CLASS_SIZE_FOR_FOUR_KNOTS
    quantiles = _FOUR_KNOT_QUANTILES if is_large else _THREE_KNOT_QUANTILES
    knots = np.unique(np.quantile(log_odds, quantiles))
    try:
        fit = fit_logistic_regression(_build_natural_spline_basis(log_odds, knots), outcomes)
    except UndefinedMetricError:
        knots = np.empty(0)
        fit = fit_logistic_regression(_build_natural_spline_basis(log_odds, knots), outcomes)
    return knots, fit


def _compute_model_log_odds(evaluations: EvaluationSet, model_name: str) -> Array:
    prediction = evaluations.models[model_name].prediction
    probability_floor = compute_probability_floor(prediction)
    return compute_log_odds(prediction, evaluations.positive_class, probability_floor)


def _encode_outcomes(out_of_fold: OutOfFoldIndex) -> Array:
    if out_of_fold.has_single_class:
        raise UndefinedMetricError("these rows hold one class only")
    return (out_of_fold.y_true == out_of_fold.positive_class).astype(float)


def _estimate_linear_combination(
    out_of_fold: OutOfFoldIndex, fit: LogisticRegressionFit, weights: Array
) -> Estimate:
    value = float(fit.coefficients @ weights)
    influence = fit.influence @ weights
    # Rescale to the model-based variance for independent rows. Groups and repeats then enlarge it.
    wald_variance = weights @ fit.covariance @ weights
    influence *= np.sqrt(wald_variance / (influence @ influence))
    statistic = Statistic(out_of_fold, value, influence, out_of_fold.class_weighted_size)
    return compute_confidence_interval(statistic)


def _transform_estimate(estimate: Estimate, transform: Callable[[Array], Array]) -> Estimate:
    """`transform` must be increasing."""
    return Estimate(*transform(np.array([estimate.value, estimate.low, estimate.high])).tolist())


def _build_natural_spline_basis(values: Array, knots: Array) -> Array:
    """The truncated power basis with an intercept: cubic between the knots, and linear outside."""
    columns = [np.ones(len(values)), values]
    if len(knots) > 2:
        truncated_cubes = np.maximum(values - knots[:, None], 0) ** 3 / np.ptp(knots) ** 2
        distances_to_last_knot = (knots[-1] - knots[:-1])[:, None]
        divided_differences = (truncated_cubes[:-1] - truncated_cubes[-1]) / distances_to_last_knot
        columns.extend(divided_differences[:-1] - divided_differences[-1])
    return np.column_stack(columns)
