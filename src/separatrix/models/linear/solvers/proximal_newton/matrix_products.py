"""Compiled products with a design matrix in CSC form. Weights are (outputs · columns,)."""

import numpy as np

from separatrix.models.linear.solvers.proximal_newton.coordinate_descent import CscArrays
from separatrix.models.linear.solvers.proximal_newton.jit import kernel
from separatrix.utils.typing import Array


@kernel
def fill_scores(design: CscArrays, weights: Array, columns: Array, scores: Array) -> None:
    """Fill `scores`, (outputs, 1, rows), using only the column indices in `columns`."""
    values, row_indices, column_starts = design
    output_count, _, row_count = scores.shape
    column_count = len(column_starts) - 1
    uses_full_dense_matrix = len(values) == row_count * len(columns) == row_count * column_count
    if output_count > 1 and uses_full_dense_matrix:
        np.dot(
            weights.reshape((output_count, -1)),
            values.reshape((-1, row_count)),
            scores.reshape((output_count, row_count)),
        )
        return
    for output in range(output_count):
        output_scores = scores[output, 0]
        for row in range(row_count):
            output_scores[row] = 0
        for column in columns:
            weight, start = weights[output * column_count + column], column_starts[column]
            if weight != 0 and column_starts[column + 1] - start == np.uint64(row_count):
                for index in range(np.uint64(row_count)):
                    output_scores[index] += weight * values[start + index]
            elif weight != 0:
                for index in range(start, column_starts[column + 1]):
                    output_scores[row_indices[index]] += weight * values[index]


@kernel
def fill_gradient(
    design: CscArrays,
    score_gradients: Array,
    sample_weights: Array,
    columns: Array,
    gradient: Array,
) -> None:
    """Fill the entries of `gradient` for `columns`, from `score_gradients`, (outputs, 1, rows)."""
    values, row_indices, column_starts = design
    output_count, _, row_count = score_gradients.shape
    column_count = len(column_starts) - 1
    weighted = np.empty((output_count, row_count if len(columns) else 0))
    for output in range(output_count):
        for row in range(weighted.shape[1]):
            weighted[output, row] = score_gradients[output, 0, row] * sample_weights[row]
    is_dense = len(values) == row_count * column_count
    if output_count > 1 and is_dense:
        totals = np.zeros((output_count + 1, len(columns) + 3))
        transposed_design = values.reshape((-1, row_count))
        accumulate_products(weighted, transposed_design, columns, 0, totals, len(columns))
        for output in range(output_count):
            for position, column in enumerate(columns):
                gradient[output * column_count + column] = totals[output, position]
        return
    for output in range(output_count):
        output_gradients = weighted[output]
        for column in columns:
            total, start = 0.0, column_starts[column]
            if column_starts[column + 1] - start == np.uint64(row_count):
                for index in range(np.uint64(row_count)):
                    total += output_gradients[index] * values[start + index]
            else:
                for index in range(start, column_starts[column + 1]):
                    total += output_gradients[row_indices[index]] * values[index]
            gradient[output * column_count + column] = total


@kernel
def accumulate_products(
    left: Array,
    transposed_design: Array,
    columns: Array,
    first_row: int,
    result: Array,
    upper_bandwidth: int,
) -> None:
    """Add `left @ transposed_design[columns, first_row:].T` to `result`.

    Entries more than `upper_bandwidth` right of the diagonal may be skipped. Tiles of 2 × 4 sums
    stay in registers, so `result` needs 1 row and 3 columns of padding. At these sizes BLAS takes
    twice as long, since it first copies both operands.
    """
    last, start = len(columns) - 1, np.uint64(first_row)
    row_count = np.uint64(min(left.shape[1], transposed_design.shape[1] - first_row))
    for i in range(0, len(left), 2):
        next_i = min(i + 1, len(left) - 1)
        for j in range(0, min(len(columns), i + 2 + upper_bandwidth), 4):
            c0, c1 = columns[j], columns[min(j + 1, last)]
            c2, c3 = columns[min(j + 2, last)], columns[min(j + 3, last)]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for offset in range(row_count):
                a, b, row = left[i, offset], left[next_i, offset], start + offset
                x0, x1 = transposed_design[c0, row], transposed_design[c1, row]
                x2, x3 = transposed_design[c2, row], transposed_design[c3, row]
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
            for k, (upper, lower) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                result[i, j + k] += upper
                result[i + 1, j + k] += lower


@kernel
def compute_weighted_sum(row_losses: Array, sample_weights: Array) -> float:
    """Sum `row_losses`, (1, 1, rows), times `sample_weights`, (rows,)."""
    total = 0.0
    for row in range(len(sample_weights)):
        total += row_losses[0, 0, row] * sample_weights[row]
    return total
