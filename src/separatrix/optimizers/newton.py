from collections.abc import Callable
from typing import cast

import numpy as np

from separatrix.method_registry import traits
from separatrix.optimization.hessian_scaling import (
    MAX_DENSE_HESSIAN_PARAMETERS,
    add_damping,
    estimate_hessian_diagonal,
)
from separatrix.optimization.line_search import search_line
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import Iterate
from separatrix.optimization.optional_methods import (
    SupportsCurvatureHints,
    SupportsDenseHessian,
    SupportsHessianProduct,
)
from separatrix.utils.typing import Array

_MAX_CG_ITERATIONS = 200
_DAMPING_FACTOR = 0.03


@traits(needs_smooth=True, requires=SupportsHessianProduct, iterations=100)
def newton(state: OptimizerState) -> Iterate:
    """Newton's method: solve H d = -g, then search along d.

    Once the line search has more than halved a run's step, as on nearly separable classes, a
    dense H gets Levenberg-Marquardt damping.
    """
    objective = state.objective
    run_count, parameter_count = state.weights.shape
    hints = objective if isinstance(objective, SupportsCurvatureHints) else None
    scales = np.ones(parameter_count) if hints is None else hints.get_parameter_scales()
    is_small = parameter_count <= MAX_DENSE_HESSIAN_PARAMETERS
    needs_damping = state.memory.setdefault("needs_damping", np.zeros(run_count, bool))
    direction = np.zeros_like(state.weights)
    for run in np.flatnonzero(state.active).tolist():
        weights, gradient = state.weights[run], state.gradient[run]
        if is_small and isinstance(objective, SupportsDenseHessian):
            damping = np.diag(_compute_damping(gradient, scales)) if needs_damping[run] else 0
            matrix, scale = add_damping(objective.compute_hessian(weights, run) + damping)
            direction[run] = -np.linalg.solve(matrix, gradient / scale) / scale
        else:
            diagonal = estimate_hessian_diagonal(scales, objective.penalty.hessian_diagonal[run])
            multiply = cast(SupportsHessianProduct, objective).make_hessian_product(weights, run)
            direction[run] = -_solve_by_conjugate_gradient(multiply, gradient, diagonal)
    if hints is not None:
        direction -= hints.compute_flat_component(direction)
    iterate = search_line(state, direction, 1.0, c2=0.4, min_relative_decrease=1e-16)
    step_norm = np.linalg.norm(iterate.weights - state.weights, axis=1)
    needs_damping |= step_norm < 0.5 * np.linalg.norm(direction, axis=1)
    return iterate


def _compute_damping(gradient: Array, scales: Array) -> Array:
    """Return a diagonal for the Hessian that is proportional to the scaled gradient's norm."""
    has_scale = scales > 0
    gradient_norm = np.sqrt(np.sum(gradient[has_scale] ** 2 / scales[has_scale]))
    return _DAMPING_FACTOR * gradient_norm * scales


def _solve_by_conjugate_gradient(
    multiply: Callable[[Array], Array], gradient: Array, diagonal: Array
) -> Array:
    """Solve H x = gradient, preconditioned by `diagonal`, more accurately as the gradient shrinks.

    It stops at negative curvature, so -x is a descent direction even if H is indefinite.
    """
    solution, residual = np.zeros_like(gradient), gradient.copy()
    direction = residual / diagonal
    squared_norm = residual @ direction
    tolerance = squared_norm * min(0.01, float(squared_norm) ** 0.5)
    for _ in range(_MAX_CG_ITERATIONS):
        product = multiply(direction)
        curvature = direction @ product
        if curvature <= 0:
            return solution if solution.any() else direction
        length = squared_norm / curvature
        solution += length * direction
        residual -= length * product
        preconditioned = residual / diagonal
        previous_squared_norm, squared_norm = squared_norm, residual @ preconditioned
        if squared_norm <= tolerance:
            break
        direction = preconditioned + squared_norm / previous_squared_norm * direction
    return solution
