"""Projects wide data onto the span of its rows, where an l2-penalized optimum must lie."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.utils.design_matrix import is_sparse
from separatrix.utils.typing import Array

_RELATIVE_JITTER = 1e-13  # makes the Gram matrix positive definite
_MAX_DISTORTION = 1e-5  # a loose bound on the jitter's effect on a score


def project_to_row_space(
    data: TrainingData, min_l2: float, max_sparse_rows: int = 0
) -> tuple[TrainingData, Callable[[Array], Array]]:
    """Replace the features by as many columns as there are rows, with the same optimum.

    Parameters
    ----------
    data : TrainingData
    min_l2 : float
        The smallest l2 that will be fitted. The projection is inexact if it is too close to 0.
    max_sparse_rows : int, default=0
        Sparse data with more rows is not projected, since the result is dense.

    Returns
    -------
    data : TrainingData
        The argument itself, unless it has at least twice as many features as rows.
    restore_weights : callable
        Maps weights of shape (..., 1 + rows) to (..., 1 + features).
    """
    row_count, feature_count = data.design.shape[0], data.design.shape[1] - 1
    if 2 * row_count > feature_count or (is_sparse(data.design) and row_count > max_sparse_rows):
        return data, np.asarray
    features = data.design[:, 1:]
    gram = features @ features.T
    if is_sparse(gram):
        gram = gram.toarray()
    jitter = _RELATIVE_JITTER * gram.diagonal().max()
    if not 0 < jitter < _MAX_DISTORTION * min_l2 * row_count:
        return data, np.asarray
    cholesky_factor = np.linalg.cholesky(gram + jitter * np.eye(row_count))

    def restore_weights(weights: Array) -> Array:
        projected = weights[..., 1:].reshape(-1, row_count)
        dual_coefficients = np.linalg.solve(cholesky_factor.T, projected.T).T
        coefficients = (dual_coefficients @ features).reshape(*weights.shape[:-1], feature_count)
        return np.concatenate([weights[..., :1], coefficients], axis=-1)

    return replace(data, design=add_bias_column(cholesky_factor)), restore_weights
