"""Planned contrasts: paired differences between two models' out-of-fold scores."""

from collections.abc import Iterator

from separatrix.analysis.table_rows import build_missing_estimate_cells
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.metrics.classification import METRICS, UndefinedMetricError
from separatrix.statistics.intervals import compute_paired_difference
from separatrix.utils.io import TableRow


def build_contrast_rows(
    evaluations: EvaluationSet, model_pairs: list[list[str]]
) -> Iterator[TableRow]:
    """For each pair, the first model's score minus the second's, with an unadjusted p-value."""
    for first, second in model_pairs:
        row = {"first": first, "second": second, "metric": evaluations.metric}
        yield row | _build_contrast_cells(evaluations, first, second)


def _build_contrast_cells(evaluations: EvaluationSet, first: str, second: str) -> TableRow:
    statistics = {}
    for name in (first, second):
        result = evaluations.models[name]
        if result.status != "ok":
            note = f"{name} has no result ({result.status}: {result.note})"
            return build_missing_estimate_cells(note) | {"p": None}
        try:
            statistics[name] = evaluations.model_metrics[name].compute_statistic(evaluations.metric)
        except UndefinedMetricError as error:
            return build_missing_estimate_cells(f"for {name}, {error}") | {"p": None}
    # The scores of nested models differ by far less than a discordant pseudo-unit would add.
    add_pseudo_count = not METRICS[evaluations.metric].needs_scores
    difference = compute_paired_difference(statistics[first], statistics[second], add_pseudo_count)
    return {
        "estimate": difference.value,
        "ci_low": difference.low,
        "ci_high": difference.high,
        "note": None,
        "p": difference.p,
    }
