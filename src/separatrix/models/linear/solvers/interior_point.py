"""A primal-dual interior point method for the quadratic program of the hinge cost.

The loss of a row is at least 1 - margin against every other class, and at least 0. Each of these
constraints has a slack and a multiplier, both positive and of shape (classes, rows). The sum of
their products is the duality gap.
"""

from typing import NamedTuple

import numpy as np

from separatrix.models.linear.objective import LinearObjective
from separatrix.optimization.hessian_scaling import add_damping
from separatrix.utils.design_matrix import compute_gram_matrix
from separatrix.utils.typing import ALL, Array

_FRACTION_TO_BOUNDARY = 0.995
_MIN_DUALITY_GAP = 1e-12  # the resolution of a mean of margins near 1; below it, steps are noise


class _NewtonDirection(NamedTuple):
    weights: Array
    slacks: Array
    multipliers: Array
    length: float  # at most 1, and short enough to keep slacks and multipliers positive


class HingeInteriorPointSolver:
    """Implements `optimization.optional_methods.InteriorPointSolver` for one linear run."""

    def __init__(self, objective: LinearObjective, weights: Array, run: int) -> None:
        runs, row_count = np.array([run]), objective.row_count
        sample_weights = objective.get_sample_weights(runs, ALL)[0] / row_count
        sample_weights = np.broadcast_to(sample_weights, row_count)
        is_included = sample_weights > 0
        self._design = objective.design if is_included.all() else objective.design[is_included]
        self._sample_weights = sample_weights[is_included]
        self._output_count = objective.output_count
        self._penalty_diagonal = objective.penalty.hessian_diagonal[run]
        is_true_class = objective.get_labels(runs, ALL)[:, 0, is_included] > 0
        if self._output_count == 1:
            is_true_class = np.vstack([~is_true_class, is_true_class])
        self._one_hot = 1.0 * is_true_class
        loss_bounds = self._compute_relative_scores(weights) + 1 - self._one_hot
        self._slacks = loss_bounds.max(axis=0) + 1 - loss_bounds
        self._multipliers = np.ones_like(loss_bounds) * self._sample_weights / len(loss_bounds)
        self._dual_residual = 1.0  # the Lagrangian's gradient, relative to its initial value

    def has_converged(self, gap: float, cost: float) -> bool:
        duality_gap = np.vdot(self._slacks, self._multipliers)
        return self._dual_residual <= gap and duality_gap <= max(gap * cost, _MIN_DUALITY_GAP)

    def compute_step(self, weights: Array) -> Array:
        """Take one of Mehrotra's predictor-corrector steps, and return the change of `weights`."""
        slacks, multipliers, one_hot = self._slacks, self._multipliers, self._one_hot
        barrier_curvatures = multipliers / slacks
        row_curvatures = barrier_curvatures.sum(axis=0)
        fractions = barrier_curvatures / row_curvatures
        matrix, scale = add_damping(self._compute_hessian(barrier_curvatures, fractions), 1e-14)

        def solve_newton_system(target_products: Array | float) -> _NewtonDirection:
            """Aim at slacks × multipliers = `target_products`."""
            residuals = target_products / slacks - multipliers
            row_residuals = residuals.sum(axis=0)
            # A row's score gradients sum to 0. Deriving the true class's from the others avoids
            # cancellation.
            score_gradients = (multipliers + residuals - fractions * row_residuals) * (1 - one_hot)
            score_gradients -= one_hot * score_gradients.sum(axis=0)
            loss_gradient = (score_gradients[-self._output_count :] @ self._design).ravel()
            gradient = self._penalty_diagonal * weights + loss_gradient
            weight_change = -np.linalg.solve(matrix, gradient / scale) / scale
            score_change = self._compute_relative_scores(weight_change)
            loss_change = row_residuals / row_curvatures + (fractions * score_change).sum(axis=0)
            slack_change = loss_change - score_change
            multiplier_change = residuals - barrier_curvatures * slack_change
            max_relative_decrease = -min(
                (slack_change / slacks).min(), (multiplier_change / multipliers).min()
            )
            length = _FRACTION_TO_BOUNDARY / max(max_relative_decrease, _FRACTION_TO_BOUNDARY)
            return _NewtonDirection(weight_change, slack_change, multiplier_change, length)

        duality_gap = np.vdot(slacks, multipliers)
        predictor = solve_newton_system(0.0)
        predicted_gap = np.vdot(
            slacks + predictor.length * predictor.slacks,
            multipliers + predictor.length * predictor.multipliers,
        )
        target_gap = (predicted_gap / duality_gap) ** 3 * duality_gap
        total_weight = len(slacks) * self._sample_weights.sum()
        central_products = target_gap * self._sample_weights / total_weight
        corrector = solve_newton_system(central_products - predictor.slacks * predictor.multipliers)
        self._slacks = slacks + corrector.length * corrector.slacks
        self._multipliers = multipliers + corrector.length * corrector.multipliers
        self._dual_residual *= 1 - corrector.length
        return corrector.length * corrector.weights

    def _compute_relative_scores(self, weights: Array) -> Array:
        """Return the scores, (classes, rows), minus the score of each row's true class."""
        scores = weights.reshape(self._output_count, -1) @ self._design.T
        if self._output_count == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        return scores - (scores * self._one_hot).sum(axis=0)

    def _compute_hessian(self, barrier_curvatures: Array, fractions: Array) -> Array:
        """Return the Newton system's matrix after eliminating slacks and multipliers."""
        output_count, column_count = self._output_count, self._design.shape[1]
        # Sum the other fractions, since 1 - fractions would lose precision.
        complements = ((1 - np.eye(len(fractions))) @ fractions)[-output_count:]
        matrix = np.empty((output_count, column_count, output_count, column_count))
        for output, curvatures in enumerate(barrier_curvatures[-output_count:]):
            matrix[output, :, output] = self._compute_block(curvatures * complements[output])
            for other in range(output):
                block = -self._compute_block(curvatures * fractions[other])
                matrix[output, :, other] = matrix[other, :, output] = block
        if output_count > 1:
            # Without this, a common shift of an unpenalized column's weights has no curvature.
            for column in np.flatnonzero(self._penalty_diagonal[:column_count] == 0):
                trace = matrix[:, column, :, column].trace()
                matrix[:, column, :, column] += trace / output_count**2
        return matrix.reshape(len(self._penalty_diagonal), -1) + np.diag(self._penalty_diagonal)

    def _compute_block(self, row_weights: Array) -> Array:
        return compute_gram_matrix(self._design, row_weights, relative_threshold=0)
