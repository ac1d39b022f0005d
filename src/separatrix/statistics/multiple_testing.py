"""The significance level of all tests and intervals, and Holm's correction."""

import numpy as np

from separatrix.utils.typing import Array

SIGNIFICANCE_LEVEL = 0.05


def apply_holm_correction(p_values: Array) -> Array:
    """Adjust p-values for the family-wise error rate by Holm's step-down method.

    Parameters
    ----------
    p_values : ndarray of shape (tests,)

    Returns
    -------
    ndarray of shape (tests,)
        Adjusted p-values, in the order of `p_values`.
    """
    order = np.argsort(p_values, kind="stable")
    remaining_test_counts = np.arange(len(order), 0, -1)
    sorted_adjusted = np.maximum.accumulate(p_values[order] * remaining_test_counts)
    return np.minimum(sorted_adjusted, 1)[np.argsort(order)]
