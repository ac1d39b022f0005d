"""Builds the tables of every metric: per fold, and over all folds with a confidence interval."""

from collections import defaultdict

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.metrics.classification import METRICS, MetricInput, UndefinedMetricError
from separatrix.statistics.intervals import compute_confidence_interval
from separatrix.statistics.metric_estimates import OutOfFoldMetrics
from separatrix.statistics.out_of_fold import Aggregation
from separatrix.utils.io import TableRow


def build_score_rows(
    evaluations: EvaluationSet, model_name: str
) -> tuple[list[TableRow], list[TableRow]]:
    """One model's rows of the `scores` table and of the `summary` table."""
    result, splits = evaluations.models[model_name], evaluations.splits
    if metrics := evaluations.model_metrics.get(model_name):
        fold_cells = [_build_fold_cells(fold) for fold in metrics.folds]
        summary_cells = [_build_summary_cells(metrics, name, fold_cells) for name in METRICS]
    else:
        note = f"{result.status}: {result.note}"
        fold_cells = [dict.fromkeys(METRICS) | {"note": note}] * len(splits)
        summary_cells = [_build_missing_summary_cells(note)] * len(METRICS)
    fold_rows = [
        {"model": model_name, "repeat": repeat, "fold": fold} | cells
        for repeat, fold, cells in zip(splits.repeats, splits.folds, fold_cells, strict=True)
    ]
    summary_rows = [
        {"model": model_name, "metric": metric_name} | cells
        for metric_name, cells in zip(METRICS, summary_cells, strict=True)
    ]
    return fold_rows, summary_rows


def _build_fold_cells(fold: MetricInput) -> TableRow:
    cells: TableRow = {}
    undefined_by_reason = defaultdict(list)
    for name, metric in METRICS.items():
        try:
            cells[name] = float(metric.compute(fold))
        except UndefinedMetricError as error:
            cells[name] = np.nan
            undefined_by_reason[str(error)].append(name)
    notes = [f"{', '.join(names)}: {reason}" for reason, names in undefined_by_reason.items()]
    return cells | {"note": "; ".join(notes)}


def _build_summary_cells(
    metrics: OutOfFoldMetrics, metric_name: str, fold_cells: list[TableRow]
) -> TableRow:
    try:
        estimate = compute_confidence_interval(metrics.compute_statistic(metric_name))
    except UndefinedMetricError as error:
        return _build_missing_summary_cells(str(error))
    fold_count = len(fold_cells)
    undefined_count = sum(np.isnan(cells[metric_name]) for cells in fold_cells)
    aggregation = metrics.out_of_fold.get_aggregation(METRICS[metric_name])
    if aggregation in (Aggregation.WEIGHTED_MEAN, Aggregation.PARTLY_POOLED):
        note = aggregation.value
    elif undefined_count:
        undefined_folds = f"{undefined_count} of {fold_count} folds"
        note = f"over the pooled rows, since it is undefined in {undefined_folds}"
    else:
        note = "over the pooled rows" if aggregation is Aggregation.POOLED else None
    return {
        "mean": estimate.value,
        "ci_low": estimate.low,
        "ci_high": estimate.high,
        "folds": fold_count,
        "note": note,
    }


def _build_missing_summary_cells(note: str) -> TableRow:
    return {"mean": None, "ci_low": None, "ci_high": None, "folds": 0, "note": note}
