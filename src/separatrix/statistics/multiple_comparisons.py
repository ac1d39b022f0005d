"""Multiple comparisons with the best model, which is selected on the same rows.

The models' estimation errors are treated as jointly normal, and the distributions of their maxima
come from one fixed Monte Carlo sample. So no seed is needed, and the cost of the simulation does
not depend on the number of rows. See docs/statistics.md.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from typing import Self

import numpy as np
from scipy import special

from separatrix.metrics.classification import METRICS, UndefinedMetricError
from separatrix.statistics.intervals import (
    EXCESS_VARIANCE_AT_CHANCE,
    Estimate,
    PairedDifference,
    Statistic,
    compute_confidence_interval,
    compute_paired_difference,
    compute_paired_standard_errors,
    compute_two_sided_p_value,
    condition_on_class_counts,
)
from separatrix.statistics.metric_estimates import (
    OutOfFoldMetrics,
    compute_chance_level,
    compute_z_score_above_chance,
)
from separatrix.statistics.multiple_testing import SIGNIFICANCE_LEVEL
from separatrix.utils.typing import Array

_ANTITHETIC_PAIR_COUNT = 2**13  # a p-value of 0.05 is then accurate to about 0.003


class Verdict(StrEnum):
    BEST = "best"
    TIED = "ties with the best"
    CLOSE = "cannot be told from the best"
    WORSE = "worse"


@dataclass(frozen=True)
class RankedModel:
    """One model's score and its comparison with the best."""

    model: str
    estimate: Estimate
    difference_from_best: PairedDifference  # never negative; its interval and p are unadjusted
    adjusted_p: float
    verdict: Verdict
    max_regret: float  # simultaneous 95% upper bound on the difference from the truly best model


@dataclass(frozen=True)
class ChanceLevelTest:
    """The test of the best model against a classifier that ignores the features."""

    chance_level: float
    p: float  # two-sided; 1 if the best score is no better than `chance_level`
    adjusted_p: float  # adjusted for the selection of the best model

    @property
    def is_significant(self) -> bool:
        return self.adjusted_p < SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class ModelRanking:
    """The result of `compare_with_best`."""

    ranked_models: list[RankedModel]  # best first; exact ties keep their input order
    bias_corrected_estimate: Estimate  # the best score, corrected for selection bias
    chance_test: ChanceLevelTest | None  # None if the rows have a single class
    unranked_reasons: dict[str, str]  # by model, why its metric is undefined


def compare_with_best(
    models: Mapping[str, OutOfFoldMetrics], metric_name: str
) -> ModelRanking | None:
    """Rank models by a metric, and compare each with the best.

    Parameters
    ----------
    models : mapping of str to OutOfFoldMetrics
        By model name. All must have been scored on the same rows.
    metric_name : str
        A key of `METRICS`.

    Returns
    -------
    ModelRanking or None
        None if the metric is undefined for every model.
    """
    statistics_by_name, unranked_reasons = {}, {}
    for name, model in models.items():
        try:
            statistics_by_name[name] = model.compute_statistic(metric_name)
        except UndefinedMetricError as error:
            unranked_reasons[name] = str(error)
    if not statistics_by_name:
        return None

    sign = METRICS[metric_name].sign
    names = sorted(
        statistics_by_name, key=lambda name: -sign * round(statistics_by_name[name].value, 12)
    )
    statistics = [statistics_by_name[name] for name in names]
    best = statistics[0]
    signed_scores = sign * np.array([statistic.value for statistic in statistics])
    differences = [_compute_difference_from_best(best, statistic, sign) for statistic in statistics]
    errors = _SimulatedErrors.from_statistics(statistics)
    raw_p_values = np.array([difference.p for difference in differences])
    adjusted_p_values = _adjust_p_values_step_down(errors, raw_p_values).tolist()
    max_regrets = _compute_hsu_bounds(errors, signed_scores, statistics).tolist()
    learned = [statistics_by_name[name] for name in names if not models[name].is_prior_only]
    chance_test = _test_against_chance(best, learned, metric_name)

    ranked_models = []
    for name, statistic, difference, adjusted_p, max_regret in zip(
        names, statistics, differences, adjusted_p_values, max_regrets, strict=True
    ):
        if (
            chance_test
            and models[name].is_prior_only
            and difference.value
            and abs(statistic.value - chance_test.chance_level) <= statistic.resolution
        ):
            # The comparison with this baseline is the test against chance, so they must agree.
            interval = compute_confidence_interval(best)
            low, high = sorted(
                sign * (limit - statistic.value) for limit in (interval.low, interval.high)
            )
            difference = replace(difference, low=low, high=high, p=chance_test.p)
            adjusted_p = chance_test.adjusted_p
        estimate = compute_confidence_interval(statistic)
        verdict = _get_verdict(statistic is best, difference, adjusted_p)
        ranked_models.append(
            RankedModel(name, estimate, difference, adjusted_p, verdict, max_regret)
        )

    inflated_errors = errors.draws * np.sqrt(best.compute_variance_inflation())
    selection_bias = _estimate_selection_bias(inflated_errors, signed_scores)
    corrected_estimate = _correct_selection_bias(best, sign * selection_bias)
    return ModelRanking(ranked_models, corrected_estimate, chance_test, unranked_reasons)


def _compute_difference_from_best(best: Statistic, other: Statistic, sign: int) -> PairedDifference:
    if sign > 0:
        return compute_paired_difference(best, other)
    return compute_paired_difference(other, best)


def _get_verdict(is_best: bool, difference: PairedDifference, adjusted_p: float) -> Verdict:
    if not difference.value:
        return Verdict.BEST if is_best else Verdict.TIED
    return Verdict.WORSE if adjusted_p < SIGNIFICANCE_LEVEL else Verdict.CLOSE


@dataclass(frozen=True)
class _SimulatedErrors:
    """Multivariate normal estimation errors of several statistics, before variance inflation."""

    draws: Array  # (statistics, draws)
    difference_variances: Array  # (statistics, statistics)

    @classmethod
    def from_statistics(cls, statistics: list[Statistic]) -> Self:
        unit_influences = np.array([statistic.unit_influence for statistic in statistics])
        covariance = unit_influences @ unit_influences.T
        variances = np.diag(covariance)
        difference_variances = variances[:, None] + variances - 2 * covariance
        difference_variances[difference_variances < 1e-10 * variances.max()] = 0
        # The symmetric square root does not depend on the signs of the eigenvectors.
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        square_root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T
        draws = square_root @ _draw_standard_normals(len(statistics))
        return cls(draws.astype(np.float32), difference_variances)

    def standardize_differences(self, index: int | np.integer, other_indices: Array) -> Array:
        """Shape (other_indices, draws); 0 where a difference has no variance."""
        variances = self.difference_variances[index, other_indices]
        scales = np.sqrt(variances)[:, None].astype(np.float32)
        return (self.draws[index] - self.draws[other_indices]) / np.where(scales, scales, np.inf)


@cache
def _draw_standard_normals(dimension: int) -> Array:
    """Antithetic draws of shape (dimension, draws), scaled to a sample variance of 1."""
    draws = np.random.default_rng(0).standard_normal((dimension, _ANTITHETIC_PAIR_COUNT))
    draws /= np.sqrt((draws**2).mean(axis=1, keepdims=True))
    return np.hstack([draws, -draws])


def _adjust_p_value(raw_p: float, null_maxima: Array, test_count: int) -> float:
    """The max-T adjustment, capped by Bonferroni's for p-values that the draws cannot resolve."""
    z_score = -special.ndtri(raw_p / 2)
    tail_probability = ((null_maxima >= z_score).sum() + 1) / (len(null_maxima) + 1)
    bonferroni_p = min(1, raw_p * max(test_count, 1))
    return float(np.clip(tail_probability, raw_p, bonferroni_p))


def _adjust_p_values_step_down(errors: _SimulatedErrors, raw_p_values: Array) -> Array:
    """Test each model against the largest standardized difference of any pair of models.

    Models with smaller p-values are excluded from the pairs, as in the model confidence set of
    Hansen, Lunde and Nason (2011).
    """
    order = np.argsort(-raw_p_values, kind="stable")
    null_maxima = np.zeros(errors.draws.shape[1])
    sorted_p_values = np.ones(len(raw_p_values))
    for position, model_index in enumerate(order[1:], 1):
        differences = errors.standardize_differences(model_index, order[:position])
        null_maxima = np.maximum(null_maxima, np.abs(differences).max(axis=0))
        pair_count = position * (position + 1) // 2
        raw_p = raw_p_values[model_index]
        sorted_p_values[position] = _adjust_p_value(raw_p, null_maxima, pair_count)
    monotone_p_values = np.maximum.accumulate(sorted_p_values[::-1])[::-1]
    return monotone_p_values[np.argsort(order)]


def _compute_hsu_bounds(
    errors: _SimulatedErrors, signed_scores: Array, statistics: list[Statistic]
) -> Array:
    """Simultaneous upper bounds on each model's difference from the truly best (Hsu 1984)."""
    confidence_level = 1 - SIGNIFICANCE_LEVEL
    all_indices = np.arange(len(statistics))
    normal_critical_values = []
    for index in all_indices:
        max_deficits = -errors.standardize_differences(index, all_indices).min(axis=0)
        normal_critical_values.append(np.quantile(max_deficits, confidence_level))
    # Convert the normal quantiles to Student's t quantiles of the same level.
    levels = np.maximum(special.ndtr(normal_critical_values, dtype=float), confidence_level)
    critical_values = special.stdtrit(statistics[0].paired_degrees_of_freedom, levels)[:, None]
    half_widths = critical_values * compute_paired_standard_errors(statistics)
    # Entry (i, j) is the upper bound on the true score of model i minus that of model j.
    upper_bounds = signed_scores[:, None] - signed_scores + half_widths
    np.fill_diagonal(upper_bounds, 0)
    could_be_best = upper_bounds.min(axis=1) >= 0
    min_score, max_score = statistics[0].bounds
    return np.clip(upper_bounds[could_be_best].max(axis=0), 0, max_score - min_score)


def _estimate_selection_bias(errors: Array, signed_scores: Array) -> float:
    """The normal approximation of the bootstrap bias correction of Tsamardinos et al. (2018).

    The best model is selected with a simulated error added, and scored with it subtracted. The two
    scores are independent, like those of the in-bag and out-of-bag rows of a bootstrap sample.
    """
    selected_indices = (signed_scores[:, None] + errors).argmax(axis=0)
    if not selected_indices.any():
        return 0.0
    selected_errors = errors[selected_indices, np.arange(len(selected_indices))]
    out_of_bag_scores = signed_scores[selected_indices] - selected_errors
    return float(max(0, signed_scores[0] - out_of_bag_scores.mean()))


def _correct_selection_bias(best: Statistic, bias: float) -> Estimate:
    """Only the pessimistic confidence limit moves, since the selected model may be truly best."""
    uncorrected = compute_confidence_interval(best)
    shifted = np.array([uncorrected.value, uncorrected.low, uncorrected.high]) - bias
    value, low, high = np.clip(shifted, *best.bounds).tolist()
    return Estimate(value, min(low, uncorrected.low), max(high, uncorrected.high))


def _test_against_chance(
    best: Statistic, learned: list[Statistic], metric_name: str
) -> ChanceLevelTest | None:
    """Dunnett's two-sided test. `learned` has the models that are not prior-only, best first."""
    if best.out_of_fold.has_single_class:
        return None
    chance_level = compute_chance_level(best.out_of_fold, metric_name)
    if not any(statistic is best for statistic in learned):
        return ChanceLevelTest(chance_level, 1.0, 1.0)
    conditional = [condition_on_class_counts(statistic) for statistic in learned]
    z_score = compute_z_score_above_chance(conditional[0], metric_name)
    t_statistic = z_score / np.sqrt(best.compute_variance_inflation(EXCESS_VARIANCE_AT_CHANCE))
    p = compute_two_sided_p_value(t_statistic, best.degrees_of_freedom)
    draws = _SimulatedErrors.from_statistics(conditional).draws
    scales = draws.std(axis=1, keepdims=True)
    null_maxima = (np.abs(draws) / np.where(scales, scales, np.inf)).max(axis=0)
    return ChanceLevelTest(chance_level, p, _adjust_p_value(p, null_maxima, len(learned)))
