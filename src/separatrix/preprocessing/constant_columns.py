"""Detection of numeric columns that are constant up to rounding.

Standardization would amplify their rounding errors into a feature. A small relative range is not
enough evidence, since latitudes and timestamps have one too. The values must also span only a few
steps of the format that rounded them.
"""

from decimal import Decimal

import numpy as np

from separatrix.utils.typing import Array

_FLOAT64_TOLERANCE = 256 * np.finfo(np.float64).eps  # of the range, relative to the magnitude
_FLOAT32_TOLERANCE = 8 * float(np.finfo(np.float32).eps)
_MAX_EXACT_INTEGER = 2.0**53
_MAX_DECIMAL_STEPS = 10  # in units of the last decimal
# Rounded proportions and percentages sum to these, with an error far above the tolerances.
_TOTALS = (1, 100)
_TOTAL_TOLERANCE = 0.01
_MAX_TOTAL_RESOLUTION = 1e-3  # the unit of the last decimal, relative to the total
# The difference of two nearly equal floats is tiny, and has few significant bits.
_MAX_RESIDUAL = 1e-5
_MAX_RESIDUAL_BITS = 8


def find_constant_columns(values: Array) -> Array:
    """Find the columns whose observed values differ by rounding errors at most.

    Parameters
    ----------
    values : ndarray of shape (rows, columns)
        NaN is missing.

    Returns
    -------
    ndarray of bool, of shape (columns,)
        True also for a column without observed values.
    """
    minima, maxima = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    is_constant = ~(minima < maxima)
    magnitudes = np.maximum(-minima, maxima)
    is_narrow = minima >= maxima - 2 * _TOTAL_TOLERANCE * magnitudes
    for index in np.flatnonzero(~is_constant & (is_narrow | (magnitudes < _MAX_RESIDUAL))):
        column = values[:, index]
        observed = column[~np.isnan(column)]
        is_constant[index] = _is_cancellation_residual(observed) or _is_rounded_constant(observed)
    return is_constant


def _is_cancellation_residual(observed: Array) -> bool:
    """Whether the values are 0 up to rounding, as those of `total - part_1 - part_2` are."""
    if np.abs(observed).max() >= _MAX_RESIDUAL:
        return False
    # The cast removes the error of printing and parsing.
    mantissas = np.frexp(observed)[0].astype(np.float32)
    return not (np.ldexp(mantissas, _MAX_RESIDUAL_BITS) % 1).any()


def _is_rounded_constant(observed: Array) -> bool:
    value_range, magnitude = np.ptp(observed), np.abs(observed).max()
    if value_range >= 1 and magnitude < _MAX_EXACT_INTEGER:  # counts, years and timestamps
        return False
    if value_range <= _FLOAT64_TOLERANCE * magnitude:
        return True
    distinct = np.unique(observed)
    if value_range >= 1 or len(distinct) > 2 * _MAX_DECIMAL_STEPS + 1:
        return False
    resolutions = np.array([_compute_decimal_resolution(value) for value in distinct.tolist()])
    resolution = resolutions.min()
    step_count = round(value_range / resolution)
    if value_range <= _FLOAT32_TOLERANCE * magnitude:
        float32_errors = np.abs(distinct - distinct.astype(np.float32))
        is_float32 = (float32_errors <= resolutions / 2 + _FLOAT64_TOLERANCE * magnitude).all()
        if is_float32 or step_count <= _MAX_DECIMAL_STEPS:
            return True
    median = np.quantile(observed, 0.5, method="lower")
    return step_count <= _MAX_DECIMAL_STEPS and any(
        abs(median - total) < resolution / 2 and resolution < 2 * _MAX_TOTAL_RESOLUTION * total
        for total in _TOTALS
    )


def _compute_decimal_resolution(value: float) -> float:
    """Return the unit of the last decimal. 14 digits hide the errors of float64 arithmetic."""
    return 10.0 ** int(Decimal(f"{value:.14g}").as_tuple().exponent)
