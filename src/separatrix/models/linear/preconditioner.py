"""One approximate inverse Hessian for all runs of a batch, recomputed when that is worthwhile."""

import numpy as np
lazy from scipy.linalg import lapack

from separatrix.models.linear.hessian import (
    MAX_HESSIAN_PROBES,
    compute_hessian,
    compute_hessian_blocks,
    compute_hessian_diagonal,
)
from separatrix.models.linear.objective import LinearObjective
from separatrix.optimization.hessian_scaling import MAX_DENSE_HESSIAN_PARAMETERS, add_damping
from separatrix.optimization.objective import Iterate
from separatrix.utils.typing import Array

# With more parameters, the preconditioner starts as one block per output.
_MAX_SMALL_MATRIX_SIZE = 200
_MAX_BLOCK_ITERATIONS = 50  # after this many, the full matrix replaces the blocks
# Past either limit, only the diagonal is used.
_MAX_BLOCK_ENTRIES = 20_000_000
_MAX_BLOCK_COLUMNS = 1500
_DIAGONAL_REFRESH_ITERATIONS = (1, 10, 40, 160)
# A row sample of this size estimates the Hessian well enough.
_SAMPLE_ROWS_PER_COLUMN = 50
_MIN_SAMPLE_ROWS = 5000


class HessianPreconditioner:
    """Implements `optimization.optional_methods.Preconditioner` for a linear model."""

    def __init__(self, objective: LinearObjective) -> None:
        self._objective = objective
        self._inverse: Array | None = None  # (blocks, size, size), or a diagonal (parameters,)
        self._operations_since_refresh = 0.0
        self._centers_outputs = False

    def refresh_if_due(self, iterate: Iterate, active: Array, iteration: int) -> bool:
        """Recompute the inverse once the steps since the last refresh have cost as much as one."""
        objective = self._objective
        is_slow = iteration > _MAX_BLOCK_ITERATIONS
        max_parameters = MAX_DENSE_HESSIAN_PARAMETERS if is_slow else _MAX_SMALL_MATRIX_SIZE
        is_block_diagonal = objective.output_count > 1 and not objective.loss.couples_outputs
        use_full_matrix = iterate.weights.shape[1] <= max_parameters and not is_block_diagonal
        self._operations_since_refresh += _estimate_step_operations(objective, int(active.sum()))
        if _can_store_blocks(objective):
            refresh_operations = _estimate_refresh_operations(objective, use_full_matrix)
            is_due = self._operations_since_refresh >= refresh_operations
        else:
            is_due = iteration in _DIAGONAL_REFRESH_ITERATIONS
        if self._inverse is not None and not is_due:
            return False
        self._operations_since_refresh = 0
        run = int(np.argmax(active))
        weights, gradient = iterate.weights[run], iterate.gradient[run]
        self._inverse = _compute_inverse_hessian(objective, weights, run, use_full_matrix)
        self._centers_outputs = _should_center_outputs(objective, weights, gradient)
        return True

    def solve(self, gradient: Array) -> Array:
        assert self._inverse is not None
        if self._inverse.ndim == 1:
            solution = gradient * self._inverse
        else:
            block_count, block_size, _ = self._inverse.shape
            by_block = gradient.reshape(-1, block_count, block_size).swapaxes(0, 1)
            solution = (by_block @ self._inverse).swapaxes(0, 1)
        if self._centers_outputs:
            solution = solution.reshape(len(gradient), self._objective.output_count, -1)
            solution = solution - solution.mean(axis=1, keepdims=True)
        return solution.reshape(len(gradient), -1)


def _compute_inverse_hessian(
    objective: LinearObjective, weights: Array, run: int, use_full_matrix: bool
) -> Array:
    if not _can_store_blocks(objective):
        return 1 / compute_hessian_diagonal(objective, weights, run)
    stride = _choose_row_stride(objective)
    if use_full_matrix:
        blocks = compute_hessian(objective, weights, run, stride)[None]
    else:
        blocks = compute_hessian_blocks(objective, weights, run, stride)
    if stride > 1:  # a rare category may be absent from the sample, and still has curvature
        column_scales = np.resize(objective.column_mean_squares, blocks.shape[1])
        lower_bound = 0.01 * blocks[:, :1, 0] * column_scales
        diagonal_view = np.einsum("bii->bi", blocks)
        np.maximum(diagonal_view, lower_bound, out=diagonal_view)
    scaled_blocks, scale = add_damping(blocks)
    return _invert_symmetric(scaled_blocks) / scale[:, :, None] / scale[:, None, :]


def _invert_symmetric(matrices: Array) -> Array:
    if matrices.shape[1] > _MAX_SMALL_MATRIX_SIZE:  # Cholesky then amortizes the import of SciPy
        factorizations = (lapack.dpotrf(matrix.T) for matrix in matrices)
        factors, error_codes = zip(*factorizations, strict=True)
        if not any(error_codes):
            upper = np.array([lapack.dpotri(factor, overwrite_c=True)[0] for factor in factors])
            return upper + np.triu(upper, 1).swapaxes(1, 2)
    return np.linalg.inv(matrices)


def _should_center_outputs(objective: LinearObjective, weights: Array, gradient: Array) -> bool:
    """Whether weights and gradient sum to 0 over the outputs, and the loss preserves that."""
    if objective.output_count == 1:
        return False
    by_output = np.reshape([weights, gradient], (2, objective.output_count, -1))
    is_off_center = np.abs(by_output.sum(axis=1)).max() > 1e-9 * np.abs(by_output).max()
    return not is_off_center and objective.loss.is_shift_invariant


def _can_store_blocks(objective: LinearObjective) -> bool:
    entry_count = objective.output_count * objective.column_count**2
    return objective.column_count <= _MAX_BLOCK_COLUMNS and entry_count <= _MAX_BLOCK_ENTRIES


def _choose_row_stride(objective: LinearObjective) -> int:
    if objective.loss.is_quadratic and objective.column_count <= _MAX_SMALL_MATRIX_SIZE:
        return 1  # the exact Hessian takes less time than the steps that it saves
    sample_size = max(_MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * objective.column_count)
    return max(1, objective.row_count // sample_size)


# Work is counted in multiplications and never timed, so that results do not depend on the machine.
def _estimate_step_operations(objective: LinearObjective, run_count: int) -> float:
    scores_per_row = run_count * objective.output_count
    operations_per_score = 50 if objective.loss.is_compiled else 150
    product_operations = objective.design.size * (8 + 2 * scores_per_row)
    loss_operations = objective.row_count * operations_per_score * scores_per_row
    return 3e6 + product_operations + loss_operations


def _estimate_refresh_operations(objective: LinearObjective, use_full_matrix: bool) -> float:
    column_count, output_count = objective.column_count, objective.output_count
    stride = _choose_row_stride(objective)
    block_operations = objective.row_count / stride * column_count * (column_count + 40)
    probe_operations = 0.0
    if output_count > 1:
        probe_operations = 1e6 + 100 * output_count * objective.row_count / stride
    if use_full_matrix:
        matrix_operations = output_count**2 * block_operations / min(output_count, 2)
        inverse_operations = 2 * (output_count * column_count) ** 3
        return 4e6 + output_count * probe_operations + matrix_operations + inverse_operations
    probe_count = min(output_count, MAX_HESSIAN_PROBES)
    operations_per_output = block_operations + 5 * column_count**3
    operations = 4e6 + probe_count * probe_operations + output_count * operations_per_output
    # Blocks miss the coupling of many classes. L-BFGS learns it, and a refresh discards its pairs.
    return 8 * operations if output_count > MAX_HESSIAN_PROBES else operations
