"""Distinguishes a measurement that was rounded to integers from integer class codes."""

from collections.abc import Mapping

import numpy as np

MAX_SCALE_POINTS = 12  # digits, months and ratings from 0 to 10 are classes
_MAX_OFFSET_CODES = 30  # letters by their ASCII codes are classes
_MAX_RELATIVE_DISTANCE = 3
_MAX_TAIL_FRACTION = 0.25
_MIN_AUTOCORRELATION = 0.5
_MIN_AUTOCORRELATION_Z = 2.5


def has_measurement_distribution(row_counts: Mapping[float, int]) -> bool:
    """Whether the number of rows with each value is distributed like a measurement.

    Class codes start at 0 or 1, or are arbitrary, and neighbouring codes have unrelated
    frequencies. The histogram of a measurement lies anywhere, is smooth, and has a thin tail.
    """
    if len(row_counts) <= MAX_SCALE_POINTS:
        return False
    values, counts = np.array(sorted(row_counts.items())).T
    # Judge the run of values with the most rows, so that outliers such as a total do not count.
    spacings = np.diff(values)
    run_starts = np.flatnonzero(spacings > _MAX_RELATIVE_DISTANCE * np.median(spacings)) + 1
    run = max(np.split(np.arange(len(values)), run_starts), key=lambda run: counts[run].sum())
    values, counts = values[run], counts[run]
    if len(values) <= MAX_SCALE_POINTS:
        return False

    has_thin_tail = min(counts[0], counts[-1]) <= _MAX_TAIL_FRACTION * counts.max()
    is_offset_range = values[0] not in (0, 1) and np.median(np.diff(values)) == 1
    if is_offset_range:
        return bool(has_thin_tail or len(values) > _MAX_OFFSET_CODES)
    if not has_thin_tail:
        return False
    deviations = np.sqrt(counts) - np.sqrt(counts).mean()  # the root stabilizes the variance
    autocorrelation = deviations[1:] @ deviations[:-1] / (deviations @ deviations)
    threshold = max(_MIN_AUTOCORRELATION, _MIN_AUTOCORRELATION_Z / np.sqrt(len(values)))
    return bool(autocorrelation > threshold)
