"""The Hessian of one run's linear objective: as a matrix, blocks, a diagonal or a product."""

from collections.abc import Callable, Iterator

import numpy as np

from separatrix.models.linear.objective import LinearObjective
from separatrix.optimization.hessian_scaling import estimate_hessian_diagonal
from separatrix.utils.design_matrix import (
    DesignMatrix,
    compute_gram_matrix,
    compute_weighted_cross_product,
    is_sparse,
)
from separatrix.utils.typing import Array

MAX_HESSIAN_PROBES = 12  # up to this many outputs, the second derivative of each is exact
_MAX_CACHED_SCORES = 2_000_000  # up to this size, products reuse the loss's second derivatives

# Maps a change of the scores, (outputs, 1, rows), to the change of the loss's gradient in them.
type ScoreHessianProduct = Callable[[Array], Array]


def compute_hessian(objective: LinearObjective, weights: Array, run: int, stride: int = 1) -> Array:
    """Return the Hessian, (parameters, parameters), estimated from every `stride`-th row."""
    output_count, column_count = objective.output_count, objective.column_count
    block_rows, block_columns = np.tril_indices(output_count)
    is_diagonal_block = block_rows == block_columns
    blocks = np.zeros(())
    for chunk, multiply in _iter_score_hessians(objective, weights, run, stride):
        curvatures = _compute_lower_triangle(multiply, output_count, chunk.shape[0])
        if _should_use_pair_products(objective):
            pair_products, pair_indices = _compute_pair_products(chunk)
            curvatures[is_diagonal_block] = np.abs(curvatures[is_diagonal_block])
            blocks = blocks + (curvatures @ pair_products.T)[:, pair_indices]
        else:
            chunk_blocks = [
                compute_gram_matrix(chunk, row_weights)
                if is_diagonal
                else compute_weighted_cross_product(chunk, row_weights)
                for row_weights, is_diagonal in zip(curvatures, is_diagonal_block, strict=True)
            ]
            blocks = blocks + np.array(chunk_blocks)
    matrix = np.empty((output_count, column_count, output_count, column_count))
    matrix[block_rows, :, block_columns] = matrix[block_columns, :, block_rows] = blocks
    objective.passes[run] += 1 / stride
    return matrix.reshape(len(weights), -1) + np.diag(objective.penalty.hessian_diagonal[run])


def compute_hessian_blocks(
    objective: LinearObjective, weights: Array, run: int, stride: int = 1
) -> Array:
    """Return the diagonal blocks, (outputs, columns, columns), or one block if all are equal."""
    output_count, column_count = objective.output_count, objective.column_count
    blocks = np.diag(objective.penalty.hessian_diagonal[run, :column_count])[None]
    for chunk, multiply in _iter_score_hessians(objective, weights, run, stride):
        curvatures = _estimate_diagonal(multiply, output_count, chunk.shape[0])
        are_equal = np.ptp(curvatures, axis=0).max() <= 1e-12 * np.max(curvatures)
        if are_equal:
            blocks = blocks + compute_gram_matrix(chunk, curvatures[0])
        elif output_count > MAX_HESSIAN_PROBES and _should_use_pair_products(objective):
            pair_products, pair_indices = _compute_pair_products(chunk)
            blocks = blocks + (np.abs(curvatures) @ pair_products.T)[:, pair_indices]
        else:
            chunk_blocks = [compute_gram_matrix(chunk, row_weights) for row_weights in curvatures]
            blocks = blocks + np.array(chunk_blocks)
    objective.passes[run] += 1 / stride
    return blocks


def compute_hessian_diagonal(objective: LinearObjective, weights: Array, run: int) -> Array:
    """Return the diagonal, (parameters,), made positive for columns without curvature."""
    output_count = objective.output_count
    diagonal = np.zeros((output_count, objective.column_count))
    for chunk, multiply in _iter_score_hessians(objective, weights, run):
        diagonal += np.abs(_estimate_diagonal(multiply, output_count, chunk.shape[0])) @ chunk**2
    objective.passes[run] += 1
    # Other runs share the result and have other rows, so no column may be much flatter than the
    # bias.
    lower_bound = 0.3 * diagonal[:, :1] * objective.column_mean_squares
    penalty_diagonal = objective.penalty.hessian_diagonal[run]
    diagonal = np.maximum(diagonal, lower_bound).ravel() + penalty_diagonal
    fallback = estimate_hessian_diagonal(get_parameter_scales(objective), penalty_diagonal)
    return np.where(diagonal > 0, diagonal, fallback)


def make_hessian_product(
    objective: LinearObjective, weights: Array, run: int
) -> Callable[[Array], Array]:
    """Return the function v ↦ H v, which never forms H."""
    is_small = objective.output_count * objective.row_count <= _MAX_CACHED_SCORES
    cached_chunks = list(_iter_score_hessians(objective, weights, run)) if is_small else None

    def multiply_hessian(vector: Array) -> Array:
        weight_change = vector.reshape(objective.output_count, -1)
        product = np.zeros_like(weight_change)
        for chunk, multiply in cached_chunks or _iter_score_hessians(objective, weights, run):
            score_change = (weight_change @ chunk.T)[:, None]
            product += multiply(score_change)[:, 0] @ chunk
        objective.passes[run] += 1
        return product.ravel() + objective.penalty.hessian_diagonal[run] * vector

    return multiply_hessian


def get_parameter_scales(objective: LinearObjective) -> Array:
    """Return the mean square of each parameter's column, (parameters,)."""
    return np.tile(objective.column_mean_squares, objective.output_count)


def compute_flat_component(objective: LinearObjective, direction: Array) -> Array | float:
    """Return the shift common to all outputs in unpenalized columns, if the loss ignores it.

    In that subspace a Newton direction is only rounding error divided by the damping.
    """
    if objective.output_count == 1 or not objective.loss.is_shift_invariant:
        return 0.0
    common_shift = direction.reshape(len(direction), objective.output_count, -1).mean(axis=1)
    return np.tile(common_shift, objective.output_count) * objective.penalty.is_unpenalized


def _iter_score_hessians(
    objective: LinearObjective, weights: Array, run: int, stride: int = 1
) -> Iterator[tuple[DesignMatrix, ScoreHessianProduct]]:
    """Yield each chunk of rows, with the Hessian of its weighted loss in its scores."""
    runs = np.array([run])
    sampled_row_count = len(range(0, objective.row_count, stride))
    chunk_span = objective.get_chunk_size(1) * stride
    uses_whole_design = chunk_span >= objective.row_count and stride == 1
    for offset in range(0, objective.row_count, chunk_span):
        rows = slice(offset, offset + chunk_span, stride)
        chunk = objective.design if uses_whole_design else objective.design[rows]
        scores = (weights.reshape(objective.output_count, -1) @ chunk.T)[:, None]
        multiply = objective.loss.make_hessian_product(scores, objective.get_labels(runs, rows))
        sample_weights = objective.get_sample_weights(runs, rows) / sampled_row_count
        yield chunk, _apply_sample_weights(multiply, sample_weights)


def _apply_sample_weights(
    multiply: ScoreHessianProduct, sample_weights: Array
) -> ScoreHessianProduct:
    return lambda score_change: multiply(score_change) * sample_weights


def _compute_lower_triangle(
    multiply: ScoreHessianProduct, output_count: int, row_count: int
) -> Array:
    """Return each row's score Hessian, (pairs of outputs, rows), in the order of `tril_indices`."""
    triangle_rows = []
    for output in range(output_count):
        unit_change = np.zeros((output_count, 1, row_count))
        unit_change[output] = 1
        triangle_rows.append(multiply(unit_change)[: output + 1, 0])
    return np.vstack(triangle_rows)


def _estimate_diagonal(multiply: ScoreHessianProduct, output_count: int, row_count: int) -> Array:
    """Return the diagonal of each row's score Hessian, (outputs, rows).

    Past `MAX_HESSIAN_PROBES` outputs, several share a probe. The groups change from row to row, so
    that their errors average out.
    """
    strides, offsets = np.divmod(np.arange(output_count)[:, None, None], MAX_HESSIAN_PROBES)
    groups = (offsets + strides * np.arange(row_count)) % MAX_HESSIAN_PROBES
    probes = (1.0 * (groups == group) for group in range(min(output_count, MAX_HESSIAN_PROBES)))
    return np.asarray(sum(probe * multiply(probe) for probe in probes))[:, 0]


def _should_use_pair_products(objective: LinearObjective) -> bool:
    """Whether one matrix product for all blocks is faster than a small product for each."""
    has_few_columns = objective.column_count <= min(100, 12 * objective.output_count)
    return objective.output_count > 1 and has_few_columns and not is_sparse(objective.design)


def _compute_pair_products(design: Array) -> tuple[Array, Array]:
    """Return all products of two columns, (pairs, rows), and their indices, (columns, columns)."""
    columns = np.ascontiguousarray(design.T)
    left, right = np.tril_indices(len(columns))
    pair_indices = np.empty((len(columns), len(columns)), int)
    pair_indices[left, right] = pair_indices[right, left] = np.arange(len(left))
    products = np.empty((len(left), len(design)))
    for index, column in enumerate(columns):
        offset = pair_indices[index, 0]
        np.multiply(columns[: index + 1], column, out=products[offset : offset + index + 1])
    return products, pair_indices
