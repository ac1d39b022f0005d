"""The operations that differ between dense, sparse and compressed design matrices.

A design matrix has the shape (rows, columns), and its first column is the bias column of ones.
"""

from typing import Any

import numpy as np

from separatrix.utils.indicator_compression import CompressedDesignMatrix
from separatrix.utils.typing import Array

# An ndarray or a scipy.sparse.csr_array. Naming the latter would import SciPy for dense data too.
type DesignMatrix = Any

_MAX_VECTOR_PRODUCTS = 3
_MIN_COLUMNS_FOR_VECTOR_PRODUCTS = 30
_MAX_ROW_FRACTION_TO_FILTER = 0.7


def is_sparse(design: DesignMatrix) -> bool:
    return not isinstance(design, np.ndarray)


def compute_linear_scores(weights: Array, design: DesignMatrix) -> Array:
    """Compute `weights @ design.T`, from (vectors, columns) to (vectors, rows)."""
    if isinstance(design, CompressedDesignMatrix):
        return design.compute_scores(weights)
    if _should_use_vector_products(weights, design):
        return np.matvec(design, weights)
    return weights @ design.T


def backpropagate_to_weights(score_gradients: Array, design: DesignMatrix) -> Array:
    """Compute `score_gradients @ design`, from (vectors, rows) to (vectors, columns)."""
    if isinstance(design, CompressedDesignMatrix):
        return design.compute_weight_gradient(score_gradients)
    if _should_use_vector_products(score_gradients, design):
        return np.vecmat(score_gradients, design)
    return score_gradients @ design


def _should_use_vector_products(vectors: Array, design: DesignMatrix) -> bool:
    """A matrix product first copies `design`, which costs more than a few vector products do."""
    return (
        1 < len(vectors) <= _MAX_VECTOR_PRODUCTS
        and not is_sparse(design)
        and design.shape[1] >= _MIN_COLUMNS_FOR_VECTOR_PRODUCTS
    )


def zero_bias_column(design: DesignMatrix) -> DesignMatrix:
    """Return a copy of `design` whose first column is zero."""
    design = design.copy()
    if is_sparse(design):
        design.data[design.indices == 0] = 0
    else:
        design[:, 0] = 0
    return design


def compute_column_mean_squares(design: DesignMatrix) -> Array:
    """Compute the mean of each column's squared values, of shape (columns,)."""
    row_count, column_count = design.shape
    if is_sparse(design):
        return np.bincount(design.indices, design.data**2, column_count) / row_count
    return np.einsum("rc,rc->c", design, design) / row_count


def compute_weighted_cross_product(design: DesignMatrix, row_weights: Array) -> Array:
    """Compute Xᵀ diag(row_weights) X as a dense array of shape (columns, columns)."""
    product = (design.T * row_weights) @ design
    return product.toarray() if is_sparse(design) else product


def compute_gram_matrix(
    design: DesignMatrix, row_weights: Array, relative_threshold: float = 1e-12
) -> Array:
    """Compute Xᵀ diag(|row_weights|) X, in half the time of `compute_weighted_cross_product`.

    Parameters
    ----------
    design : array or CSR array of shape (rows, columns)
    row_weights : array of shape (rows,)
        Their absolute values are used, since negative curvature would make a Newton step ascend.
    relative_threshold : float
        Rows whose weight is at most this fraction of the largest may be left out.

    Returns
    -------
    array of shape (columns, columns)
    """
    magnitudes = np.abs(row_weights)
    if is_sparse(design):
        return compute_weighted_cross_product(design, magnitudes)
    max_magnitude = magnitudes.max()
    if magnitudes.min() == max_magnitude:
        return max_magnitude * (design.T @ design)
    is_significant = magnitudes > relative_threshold * max_magnitude
    if is_significant.mean() < _MAX_ROW_FRACTION_TO_FILTER:
        design, magnitudes = design[is_significant], magnitudes[is_significant]
    scaled_design = design * np.sqrt(magnitudes)[:, None]
    return scaled_design.T @ scaled_design


def to_csc_arrays(design: DesignMatrix) -> tuple[Array, Array, Array]:
    """Convert `design` to compressed sparse column arrays. A dense matrix keeps its zeros.

    Returns
    -------
    values, row_indices : arrays of shape (stored values,)
    column_starts : array of shape (columns + 1,)
        The offset of each column in `values`.
    """
    row_count, column_count = design.shape
    if is_sparse(design):
        csc = design.tocsc()
        values, row_indices, column_starts = csc.data, csc.indices, csc.indptr
    else:
        values = design.T.ravel()
        row_indices = np.tile(np.arange(row_count, dtype=np.uint32), column_count)
        column_starts = row_count * np.arange(column_count + 1)
    # Unsigned, so that compiled loops need not check for negative indices.
    return (
        np.require(values, float, ["C", "W"]),
        np.asarray(row_indices, np.uint32),
        column_starts.astype(np.uint64),
    )
