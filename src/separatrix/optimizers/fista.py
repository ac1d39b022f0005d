import numpy as np

from separatrix.method_registry import traits
from separatrix.optimization.loop import OptimizerState
from separatrix.utils.typing import Array


@traits(needs_smooth=True, proximal=True)
def fista(state: OptimizerState, step: Array, restart: bool = True) -> Array:
    """Beck and Teboulle's accelerated proximal gradient: step from w + (t - 1)/t' · (w - w_prev).

    With `restart`, O'Donoghue and Candès's rule resets the momentum once it points uphill.
    """
    objective, weights = state.objective, state.weights
    previous_weights, t = state.memory.get("previous", (weights, 1.0))
    next_t = (1 + np.sqrt(1 + 4 * t**2)) / 2
    extrapolated = weights + (t - 1) / next_t * (weights - previous_weights)
    gradient = objective.evaluate(extrapolated).gradient
    next_weights = objective.penalty.shrink(extrapolated - step * gradient, step)
    is_uphill = np.vecdot(extrapolated - next_weights, next_weights - weights) > 0
    should_restart = restart & is_uphill
    state.memory["previous"] = weights, np.where(should_restart[:, None], 1.0, next_t)
    return next_weights
