"""Ranks the models over all datasets of a study."""

from collections.abc import Sequence

from separatrix.comparison.model_comparison import ModelComparison
from separatrix.metrics.classification import METRICS
from separatrix.statistics.friedman import CrossDatasetRanking, run_friedman_test


def rank_across_datasets(comparisons: Sequence[ModelComparison]) -> CrossDatasetRanking | None:
    """Run Friedman's test on each dataset's primary metric.

    Parameters
    ----------
    comparisons : sequence of ModelComparison
        One per dataset.

    Returns
    -------
    CrossDatasetRanking or None
        None unless two models have a score on each of at least two datasets.
    """
    return run_friedman_test([_get_signed_scores(comparison) for comparison in comparisons])


def _get_signed_scores(comparison: ModelComparison) -> dict[str, float]:
    """The ranked models' scores, signed so that larger is better."""
    ranked_names = {row["model"] for row in comparison.tables["comparisons"]}
    sign = METRICS[comparison.metric].sign
    return {
        row["model"]: sign * row["mean"]
        for row in comparison.tables["summary"]
        if row["model"] in ranked_names and row["metric"] == comparison.metric
    }
