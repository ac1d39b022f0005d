"""Classifies whether and when each run converges, from the history of its first start.

Figures and sentences both use this classification.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from separatrix.models.config import PREPROCESSING_KEYS, TRAINING_KEYS
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.utils.typing import Array

# The settings that change the path to a minimum. Every other setting defines the objective.
_OPTIMIZER_KEYS = {"optimizer", "iterations", "tolerance", "step", "schedule", "start", "keep"}
_OBJECTIVE_KEYS = sorted((PREPROCESSING_KEYS | TRAINING_KEYS) - _OPTIMIZER_KEYS)
# Fractions of the total decrease, from the median initial cost to the lowest cost of any run.
_COST_TOLERANCE = 0.01
_COST_OSCILLATION_THRESHOLD = 0.05  # visible in a figure
# A change in the error count matters if it reaches both this count and this fraction of the rows.
_MIN_ERROR_CHANGE = 5
_MIN_ERROR_CHANGE_FRACTION = 0.03

CONVERGENCE_DEFINITION = (
    "A run has settled once its cost stays within the last 1% of the way down to the lowest that "
    "any run reached, and its errors no longer move much."
)


class ConvergenceStatus(StrEnum):
    """The values are public: `outcome` in tables/runs.csv."""

    CONVERGED = "settles"
    SUBOPTIMAL = "stops short"  # ends above the tolerance, or the minimum is not known
    FLUCTUATING = "hovers"  # repeatedly enters and leaves the tolerance
    OSCILLATING = "never settles"
    DIVERGED = "diverged"
    FAILED = "failed"


@dataclass(frozen=True)
class ConvergenceSummary:
    status: ConvergenceStatus
    iteration: int | None = None  # from which on the run stays within the tolerance


def get_objective_settings(run: RunResult) -> dict[str, Any]:
    """Return the settings that define the function which the run minimizes."""
    settings = run.config.pipeline.to_settings()
    return {key: settings[key] for key in _OBJECTIVE_KEYS}


def get_objective_key(run: RunResult) -> str:
    """Return a key that is equal for runs that minimize the same function."""
    return repr(get_objective_settings(run))


def summarize_convergence(runs: list[RunResult]) -> list[ConvergenceSummary]:
    """Classify each run, relative to the finished runs that have the same objective.

    Parameters
    ----------
    runs : list of RunResult

    Returns
    -------
    list of ConvergenceSummary
        In the order of `runs`.
    """
    runs_by_objective: dict[str, list[RunResult]] = {}
    for run in runs:
        if run.is_finished:
            runs_by_objective.setdefault(get_objective_key(run), []).append(run)
    return [
        _classify_run(run, runs_by_objective[get_objective_key(run)])
        if run.is_finished
        else ConvergenceSummary(ConvergenceStatus(run.summary_row["status"]))
        for run in runs
    ]


def get_second_half(values: Array) -> Array:
    return values[len(values) // 2 :]


def has_oscillating_errors(run: RunResult) -> bool:
    if _has_converged(run):
        return False
    error_counts = run.get_history("errors").sum(axis=1)
    return _compute_amplitude(error_counts) >= _compute_error_tolerance(run)


def _classify_run(run: RunResult, peers: list[RunResult]) -> ConvergenceSummary:
    peer_costs = [peer.get_history("cost") for peer in peers]
    # Among runs that tie in their lowest cost, the best is the lowest in its first half.
    best_cost, best_early_cost = min(
        (costs.min(), costs[: len(costs) // 2 + 1].min()) for costs in peer_costs
    )
    total_decrease = np.median([costs[0] for costs in peer_costs]) - best_cost
    cost_threshold = best_cost + _COST_TOLERANCE * total_decrease
    costs = run.get_history("cost")
    is_above = costs > cost_threshold

    has_oscillating_cost = (
        not _has_converged(run)
        and _compute_amplitude(costs) > _COST_OSCILLATION_THRESHOLD * total_decrease
    )
    if has_oscillating_cost or has_oscillating_errors(run):
        return ConvergenceSummary(ConvergenceStatus.OSCILLATING)

    # The lowest cost does not estimate the minimum if its run was still descending.
    if best_early_cost > cost_threshold and not any(map(_has_converged, peers)):
        return ConvergenceSummary(ConvergenceStatus.SUBOPTIMAL)

    leaves_tolerance = (np.diff(get_second_half(is_above).astype(int)) > 0).any()
    is_above_near_end = costs[len(costs) * 9 // 10 :].max() > cost_threshold
    if leaves_tolerance and is_above_near_end and not _has_converged(run):
        return ConvergenceSummary(ConvergenceStatus.FLUCTUATING)
    if is_above[-1]:
        return ConvergenceSummary(ConvergenceStatus.SUBOPTIMAL)

    error_counts = run.get_history("errors").sum(axis=1)
    has_different_errors = np.abs(error_counts - error_counts[-1]) >= _compute_error_tolerance(run)
    last_unconverged = np.flatnonzero(is_above | has_different_errors).max(initial=-1)
    return ConvergenceSummary(ConvergenceStatus.CONVERGED, int(last_unconverged) + 1)


def _compute_error_tolerance(run: RunResult) -> float:
    return max(_MIN_ERROR_CHANGE, _MIN_ERROR_CHANGE_FRACTION * run.summary_row["train_rows"])


def _has_converged(run: RunResult) -> bool:
    """Whether the optimizer's own stopping criterion was met."""
    return run.starts[0]["status"] == "converged"


def _compute_amplitude(values: Array) -> float:
    """Return the lesser of the largest rise and fall in the second half; 0 if it is monotonic."""
    late_values = get_second_half(values)
    rises = late_values - np.minimum.accumulate(late_values)
    falls = np.maximum.accumulate(late_values) - late_values
    return min(rises.max(), falls.max())
