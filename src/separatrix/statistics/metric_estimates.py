"""A model's out-of-fold metrics as `Statistic` objects, and their chance levels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from separatrix.metrics.classification import METRICS, ClassPriors, Metric, MetricInput, Prediction
from separatrix.statistics.intervals import (
    EQUALITY_TOLERANCE,
    EXCESS_VARIANCE_AT_CHANCE,
    EXCESS_VARIANCE_WITH_SIGNAL,
    Statistic,
    condition_on_class_counts,
)
from separatrix.statistics.out_of_fold import OutOfFoldIndex
from separatrix.statistics.ranking_strata import average_over_strata, compute_stratified_metric
from separatrix.utils.typing import Array

_MIN_UNITS_PER_CLASS = 5  # to estimate the variance within a fold
_CHANCE_KERNEL_WIDTH = 3.5  # in standard errors above the chance level


@dataclass(frozen=True)
class OutOfFoldMetrics:
    """The metrics of one model. Reuse an instance: it caches the work that metrics share.

    Attributes
    ----------
    out_of_fold : OutOfFoldIndex
    prediction : Prediction
        For the rows of `out_of_fold`, in their order.

    Examples
    --------
    >>> metrics = OutOfFoldMetrics(out_of_fold, prediction)  # doctest: +SKIP
    >>> compute_confidence_interval(metrics.compute_statistic("roc_auc"))  # doctest: +SKIP
    """

    out_of_fold: OutOfFoldIndex
    prediction: Prediction

    @cached_property
    def folds(self) -> list[MetricInput]:
        return self.out_of_fold.split_predictions(self.prediction)

    @cached_property
    def is_prior_only(self) -> bool:
        return self.out_of_fold.is_prior_only(self.prediction)

    @property
    def ranked_prediction(self) -> Prediction:
        """What `out_of_fold.ranking_strata` rank: `prediction`, or a constant if prior-only."""
        return self._pooled_constant_input.prediction if self.is_prior_only else self.prediction

    def compute_statistic(self, metric_name: str) -> Statistic:
        """Compute a metric's mean over folds, with its influence function.

        The rows are pooled instead if `out_of_fold.is_pooled`, or if the metric is undefined in
        some folds, as precision is where a class is never predicted. A ranking metric is instead
        a weighted mean over `out_of_fold.ranking_strata`. The influence function gives the
        variance of Bayle et al. (2020) for accuracy, and of DeLong et al. (1988) for ROC AUC.

        Parameters
        ----------
        metric_name : str
            A key of `METRICS`.

        Raises
        ------
        UndefinedMetricError
            If the metric is undefined in every fold, or on the pooled rows.
        """
        metric, out_of_fold = METRICS[metric_name], self.out_of_fold
        fold_values = None if out_of_fold.is_pooled else self._compute_fold_values(metric_name)
        if fold_values is not None and not np.isnan(fold_values).any():
            value, influence = float(fold_values.mean()), self._compute_fold_mean_influence(metric)
        elif metric.ranks_scores and out_of_fold.ranking_strata:
            value, influence = self._compute_stratified(metric)
        else:
            pooled = self._get_pooled_input(metric)
            value, influence = metric.compute(pooled), metric.compute_influence(pooled)
        effective_size = out_of_fold.get_effective_size(metric)
        bounds = metric.get_range(out_of_fold.class_count)
        value = float(np.clip(value, *bounds))
        statistic = Statistic(out_of_fold, value, influence, effective_size, bounds)
        return replace(statistic, excess_variance=_compute_excess_variance(statistic, metric_name))

    def _compute_fold_values(self, metric_name: str) -> Array:
        fold_values = np.array([fold.compute_metric(metric_name) for fold in self.folds])
        if np.isnan(fold_values).all():
            METRICS[metric_name].compute(self.folds[0])  # raises the error that has the reason
        return fold_values

    def _compute_stratified(self, metric: Metric) -> tuple[float, Array]:
        strata = self.out_of_fold.ranking_strata
        return compute_stratified_metric(metric, strata, self.ranked_prediction)

    def _get_pooled_input(self, metric: Metric) -> MetricInput:
        if metric.weights_classes_equally and self.is_prior_only:
            return self._pooled_constant_input
        return self._pooled_input

    @cached_property
    def _pooled_input(self) -> MetricInput:
        return self.out_of_fold.pool_predictions(self.prediction)

    @cached_property
    def _pooled_constant_input(self) -> MetricInput:
        """One majority-class prediction, repeated for all rows.

        A prior-only model's output is negatively correlated with the labels that its fold left
        out, so pooling its actual outputs would score below the chance level.
        """
        majority_class = self.out_of_fold.train_class_counts.sum(axis=0).argmax()
        row_index = np.argmax(self.prediction.classes == majority_class)
        repeated_indices = np.full(len(self.out_of_fold.y_true), row_index)
        return self.out_of_fold.pool_predictions(self.prediction.take(repeated_indices))

    def _compute_fold_mean_influence(self, metric: Metric) -> Array:
        out_of_fold = self.out_of_fold
        class_counts = out_of_fold.test_class_counts
        fold_count = len(class_counts)
        if fold_count == 1:
            return metric.compute_influence(self.folds[0])
        if metric.weights_classes_equally:
            unit_counts = out_of_fold.test_unit_counts
            if unit_counts[class_counts > 0].min() >= _MIN_UNITS_PER_CLASS:
                influence = np.concatenate([metric.compute_influence(fold) for fold in self.folds])
                # Deviations from a fold's sample mean underestimate the variance.
                cell_sizes = unit_counts.ravel()[out_of_fold.cell_indices]
                bessel_correction = (cell_sizes - 1 / fold_count) / (cell_sizes - 1)
                return influence * np.sqrt(bessel_correction) / fold_count
            if metric.ranks_scores:
                return self._compute_stratified(metric)[1]
            mean_class_sizes = class_counts.mean(axis=0)[out_of_fold.y_true]
            row_weights = mean_class_sizes / class_counts.ravel()[out_of_fold.cell_indices]
        else:
            fold_sizes = class_counts.sum(axis=1)
            row_weights = (fold_sizes.mean() / fold_sizes)[out_of_fold.split_indices]
        return metric.compute_influence(self._get_pooled_input(metric)) * row_weights


def _compute_excess_variance(statistic: Statistic, metric_name: str) -> float:
    """Largest at the chance level, where it applies to the within-class variance only."""
    out_of_fold = statistic.out_of_fold
    if not out_of_fold.reciprocal_pair_fraction or out_of_fold.has_single_class:
        return EXCESS_VARIANCE_WITH_SIGNAL
    z_score = compute_z_score_above_chance(statistic, metric_name)
    chance_weight = np.exp(-((z_score / _CHANCE_KERNEL_WIDTH) ** 2))
    total, within_class = statistic.influence, condition_on_class_counts(statistic).influence
    within_class_fraction = (within_class @ within_class) / (total @ total) if total.any() else 1
    max_increase = EXCESS_VARIANCE_AT_CHANCE - EXCESS_VARIANCE_WITH_SIGNAL
    return EXCESS_VARIANCE_WITH_SIGNAL + max_increase * chance_weight * within_class_fraction


def compute_z_score_above_chance(statistic: Statistic, metric_name: str) -> float:
    """The score test statistic against the chance level, before variance inflation; at least 0."""
    chance_level = compute_chance_level(statistic.out_of_fold, metric_name)
    improvement = METRICS[metric_name].sign * (statistic.value - chance_level)
    if improvement > EQUALITY_TOLERANCE:
        null_variance = statistic.dispersion * statistic.evaluate_variance_function(chance_level)
        return improvement / np.sqrt(null_variance)
    return 0


def compute_chance_level(out_of_fold: OutOfFoldIndex, metric_name: str) -> float:
    """Compute the best expected score of a classifier that ignores the features.

    Parameters
    ----------
    out_of_fold : OutOfFoldIndex
        Provides the class proportions.
    metric_name : str
        A key of `METRICS`.
    """
    metric, class_counts = METRICS[metric_name], out_of_fold.test_class_counts
    if out_of_fold.is_pooled:
        if metric.ranks_scores and (strata := out_of_fold.ranking_strata):
            side_counts = (np.bincount(stratum.is_positive)[None] for stratum in strata)
            levels = [_compute_chance_level(metric, counts, 1) for counts in side_counts]
            return average_over_strata(strata, levels)
        class_counts = class_counts.sum(axis=0, keepdims=True)
    return _compute_chance_level(metric, class_counts, out_of_fold.positive_class)


def _compute_chance_level(metric: Metric, class_counts: Array, positive_class: int) -> float:
    """For the mean over folds with these `class_counts`, of shape (folds, classes)."""
    fold_sizes = class_counts.sum(axis=1, keepdims=True)
    proportions = (class_counts / fold_sizes).mean(axis=0)
    present_proportions = proportions[proportions > 0]
    class_count = len(proportions)
    priors = ClassPriors(
        present_proportions,
        proportions[[positive_class]] if class_count == 2 else present_proportions,
        fold_sizes.mean(),
        class_count,
    )
    return float(metric.compute_chance_level(priors))
