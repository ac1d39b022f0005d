"""Tests whether consecutive labels agree more often than chance explains."""

import numpy as np

from separatrix.utils.typing import Array

_MIN_Z_SCORE = 3.0


def are_serially_correlated(labels: Array) -> bool:
    """`labels` are class indices in time order."""
    proportions = np.bincount(labels) / len(labels)
    chance = proportions @ proportions
    # The variance of the agreement over random orders of these labels.
    variance = max(float(chance + chance**2 - 2 * np.sum(proportions**3)), 0) / len(labels)
    return bool(np.mean(labels[1:] == labels[:-1]) > chance + _MIN_Z_SCORE * np.sqrt(variance))
