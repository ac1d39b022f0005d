"""Each model's out-of-fold score within subgroups of the rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from separatrix.analysis.table_rows import build_estimate_cells, build_missing_estimate_cells
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.data.dataset import Covariate
from separatrix.model_selection.results import CrossValidationResult
from separatrix.statistics.intervals import compute_confidence_interval
from separatrix.statistics.metric_estimates import OutOfFoldMetrics
from separatrix.statistics.out_of_fold import OutOfFoldIndex
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array

# Both count sampling units, which are groups if the rows are grouped.
MIN_SUBGROUP_SIZE = 30
MIN_SUBGROUP_CLASS_SIZE = 10


def build_subgroup_rows(
    evaluations: EvaluationSet, covariates: Sequence[Covariate]
) -> Iterator[TableRow]:
    """The primary metric on the rows of each level. Missing values form the last level."""
    test_rows = evaluations.splits.test_row_indices
    for covariate in covariates:
        codes = covariate.codes[test_rows]
        for code in sorted(set(codes.tolist()), key=lambda code: (code < 0, code)):
            row_indices = np.flatnonzero(codes == code)
            subgroup = evaluations.out_of_fold.select_rows(row_indices)
            is_too_small = _is_too_small(subgroup)
            for name, result in evaluations.models.items():
                if result.is_baseline or result.status == "skipped":
                    continue
                yield {
                    "model": name,
                    "column": covariate.name,
                    "value": covariate.levels[code] if code >= 0 else "(gap)",
                    "rows": len(np.unique(test_rows[row_indices])),
                    "metric": evaluations.metric,
                    **_build_score_cells(result, subgroup, row_indices, evaluations.metric),
                    "too_small": is_too_small,
                }


def _is_too_small(subgroup: OutOfFoldIndex) -> bool:
    """Whether it has too few units overall, or fewer than two classes with enough units."""
    unit_count = int(subgroup.unit_indices.max()) + 1
    class_unit_counts = sorted(
        len(set(subgroup.unit_indices[subgroup.y_true == class_index]))
        for class_index in range(subgroup.class_count)
    )
    return unit_count < MIN_SUBGROUP_SIZE or class_unit_counts[-2] < MIN_SUBGROUP_CLASS_SIZE


def _build_score_cells(
    result: CrossValidationResult, subgroup: OutOfFoldIndex, row_indices: Array, metric_name: str
) -> TableRow:
    if result.status != "ok":
        return build_missing_estimate_cells(f"{result.status}: {result.note}")
    metrics = OutOfFoldMetrics(subgroup, result.prediction.take(row_indices))
    return build_estimate_cells(
        lambda: compute_confidence_interval(metrics.compute_statistic(metric_name))
    )
