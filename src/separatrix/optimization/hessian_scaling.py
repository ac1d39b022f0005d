"""Scaling and damping that make a Hessian safe to solve with."""

import numpy as np

from separatrix.utils.typing import Array

# With more parameters, Hessian-vector products are cheaper than the matrix.
MAX_DENSE_HESSIAN_PARAMETERS = 1000
# Joint losses are flat along a common shift of the biases, and columns may be collinear.
_DEFAULT_DAMPING = 1e-11


def add_damping(matrix: Array, damping: float = _DEFAULT_DAMPING) -> tuple[Array, Array]:
    """Scale `matrix`, (..., n, n), to a unit diagonal, and add `damping` to that diagonal.

    Returns the result and the scale, (..., n), by which its rows and columns were divided.
    """
    diagonal = np.abs(np.diagonal(matrix, axis1=-2, axis2=-1))
    scale = np.sqrt(np.where(diagonal > 1e-280, diagonal, 1.0))
    scaled = matrix / scale[..., :, None] / scale[..., None, :]
    indices = np.arange(scale.shape[-1])
    scaled[..., indices, indices] = 1 + damping
    return scaled, scale


def estimate_hessian_diagonal(parameter_scales: Array, penalty_diagonal: Array) -> Array:
    """Return a positive diagonal that is accurate enough to equalize the parameters' scales."""
    diagonal = parameter_scales + penalty_diagonal
    return np.where(diagonal > 0, diagonal, 1.0)
