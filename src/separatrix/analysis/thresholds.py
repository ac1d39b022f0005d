"""Performance at the operating point, and decision curve analysis."""

from collections.abc import Iterator, Sequence

import numpy as np

from separatrix.analysis.table_rows import build_estimate_cells
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.operating_point import (
    THRESHOLD_MEASURES,
    OperatingPoint,
    select_operating_point,
)
from separatrix.statistics.intervals import compute_confidence_interval
from separatrix.utils.io import TableRow

TREAT_ALL, TREAT_NONE = "treat all", "treat none"
_CURVE_POINT_COUNT = 40
_MAX_CURVE_THRESHOLD = 0.95


def build_threshold_rows(evaluations: EvaluationSet) -> Iterator[TableRow]:
    """Each of `THRESHOLD_MEASURES` for each model that has an operating point."""
    for name in evaluations.positive_probabilities:
        if point := select_operating_point(evaluations, name):
            for measure in THRESHOLD_MEASURES:
                row = {"model": name, "threshold": point.threshold, "measure": measure}
                yield row | _build_measure_cells(point, measure) | {"adopted": point.is_adopted}


def build_decision_curve_rows(
    evaluations: EvaluationSet, model_names: Sequence[str]
) -> Iterator[TableRow]:
    """Net benefit against the threshold, for these models and for treating all and none."""
    points = {
        name: point for name in model_names if (point := select_operating_point(evaluations, name))
    }
    if not points:
        return
    # Stop at a threshold that few probabilities exceed, but beyond every operating point.
    max_threshold = max(
        max(np.quantile(point.probabilities, 0.98), 1.2 * point.threshold)
        for point in points.values()
    )
    thresholds = np.linspace(0, min(max_threshold, _MAX_CURVE_THRESHOLD), _CURVE_POINT_COUNT + 1)
    row_count = len(evaluations.y_true)
    strategies = {name: point.probabilities for name, point in points.items()}
    strategies |= {TREAT_ALL: np.ones(row_count), TREAT_NONE: np.zeros(row_count)}
    for name, probabilities in strategies.items():
        for threshold in thresholds[1:].tolist():
            point = OperatingPoint(evaluations.out_of_fold, probabilities, threshold, threshold)
            cells = _build_measure_cells(point, "net_benefit")
            yield {"model": name, "threshold": threshold} | cells


def _build_measure_cells(point: OperatingPoint, measure: str) -> TableRow:
    return build_estimate_cells(
        lambda: compute_confidence_interval(point.compute_statistic(measure))
    )
