"""Builds, updates and factorizes the proximal Newton solver's Hessian as a dense matrix."""

import math

import numpy as np

from separatrix.models.linear.solvers.proximal_newton.coordinate_descent import CscArrays
from separatrix.models.linear.solvers.proximal_newton.jit import kernel
from separatrix.models.linear.solvers.proximal_newton.matrix_products import accumulate_products
from separatrix.utils.typing import Array

_CHUNK_ROW_COUNT = 512  # a chunk fits in the processor's cache


@kernel
def fill_hessian_blocks(design: CscArrays, curvatures: Array, output: int, hessian: Array) -> None:
    """Fill the blocks Xᵀ diag(c) X that pair `output` with itself and with each earlier output.

    X must be dense. `curvatures`, (output + 1, rows), holds the vector c of each block.
    """
    row_count = curvatures.shape[1]
    columns = design[0].reshape((-1, row_count))
    column_count = len(columns)
    scaled_chunk = np.empty((column_count, _CHUNK_ROW_COUNT))
    all_columns = np.arange(column_count)
    # Lower triangles, padded for the tiles of `accumulate_products`.
    blocks = np.zeros((output + 1, column_count + 1, column_count + 3))
    for first_row in range(0, row_count, _CHUNK_ROW_COUNT):
        for other_output in range(output + 1):
            for column in range(column_count):
                for offset in range(np.uint64(min(_CHUNK_ROW_COUNT, row_count - first_row))):
                    row = np.uint64(first_row) + offset
                    curvature = curvatures[other_output, row]
                    scaled_chunk[column, offset] = columns[column, row] * curvature
            block = blocks[other_output]
            accumulate_products(scaled_chunk, columns, all_columns, first_row, block, 0)
    for other_output in range(output + 1):
        for i in range(column_count):
            for j in range(column_count):
                parameter = output * column_count + i
                other_parameter = other_output * column_count + j
                entry = blocks[other_output, max(i, j), min(i, j)]
                hessian[parameter, other_parameter] = hessian[other_parameter, parameter] = entry


@kernel
def update_hessian(
    hessian: Array,
    factor: Array,
    new_weights: Array,
    old_weights: Array,
    new_gradient: Array,
    old_gradient: Array,
) -> None:
    """Apply the BFGS update to `hessian` and to its Cholesky `factor`, in place.

    It is skipped if the observed and the predicted curvature differ by a factor of 1000 or more.
    """
    size = len(hessian)
    step, gradient_change, predicted_change = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        step[i] = new_weights[i] - old_weights[i]
        gradient_change[i] = new_gradient[i] - old_gradient[i]
    observed_curvature = predicted_curvature = 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += hessian[i, j] * step[j]
        predicted_change[i] = total
        observed_curvature += step[i] * gradient_change[i]
        predicted_curvature += step[i] * total
    if 0 < 1e-3 * predicted_curvature < observed_curvature < 1e3 * predicted_curvature:
        for i in range(size):
            added = gradient_change[i] / observed_curvature
            removed = predicted_change[i] / predicted_curvature
            for j in range(size):
                hessian[i, j] += added * gradient_change[j] - removed * predicted_change[j]
        if is_valid_factor(factor):
            _apply_rank_one_update(factor, gradient_change, 1 / observed_curvature)
            _apply_rank_one_update(factor, predicted_change, -1 / predicted_curvature)


@kernel
def is_valid_factor(factor: Array) -> bool:
    """A last pivot of 0 marks `factor` as invalid. A failed update propagates NaN to that pivot."""
    return bool(len(factor) and factor[-1, -1] > 0)


@kernel
def take_newton_step(hessian: Array, factor: Array, coordinates: Array) -> bool:
    """Move the weights in `coordinates` to the minimum of the quadratic, or else return False.

    `factor` caches the upper triangular U with Uᵀ U = hessian + diag(ridge) between calls.
    """
    if not is_valid_factor(factor):
        _factorize_hessian(hessian, coordinates, factor)
    if not is_valid_factor(factor):
        return False
    step = np.empty(len(hessian))
    for coordinate in coordinates:
        step[coordinate.parameter] = -coordinate.linear - coordinate.ridge * coordinate.weight
    _solve_factorized(factor, step)
    for coordinate in coordinates:
        coordinate.weight += step[coordinate.parameter]
    return True


@kernel
def _factorize_hessian(hessian: Array, coordinates: Array, factor: Array) -> None:
    """Fill the upper triangle of `factor`, or mark it invalid if there is no Cholesky factor."""
    size = len(hessian)
    regularized = hessian.copy()
    for coordinate in coordinates:
        regularized[coordinate.parameter, coordinate.parameter] += coordinate.ridge
    try:
        lower_factor = np.linalg.cholesky(regularized)
    except Exception:  # numba cannot match LinAlgError itself
        factor[-1, -1] = 0
        return
    for i in range(size):
        for j in range(i, size):
            factor[i, j] = lower_factor[j, i]


@kernel
def _solve_factorized(factor: Array, vector: Array) -> None:
    """Replace `vector` by the x that solves Uᵀ U x = vector, by forward and back substitution.

    numba offers no triangular solver, and np.linalg.solve would factorize again in every step.
    """
    size = len(factor)
    for i in range(size):
        vector[i] = solved = vector[i] / factor[i, i]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            vector[j] -= solved * factor[i, j]
    for i in range(size - 1, -1, -1):
        remainder = vector[i]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            remainder -= factor[i, j] * vector[j]
        vector[i] = remainder / factor[i, i]


@kernel
def _apply_rank_one_update(factor: Array, vector: Array, scale: float) -> None:
    """Turn the factor of A into that of A + scale · vector vectorᵀ. This overwrites `vector`."""
    for i in range(len(factor)):
        inverse_pivot = 1 / factor[i, i]
        ratio = vector[i] * inverse_pivot
        squared_growth = 1 + scale * ratio * ratio
        growth = math.sqrt(squared_growth)
        scale = scale / squared_growth
        factor[i, i] *= growth
        coefficient = scale * ratio * growth
        for j in range(np.uint64(i + 1), np.uint64(len(factor))):
            vector[j] -= ratio * factor[i, j]
            factor[i, j] = growth * factor[i, j] + coefficient * vector[j]
