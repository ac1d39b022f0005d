"""Confidence intervals and paired tests from influence functions. See docs/statistics.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import special

from separatrix.metrics.classification import UndefinedMetricError
from separatrix.statistics.multiple_testing import SIGNIFICANCE_LEVEL
from separatrix.statistics.out_of_fold import EffectiveSampleSize, OutOfFoldIndex
from separatrix.utils.typing import Array

EQUALITY_TOLERANCE = 1e-12
UNBOUNDED = (-np.inf, np.inf)

# If each of two rows trains the model that is tested on the other, their errors are correlated.
# That can double the variance, and matters most when the signal is weak. These fractions of
# excess variance are calibrated by benchmarks/interval_coverage.py.
EXCESS_VARIANCE_WITH_SIGNAL = 0.3
DEFAULT_EXCESS_VARIANCE = 0.55
EXCESS_VARIANCE_AT_CHANCE = 0.8

# Added for a bounded statistic, whose known range and variance floor stabilize its variance.
_PRIOR_DEGREES_OF_FREEDOM = 10


@dataclass(frozen=True)
class Estimate:
    """A point estimate and its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class PairedDifference(Estimate):
    p: float  # two-sided


@dataclass(frozen=True)
class Statistic:
    """A statistic of the out-of-fold rows, with the inputs of its interval and tests.

    Attributes
    ----------
    out_of_fold : OutOfFoldIndex
    value : float
    influence : ndarray of shape (rows,)
        The derivative of `value` with respect to each row's weight. For a mean it is
        (row value − mean) / rows; for a fitted coefficient, the row's score vector times the
        inverse information matrix.
    effective_size : EffectiveSampleSize
        One of those that `out_of_fold` provides.
    bounds : tuple of float
        The range of `value`. Without a lower bound, the interval is Wald's.
    excess_variance : float
        The fraction that folds which train on each other's rows add to the variance.
    """

    out_of_fold: OutOfFoldIndex
    value: float
    influence: Array
    effective_size: EffectiveSampleSize
    bounds: tuple[float, float] = UNBOUNDED
    excess_variance: float = DEFAULT_EXCESS_VARIANCE

    @cached_property
    def unit_influence(self) -> Array:
        """Shape (units,). Its sum of squares is the cluster-robust variance, before inflation."""
        bessel_correction = 1 + 1 / max(self.effective_size.unit_count - 1, 1)
        return self.out_of_fold.sum_by_unit(self.influence) * np.sqrt(bessel_correction)

    @property
    def resolution(self) -> float:
        """The approximate change in `value` that one unit can cause; a floor for its error."""
        lower_bound, upper_bound = self.bounds
        if np.isinf(lower_bound):
            return EQUALITY_TOLERANCE
        range_width = 1 if np.isinf(upper_bound) else upper_bound - lower_bound
        return self.effective_size.unit_weight * range_width

    @property
    def degrees_of_freedom(self) -> float:
        return max(1, self.effective_size.degrees_of_freedom + self._prior_degrees_of_freedom)

    @property
    def paired_degrees_of_freedom(self) -> float:
        """Fewer with groups, for which `compute_paired_standard_errors` has a lower floor."""
        prior = self._prior_degrees_of_freedom / self.out_of_fold.rows_per_unit
        return max(1, self.effective_size.degrees_of_freedom + prior)

    @property
    def _prior_degrees_of_freedom(self) -> int:
        return 0 if np.isinf(self.bounds[0]) else _PRIOR_DEGREES_OF_FREEDOM

    def compute_variance_inflation(self, excess_variance: float | None = None) -> float:
        """The factor on the variance for dependence between folds; 1 for a single split."""
        if excess_variance is None:
            excess_variance = self.excess_variance
        return 1 + self.out_of_fold.reciprocal_pair_fraction * excess_variance

    def evaluate_variance_function(self, true_value: float) -> float:
        """Binomial with two bounds, Poisson with only a lower bound, and otherwise constant."""
        lower_bound, upper_bound = self.bounds
        if np.isinf(lower_bound):
            return 1
        shifted_value = true_value - lower_bound
        return shifted_value * (1 - shifted_value / (upper_bound - lower_bound))

    @cached_property
    def dispersion(self) -> float:
        """The variance over the variance function; at a bound, that of a proportion of units."""
        variance = max(float(self.unit_influence @ self.unit_influence), self.resolution**2)
        return variance / max(self.evaluate_variance_function(self.value), self.resolution)


def compute_mean_statistic(
    out_of_fold: OutOfFoldIndex,
    values: Array,
    mask: Array | None = None,
    bounds: tuple[float, float] = (0, 1),
) -> Statistic:
    """Compute a mean over out-of-fold rows, with its influence function.

    Parameters
    ----------
    out_of_fold : OutOfFoldIndex
    values : ndarray of shape (rows,)
    mask : ndarray of bool, of shape (rows,), optional
        The rows to average. Sensitivity, for example, is the mean of `probabilities >= threshold`
        with the positive rows as `mask`.
    bounds : tuple of float
        The range of the mean.

    Raises
    ------
    UndefinedMetricError
        If `mask` selects no row.
    """
    weights = np.ones(len(values)) if mask is None else mask.astype(float)
    if not weights.any():
        raise UndefinedMetricError("its denominator has no rows")
    mean = float(np.average(values, weights=weights))
    influence = weights * (values - mean) / weights.sum()
    effective_size = out_of_fold.compute_effective_size(weights)
    return Statistic(out_of_fold, mean, influence, effective_size, bounds)


def compute_confidence_interval(statistic: Statistic) -> Estimate:
    """Compute the 95% score interval of Wilson (1927), or Wald's for an unbounded statistic.

    The score interval contains every value that a test does not reject, with the variance that
    this value implies. Student's t replaces the normal distribution.

    Parameters
    ----------
    statistic : Statistic

    Returns
    -------
    Estimate
        Its interval contains `statistic.value` and lies within `statistic.bounds`.
    """
    value = statistic.value
    lower_bound, upper_bound = statistic.bounds
    critical_value = _compute_critical_value(statistic.degrees_of_freedom)
    # For a proportion of n rows, this is the z² / n of Wilson's formula.
    scale = critical_value**2 * statistic.dispersion * statistic.compute_variance_inflation()
    if np.isinf(lower_bound):
        return Estimate(value, value - scale**0.5, value + scale**0.5)
    denominator = 1 + scale / (upper_bound - lower_bound)
    center = lower_bound + (value - lower_bound + scale / 2) / denominator
    discriminant = scale * statistic.evaluate_variance_function(value) + scale**2 / 4
    half_width = np.sqrt(discriminant) / denominator
    low = np.clip(center - half_width, lower_bound, value)
    high = np.clip(center + half_width, value, upper_bound)
    return Estimate(value, float(low), float(high))


def compute_paired_difference(
    first: Statistic, second: Statistic, add_pseudo_count: bool = True
) -> PairedDifference:
    """Estimate `first` minus `second`, with a paired t interval and test.

    On a single split the test is close to McNemar's for accuracy, and to that of DeLong et al.
    (1988) for ROC AUC.

    Parameters
    ----------
    first, second : Statistic
        Of the same rows.
    add_pseudo_count : bool
        See `compute_paired_standard_errors`.

    Returns
    -------
    PairedDifference
    """
    difference = first.value - second.value
    difference = difference if abs(difference) > EQUALITY_TOLERANCE else 0.0
    standard_error = float(compute_paired_standard_errors([first, second], add_pseudo_count)[0, 1])
    degrees_of_freedom = first.paired_degrees_of_freedom
    half_width = _compute_critical_value(degrees_of_freedom) * standard_error
    max_difference = first.bounds[1] - first.bounds[0]
    return PairedDifference(
        value=difference,
        low=max(difference - half_width, -max_difference),
        high=min(difference + half_width, max_difference),
        p=compute_two_sided_p_value(difference / standard_error, degrees_of_freedom),
    )


def compute_paired_standard_errors(
    statistics: list[Statistic], add_pseudo_count: bool = True
) -> Array:
    """Compute the standard errors of all pairwise differences.

    One discordant pseudo-unit is added to each pair, as Agresti and Min (2005) do for paired
    proportions. With groups, its discordance is the largest observed in any group, or that of a
    whole group if none is observed.

    Parameters
    ----------
    statistics : list of Statistic
        Of the same rows.
    add_pseudo_count : bool
        If False, the pseudo-unit is only a floor on the variance, so that ROC AUC gets the
        variance of DeLong et al. (1988).

    Returns
    -------
    ndarray of shape (statistics, statistics)
    """
    unit_resolution = max(statistic.resolution for statistic in statistics)
    row_resolution = unit_resolution / statistics[0].out_of_fold.rows_per_unit
    variances = np.full((len(statistics), len(statistics)), unit_resolution**2)
    for i, j in combinations(range(len(statistics)), 2):
        differences = statistics[i].unit_influence - statistics[j].unit_influence
        max_discordance = np.abs(differences).max()
        if max_discordance > EQUALITY_TOLERANCE:
            observed_variance = differences @ differences
            pseudo_variance = np.clip(max_discordance, row_resolution, unit_resolution) ** 2
            variances[i, j] = variances[j, i] = (
                observed_variance + pseudo_variance
                if add_pseudo_count
                else max(observed_variance, pseudo_variance)
            )
    inflation_factors = []
    for statistic in statistics:
        excess_variance = max(statistic.excess_variance, DEFAULT_EXCESS_VARIANCE)
        inflation_factors.append(statistic.compute_variance_inflation(excess_variance))
    return np.sqrt(np.maximum.outer(inflation_factors, inflation_factors) * variances)


def condition_on_class_counts(statistic: Statistic) -> Statistic:
    """Center the influence within each class, which removes the variance due to class counts."""
    y_true, influence = statistic.out_of_fold.y_true, statistic.influence
    class_means = np.bincount(y_true, influence)[y_true] / np.bincount(y_true)[y_true]
    return replace(statistic, influence=influence - class_means)


def compute_two_sided_p_value(t_statistic: float, degrees_of_freedom: float) -> float:
    return float(2 * special.stdtr(degrees_of_freedom, -abs(t_statistic)))


def _compute_critical_value(degrees_of_freedom: float) -> float:
    return float(special.stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))
