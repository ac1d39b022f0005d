"""Ranks models across datasets: Friedman's test and Nemenyi's critical difference."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import factorial
from operator import add

import numpy as np
lazy from scipy import stats

from separatrix.statistics.multiple_testing import SIGNIFICANCE_LEVEL
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array

_MAX_ENUMERATION_STEPS = 100_000  # per dataset
_MONTE_CARLO_PERMUTATIONS = 99_999


@dataclass(frozen=True)
class CrossDatasetRanking:
    """The result of `run_friedman_test`."""

    mean_ranks: dict[str, float]  # by model, best first
    dataset_count: int
    statistic: float  # Friedman's chi-square
    p: float
    critical_difference: float  # Nemenyi's, between two mean ranks
    excluded_models: list[str]  # those that lack a score on some dataset

    @property
    def rows(self) -> list[TableRow]:
        return [{"model": model, "mean_rank": rank} for model, rank in self.mean_ranks.items()]


def run_friedman_test(dataset_scores: Sequence[Mapping[str, float]]) -> CrossDatasetRanking | None:
    """Rank the models that have a score on every dataset, and test whether they differ.

    The p-value is exact if the rankings can be enumerated. Otherwise it is a Monte Carlo estimate
    from a fixed set of permutations.

    Parameters
    ----------
    dataset_scores : sequence of mappings
        For each dataset, the scores by model name. Larger is better. Empty mappings are ignored.

    Returns
    -------
    CrossDatasetRanking or None
        None with fewer than two datasets or two models.
    """
    dataset_scores = [scores for scores in dataset_scores if scores]
    all_models = sorted({*scores for scores in dataset_scores})
    models = [name for name in all_models if all(name in scores for scores in dataset_scores)]
    dataset_count, model_count = len(dataset_scores), len(models)
    if dataset_count < 2 or model_count < 2:
        return None
    score_matrix = np.array([[scores[name] for name in models] for scores in dataset_scores])
    ranks = stats.rankdata(-score_matrix.round(12), axis=1)
    centered_ranks = ranks - (model_count + 1) / 2
    mean_ranks = ranks.mean(axis=0)
    return CrossDatasetRanking(
        mean_ranks={models[i]: mean_ranks[i] for i in np.argsort(mean_ranks, kind="stable")},
        dataset_count=dataset_count,
        statistic=_compute_friedman_statistic(centered_ranks),
        p=_compute_permutation_p_value(centered_ranks),
        critical_difference=_compute_critical_difference(dataset_count, model_count),
        excluded_models=[name for name in all_models if name not in models],
    )


def _compute_friedman_statistic(centered_ranks: Array) -> float:
    """The tie-corrected form. Unlike SciPy's function, it also accepts two models."""
    total_sum_of_squares = (centered_ranks**2).sum()
    if not total_sum_of_squares:
        return 0.0
    model_count = centered_ranks.shape[1]
    rank_sums = centered_ranks.sum(axis=0)
    return (model_count - 1) * (rank_sums**2).sum() / total_sum_of_squares


def _compute_critical_difference(dataset_count: int, model_count: int) -> float:
    quantile = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, model_count, np.inf)
    standard_error = np.sqrt(model_count * (model_count + 1) / (6 * dataset_count))
    return quantile / np.sqrt(2) * standard_error


def _compute_permutation_p_value(centered_ranks: Array) -> float:
    """The probability of rank sums as unequal, if ranks are permuted within each dataset."""
    integer_ranks = np.rint(2 * centered_ranks).astype(int)  # tied ranks are multiples of 1/2
    observed = (integer_ranks.sum(axis=0) ** 2).sum()
    frequencies = _enumerate_rank_sums(integer_ranks)
    if frequencies is not None:
        extreme_count = sum(
            frequency
            for rank_sums, frequency in frequencies.items()
            if np.dot(rank_sums, rank_sums) >= observed
        )
        return extreme_count / frequencies.total()
    rng = np.random.default_rng(0)
    # Sorted, so that the draws do not depend on the order of the datasets or of the models.
    sorted_ranks = sorted(map(sorted, integer_ranks.tolist()))
    null_rank_sums = sum(
        rng.permuted(np.tile(dataset_ranks, (_MONTE_CARLO_PERMUTATIONS, 1)), axis=1)
        for dataset_ranks in sorted_ranks
    )
    is_extreme = np.square(null_rank_sums).sum(axis=1) >= observed
    return float(is_extreme.sum() + 1) / (_MONTE_CARLO_PERMUTATIONS + 1)


def _enumerate_rank_sums(ranks: Array) -> Counter[tuple[int, ...]] | None:
    """The null frequency of each sorted tuple of rank sums; None if there are too many."""
    first_ranks, *remaining_ranks = ranks.tolist()
    frequencies = Counter([tuple(sorted(first_ranks))])
    for dataset_ranks in remaining_ranks:
        if len(frequencies) * factorial(len(dataset_ranks)) > _MAX_ENUMERATION_STEPS:
            return None
        orderings = set(permutations(dataset_ranks))
        previous_frequencies, frequencies = frequencies, Counter()
        for rank_sums, frequency in previous_frequencies.items():
            for ordering in orderings:
                frequencies[tuple(sorted(map(add, rank_sums, ordering, strict=True)))] += frequency
    return frequencies
