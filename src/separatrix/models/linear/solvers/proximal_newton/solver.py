"""The proximal Newton method for one run along a regularization path, with a working set.

numba compiles all of `solve_schedule` for a compiled cost. For any other cost it runs as Python,
and calls the compiled kernels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from separatrix.models.linear.solvers.proximal_newton.coordinate_descent import (
    COORDINATE_DTYPE,
    CscArrays,
    minimize_quadratic,
)
from separatrix.models.linear.solvers.proximal_newton.dense_hessian import (
    fill_hessian_blocks,
    take_newton_step,
    update_hessian,
)
from separatrix.models.linear.solvers.proximal_newton.jit import kernel
from separatrix.models.linear.solvers.proximal_newton.matrix_products import (
    compute_weighted_sum,
    fill_gradient,
    fill_scores,
)
from separatrix.optimization.line_search import COST_ROUNDING_TOLERANCE, SUFFICIENT_DECREASE
from separatrix.utils.typing import Array

# Maps scores and labels to losses, (1, 1, rows), and their gradients, (outputs, 1, rows).
type CostFunction = Callable[[Array, Array], tuple[Array, Array]]

# Levenberg-Marquardt damping, as a fraction of each column's mean square.
MIN_DAMPING = 1e-12
_MIN_DAMPING_AFTER_BACKTRACKING = 1e-5
# A zero weight enters the subproblem once its gradient reaches this fraction of its l1.
_SCREENING_FRACTION = 0.85
# Of a score. The Hessian only sets the step's direction, so finite differences are accurate enough.
_FINITE_DIFFERENCE_STEP = 1e-6
# Exceeds the finite-difference error along directions in which a joint cost has no curvature.
_DIAGONAL_INFLATION = 1 + 1e-5
_MIN_STEP_SIZE = 1e-18


class SolverWorkspace(NamedTuple):
    """One run's data, and the solver state that persists between calls."""

    design: CscArrays
    labels: Array  # (outputs, 1, rows)
    sample_weights: Array  # (rows,): the loss is their dot product with the rows' losses
    penalty_factors: Array  # (columns,): the penalty applies to weight × factor
    column_mean_squares: Array  # (columns,), all > 0
    weights: Array  # (outputs · columns,)
    damping: Array  # (1,)
    # (1, parameters, parameters) if dense, and otherwise the `row_hessians` of coordinate descent.
    hessian: Array
    has_dense_hessian: bool
    hessian_refresh_interval: int  # in iterations


class PathSchedule(NamedTuple):
    """The settings of each point of a regularization path."""

    l2: Array  # (points,)
    l1: Array  # (points,)
    gap: Array  # (points,): the tolerance of the relative suboptimality
    # (points, up to 3): the initial weights as a combination of the last solutions, latest first.
    extrapolation_coefficients: Array


def solve_schedule(
    cost: CostFunction,
    workspace: SolverWorkspace,
    schedule: PathSchedule,
    max_iterations: int,
    tolerance: float,
    path: Array,
) -> bool:
    """Solve each point of `schedule`, and return whether the last one converged.

    The solutions go into `path`, (points, parameters), which must be all zeros. Iterations use only
    a working set of columns. The other columns are checked before a point counts as converged.
    """
    design, sample_weights = workspace.design, workspace.sample_weights
    weights, damping = workspace.weights, workspace.damping
    parameter_count, column_count = len(weights), len(workspace.penalty_factors)
    gradient, previous_gradient = np.zeros(parameter_count), np.zeros(parameter_count)
    trial_weights, scores = np.zeros(parameter_count), np.empty(workspace.labels.shape)
    coordinate_buffer = np.empty(parameter_count, COORDINATE_DTYPE)
    # The working set is column_order[:working_count].
    column_order, working_count = np.arange(column_count), 0
    _, score_gradients = _evaluate_loss(cost, workspace, weights, column_order, scores)
    fill_gradient(design, score_gradients, sample_weights, column_order, gradient)
    refresh_interval = workspace.hessian_refresh_interval
    hessian_age, has_converged = refresh_interval, False
    # Without l1, a step is one linear solve with this Cholesky factor.
    factor_size = parameter_count if workspace.has_dense_hessian and schedule.l1[-1] == 0 else 0
    factor = np.zeros((factor_size, factor_size))

    for point in range(len(path)):
        l2, l1 = schedule.l2[point], schedule.l1[point]
        working_count = _grow_working_set(
            workspace, gradient, column_order, working_count, _SCREENING_FRACTION * l1
        )
        columns = column_order[:working_count]
        coefficients = schedule.extrapolation_coefficients[point]
        _extrapolate_weights(workspace, path, point, coefficients, columns, l1 > 0)
        loss, score_gradients = _evaluate_loss(cost, workspace, weights, columns, scores)
        fill_gradient(design, score_gradients, sample_weights, columns, gradient)
        uses_factor = factor_size > 0 and l1 == 0 and l2 > 0
        factor_damping = -1.0  # the damping that `factor` includes

        for _ in range(max_iterations):
            if uses_factor and (hessian_age >= refresh_interval or factor_damping != damping[0]):
                factor[-1, -1] = 0  # marks it as invalid
                factor_damping = damping[0]
            if hessian_age >= refresh_interval:
                _recompute_hessian(cost, workspace, scores, score_gradients)
                hessian_age = 0

            # Minimize the quadratic model plus l1.
            objective = loss + _compute_penalty(workspace, weights, columns, l2, l1)
            min_decrease = schedule.gap[point] * abs(objective)
            coordinate_count, max_subgradient = _build_subproblem(
                workspace, gradient, columns, l2, l1, coordinate_buffer
            )
            coordinates = coordinate_buffer[:coordinate_count]
            predicted_change, zeroes_weight = 0.0, False
            if max_subgradient > tolerance:
                if not (
                    uses_factor and take_newton_step(workspace.hessian[0], factor, coordinates)
                ):
                    _solve_subproblem(workspace, coordinates, min_decrease)
                predicted_change, zeroes_weight = _predict_change(workspace, coordinates)

            has_converged = abs(predicted_change) <= 2 * min_decrease
            if has_converged and not zeroes_weight:
                # Check the optimality conditions outside the working set.
                other_columns = column_order[working_count:]
                fill_gradient(design, score_gradients, sample_weights, other_columns, gradient)
                working_count = _grow_working_set(
                    workspace, gradient, column_order, working_count, l1
                )
                if working_count == len(columns):
                    break
                columns = column_order[:working_count]
                has_converged = False
                continue

            # Backtracking line search.
            step_size = 1.0
            while step_size > _MIN_STEP_SIZE:
                _copy_columns(weights, trial_weights, columns, column_count)
                _apply_step(trial_weights, coordinates, step_size)
                loss, score_gradients = _evaluate_loss(
                    cost, workspace, trial_weights, columns, scores
                )
                bound = objective + SUFFICIENT_DECREASE * step_size * min(predicted_change, 0.0)
                bound += COST_ROUNDING_TOLERANCE * abs(objective)
                if loss + _compute_penalty(workspace, trial_weights, columns, l2, l1) <= bound:
                    break
                step_size /= 2
            if not step_size > _MIN_STEP_SIZE:  # the step is not finite, so discard it
                _copy_columns(weights, trial_weights, columns, column_count)
                loss, score_gradients = _evaluate_loss(
                    cost, workspace, trial_weights, columns, scores
                )

            # Accept the trial weights.
            _copy_columns(gradient, previous_gradient, columns, column_count)
            fill_gradient(design, score_gradients, sample_weights, columns, gradient)
            if workspace.has_dense_hessian:
                hessian = workspace.hessian[0]
                update_hessian(hessian, factor, trial_weights, weights, gradient, previous_gradient)
            _copy_columns(trial_weights, weights, columns, column_count)
            if step_size < 1:
                hessian_age = refresh_interval
                damping[0] = max(10 * damping[0], _MIN_DAMPING_AFTER_BACKTRACKING)
            else:
                hessian_age += 1
                damping[0] = max(damping[0] / 30, MIN_DAMPING)
            if has_converged and step_size < 1:
                break
            has_converged = False

        _copy_columns(weights, path[point], columns, column_count)
        if not workspace.has_dense_hessian:  # row Hessians get no BFGS updates
            hessian_age += refresh_interval
    return has_converged


@register_jitable
def _evaluate_loss(
    cost: CostFunction, workspace: SolverWorkspace, weights: Array, columns: Array, scores: Array
) -> tuple[float, Array]:
    """Fill `scores`, and return the weighted loss and each row's gradient by its scores."""
    fill_scores(workspace.design, weights, columns, scores)
    row_losses, score_gradients = cost(scores, workspace.labels)
    return compute_weighted_sum(row_losses, workspace.sample_weights), score_gradients


@register_jitable
def _recompute_hessian(
    cost: CostFunction, workspace: SolverWorkspace, scores: Array, score_gradients: Array
) -> None:
    perturbed_scores = scores.copy()
    for output in range(len(scores)):
        _perturb_scores(scores, output, perturbed_scores)
        perturbed_gradients = cost(perturbed_scores, workspace.labels)[1]
        _store_curvatures(workspace, output, perturbed_gradients, score_gradients)


@kernel
def _perturb_scores(scores: Array, output: int, perturbed_scores: Array) -> None:
    """Add the finite-difference step to `output`, and restore the output before it."""
    for index in range(max(0, output - 1), output + 1):
        offset = _FINITE_DIFFERENCE_STEP if index == output else 0.0
        for row in range(scores.shape[2]):
            perturbed_scores[index, 0, row] = scores[index, 0, row] + offset


@kernel
def _store_curvatures(
    workspace: SolverWorkspace, output: int, perturbed_gradients: Array, score_gradients: Array
) -> None:
    """Store the second derivatives that pair `output` with itself and with each earlier output.

    The diagonal takes absolute values, so that the step is a descent direction.
    """
    hessian, sample_weights = workspace.hessian, workspace.sample_weights
    row_count = len(sample_weights)
    curvatures = np.empty((output + 1, row_count))
    for other in range(output + 1):
        for row in range(row_count):
            difference = perturbed_gradients[other, 0, row] - score_gradients[other, 0, row]
            curvature = difference * sample_weights[row] * (1 / _FINITE_DIFFERENCE_STEP)
            curvatures[other, row] = (
                abs(curvature) * _DIAGONAL_INFLATION if other == output else curvature
            )
    if workspace.has_dense_hessian:
        fill_hessian_blocks(workspace.design, curvatures, output, hessian[0])
    elif hessian.shape[2] == 1:
        for row in range(row_count):
            hessian[row, output, 0] = curvatures[output, row]
    else:
        for row in range(row_count):
            for other in range(output + 1):
                hessian[row, output, other] = hessian[row, other, output] = curvatures[other, row]


@kernel
def _grow_working_set(
    workspace: SolverWorkspace,
    gradient: Array,
    column_order: Array,
    working_count: int,
    threshold: float,
) -> int:
    """Add each column with a nonzero weight or a gradient above `threshold`. Return the new size.

    Unpenalized columns are always added, and with a dense Hessian all columns are.
    """
    weights, penalty_factors = workspace.weights, workspace.penalty_factors
    output_count = len(workspace.labels)
    for position in range(working_count, len(column_order)):
        column = column_order[position]
        is_needed = workspace.has_dense_hessian or penalty_factors[column] == 0
        for output in range(output_count):
            index = output * len(column_order) + column
            is_needed |= (
                weights[index] != 0 or abs(gradient[index]) > threshold * penalty_factors[column]
            )
        if is_needed:
            column_order[position] = column_order[working_count]
            column_order[working_count] = column
            working_count += 1
    return working_count


@kernel
def _extrapolate_weights(
    workspace: SolverWorkspace,
    path: Array,
    point: int,
    coefficients: Array,
    columns: Array,
    keeps_signs: bool,
) -> None:
    """Initialize the weights from the solutions before `point`. Point 0 keeps its weights."""
    weights, penalty_factors = workspace.weights, workspace.penalty_factors
    for output_start in range(0, len(weights) if point else 0, len(penalty_factors)):
        for column in columns:
            index, extrapolated = output_start + column, 0.0
            for lag in range(min(point, len(coefficients))):
                extrapolated += coefficients[lag] * path[point - 1 - lag, index]
            crosses_zero = (
                keeps_signs and penalty_factors[column] > 0 and extrapolated * weights[index] <= 0
            )
            weights[index] = 0.0 if crosses_zero else extrapolated


@kernel
def _compute_penalty(
    workspace: SolverWorkspace, weights: Array, columns: Array, l2: float, l1: float
) -> float:
    total, penalty_factors = 0.0, workspace.penalty_factors
    for output_start in range(0, len(weights), len(penalty_factors)):
        for column in columns:
            magnitude = abs(weights[output_start + column]) * penalty_factors[column]
            total += magnitude * (l1 + 0.5 * l2 * magnitude)
    return total


@kernel
def _build_subproblem(
    workspace: SolverWorkspace,
    gradient: Array,
    columns: Array,
    l2: float,
    l1: float,
    coordinates: Array,
) -> tuple[int, float]:
    """Write the weights that pass screening to the start of `coordinates`.

    Returns their count, and the largest magnitude in their minimum-norm subgradient.
    """
    weights, penalty_factors = workspace.weights, workspace.penalty_factors
    coordinate_count, max_subgradient = 0, 0.0
    for column in columns:
        column_l2 = l2 * penalty_factors[column] ** 2
        column_l1 = l1 * penalty_factors[column]
        damping = workspace.damping[0] * workspace.column_mean_squares[column]
        for output in range(len(workspace.labels)):
            index = output * len(penalty_factors) + column
            weight = weights[index]
            derivative = gradient[index] + column_l2 * weight
            if weight == 0 and abs(derivative) < _SCREENING_FRACTION * column_l1:
                continue
            coordinate = coordinates[coordinate_count]
            coordinate_count += 1
            coordinate.parameter, coordinate.weight = index, weight
            coordinate.ridge, coordinate.l1 = column_l2 + damping, column_l1
            coordinate.output, coordinate.column = (
                (index, 0) if workspace.has_dense_hessian else (output, column)
            )
            coordinate.linear = gradient[index] - damping * weight
            subgradient = abs(derivative + np.sign(weight) * column_l1)
            subgradient -= column_l1 if weight == 0 else 0.0
            max_subgradient = max(max_subgradient, subgradient)
    return coordinate_count, max_subgradient


@kernel
def _solve_subproblem(workspace: SolverWorkspace, coordinates: Array, min_decrease: float) -> None:
    design, relative_tolerance = workspace.design, 1e-3
    if workspace.has_dense_hessian:
        # A dense Hessian is the block of the design matrix [[1]], with one output per parameter.
        values, column_starts = np.zeros(1), np.zeros(2, np.uint64)
        values[0] = column_starts[1] = 1
        design, relative_tolerance = (values, np.zeros(1, np.uint32), column_starts), 1e-4
    minimize_quadratic(design, workspace.hessian, coordinates, min_decrease, relative_tolerance)


@kernel
def _predict_change(workspace: SolverWorkspace, coordinates: Array) -> tuple[float, bool]:
    """Return the step's first-order change of the objective, and whether it sets a weight to 0."""
    change, zeroes_weight, weights = 0.0, False, workspace.weights
    for coordinate in coordinates:
        old_weight = weights[coordinate.parameter]
        derivative = coordinate.linear + coordinate.ridge * old_weight
        change += derivative * (coordinate.weight - old_weight)
        change += coordinate.l1 * (abs(coordinate.weight) - abs(old_weight))
        zeroes_weight |= coordinate.l1 > 0 and coordinate.weight == 0 and old_weight != 0
    return change, zeroes_weight


@kernel
def _apply_step(weights: Array, coordinates: Array, step_size: float) -> None:
    """Move `weights` towards those in `coordinates`. A full step reaches them exactly."""
    for coordinate in coordinates:
        full_step = coordinate.weight - weights[coordinate.parameter]
        weights[coordinate.parameter] = coordinate.weight - (1 - step_size) * full_step


@kernel
def _copy_columns(source: Array, target: Array, columns: Array, column_count: int) -> None:
    for output_start in range(0, len(source), column_count):
        for column in columns:
            target[output_start + column] = source[output_start + column]
