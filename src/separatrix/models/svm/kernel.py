"""The RBF kernel by matrix products, which is several times faster than libsvm's row by row."""

import numpy as np

from separatrix.utils.typing import Array

_CHUNK_CELL_COUNT = 60_000  # a chunk stays in the CPU cache between the product and the exp


def compute_rbf_kernel(X: Array, Y: Array, gamma: float) -> Array:
    """Return exp(−gamma × squared distance) between rows, of shape (len(X), len(Y))."""
    is_symmetric = X is Y
    center = Y.mean(axis=0)  # far from the origin, the product would lose the distances
    X, Y = ((points - center) * np.sqrt(2 * gamma) for points in (X, Y))
    # Two more columns make one product give x·y − |x|²/2 − |y|²/2.
    left = np.c_[X, np.vecdot(X, X) / -2, np.ones(len(X))]
    right = np.c_[Y, np.ones(len(Y)), np.vecdot(Y, Y) / -2]
    kernel = np.empty((len(X), len(Y)))
    chunk_size = max(64, _CHUNK_CELL_COUNT // len(Y))
    for start in range(0, len(X), chunk_size):
        rows = slice(start, start + chunk_size)
        first_column = start if is_symmetric else 0
        chunk = left[rows] @ right[first_column:].T
        kernel[rows, first_column:] = np.exp(chunk, out=chunk)
        if is_symmetric:
            kernel[start:, rows] = chunk.T
    return kernel
