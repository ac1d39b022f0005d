"""Minimizes a quadratic plus l1 · |weights|, in compiled loops.

The quadratic's Hessian is Xᵀ C X + diag(ridge). X is in CSC form, and C (`row_hessians`) holds a
block for each row: (rows, outputs, outputs), or only its diagonal as (rows, outputs, 1).
`weighted_score_change` is always C X times the weight change so far, so that updating one
coordinate reads one column.

This package uses explicit loops, because numba takes seconds to compile each array expression.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from separatrix.models.linear.solvers.proximal_newton.jit import JIT_OPTIONS, kernel
from separatrix.utils.private_api import NUMBA_NO_REFCOUNT_OPTIONS
from separatrix.utils.typing import Array

type CscArrays = tuple[Array, Array, Array]  # the result of `design_matrix.to_csc_arrays`

# One weight of the quadratic subproblem. Its partial derivative is
# linear + ridge · weight + (its column of X) · weighted_score_change.
COORDINATE_DTYPE = np.dtype(
    [
        ("parameter", np.uint64),  # its index in the weight vector
        ("output", np.uint64),
        ("column", np.uint64),
        ("weight", float),
        ("linear", float),
        ("ridge", float),
        ("l1", float),
        ("diagonal", float),  # of the Hessian
        # The rest is the state of the conjugate gradient method.
        ("residual", float),
        ("direction", float),
        ("hessian_product", float),
        ("max_step_size", float),  # at which the weight reaches 0
        ("is_free", bool),
    ],
    align=True,
)
_MAX_ROUNDS = 40
_MAX_SWEEPS_PER_ROUND = 4
_MAX_CG_ITERATIONS = 200
_MAX_ZERO_CROSSINGS = 8

# Reference counting would take longer than the loop over a short column.
_jit_inline = register_jitable(forceinline=True, **NUMBA_NO_REFCOUNT_OPTIONS, **JIT_OPTIONS)


@kernel
def minimize_quadratic(
    design: CscArrays,
    row_hessians: Array,
    coordinates: Array,
    min_decrease: float,
    relative_tolerance: float,
) -> None:
    """Move the weights in `coordinates` to the minimum, in place.

    In each round, coordinate descent finds the signs and conjugate gradients find the magnitudes.
    It stops once the remaining decrease is below `relative_tolerance` times the decrease so far,
    or times `min_decrease` if that is larger.
    """
    for coordinate in coordinates:
        data_term = _compute_hessian_diagonal(design, row_hessians, coordinate)
        coordinate.diagonal = coordinate.ridge + data_term
    weighted_score_change = np.zeros((row_hessians.shape[0], row_hessians.shape[1]))
    decrease = 0.0
    for _ in range(_MAX_ROUNDS):
        for _ in range(_MAX_SWEEPS_PER_ROUND):
            has_sign_change = False
            for coordinate in coordinates:
                old_weight = coordinate.weight
                threshold = coordinate.l1 / coordinate.diagonal
                derivative = coordinate.linear + coordinate.ridge * old_weight
                derivative += _dot_column(design, weighted_score_change, coordinate)
                unpenalized = old_weight - derivative / coordinate.diagonal
                # Soft-thresholding.
                coordinate.weight = unpenalized - min(max(unpenalized, -threshold), threshold)
                if coordinate.weight != old_weight:
                    change = coordinate.weight - old_weight
                    _add_column(design, row_hessians, weighted_score_change, coordinate, change)
                    decrease += 0.5 * coordinate.diagonal * change**2
                    has_sign_change |= coordinate.l1 > 0 and coordinate.weight * old_weight <= 0
            if not has_sign_change:
                break
        tolerance = relative_tolerance * max(decrease, min_decrease)
        cg_decrease, is_finished = _run_conjugate_gradients(
            design, row_hessians, weighted_score_change, coordinates, tolerance
        )
        decrease += cg_decrease
        if is_finished:
            remaining = _estimate_zero_weight_decrease(design, weighted_score_change, coordinates)
            if not remaining > tolerance:
                return


@kernel
def _run_conjugate_gradients(
    design: CscArrays,
    row_hessians: Array,
    weighted_score_change: Array,
    coordinates: Array,
    tolerance: float,
) -> tuple[float, bool]:
    """Minimize over the nonzero weights. A weight that reaches 0 stays there.

    Returns the decrease of the quadratic, and False if too many weights reached 0 to go on.
    """
    residual_norm = 0.0  # squared, and preconditioned by the diagonal
    for coordinate in coordinates:
        coordinate.is_free = coordinate.weight != 0 or coordinate.l1 == 0
        coordinate.direction = 0.0
        if coordinate.is_free:
            derivative = coordinate.linear + coordinate.ridge * coordinate.weight
            derivative += math.copysign(coordinate.l1, coordinate.weight)
            data_term = _dot_column(design, weighted_score_change, coordinate)
            coordinate.residual = -derivative - data_term
            residual_norm += coordinate.residual**2 / coordinate.diagonal
    decrease, previous_norm, crossing_count = 0.0, math.inf, 0
    for _ in range(_MAX_CG_ITERATIONS):
        if not residual_norm > tolerance or crossing_count >= _MAX_ZERO_CROSSINGS:
            break
        score_direction = np.zeros((weighted_score_change.shape[0], weighted_score_change.shape[1]))
        curvature, max_step_size = 0.0, math.inf
        for coordinate in coordinates:
            if coordinate.is_free:
                coordinate.direction = (
                    coordinate.residual / coordinate.diagonal
                    + residual_norm / previous_norm * coordinate.direction
                )
                _add_column(design, row_hessians, score_direction, coordinate, coordinate.direction)
        for coordinate in coordinates:
            if coordinate.is_free:
                ridge_term = coordinate.ridge * coordinate.direction
                data_term = _dot_column(design, score_direction, coordinate)
                coordinate.hessian_product = ridge_term + data_term
                curvature += coordinate.hessian_product * coordinate.direction
                nears_zero = coordinate.l1 > 0 and coordinate.weight * coordinate.direction < 0
                coordinate.max_step_size = (
                    -coordinate.weight / coordinate.direction if nears_zero else math.inf
                )
                max_step_size = min(max_step_size, coordinate.max_step_size)
        if not curvature > 0:
            break
        step_size = min(residual_norm / curvature, max_step_size)
        decrease += step_size * (residual_norm - 0.5 * step_size * curvature)
        previous_norm, residual_norm = residual_norm, 0.0
        for coordinate in coordinates:
            if coordinate.is_free and coordinate.max_step_size == step_size:
                coordinate.weight, coordinate.is_free = 0.0, False
                previous_norm = math.inf  # restarts from the preconditioned residual
                crossing_count += 1
            elif coordinate.is_free:
                coordinate.weight += step_size * coordinate.direction
                coordinate.residual -= step_size * coordinate.hessian_product
                residual_norm += coordinate.residual**2 / coordinate.diagonal
        flat_change, flat_direction = weighted_score_change.reshape(-1), score_direction.reshape(-1)
        for index in range(len(flat_change)):
            flat_change[index] += step_size * flat_direction[index]
    return decrease, crossing_count < _MAX_ZERO_CROSSINGS


@kernel
def _estimate_zero_weight_decrease(
    design: CscArrays, weighted_score_change: Array, coordinates: Array
) -> float:
    """Estimate the decrease that the weights at 0 could still achieve."""
    decrease = 0.0
    for coordinate in coordinates:
        if not coordinate.is_free:
            derivative = coordinate.linear + _dot_column(design, weighted_score_change, coordinate)
            decrease += max(abs(derivative) - coordinate.l1, 0) ** 2 / coordinate.diagonal
    return decrease


@_jit_inline
def _compute_hessian_diagonal(design: CscArrays, row_hessians: Array, coordinate: Any) -> float:
    values, row_indices, column_starts = design
    total = 0.0
    diagonal_index = coordinate.output if row_hessians.shape[2] > 1 else np.uint64(0)
    column = coordinate.column
    for index in range(column_starts[column], column_starts[column + np.uint64(1)]):
        curvature = row_hessians[row_indices[index], coordinate.output, diagonal_index]
        total += abs(curvature) * values[index] ** 2
    return total


# With one output, a column that stores every row needs no row indices, so its loop is vectorized.
@_jit_inline
def _dot_column(design: CscArrays, row_values: Array, coordinate: Any) -> float:
    """Compute the dot product of the coordinate's column with its output of `row_values`."""
    values, row_indices, column_starts = design
    total, output, start = 0.0, coordinate.output, column_starts[coordinate.column]
    value_count = column_starts[coordinate.column + np.uint64(1)] - start
    if value_count == np.uint64(row_values.size):
        for row in range(value_count):
            total += values[start + row] * row_values[row, 0]
    else:
        for index in range(start, start + value_count):
            total += values[index] * row_values[row_indices[index], output]
    return total


@_jit_inline
def _add_column(
    design: CscArrays, row_hessians: Array, row_values: Array, coordinate: Any, scale: float
) -> None:
    """Add `scale` times C times the coordinate's column to `row_values`, (rows, outputs)."""
    values, row_indices, column_starts = design
    output, block_width = coordinate.output, row_hessians.shape[2]
    start = column_starts[coordinate.column]
    value_count = column_starts[coordinate.column + np.uint64(1)] - start
    if value_count == np.uint64(row_values.size):
        for row in range(value_count):
            row_values[row, 0] += scale * values[start + row] * row_hessians[row, 0, 0]
    elif block_width == 1:
        for index in range(start, start + value_count):
            row_index = row_indices[index]
            curvature = row_hessians[row_index, output, 0]
            row_values[row_index, output] += scale * values[index] * curvature
    else:
        for index in range(start, start + value_count):
            row_index, score_change = row_indices[index], scale * values[index]
            for other_output in range(block_width):
                curvature = row_hessians[row_index, output, other_output]
                row_values[row_index, other_output] += score_change * curvature
