"""Converts an estimate to the cells of a table row."""

from collections.abc import Callable

from separatrix.metrics.classification import UndefinedMetricError
from separatrix.statistics.intervals import Estimate
from separatrix.utils.io import TableRow


def build_estimate_cells(compute_estimate: Callable[[], Estimate]) -> TableRow:
    """If the estimate is undefined, the cells are empty and `note` gives the reason."""
    try:
        estimate = compute_estimate()
    except UndefinedMetricError as error:
        return build_missing_estimate_cells(str(error))
    return {
        "estimate": estimate.value,
        "ci_low": estimate.low,
        "ci_high": estimate.high,
        "note": None,
    }


def build_missing_estimate_cells(note: str) -> TableRow:
    return {"estimate": None, "ci_low": None, "ci_high": None, "note": note}
