"""Permutation p-values of each model's cross-validated score."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.metrics.classification import METRICS, UndefinedMetricError
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array

_TIE_TOLERANCE = 1e-9


def concatenate_null_scores(chunks: Iterable[Mapping[str, Array]]) -> dict[str, Array]:
    """Join the results of the jobs of a permutation test.

    Parameters
    ----------
    chunks : iterable of mappings
        Null scores by model name, in the order of their permutation indices.

    Returns
    -------
    dict of str to ndarray of shape (permutations,)
    """
    chunks_by_model: dict[str, list[Array]] = {}
    for chunk in chunks:
        for name, scores in chunk.items():
            chunks_by_model.setdefault(name, []).append(scores)
    return {name: np.concatenate(arrays) for name, arrays in chunks_by_model.items()}


def build_permutation_test_rows(
    evaluations: EvaluationSet, null_scores: Mapping[str, Array]
) -> Iterator[TableRow]:
    """One row per tested model.

    `p_adjusted` compares the observed score with the best score of any model in each permutation.
    This is Westfall and Young's single-step maximum, which adjusts for testing several models.
    """
    tested_names = [
        name
        for name, result in evaluations.models.items()
        if name in null_scores and not result.is_baseline
    ]
    if not tested_names:
        return
    metric_name = evaluations.metric
    sign = METRICS[metric_name].sign
    null_maxima = _drop_nan(np.fmax.reduce([sign * null_scores[name] for name in tested_names]))
    for name in tested_names:
        valid_scores = _drop_nan(null_scores[name])
        observed, note = _compute_observed_score(evaluations, name)
        row: TableRow = {"model": name, "metric": metric_name, "observed": observed}
        row |= dict.fromkeys(["p", "p_adjusted", "null_mean", "null_low", "null_high"])
        if observed is not None and len(valid_scores):
            p = compute_permutation_p_value(sign * observed, sign * valid_scores)
            null_low, null_high = np.quantile(valid_scores, [0.025, 0.975]).tolist()
            row |= {
                "p": p,
                "p_adjusted": max(p, compute_permutation_p_value(sign * observed, null_maxima)),
                "null_mean": float(valid_scores.mean()),
                "null_low": null_low,
                "null_high": null_high,
            }
        total_count = len(null_scores[name])
        if not note and (failed_count := total_count - len(valid_scores)):
            counts = f"{failed_count:,} of {total_count:,} permutations"
            note = f"{counts} failed or have no {metric_name}"
        yield row | {"permutations": len(valid_scores), "note": note}


def compute_permutation_p_value(observed: float, null_scores: Array) -> float:
    """Larger scores are better. The observed labels count as a permutation, so p is never 0."""
    extreme_count = int((null_scores >= observed - _TIE_TOLERANCE).sum())
    return (1 + extreme_count) / (1 + len(null_scores))


def _compute_observed_score(
    evaluations: EvaluationSet, model_name: str
) -> tuple[float | None, str | None]:
    """(score, None), or (None, the reason that there is no score)."""
    result = evaluations.models[model_name]
    if result.status != "ok":
        return None, f"{result.status}: {result.note}"
    try:
        statistic = evaluations.model_metrics[model_name].compute_statistic(evaluations.metric)
    except UndefinedMetricError as error:
        return None, str(error)
    return statistic.value, None


def _drop_nan(values: Array) -> Array:
    return values[~np.isnan(values)]
