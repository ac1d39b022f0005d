"""Forward-chaining splits: every test row is later than all training rows of its split."""

import numpy as np

from separatrix.data.audit.serial_correlation import are_serially_correlated
from separatrix.errors import require
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splits import NEVER_HELD_OUT, TEST, UNUSED
from separatrix.utils.typing import Array


def assign_time_series_splits(
    times: Array, sampling_units: Array | None, config: SplitConfig
) -> list[Array]:
    """Return each split's assignments: 0 for training rows, TEST, and UNUSED for the rest."""
    if config.holdout is None:
        periods = _assign_equal_periods(times, config.folds + 1)
    else:
        periods = _assign_periods(times, np.array([1 - config.holdout]))
    require(periods.max(), "`time` has one value only, so no row is later. Choose another column.")
    assignments = []
    for period in range(1, periods.max() + 1):
        is_test = periods == period
        is_train = periods < period
        if sampling_units is not None:  # a group that occurs in training is not tested
            is_test &= ~np.isin(sampling_units, sampling_units[is_train])
        if is_test.any():
            assignments.append(np.select([is_test, is_train], [TEST, 0], UNUSED).astype(np.int8))
    require(assignments, "every group starts in the first period of `time`. Set `group: false`.")
    return assignments


def assign_time_series_inner_folds(
    times: Array, sampling_units: Array | None, fold_count: int
) -> Array:
    """Return each row's period. Each period after 0 is held out from a fit to the earlier ones."""
    periods = _assign_equal_periods(times, fold_count + 1)
    if sampling_units is None:
        return periods
    first_periods = np.full(sampling_units.max() + 1, periods.max())
    np.minimum.at(first_periods, sampling_units, periods)
    return np.where(periods == first_periods[sampling_units], periods, NEVER_HELD_OUT)


def assign_time_blocks(times: Array, classes: Array, sampling_units: Array | None) -> Array | None:
    """Cut the rows into about √n consecutive blocks, unless their labels are uncorrelated in time.

    Consecutive rows with correlated labels have correlated errors, so an interval that treats them
    as independent is too narrow. A sampling unit counts as its first row.
    """
    order = np.argsort(times, kind="stable")
    units = np.arange(len(times)) if sampling_units is None else sampling_units
    _, first_positions, unit_indices = np.unique(
        units[order], return_index=True, return_inverse=True
    )
    labels = classes[order[np.sort(first_positions)]]
    if not are_serially_correlated(labels):
        return None
    unit_ranks = np.argsort(np.argsort(first_positions))
    blocks = np.empty(len(times), int)
    blocks[order] = unit_ranks[unit_indices] // round(np.sqrt(len(labels)))
    return blocks


def _assign_equal_periods(times: Array, period_count: int) -> Array:
    return _assign_periods(times, np.linspace(0, 1, period_count + 1)[1:-1])


def _assign_periods(times: Array, quantiles: Array) -> Array:
    """Cut near the quantiles of the rows, but never between rows with equal times."""
    unique_times, time_codes, row_counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(unique_times) == 1:
        return time_codes
    cumulative_fractions = row_counts.cumsum()[:-1] / len(times)
    cuts = np.unique([np.abs(cumulative_fractions - quantile).argmin() for quantile in quantiles])
    return np.searchsorted(cuts, time_codes)
