"""A strong Wolfe line search for all runs of a batch at once."""

import numpy as np

from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import Iterate
from separatrix.utils.typing import ALL, Array

EXACT_SEARCH_C2 = 0.01  # only points close to the minimum along the line satisfy this
SUFFICIENT_DECREASE = 1e-4  # the Armijo constant c1
# Near the minimum, rounding hides a decrease of the cost that the gradient still shows.
COST_ROUNDING_TOLERANCE = 1e-14
_MAX_TRIALS = 60


def divide_or_zero(numerator: Array | float, denominator: Array) -> Array:
    """Return the quotient, or 0 where it is not finite, as for a run that has ended."""
    quotient = numerator / denominator
    return np.where(np.isfinite(quotient), quotient, 0.0)


def search_line(
    state: OptimizerState,
    direction: Array,
    initial_length: Array | float,
    c2: float = 0.9,
    min_relative_decrease: float = 0.0,
) -> Iterate:
    """Find for each active run a step length that satisfies the strong Wolfe conditions.

    Parameters
    ----------
    state : OptimizerState
    direction : ndarray of shape (runs, parameters)
    initial_length : float or ndarray of shape (runs,)
        The first trial. An entry that is not positive is replaced by 1.
    c2 : float, default=0.9
        The directional derivative must fall to this fraction of its initial magnitude.
    min_relative_decrease : float, default=0
        A run is marked as converged, and stays where it is, if the predicted decrease of a full
        step is at most this fraction of its cost.

    Returns
    -------
    Iterate
        Each run's last trial with sufficient decrease, or its current point if there was none.
    """
    origin = state.iterate
    origin_slopes = np.vecdot(origin.gradient, direction)
    result = origin.copy()
    result.converged = np.abs(origin_slopes) <= 2 * min_relative_decrease * np.abs(origin.cost)
    runs = np.flatnonzero(state.active & ~result.converged)
    length = np.where(initial_length > 0, initial_length, np.ones(len(direction)))[runs]
    # Rows: a length that is too short, its slope, a length that is too long, its slope.
    bracket = np.full((4, len(runs)), np.inf)
    bracket[0], bracket[1] = 0, origin_slopes[runs]
    for _ in range(_MAX_TRIALS):
        if not len(runs):
            break
        selection = ALL if len(runs) == len(direction) else runs
        run_direction = direction[selection]
        origin_cost, origin_slope = origin.cost[selection], origin_slopes[selection]
        trial_weights = origin.weights[selection] + length[:, None] * run_direction
        trial = state.objective.evaluate(trial_weights, selection)
        slope = np.vecdot(trial.gradient, run_direction)
        armijo_bound = origin_cost + SUFFICIENT_DECREASE * length * origin_slope
        has_decreased = trial.cost <= armijo_bound + COST_ROUNDING_TOLERANCE * np.abs(origin_cost)
        result.assign_runs(runs[has_decreased], trial, has_decreased)
        is_searching = ~(has_decreased & (np.abs(slope) <= -c2 * origin_slope))
        if not is_searching.any():
            break
        is_too_short = has_decreased & (slope < 0)
        bracket[:2] = np.where(is_too_short, (length, slope), bracket[:2])
        bracket[2:] = np.where(is_too_short, bracket[2:], (length, slope))
        runs, bracket = runs[is_searching], bracket[:, is_searching]
        length = _choose_next_length(bracket, origin_slope[is_searching], c2 <= EXACT_SEARCH_C2)
    return result


def _choose_next_length(bracket: Array, origin_slope: Array, is_exact: bool) -> Array:
    """Take a safeguarded secant step: inside the bracket, or past it if it has no upper end."""
    max_fraction, min_growth = (0.99, 1.01) if is_exact else (0.7, 1.2)
    lower, lower_slope, upper, upper_slope = bracket
    fraction = divide_or_zero(lower_slope, lower_slope - upper_slope)
    interpolated = lower + (upper - lower) * np.clip(fraction, 0.05, max_fraction)
    growth = origin_slope / np.minimum(origin_slope - lower_slope, -1e-300)
    extrapolated = lower * np.clip(growth, min_growth, 20)
    return np.where(np.isfinite(upper), interpolated, extrapolated)
