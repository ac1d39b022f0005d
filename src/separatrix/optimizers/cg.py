import numpy as np

from separatrix.method_registry import traits
from separatrix.optimization.line_search import EXACT_SEARCH_C2, divide_or_zero, search_line
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import Iterate


@traits(needs_smooth=True)
def cg(state: OptimizerState) -> Iterate:
    """Nonlinear conjugate gradient: d ← -g + β d, with Polak and Ribière's β clipped at 0."""
    gradient = state.gradient
    direction = -gradient
    length = divide_or_zero(1.0, np.linalg.norm(gradient, axis=1))
    if state.memory:
        previous_gradient, previous_direction, previous_decrease = state.memory["previous"]
        beta = divide_or_zero(
            np.vecdot(gradient, gradient - previous_gradient),
            np.vecdot(previous_gradient, previous_gradient),
        )
        conjugate = direction + np.maximum(beta, 0)[:, None] * previous_direction
        is_descent = np.vecdot(conjugate, gradient) < 0
        direction = np.where(is_descent[:, None], conjugate, direction)
        # Assume the same first-order decrease as in the previous step.
        length = divide_or_zero(previous_decrease, np.vecdot(direction, gradient))
    # Conjugate directions minimize a quadratic in as many steps as it has parameters. A run that
    # needs more is ill-conditioned, and then only exact searches keep the directions conjugate.
    is_ill_conditioned = state.iteration > gradient.shape[1]
    c2 = EXACT_SEARCH_C2 if is_ill_conditioned else 0.2
    iterate = search_line(state, direction, length, c2=c2)
    first_order_decrease = np.vecdot(iterate.weights - state.weights, gradient)
    state.memory["previous"] = gradient, direction, first_order_decrease
    return iterate
